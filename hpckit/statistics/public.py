"""The public function for group tests."""

from typing import TYPE_CHECKING, Unpack

from hpckit.analysis.python import CallOptions, evaluated
from hpckit.signatures import keywords_of
from hpckit.statistics.analysis import Compare

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.keywords import MmdTestKeywords, Source


@keywords_of(Compare, CallOptions)
def mmd_test(dataset: "Source", **keywords: Unpack["MmdTestKeywords"]) -> "xr.Dataset":
    """Test by permutation whether the shape or the duration of movements depends on a variable.

    All of one person's trials in one group are permuted together.

    Args:
        dataset: Trajectories, as for `distance_matrix`.

    Returns:
        A Dataset with the `pvalue`, the `shape_pvalue` and `duration_pvalue` that say what differs,
        the MMD `statistic`, and its `null` distribution.

    Examples:
        >>> series = [[0, k / 10] for k in range(8)] + [[5, k / 10] for k in range(8)]
        >>> trials = hk.from_arrays(series, group=[0] * 8 + [1] * 8)
        >>> hk.mmd_test(trials, by="group").attrs["differs"]
        'shape'
    """
    return evaluated(Compare, {"source": dataset}, keywords)
