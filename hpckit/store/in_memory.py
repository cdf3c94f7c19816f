"""Convert between `Trajectories` and what users hold in memory: arrays and xarray Datasets."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store import shapes
from hpckit.store.capacity import require_memory
from hpckit.store.recording import ATTRIBUTES
from hpckit.store.timeline import backward_steps
from hpckit.store.trajectories import LENGTH, SIGNAL, START, Trajectories, numbered
from hpckit.store.trajectory_store import STRUCTURE_ATTRS, Steps, portable_attrs, require_aligned

if TYPE_CHECKING:
    import xarray as xr


def is_table(value: Any) -> bool:
    """Recognise a DataFrame without importing pandas."""
    return hasattr(value, "iloc") and hasattr(value, "columns")


def tables_in(source: Any) -> dict[str, Any] | None:
    """A DataFrame, or a list or mapping of them with named columns, by name."""
    if is_table(source):
        return {"0": source}
    if not isinstance(source, list | tuple | Mapping) or not source:
        return None
    frames = {}
    for name, frame in source.items() if isinstance(source, Mapping) else enumerate(source):
        if not is_table(frame) or frame.columns.dtype.kind != "O":
            return None
        frames[str(name)] = frame
    return frames


def real_numbers(values: Any, what: str) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        values = np.ma.filled(values.astype(np.float64), np.nan)
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O":
            array = array.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise HpckitError(f"{what} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise HpckitError(f"{what} holds {array.dtype} values, not real numbers.")
    return array


def as_steps(values: Any, what: str) -> np.ndarray:
    """One trajectory as (time, channel)."""
    array = real_numbers(values, what)
    if array.ndim not in (1, 2):
        raise HpckitError(
            f"{what} has shape {array.shape}. A trajectory is (time, channel) or 1-D, and a "
            "single trajectory goes in a list."
        )
    return array[:, None] if array.ndim == 1 else array


def as_variable(values: Any) -> np.ndarray:
    """Numbers, booleans and times stay as they are. All else becomes text, empty where missing."""
    array = np.asarray(values)
    if array.dtype.kind in "biufmM":
        return array
    # From the values again: in a list of words, NumPy has turned NaN into "nan".
    items = [None if _is_missing(v) else v for v in np.asarray(values, object).ravel().tolist()]
    given = [item for item in items if item is not None]
    for kind, dtype in (
        (int | float | np.integer | np.floating, "f8"),
        (np.datetime64, "M8[ns]"),
        (np.timedelta64, "m8[ns]"),
    ):
        if given and all(isinstance(item, kind) for item in given):
            return np.array(items, dtype).reshape(array.shape)
    texts = ["" if v is None else v.decode() if isinstance(v, bytes) else str(v) for v in items]
    return np.array(texts, object).reshape(array.shape)


def _is_missing(value: Any) -> bool:
    # pandas' NA refuses to say whether it equals itself.
    return type(value).__name__ == "NAType" or value != value


def in_order_of(ids: np.ndarray, values: Any, what: str) -> Any:
    """Match a Series or DataArray to the ids if it is labelled with text. Else go by order."""
    index: Any = getattr(values, "indexes", {}).get("trajectory", getattr(values, "index", None))
    if getattr(index, "dtype", np.dtype(int)).kind != "O":
        return values
    position_of = {str(label): position for position, label in enumerate(index)}
    if absent := [name for name in ids if name not in position_of]:
        raise HpckitError(f"{what} is labelled, and has no entry for trajectory {absent[0]!r}.")
    return np.asarray(values)[[position_of[name] for name in ids]]


def _labels_of(array: Any) -> tuple[Any, Any, Any]:
    """A DataArray's values as (trajectory, time, channel), with its ids and channel names."""
    if "obs" in array.dims:
        raise HpckitError("This is the signal alone, without its lengths. Pass the whole Dataset.")
    first, last = ([name] if name in array.dims else [] for name in ("trajectory", "channel"))
    if not last and array.ndim == 3 and "time" in array.dims:
        last = [name for name in array.dims if name not in (*first, "time")][-1:]
    array = array.transpose(*first, ..., *last)
    if last and array.ndim == 2:
        raise HpckitError("This is one trajectory (time, channel). A single one goes in a list.")
    ids = array.indexes.get(array.dims[0])
    return array.values, ids, array.indexes.get(array.dims[-1]) if array.ndim == 3 else None


