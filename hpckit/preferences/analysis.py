"""The analysis `rank`."""

from collections import Counter
from typing import TYPE_CHECKING

from hpckit.analysis import Inputs, Kind, ResultAnalysis
from hpckit.analysis.declaration import FILES, SETS, OneSource
from hpckit.analysis.kinds import Facts
from hpckit.errors import HpckitError
from hpckit.formats.options import TextOptions
from hpckit.preferences.options import RankOptions
from hpckit.store import folders

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from hpckit.preferences.ranking import Ranking
    from hpckit.report.parts import Parts

_DIMENSIONS = {None: "item", "labelers": "labeler", "weights": "feature", "rewards": "trajectory"}


class RankedItems(Kind):
    name, description = folders.RANKING, "a ranking"
    tables = "labels", "labelers", "weights", "rewards"

    def findings(self, result: "xr.Dataset") -> Facts:
        import numpy as np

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

    def table(self, result: "xr.Dataset", name: str | None) -> "pd.DataFrame":
        from hpckit.formats.export import table_of

        if name == "labels":
            return self._labels(result)
        if (dimension := _DIMENSIONS[name]) not in result.dims:
            lacking = "a labeler column" if name == "labelers" else "--features"
            raise HpckitError(f"This ranking has no {name}, since it was fitted without {lacking}.")
        part = result[[key for key, values in result.items() if values.dims == (dimension,)]]
        part = part.sortby(["component", "rank"]) if name is None else part
        return table_of(part.assign_attrs(table=[dimension]))

    def _labels(self, result: "xr.Dataset") -> "pd.DataFrame":
        import pandas as pd

        items = result["item"].values
        columns = {side: items[result[f"label_{side}"].values] for side in ("left", "right")}
        columns["preference"] = 1 - result["label_outcome"].values / 2
        for name in (name for name in ("labeler", "trust") if name in result.variables):
            columns[name] = result[name].values[result["label_labeler"].values]
        return pd.DataFrame(columns)

    def figures(self, result: "xr.Dataset") -> "Parts":
        from hpckit.preferences import figures

        return figures.ranking(result)


class Rank(RankOptions, TextOptions, ResultAnalysis):
    """Rank items from pairwise comparisons, and judge the labelers."""

    gives, takes = RankedItems(), {"source": FILES, "features": SETS}

    source: OneSource
    """A CSV or Parquet file of comparisons, or a label store."""

    features: OneSource | None = None
    """Trajectories with features, for a reward model."""

    def request(self, inputs: Inputs) -> "Ranking":
        from hpckit.preferences.ranking import Ranking

        options, features = self.part(RankOptions), None
        if inputs.is_pending("features"):
            options = options.model_copy(update={"use": None})
        else:
            features = inputs["features"]
        return Ranking(inputs.one("source"), features, options, self.part(TextOptions))
