"""The public functions for features."""

from typing import TYPE_CHECKING, Any, Unpack

from hpckit.analysis.python import CallOptions, evaluated
from hpckit.errors import explained_os_errors
from hpckit.formats.importing import trajectories_of
from hpckit.manipulation.analysis import Features
from hpckit.manipulation.tables import keyframe_table
from hpckit.signatures import keywords_of

if TYPE_CHECKING:
    import os
    from collections.abc import Mapping

    import xarray as xr

    from hpckit.keywords import FeaturesKeywords, Source


@keywords_of(Features, CallOptions)
def features(
    episodes: "Source",
    task: "str | os.PathLike | Mapping[str, Any] | None" = None,
    **keywords: Unpack["FeaturesKeywords"],
) -> "xr.Dataset":
    """Measure the FARPLS features of a robot's episodes.

    Args:
        episodes: A Dataset, a store, or any source that `hk.read` takes.
        task: "can", "lift" or "lerobot", or a task description as a mapping or a YAML file.
            Default: the one that the data names.

    Returns:
        Trajectories whose channels are the criterion series, and whose variables include each
        scalar and the `outlying_feature`. `attrs["features"]` has the dataset's statistics, and
        `attrs["notes"]` says what was left out.

    Examples:
        >>> "power" in hk.features("pool.hdf5")
        True
    """
    return evaluated(Features, {"source": episodes}, {"task": task, **keywords})


@explained_os_errors()
def keyframes(features: "Source") -> "xr.Dataset":
    """List the keyframes of features, or of a selection from them.

    Args:
        features: What `hk.features` returned, or its store.

    Returns:
        Each keyframe's `trajectory`, `event`, `step` and `time`, and its window's `start`
        and `stop`.

    Examples:
        >>> "collision" in hk.keyframes(hk.features("pool.hdf5"))["event"]
        True
    """
    return keyframe_table(trajectories_of(features))
