"""The trajectory store: a CF contiguous ragged array in zarr."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store import folders, recording
from hpckit.store.arrays import StoredArray, appending, create_array, read_labels, write_labels
from hpckit.store.trajectories import LENGTH, SIGNAL, START, Digest, Trajectories

_CHUNK_VALUES = 1 << 18
_STRUCTURE = "trajectory", "channel", LENGTH, START, SIGNAL, "time"
STRUCTURE_ATTRS = {
    "trajectory": {"cf_role": "trajectory_id"},
    LENGTH: {"sample_dimension": "obs"},
}

Steps = Iterable[tuple[np.ndarray, np.ndarray]]
"""Batches of (values, times) that hold a set of trajectories end to end."""


def steps_of(trajectories: Trajectories) -> Steps:
    for batch in trajectories.batches():
        values = batch.values()
        batch.require_finite(values)
        yield values, batch.times()


def write_store(folder: Path, trajectories: Trajectories, steps: Steps) -> None:
    """Write the labels of `trajectories` with these steps, a chunk at a time."""
    total, width = int(trajectories.lengths.sum()), len(trajectories.channels)
    chunks = -(-total * width // _CHUNK_VALUES)
    rows = -(-total // chunks)
    attrs = {**trajectories.variable_attrs, **STRUCTURE_ATTRS}
    signal = create_array(
        folder / SIGNAL, ["obs", "channel"], [total, width], [rows, width], "f8", attrs.get(SIGNAL)
    )
    time = create_array(folder / "time", ["obs"], [total], [rows], "f8", attrs.get("time"))

    digest, recorded = Digest(trajectories), recording.Recording(trajectories)
    with appending(signal) as add_values, appending(time) as add_times:
        for values, times in steps:
            add_values(values)
            add_times(times)
            digest.add(values, times)
            recorded.add(values, times)

    write_labels(folder / "channel", "channel", np.array(trajectories.channels, object))
    structure = {
        "trajectory": trajectories.ids,
        LENGTH: trajectories.lengths,
        START: trajectories.offsets[:-1],
    }
    for name, labels in {**structure, **trajectories.variables}.items():
        write_labels(folder / name, "trajectory", labels, attrs.get(name))
    # The mark goes last, so that an interrupted write leaves nothing that looks like a store.
    folders.write_attrs(
        folder,
        {
            **trajectories.attrs,
            **recorded.attrs(),
            **folders.format_marks(folders.TRAJECTORIES),
            "featureType": "trajectory",
            "digest": str(digest),
            "variable_order": list(trajectories.variables),
        },
    )


def open_store(path: Path) -> Trajectories:
    """Read a store's labels, and leave its steps on disk."""
    with folders.unchanged(path):
        return _opened(path)


def _opened(path: Path) -> Trajectories:
    attrs = folders.read_attrs(path, folders.TRAJECTORIES)
    signal, time = StoredArray(path / SIGNAL), StoredArray(path / "time")
    present = sorted(array.parent.name for array in path.glob("*/zarr.json"))
    variables = {}
    variable_attrs = {SIGNAL: dict(signal.zarr.attrs), "time": dict(time.zarr.attrs)}
    for name in dict.fromkeys([*attrs.get("variable_order", []), *present]):
        if name not in _STRUCTURE:
            variables[name], variable_attrs[name] = read_labels(path / name)

    lengths = read_labels(path / LENGTH)[0]
    require_aligned(lengths, read_labels(path / START)[0], signal.zarr.shape[0])
    return Trajectories.end_to_end(
        read_labels(path / "trajectory")[0],
        lengths,
        read_labels(path / "channel")[0].tolist(),
        signal,
        time=time,
        variables=variables,
        attrs=portable_attrs(attrs),
        variable_attrs=variable_attrs,
    )


def on_disk(dataset: Trajectories, path: Path) -> Trajectories:
    """Store trajectories that are in memory at `path`, so that each worker reads only its rows."""
    if isinstance(dataset.signal, StoredArray):
        return dataset
    path.parent.mkdir(exist_ok=True)
    with folders.staged(path) as draft:
        write_store(draft, dataset, steps_of(dataset))
    return open_store(path).replace(time=None, attrs={})


def portable_attrs(attrs: dict) -> dict:
    """Drop the attributes that describe one particular store, and would go stale in a copy."""
    stale = "digest", "variable_order", *folders.format_marks(folders.TRAJECTORIES)
    return {name: value for name, value in attrs.items() if name not in stale}


def require_aligned(lengths: np.ndarray, starts: np.ndarray | None, steps: int) -> None:
    remedy = "Use hk.select, not isel, sel or sortby, to choose or reorder trajectories."
    if lengths.sum() != steps:
        raise HpckitError(
            f"The trajectories' lengths add up to {lengths.sum():,.0f} steps, but the data has "
            f"{steps:,}. {remedy}"
        )
    if starts is not None and not np.array_equal(starts, lengths.cumsum() - lengths):
        raise HpckitError(f"The trajectories were reordered without their steps. {remedy}")
