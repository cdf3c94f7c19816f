"""The analysis `compare`."""

from typing import TYPE_CHECKING

from hpckit.analysis import Inputs, Kind, Reading, ResultAnalysis
from hpckit.analysis.kinds import Facts
from hpckit.distances.analysis import sides_of
from hpckit.statistics.options import GroupTestOptions
from hpckit.store import folders

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.report.parts import Parts
    from hpckit.statistics.group_test import GroupTest


class Comparison(Kind):
    name, description = folders.COMPARISON, "a group test"

    def findings(self, result: "xr.Dataset") -> Facts:
        numbers = "statistic", "pvalue", "shape_pvalue", "duration_pvalue"
        findings = {n: result[n].item() for n in numbers if n in result and result[n].notnull()}
        if "shape_pvalue" not in result:  # The first release stored it.
            findings["tested"] = "the shape alone. To test the duration too, use --overwrite"
        if result.attrs.get("tested") == "trend":
            return findings | {"values": "{:g} to {:g}".format(*result["group"].values[[0, -1]])}
        columns = [name for name in ("trajectories", "units", "duration") if name in result]
        sizes = result[columns].to_dataframe().to_dict("index")
        return findings | {"groups": {str(group): row for group, row in sizes.items()}}

    def figures(self, result: "xr.Dataset") -> "Parts":
        from hpckit.statistics import figures

        return figures.comparison(result)


class Compare(GroupTestOptions, Reading, ResultAnalysis):
    """Test by permutation whether groups differ in shape or duration."""

    gives = Comparison()

    def request(self, inputs: Inputs) -> "GroupTest":
        from hpckit.statistics.group_test import GroupTest

        return GroupTest(sides_of(inputs)[0], self.part(GroupTestOptions))
