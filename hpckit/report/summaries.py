"""Describe any store, result or source in a few lines."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.formats import summary
from hpckit.formats.options import ReadOptions
from hpckit.store import folders
from hpckit.store.result_store import open_result
from hpckit.store.trajectories import FEATURES, SAMPLE

if TYPE_CHECKING:
    import xarray as xr

_NOT_SHOWN = (
    "table",
    "classifier",
    "hpckit_version",
    "notes",
    "id_columns",
    "assumptions",
    "grid",
    FEATURES,
)
_MOST_ROWS, _MOST_MEASURES = 30, 8


def describe(source: list[str], options: ReadOptions) -> dict[str, Any]:
    path = Path(source[0])
    if (kind := folders.kind_of(path)) not in _FINDINGS or len(source) > 1:
        facts = summary.describe(source, options)
        return facts | (
            _sample(path, facts) if len(source) == 1 and kind == folders.TRAJECTORIES else {}
        )
    if not folders.read_attrs(path, kind)["complete"]:
        return {"path": str(path), "complete": False}
    return describe_result(path, kind, open_result(path, kind))


def describe_result(path: Path, kind: str, result: "xr.Dataset") -> dict[str, Any]:
    options = {
        name: value
        for name, value in result.attrs.items()
        if name not in _NOT_SHOWN and value not in (None, {})
    }
    notes = {"notes": result.attrs.get("notes", [])}
    return {"path": str(path), **_FINDINGS[kind](result), **options, **notes}


def _neighbors(result: "xr.Dataset") -> dict[str, Any]:
    nearest = np.percentile(result["distance"].values[:, 0], [0, 50, 100]).tolist()
    spread = dict(zip(("min", "median", "max"), nearest, strict=True))
    return {"trajectories": result.sizes["row"], "nearest_distance": spread}


def _comparison(result: "xr.Dataset") -> dict[str, Any]:
    # A test that the first release stored looked at the shape alone.
    numbers = "statistic", "pvalue", "shape_pvalue", "duration_pvalue"
    findings = {n: result[n].item() for n in numbers if n in result and result[n].notnull()}
    if "shape_pvalue" not in result:
        findings["tested"] = "the shape alone. To test the duration too, use --overwrite"
    if result.attrs.get("tested") == "trend":
        return findings | {"values": "{:g} to {:g}".format(*result["group"].values[[0, -1]])}
    columns = [name for name in ("trajectories", "units", "duration") if name in result]
    sizes = result[columns].to_dataframe().to_dict("index")
    return findings | {"groups": {str(group): row for group, row in sizes.items()}}


def _counts(result: "xr.Dataset", variable: str) -> dict[str, int]:
    stages = result[variable].values
    return {str(stage): int((stages == stage).sum()) for stage in result["candidate"].values}


def _classifier(result: "xr.Dataset") -> dict[str, Any]:
    return {"exemplars": _counts(result, "exemplar_stage")}


def _stages(result: "xr.Dataset") -> dict[str, Any]:
    findings = {
        "trajectories": result.sizes["trajectory"],
        "stages": _counts(result, "stage"),
        "unlike_any_exemplar": int(result["unlike"].sum()),
    } | _classifier(result)
    if "check" in result.dims:
        measures = result[[name for name in ("accuracy", "within_one") if name in result]]
        table = measures.to_dataframe(["check", "classifier"]).round(4).to_dict("index")
        findings["checks"] = {", ".join(key): own for key, own in table.items()}
    return findings


def _clusters(result: "xr.Dataset") -> dict[str, Any]:
    labels, silhouettes = result["cluster"].values, result["silhouette"].to_series()
    table = result[
        [name for name in ("members", "medoid_id", "stability") if name in result]
    ].to_dataframe()
    table = table.rename(columns={"medoid_id": "medoid"}).assign(
        silhouette=silhouettes.groupby(labels).mean()
    )
    rows = table.round(3).head(_MOST_ROWS).to_dict("index")
    return {
        "trajectories": len(labels),
        "k": len(table),
        "loss": result["loss"].item(),
        "silhouette": float(silhouettes.mean()),
        # NaN is not JSON.
        "clusters": {str(k): {n: v for n, v in own.items() if v == v} for k, own in rows.items()},
    }


def _sample(path: Path, facts: dict[str, Any]) -> dict[str, Any]:
    record = folders.read_attrs(path, folders.TRAJECTORIES).get(SAMPLE)
    if not record or not record["match"] or record["n"] != facts["trajectories"]:
        return {}
    means = {
        key: float(np.mean([own[key] for own in record["match"].values()]))
        for key in ("sample", "uniform")
    }
    return {"mean_ks_distance": means}


def _ranking(result: "xr.Dataset") -> dict[str, Any]:
    best = np.lexsort([result["rank"].values, result["component"].values])[:5]
    best = best[result["component"].values[best] == 0]
    findings = {
        "items": result.sizes["item"],
        "comparisons": result.sizes["label"],
        "best": list(map(str, result["item"].values[best])),
        "labelers": result.sizes.get("labeler", 0),
    }
    if "flag" in result:
        findings["flagged"] = dict(Counter(filter(None, result["flag"].values))) or "none"
    measures = (name for name in ("alpha", "held_out_accuracy") if name in result)
    return findings | {name: result[name].item() for name in measures if result[name].notnull()}


def _study(result: "xr.Dataset") -> dict[str, Any]:
    def by_condition(name: str, rows: Any) -> dict[str, Any]:
        table = result[name].to_pandas()[rows].iloc[:_MOST_ROWS, :_MOST_MEASURES].round(3)
        return {
            key: {n: v for n, v in own.items() if v == v} or "none"
            for key, own in table.to_dict("index").items()
        }

    findings: dict[str, Any] = {
        "replicates": result.sizes["replicate"],
        "failed": int(result["failed"].sum()),
    }
    name, measure = ("power", "power") if result.sizes["test"] else ("means", "mean")
    findings[name] = by_condition(measure, slice(None))
    if "smallest" in result and result.sizes["test"]:
        size, grid = result[result.attrs["size"]].values, result["role"].values == "grid"
        found = by_condition("smallest", grid & (size == size[0]))
        others = (
            ", ".join(
                part for part in key.split(", ") if part != f"{result.attrs['size']}={size[0]}"
            )
            for key in found
        )
        findings["smallest"] = dict(
            zip((key or "as set" for key in others), found.values(), strict=True)
        )
    return findings


_FINDINGS = {
    folders.STUDY: _study,
    folders.RANKING: _ranking,
    folders.CLUSTERS: _clusters,
    folders.NEIGHBORS: _neighbors,
    folders.COMPARISON: _comparison,
    folders.CLASSIFIER: _classifier,
    folders.STAGES: _stages,
}
