"""The public function for rankings."""

from typing import TYPE_CHECKING, Unpack

from hpckit.analysis.python import CallOptions, evaluated
from hpckit.preferences.analysis import Rank
from hpckit.signatures import keywords_of

if TYPE_CHECKING:
    import os

    import pandas as pd
    import xarray as xr

    from hpckit.keywords import FitPreferencesKeywords, Source
    from hpckit.preferences.label_store import LabelStore


@keywords_of(Rank, CallOptions)
def fit_preferences(
    table: "pd.DataFrame | LabelStore | str | os.PathLike",
    *,
    features: "Source | None" = None,
    **keywords: Unpack["FitPreferencesKeywords"],
) -> "xr.Dataset":
    """Rank items from pairwise comparisons, by a Bradley-Terry model.

    Args:
        table: A DataFrame, a CSV or Parquet file, or a label store, with the columns `left`,
            `right`, `winner` ("left", "right" or "tie") and optionally `labeler` and `check`.
        features: Trajectories with features, or a DataFrame indexed by item, for a reward model.

    Returns:
        A Dataset with each item's `score` (its centred log-strength), `rank` and `component`, and
        with labelers or features, what is found about those.

    Examples:
        >>> labels = pd.DataFrame({"left": ["a", "b"], "right": ["b", "c"], "winner": "left"})
        >>> hk.table(hk.fit_preferences(labels))["item"].tolist()
        ['a', 'b', 'c']
    """
    return evaluated(Rank, {"source": table, "features": features}, keywords)
