"""NumPy's .npy and .npz. Nothing is unpickled."""

import shutil
import tempfile
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from hpckit.errors import HpckitError
from hpckit.store.in_memory import as_steps, real_numbers
from hpckit.store.names import natural_key
from hpckit.store.readers.episodes import Episode, element_names
from hpckit.store.readers.files import SourceFile
from hpckit.store.trajectories import BATCH_VALUES, numbered


def read_episodes(file: SourceFile, one_per_file: bool, scratch: Path | None) -> Iterator[Episode]:
    """With `one_per_file` a 2-D array is (time, channel). Otherwise it is (trajectory, time)."""
    with file.open() as stream:
        if file.suffix == ".npy":
            yield from _from_array(file, stream, one_per_file, {}, scratch)
        else:
            yield from _from_archive(file, zipfile.ZipFile(stream), one_per_file, scratch)


def _header(file: SourceFile, stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    read = (
        npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    )
    shape, fortran, dtype = read(stream)
    if dtype.hasobject:
        raise HpckitError(
            f"{file.path} holds pickled objects, which can run code and are never loaded. Save "
            "one array for each trajectory: numpy.savez(path, *trajectories)."
        )
    return shape, fortran, dtype


def _from_array(
    file: SourceFile,
    stream: IO[bytes],
    one_per_file: bool,
    variables: Mapping[str, list],
    scratch: Path | None,
) -> Iterator[Episode]:
    shape, fortran, dtype = _header(file, stream)
    real_numbers(np.empty(0, dtype), str(file.path))
    if len(shape) not in (1, 2, 3) or 0 in shape:
        raise HpckitError(f"{file.path} has shape {shape}. Expected (trajectory, time, channel).")
    single = len(shape) == 1 or (len(shape) == 2 and one_per_file)
    channels = numbered(shape[-1] if len(shape) + single == 3 else 1)
    size = len(shape) if single else max(1, BATCH_VALUES // int(np.prod(shape[1:])))
    for start, block in _blocks(
        stream, shape, fortran, dtype, shape[0] if single else size, scratch
    ):
        for position, steps in enumerate([block] if single else block, start):
            own = {name: values[position] for name, values in variables.items()}
            label = "" if single else str(position)
            yield Episode(label, steps.reshape(len(steps), -1), channels, variables=own)


def _blocks(
    stream: IO[bytes],
    shape: tuple[int, ...],
    fortran: bool,
    dtype: np.dtype,
    size: int,
    scratch: Path | None,
) -> Iterator[tuple[int, np.ndarray]]:
    """Cut an array along its first axis, as its bytes arrive."""
    if fortran:
        with tempfile.TemporaryFile(dir=scratch) as copy:
            shutil.copyfileobj(stream, copy)
            for start in range(0, shape[0], size):
                yield (
                    start,
                    np.memmap(copy, dtype, "r", shape=shape, order="F")[
                        start : start + size
                    ].copy(),
                )
        return
    for start in range(0, shape[0], size):
        block_shape = min(size, shape[0] - start), *shape[1:]
        data = stream.read(int(np.prod(block_shape)) * dtype.itemsize)
        yield start, np.frombuffer(data, dtype).reshape(block_shape)


def _from_archive(
    file: SourceFile, archive: zipfile.ZipFile, one_per_file: bool, scratch: Path | None
) -> Iterator[Episode]:
    members = {name.removesuffix(".npy"): name for name in archive.namelist()}
    shapes = {name: _header(file, archive.open(member))[0] for name, member in members.items()}

    def load(name: str) -> np.ndarray:
        return npy.read_array(archive.open(members[name]), allow_pickle=False)

    main = max(shapes, key=lambda name: len(shapes[name]), default="")
    labels = [name for name, shape in shapes.items() if name != main and shape == shapes[main][:1]]
    stacked = len(shapes.get(main, ())) > (2 if one_per_file else 1)
    if len(labels) == len(shapes) - 1 and (stacked or not labels):
        variables = {name: load(name).tolist() for name in labels}
        yield from _from_array(file, archive.open(members[main]), one_per_file, variables, scratch)
    elif one_per_file and len({shape[:1] for shape in shapes.values()}) == 1:
        time = load("time") if "time" in shapes else None
        streams = [name for name in shapes if name != "time"]
        values = np.hstack([as_steps(load(name), f"{file.path}: {name}") for name in streams])
        channels = tuple(
            channel for name in streams for channel in element_names(name, shapes[name])
        )
        yield Episode("", values, channels, time)
    else:
        for name in sorted(shapes, key=natural_key):
            values = as_steps(load(name), f"{file.path}: the array {name!r}")
            yield Episode(name, values, numbered(values.shape[1]))
