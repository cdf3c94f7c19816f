"""Describe a store or a source in a few lines."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.errors import listing
from hpckit.formats.importing import stream
from hpckit.formats.options import ReadOptions
from hpckit.store import folders
from hpckit.store.arrays import StoredArray
from hpckit.store.channel_kinds import RECOGNISED
from hpckit.store.clock import CLOCK
from hpckit.store.design import describe_design
from hpckit.store.matrix_store import DISTANCE, tiles_present
from hpckit.store.names import natural_key
from hpckit.store.recording import Recording, clock_text
from hpckit.store.trajectories import Digest, Trajectories


def describe(source: list[str], options: ReadOptions) -> dict[str, Any]:
    kind = folders.kind_of(Path(source[0])) if len(source) == 1 else None
    if kind == folders.MATRIX:
        return describe_matrix(Path(source[0]))
    trajectories, steps = stream(source, options)
    stored = folders.read_attrs(Path(source[0]), folders.TRAJECTORIES) if kind else {}
    if CLOCK in stored and not options.model_dump(exclude_defaults=True):
        return describe_trajectories(trajectories) | {"digest": stored["digest"]}
    # Going through the steps finds the faults that an import would.
    digest, recording = Digest(trajectories), Recording(trajectories)
    for batch in steps:
        digest.add(*batch)
        recording.add(*batch)
    trajectories = trajectories.replace(attrs={**trajectories.attrs, **recording.attrs()})
    return describe_trajectories(trajectories) | {"digest": str(digest)}


def describe_trajectories(trajectories: Trajectories) -> dict[str, Any]:
    lengths, attrs = trajectories.lengths, trajectories.attrs
    return {
        "trajectories": len(trajectories),
        "ids": listing(trajectories.ids, 4),
        "id_columns": attrs.get("id_columns", []),
        "steps": int(lengths.sum()),
        "lengths": {
            "min": int(lengths.min()),
            "median": int(np.median(lengths)),
            "max": int(lengths.max()),
        },
        "time": attrs.get("time_column")
        or ("seconds" if attrs.get("seconds_per_time_unit") else "step numbers, in file order"),
        **({"clock": clock_text(trajectories)} if CLOCK in attrs else {}),
        "channels": list(trajectories.channels),
        "rotations": attrs.get(RECOGNISED) or [],
        "design": describe_design(trajectories),
        "variables": {name: _range_of(values) for name, values in trajectories.variables.items()},
        "notes": attrs.get("notes", []),
    }


def _range_of(values: np.ndarray) -> str:
    if values.dtype.kind in "iuf":
        known = values[~np.isnan(values)]
        absent = f", {len(values) - len(known):,} missing" if len(known) < len(values) else ""
        return f"{known.min():g} to {known.max():g}{absent}" if len(known) else "all missing"
    counts = Counter(str(value) or "missing" for value in values)
    return listing((f"{name} ({counts[name]:,})" for name in sorted(counts, key=natural_key)), 6)


def describe_matrix(path: Path) -> dict[str, Any]:
    attrs, tiles = folders.read_attrs(path, folders.MATRIX), tiles_present(path)
    array = StoredArray(path / DISTANCE).zarr
    return {
        "path": str(path),
        "shape": list(array.shape),
        "complete": bool(attrs["complete"] and tiles.all()),
        "tiles": {"stored": int(tiles.sum()), "of": tiles.size},
        **array.attrs,
    }
