"""Save a store or a result as a table, or a matrix as a picture."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpckit.errors import HpckitError
from hpckit.formats.export import new_file, result_rows, write_csv, write_matrix
from hpckit.store import folders
from hpckit.store.database import mark_of
from hpckit.store.matrix_store import open_matrix
from hpckit.store.result_store import open_result, with_variables
from hpckit.store.trajectories import LENGTH
from hpckit.store.trajectory_store import open_store
from hpckit.workflow.steps import KIND_WITH_TABLE, ExportStep

if TYPE_CHECKING:
    import xarray as xr

_RANKING_TABLES = {"labelers": "labeler", "weights": "feature", "rewards": "trajectory"}


def export(step: ExportStep, output: Path, overwrite: bool) -> dict[str, Any]:
    source = Path(step.source[0])
    if mark := mark_of(source):
        from hpckit.preferences.label_store import LabelStore
        from hpckit.store.trial_store import TrialStore
        from hpckit.web.tables import stored_table, write_table

        if step.format != "csv" or step.table not in (None, "people"):
            raise HpckitError(f"{source} exports as .csv, and its only other table is people.")
        store = TrialStore(source) if mark == TrialStore.MARK else LabelStore(source)
        with new_file(output, overwrite) as draft:
            rows = write_table(stored_table(store, bool(step.table)), draft)
        return {"path": str(output), "rows": rows - 1}
    if step.table == "people":
        raise HpckitError(f"{source} has no people. Those are in a label store or a trial store.")
    if not (kind := folders.kind_of(source)):
        raise HpckitError(f"{source} is {folders.description(source)}, not a store or a result.")
    if kind in step.takes["source"] - {folders.MATRIX} or step.table:
        if step.format != "csv":
            raise HpckitError(f"{source} exports as .csv. For pictures, use `hpckit report`.")
        with new_file(output, overwrite) as draft, folders.unchanged(source):
            rows = write_csv(draft, result_rows(_table(source, kind, step.table)))
        return {"path": str(output), "rows": rows - 1}
    matrix = open_matrix(source)
    with new_file(output, overwrite) as draft:
        if step.format == "csv":
            write_matrix(draft, matrix)
        else:
            from hpckit.report.heatmap import save_matrix

            save_matrix(matrix, draft, step.format)
    return {"path": str(output), "shape": list(matrix.shape)}


def _table(source: Path, kind: str, table: str | None) -> "xr.Dataset":
    import xarray as xr

    kind = KIND_WITH_TABLE[table] if table else kind
    if table and kind == folders.TRAJECTORIES:
        from hpckit.manipulation.tables import keyframe_table, statistics_table

        return (keyframe_table if table == "keyframes" else statistics_table)(open_store(source))
    if kind == folders.RANKING:
        return _ranking_table(open_result(source, kind), table, source)
    if kind == folders.STUDY:
        return _study_table(open_result(source, kind).drop_vars("key"), table)
    if kind != folders.TRAJECTORIES:
        return open_result(source, kind)
    trials = open_store(source)
    labels = xr.Dataset(coords={"trajectory": trials.ids}, attrs={"table": ["trajectory"]})
    return with_variables(labels, {LENGTH: trials.lengths, **trials.variables})


def _ranking_table(result: "xr.Dataset", table: str | None, source: Path) -> "xr.Dataset":
    import xarray as xr

    if table == "labels":
        columns = {
            side: result["item"].values[result[f"label_{side}"].values]
            for side in ("left", "right")
        }
        columns["preference"] = 1 - result["label_outcome"].values / 2
        for name in (name for name in ("labeler", "trust") if name in result.variables):
            columns[name] = result[name].values[result["label_labeler"].values]
        return xr.Dataset(
            {name: ("label", own) for name, own in columns.items()}, attrs={"table": ["label"]}
        )
    dimension = _RANKING_TABLES[table] if table else "item"
    if dimension not in result.dims:
        lacking = "a labeler column" if table == "labelers" else "--features"
        raise HpckitError(f"{source} has no {table}, since it was fitted without {lacking}.")
    own = result[[name for name, values in result.data_vars.items() if values.dims == (dimension,)]]
    return (
        own.sortby(["component", "rank"]) if table is None else own.assign_attrs(table=[dimension])
    )


def _study_table(result: "xr.Dataset", table: str | None) -> "xr.Dataset":
    main = ["condition", "outcome" if table or not result.sizes["test"] else "test"]
    if table == "replicates":
        return result.drop_vars(
            [n for n, own in result.data_vars.items() if own.ndim == 2 and n != "error"]
        ).assign_attrs(table=["condition", "replicate"])
    return result[
        [n for n, own in result.data_vars.items() if set(own.dims) <= set(main)]
    ].assign_attrs(table=main)