def from_series(
    series: Any,
    channels: Sequence[str] | None = None,
    ids: Iterable | None = None,
    time: Any = None,
    variables: Mapping[str, Any] | None = None,
    time_axis: str | None = None,
) -> Trajectories:
    """Without a `time_axis` time comes first, and arrays that look the other way are refused."""
    if is_table(series):
        raise HpckitError("A table is not a set of trajectories. Convert it with hk.read first.")
    if hasattr(series, "dims"):
        if {"time", "channel"} & set(series.dims):
            time_axis = "first"
        series, labelled_ids, labelled_channels = _labels_of(series)
        ids = labelled_ids if ids is None else ids
        if channels is None and time_axis != "last":
            channels = labelled_channels
    is_stacked = hasattr(series, "dtype") and series.dtype != object
    if is_stacked:
        array = real_numbers(series, "The data")
        if array.ndim not in (2, 3):
            raise HpckitError(
                f"The data has shape {array.shape}. Give (trajectory, time, channel), "
                "(trajectory, time), or a list of trajectories."
            )
        if time_axis == "last" and array.ndim == 3:
            array = array.swapaxes(1, 2)
        lengths = np.full(len(array), array.shape[1])
        signal = array.reshape(lengths.sum(), array.shape[2] if array.ndim == 3 else 1)
    elif isinstance(series, Iterable) and not isinstance(series, str | bytes):
        if isinstance(series, Mapping):
            ids, series = series.keys() if ids is None else ids, series.values()
        if time_axis == "last":
            series = (real_numbers(steps, "A trajectory").T for steps in series)
        lengths, signal, named = _concatenated(list(series))
        channels = named if channels is None else channels
    else:
        raise HpckitError(f"Expected trajectories, not {type(series).__name__}.")

    names = [channels] if isinstance(channels, str) else channels
    names = numbered(signal.shape[1]) if names is None else [str(name) for name in names]
    if len(names) != signal.shape[1]:
        raise HpckitError(f"There are {len(names)} channel names for {signal.shape[1]} channels.")
    times = None if time is None else _times(time, lengths)
    labels = numbered(len(lengths)) if ids is None else ids
    made = Trajectories.end_to_end(labels, lengths, names, signal, time=times)
    if time_axis is None and channels is None and time is None:
        shapes.require_time_first(made, "The data")
    if is_stacked or len(made) > 1:
        made = shapes.without_padding(made)
    if not variables:
        return made
    variables = {
        name: [value] * len(made) if np.isscalar(value) else value
        for name, value in variables.items()
    }
    if ids is not None:
        variables = {
            n: in_order_of(made.ids, v, f"The variable {n!r}") for n, v in variables.items()
        }
    return made.replace(variables={n: as_variable(v) for n, v in variables.items()}).checked()


def _concatenated(series: list) -> tuple[np.ndarray, np.ndarray, list[str] | None]:
    if not series:
        raise HpckitError("There are no trajectories.")
    names = None
    if all(type(steps) is np.ndarray for steps in series):
        # For many small arrays, the checks below would take as long as the copy.
        with contextlib.suppress(ValueError, TypeError):
            signal = as_steps(np.concatenate(series), "")
            return np.fromiter(map(len, series), np.int64), signal, None
    if all(map(is_table, series)):
        names = list(series[0].columns)
        for position, frame in enumerate(series):
            if set(frame.columns) != set(names):
                raise HpckitError(f"Trajectory {position} has other columns than trajectory 0.")
        series = [frame[names] for frame in series]
    arrays = [as_steps(steps, f"Trajectory {position}") for position, steps in enumerate(series)]
    for position, array in enumerate(arrays):
        if array.shape[1] != arrays[0].shape[1]:
            raise HpckitError(
                f"Trajectory {position} has {array.shape[1]} channels, and trajectory 0 has "
                f"{arrays[0].shape[1]}. Each is (time, channel), with the same channels."
                + (shapes.TIME_LAST_HINT if len(array) == len(arrays[0]) else "")
            )
    return np.array([len(array) for array in arrays]), np.concatenate(arrays), names


