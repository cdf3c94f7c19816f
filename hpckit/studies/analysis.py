"""The analysis `study`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hpckit.analysis import Inputs, Kind, ResultAnalysis
from hpckit.analysis.declaration import SETS, OneSource
from hpckit.analysis.kinds import Facts
from hpckit.parameters import expanded
from hpckit.store import folders
from hpckit.studies.options import StudyOptions

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from hpckit.report.parts import Parts
    from hpckit.studies.running import Study

_MOST_ROWS, _MOST_MEASURES = 30, 8


def _by_condition(measure: "xr.DataArray", rows: Any = slice(None)) -> Facts:
    table = measure.to_pandas()[rows].iloc[:_MOST_ROWS, :_MOST_MEASURES].round(3)
    return {
        condition: {name: value for name, value in row.items() if value == value} or "none"
        for condition, row in table.to_dict("index").items()
    }


class Replicates(Kind):
    name, description, version = folders.STUDY, "a Monte Carlo study", 2
    tables, unlisted = ("replicates", "outcomes"), ("assumptions", "grid")

    def findings(self, result: "xr.Dataset") -> Facts:
        findings: Facts = {
            "replicates": result.sizes["replicate"],
            "failed": int(result["failed"].sum()),
        }
        if not result.sizes["test"]:
            return findings | {"means": _by_condition(result["mean"])}
        findings["power"] = _by_condition(result["power"])
        if "smallest" in result:
            size, in_grid = result[result.attrs["size"]].values, result["role"].values == "grid"
            found = _by_condition(result["smallest"], in_grid & (size == size[0]))
            first = f"{result.attrs['size']}={size[0]}"
            findings["smallest"] = {
                ", ".join(part for part in key.split(", ") if part != first) or "as set": row
                for key, row in found.items()
            }
        return findings

    def table(self, result: "xr.Dataset", name: str | None) -> "pd.DataFrame":
        from hpckit.formats.export import table_of

        result = result.drop_vars("key")
        if name == "replicates":
            summaries = [
                key for key, values in result.items() if values.ndim == 2 and key != "error"
            ]
            return table_of(
                result.drop_vars(summaries).assign_attrs(table=["condition", "replicate"])
            )
        main = ["condition", "outcome" if name or not result.sizes["test"] else "test"]
        columns = [key for key, values in result.items() if set(values.dims) <= set(main)]
        return table_of(result[columns].assign_attrs(table=main))

    def figures(self, result: "xr.Dataset") -> "Parts":
        from hpckit.studies import figures

        return figures.study(result)


class MonteCarlo(StudyOptions, ResultAnalysis):
    """Simulate a study many times, for its power. It keeps replicates that were done before."""

    gives, takes, arguments = Replicates(), {"pool": SETS}, ("design",)

    design: str
    """training, labelling or crowd, or your own as file.py:function or module:function."""

    pool: OneSource | None = None
    """For the labelling design: a store of features to label, in place of the example pool."""

    def located(self, absolute: Callable[[str], str]) -> dict[str, Any]:
        from hpckit.analysis.user_code import located

        changes: dict[str, Any] = {"design": located(self.design, absolute)}
        # Of all parameters, only this one is known to be a path. It is relative to no job file.
        if self.design == "labelling" and isinstance(pool := self.fixed.get("pool"), str):
            changes["fixed"] = self.fixed | {"pool": expanded(pool)}
        return changes

    def request(self, inputs: Inputs) -> "Study":
        from hpckit.studies.running import Study

        options = self.part(StudyOptions)
        if self.pool and not inputs.is_pending("pool"):
            options = options.model_copy(update={"fixed": self.fixed | {"pool": self.pool[0]}})
        return Study(inputs["design"], options)
