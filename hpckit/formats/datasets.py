"""The public functions that make, store and subset datasets of trajectories."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.errors import HpckitError, explained_os_errors, suggestion
from hpckit.formats.importing import import_store, stream, trajectories_of
from hpckit.formats.options import ReadOptions
from hpckit.store.in_memory import from_series, in_order_of, loaded, to_dataset
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import steps_of

if TYPE_CHECKING:
    import xarray as xr


@explained_os_errors()
def read(
    source: Any,
    *,
    id: str | Sequence[str] | None = None,
    time: str | None = None,
    channels: str | Sequence[str] | None = None,
    **options: Any,
) -> "xr.Dataset":
    """Read a store, files or a long-format DataFrame into memory.

    Args:
        source: A store, a file, a folder, a pattern such as `P{participant}/trial_{trial}.csv`,
            a list of those, or a DataFrame.
        id: The columns or path fields that together identify a trajectory.
        time: The time column, or "none" to keep the rows in file order.
        channels: The channels to keep.
        **options: `variables`, `rename`, `where`, `align`, `missing`, `max_gap`, `na`,
            `channel_kinds`, `time_axis`, `separator`, `decimal`, `encoding` and `time_format`,
            as in `hpckit.formats.options.ReadOptions`.

    Returns:
        A ragged Dataset: `signal(obs, channel)`, `time(obs)`, `n_steps(trajectory)`, and each
        per-trajectory variable.
    """
    reading = ReadOptions.checked(id=id, time=time, channels=channels, **options)
    return to_dataset(loaded(*stream(source, reading)))


def from_arrays(
    series: Any,
    *,
    channels: Sequence[str] | None = None,
    ids: Iterable | None = None,
    time: Sequence | None = None,
    time_axis: str | None = None,
    missing: str = "error",
    max_gap: float | None = None,
    channel_kinds: Mapping[str, str] | None = None,
    **per_trajectory: Any,
) -> "xr.Dataset":
    """Make a Dataset from arrays.

    Args:
        series: A list of (time, channel) or 1-D arrays, a 3-D array (trajectory, time, channel),
            or a 2-D array (trajectory, time).
        channels: A name for each channel. Default: "0", "1", ...
        ids: A unique id for each trajectory, kept as text. Default: "0", "1", ...
        time: An increasing array for each trajectory, in seconds. Default: the step numbers.
        time_axis: "last" if each array is (channel, time), as in aeon.
        missing: "interpolate" fills NaN and infinite values, which are otherwise refused.
        max_gap: The longest gap to fill, in seconds, or in steps if there is no `time`.
        channel_kinds: "degrees", "radians", "quaternion" or "number", by channel name or pattern.
            Default: recognised from the names and the values.
        **per_trajectory: Variables with one value for each trajectory, such as `participant`.
    """
    time_axis = ReadOptions.checked(time_axis=time_axis).time_axis
    trajectories = from_series(series, channels, ids, time, per_trajectory, time_axis)
    clock = {"seconds_per_time_unit": float(time is not None)}
    timed = trajectories.replace(attrs={**trajectories.attrs, **clock})
    return read(timed, missing=missing, max_gap=max_gap, channel_kinds=channel_kinds)


@explained_os_errors()
def write(
    dataset: Any, path: str | os.PathLike, *, overwrite: bool = False, append: bool = False
) -> None:
    """Write trajectories as a zarr store.

    `overwrite` replaces a trajectory store, and nothing else. `append` adds to the end of one.
    """
    import_store(dataset, Path(path).expanduser(), ReadOptions(), overwrite, append)


@explained_os_errors()
def select(dataset: Any, which: Any) -> "xr.Dataset":
    """Choose trajectories, with their steps, by a boolean mask, positions, a slice or ids.

    Integers are positions, and strings are ids. From a store, only the chosen rows are read.
    """
    trajectories = trajectories_of(dataset)
    chosen = trajectories.take(positions_of(trajectories, which)).checked()
    return to_dataset(loaded(chosen, steps_of(chosen)))


def positions_of(trajectories: Trajectories, which: Any) -> np.ndarray:
    count = len(trajectories)
    if isinstance(which, slice):
        return np.arange(count)[which]
    if np.asarray(which).dtype == bool:
        which = in_order_of(trajectories.ids, which, "The mask")
    which = np.atleast_1d(which)
    if which.ndim != 1 or not len(which):
        raise HpckitError("Choose at least one trajectory, with a mask, positions or ids.")
    if which.dtype == bool:
        if len(which) != count:
            raise HpckitError(f"The mask has {len(which):,} values for {count:,} trajectories.")
        return np.flatnonzero(which)
    if which.dtype.kind in "iu":
        if len(outside := which[(which >= count) | (which < -count)]):
            raise HpckitError(f"There is no position {outside[0]} among {count:,} trajectories.")
        return which.astype(np.int64) % count
    position_of = {name: position for position, name in enumerate(trajectories.ids)}
    for name in map(str, which):
        if name not in position_of:
            raise HpckitError(f"There is no trajectory {name!r}. {suggestion(name, position_of)}")
    return np.array([position_of[str(name)] for name in which])
