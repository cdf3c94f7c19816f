"""The public functions for features."""

from typing import TYPE_CHECKING, Any

from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.errors import explained_os_errors
from hpckit.formats.importing import trajectories_of
from hpckit.formats.options import ReadOptions
from hpckit.manipulation.features import Extraction
from hpckit.manipulation.options import FeatureOptions
from hpckit.manipulation.tables import keyframe_table
from hpckit.parameters import checked_together
from hpckit.store.in_memory import loaded, to_dataset

if TYPE_CHECKING:
    import xarray as xr


@explained_os_errors()
def features(
    episodes: Any, task: Any = None, *, client: Any = None, **options: Any
) -> "xr.Dataset":
    """Measure the FARPLS features of a robot's episodes.

    Args:
        episodes: A Dataset, a store, or any source that `hk.read` takes.
        task: "can", "lift" or "lerobot", or a task description as a mapping or a YAML file.
            Default: the one that the data names.
        client: A Dask client to run on.
        **options: `threads`, `workers` and the like, and the options of `hk.read`.

    Returns:
        Trajectories whose channels are the criterion series, and whose variables include each
        scalar and the `outlying_feature`. `attrs["features"]` has the dataset's statistics, and
        `attrs["notes"]` says what was left out.
    """
    own, reading, compute = checked_together(
        options | {"task": task}, FeatureOptions, ReadOptions, ComputeOptions
    )
    with Engine(compute, client) as engine:
        return to_dataset(
            loaded(*Extraction(trajectories_of(episodes, reading), own.task).run(engine))
        )


@explained_os_errors()
def keyframes(features: Any) -> "xr.Dataset":
    """List the keyframes of features, or of a selection from them.

    Each has its `trajectory`, `event`, `step` and `time`, and its window's `start` and `stop`.
    """
    return keyframe_table(trajectories_of(features))
