"""The public functions that make, store and subset datasets of trajectories."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from hpckit.errors import HpckitError, explained_os_errors, suggestion
from hpckit.formats.importing import save, stream, trajectories_of
from hpckit.formats.options import ReadOptions
from hpckit.signatures import keywords_of
from hpckit.store.in_memory import from_series, in_order_of, loaded, to_dataset
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import steps_of

if TYPE_CHECKING:
    import xarray as xr

    from hpckit.keywords import ReadKeywords, Source


@keywords_of(ReadOptions)
@explained_os_errors()
def read(source: "Source", **keywords: Unpack["ReadKeywords"]) -> "xr.Dataset":
    """Read a store, files or a long-format DataFrame into memory.

    Args:
        source: A store, a file, a folder, a pattern such as `P{participant}/trial_{trial}.csv`,
            a list of those, or a DataFrame.

    Returns:
        A ragged Dataset: `signal(obs, channel)`, `time(obs)`, `n_steps(trajectory)`, and each
        per-trajectory variable.

    Examples:
        >>> table = pd.DataFrame({"trial": [1, 1, 2, 2, 2], "x": [0, 1, 0, 2, 4]})
        >>> hk.read(table)["n_steps"].values.tolist()
        [2, 3]
    """
    return to_dataset(loaded(*stream(source, ReadOptions.checked(**keywords))))


def from_arrays(
    series: "Source",
    *,
    channels: Sequence[str] | None = None,
    ids: Iterable | None = None,
    time: Sequence | None = None,
    time_axis: Literal["first", "last"] | None = None,
    missing: Literal["error", "interpolate"] = "error",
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

    Examples:
        >>> trials = hk.from_arrays([[0, 1], [0, 2, 4]], channels=["x"], participant=["P1", "P2"])
        >>> trials["participant"].values.tolist()
        ['P1', 'P2']
    """
    time_axis = ReadOptions.checked(time_axis=time_axis).time_axis
    trajectories = from_series(series, channels, ids, time, per_trajectory, time_axis)
    clock = {"seconds_per_time_unit": float(time is not None)}
    timed = trajectories.replace(attrs={**trajectories.attrs, **clock})
    reading = ReadOptions.checked(missing=missing, max_gap=max_gap, channel_kinds=channel_kinds)
    return to_dataset(loaded(*stream(timed, reading)))


@explained_os_errors()
def write(
    dataset: "Source | Trajectories",
    path: str | os.PathLike,
    *,
    overwrite: bool = False,
    append: bool = False,
) -> None:
    """Write trajectories as a zarr store.

    Args:
        dataset: Trajectories, in any form that `hk.read` takes.
        path: The store.
        overwrite: Replace a trajectory store that is there, and nothing else.
        append: Add to the end of one.

    Examples:
        >>> hk.write([[0, 1], [0, 2, 4]], "trials.zarr")
        >>> hk.read("trials.zarr").sizes["trajectory"]
        2
    """
    target = Path(path).expanduser()
    save(lambda scratch: stream(dataset, ReadOptions(), scratch), target, overwrite, append)


@explained_os_errors()
def select(dataset: "Source", which: "Source | slice") -> "xr.Dataset":
    """Choose trajectories, with their steps. From a store, only the chosen rows are read.

    Args:
        dataset: Trajectories, in any form that `hk.read` takes.
        which: A boolean mask, a slice, positions as integers, or ids as strings.

    Examples:
        >>> trials = hk.from_arrays([[0, 1], [0, 2, 4]], ids=["a", "b"], score=[10, 90])
        >>> hk.select(trials, trials["score"] > 50)["trajectory"].values.tolist()
        ['b']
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