def _times(time: Any, lengths: np.ndarray) -> np.ndarray:
    arrays = [] if np.isscalar(time) else [real_numbers(times, "The time") for times in time]
    if [times.shape for times in arrays] != [(length,) for length in lengths]:
        raise HpckitError("The time needs one array for each trajectory, with one value a step.")
    if not all(np.isfinite(times).all() and (times[1:] > times[:-1]).all() for times in arrays):
        raise HpckitError("The time must be finite and increase within each trajectory.")
    return np.concatenate(arrays)


def from_dataset(dataset: "xr.Dataset") -> Trajectories:
    """Any variable on `obs` beside the signal and the time counts as one more channel."""
    counts = [
        n for n, v in dataset.variables.items() if n == LENGTH or "sample_dimension" in v.attrs
    ]
    if not counts or "obs" not in dataset.dims:
        raise HpckitError(
            "This Dataset holds no trajectories. Use hk.read or hk.from_arrays. A result is "
            "stored by the out= of its own function."
        )
    lengths = np.atleast_1d(dataset[counts[0]].values)
    starts = np.atleast_1d(dataset[START].values) if START in dataset.variables else None
    require_aligned(lengths, starts, dataset.sizes["obs"])

    channels: list[str] = []
    blocks, variables, variable_attrs = [], {}, {}
    for key, variable in dataset.variables.items():
        if (name := str(key)) in (counts[0], START, "trajectory", "channel", "obs"):
            continue
        variable_attrs[name] = variable.attrs
        if name == SIGNAL:
            channels += map(str, np.atleast_1d(dataset["channel"].values))
            blocks.append(as_steps(variable.transpose("obs", ...).values, "The signal"))
        elif variable.dims in (("trajectory",), ()):
            variables[name] = as_variable(np.broadcast_to(variable.values, lengths.shape))
        elif variable.dims != ("obs",):
            raise HpckitError(
                f"{name!r} is on {variable.dims}, not on 'trajectory' or 'obs' alone. Drop it."
            )
        elif name != "time":
            channels.append(name)
            blocks.append(as_steps(variable.values, f"The channel {name!r}"))

    time = dataset["time"].values if "time" in dataset.variables else None
    if time is not None and time.dtype.kind in "mM":
        time = (time - np.zeros((), time.dtype)) / np.timedelta64(1, "s")
    if time is not None and len(backward_steps(time, lengths)):
        raise HpckitError(
            "The time does not rise within each trajectory. Sorting or shuffling along `obs` mixes "
            "trajectories up: use hk.select to reorder them."
        )
    return Trajectories.end_to_end(
        np.atleast_1d(dataset["trajectory"].values),
        lengths,
        channels,
        np.hstack(blocks) if len(blocks) > 1 else next(iter(blocks), None),
        time=time,
        variables=variables,
        attrs=portable_attrs(dataset.attrs),
        variable_attrs=variable_attrs,
    )


def loaded(trajectories: Trajectories, steps: Steps) -> Trajectories:
    """The labels of `trajectories` with these steps, all in memory."""
    total, width = int(trajectories.lengths.sum()), len(trajectories.channels)
    remedy = "Import it to a store with `hpckit import`, and pass the store's path."
    require_memory(total * (width + 1) * 8, "This dataset", remedy)
    signal, time, start = np.empty((total, width)), np.empty(total), 0
    for values, times in steps:
        signal[start : start + len(times)], time[start : start + len(times)] = values, times
        start += len(times)
    return trajectories.with_steps(signal, time)


def to_dataset(trajectories: Trajectories) -> "xr.Dataset":
    import xarray as xr

    def labelled(name: str, dimensions: Any, values: np.ndarray) -> tuple:
        return dimensions, values, {**trajectories.variable_attrs, **STRUCTURE_ATTRS}.get(name)

    per_trajectory = {LENGTH: trajectories.lengths, START: trajectories.offsets[:-1]}
    return xr.Dataset(
        {
            SIGNAL: labelled(SIGNAL, ("obs", "channel"), trajectories.values()),
            "time": labelled("time", "obs", trajectories.times()),
            **{
                name: labelled(name, "trajectory", values)
                for name, values in {**per_trajectory, **trajectories.variables}.items()
            },
        },
        coords={
            "trajectory": labelled("trajectory", "trajectory", trajectories.ids),
            "channel": np.array(trajectories.channels, object),
        },
        attrs={
            **{name: value for name, value in trajectories.attrs.items() if name not in ATTRIBUTES},
            "featureType": "trajectory",
        },
    )
