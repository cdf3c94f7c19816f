"""NumPy's .npy and .npz. Nothing is unpickled."""

import re
import shutil
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from hpckit.errors import HpckitError
from hpckit.formats import Episode, Format, ReadOptions, SourceFile
from hpckit.store.in_memory import as_steps, real_numbers
from hpckit.store.names import element_names, natural_key
from hpckit.store.shapes import require_time_first
from hpckit.store.trajectories import BATCH_VALUES, Trajectories, numbered


class NumPy(Format):
    """A 2-D array is (trajectory, time) in a file named alone, and otherwise (time, channel)."""

    title = "NumPy"
    suffixes = ".npy", ".npz"

    def read(
        self, files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
    ) -> Trajectories:
        from hpckit.formats.episodes import gather

        time_last = options.time_axis == "last"

        def episodes(file: SourceFile) -> Iterator[Episode]:
            with file.open() as stream:
                if file.suffix == ".npy":
                    yield from _from_array(file, stream, time_last, {}, scratch)
                else:
                    yield from _from_archive(file, zipfile.ZipFile(stream), time_last, scratch)

        trajectories = gather(files, episodes, scratch)
        if options.time_axis is None and not trajectories.attrs["seconds_per_time_unit"]:
            require_time_first(trajectories, files[0].path)
        return trajectories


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
    time_last: bool,
    variables: Mapping[str, list],
    scratch: Path | None,
) -> Iterator[Episode]:
    shape, fortran, dtype = _header(file, stream)
    real_numbers(np.empty(0, dtype), str(file.path))
    if len(shape) not in (1, 2, 3) or 0 in shape:
        raise HpckitError(f"{file.path} has shape {shape}. Expected (trajectory, time, channel).")
    if len(shape) == 3 and not file.is_named_alone:
        raise HpckitError(
            f"{file.path} has shape {shape}, which may be one trial or many. In a folder or a "
            "pattern each file is one (time, channel). Reshape it, or import it on its own."
        )
    single = len(shape) == 1 or (len(shape) == 2 and not file.is_named_alone)
    channels = numbered(shape[-2 if time_last else -1] if len(shape) + single == 3 else 1)
    size = shape[0] if single else max(1, BATCH_VALUES // int(np.prod(shape[1:])))
    for start, block in _blocks(stream, shape, fortran, dtype, size, scratch):
        for position, steps in enumerate([block] if single else block, start):
            steps = steps.T if time_last else steps
            given = {name: values[position] for name, values in variables.items()}
            label = "" if single else str(position)
            yield Episode(label, steps.reshape(len(steps), -1), channels, variables=given)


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
                whole = np.memmap(copy, dtype, "r", shape=shape, order="F")
                yield start, whole[start : start + size].copy()
        return
    for start in range(0, shape[0], size):
        block_shape = min(size, shape[0] - start), *shape[1:]
        data = stream.read(int(np.prod(block_shape)) * dtype.itemsize)
        yield start, np.frombuffer(data, dtype).reshape(block_shape)


def _from_archive(
    file: SourceFile, archive: zipfile.ZipFile, time_last: bool, scratch: Path | None
) -> Iterator[Episode]:
    from hpckit.formats.tables import roles

    members = {name.removesuffix(".npy"): name for name in archive.namelist()}
    shapes = {name: _header(file, archive.open(member))[0] for name, member in members.items()}

    def load(name: str) -> np.ndarray:
        return npy.read_array(archive.open(members[name]), allow_pickle=False)

    def steps_in(name: str) -> np.ndarray:
        return as_steps(load(name).T if time_last else load(name), f"{file.path}: {name}")

    scalars = {name: load(name).item() for name, shape in shapes.items() if not shape}
    clock = next((name for name in shapes if len(shapes[name]) == 1 and roles.is_time(name)), None)
    time = real_numbers(load(clock), f"{file.path}: {clock}") if clock else None
    shapes = {name: shape for name, shape in shapes.items() if shape and name != clock}
    main = max(shapes, key=lambda name: (len(shapes[name]), shapes[name]), default="")
    rank, alike = len(shapes.get(main, ())), len({re.sub(r"\d+", "", name) for name in shapes}) == 1
    labels = [name for name in shapes if name != main and shapes[name] == shapes[main][:1]]
    stacked = rank == 3 or (rank == 2 and file.is_named_alone and not clock)

    found: Iterable[Episode]
    if len(labels) == len(shapes) - 1 and (stacked or not (labels or clock)):
        variables = {name: load(name).tolist() for name in labels}
        stream = archive.open(members[main])
        found = _from_array(file, stream, time_last, variables, scratch)
    elif clock or not (file.is_named_alone or alike):
        # One trial, with an array for each quantity.
        if time_last:
            shapes = {name: shape[::-1] for name, shape in shapes.items()}
        count = max(shape[0] for shape in shapes.values()) if time is None else len(time)
        streams = [name for name, shape in shapes.items() if shape[0] == count]
        if not streams:
            raise HpckitError(f"{file.path}: no array is as long as {clock!r}.")
        values = np.hstack([steps_in(name) for name in streams])
        channels = tuple(part for name in streams for part in element_names(name, shapes[name]))
        notes = [f"array {n!r} left out: it has another length" for n in shapes if n not in streams]
        found = [Episode("", values, channels, attrs={"notes": notes})]
    else:
        arrays = ((name, steps_in(name)) for name in sorted(shapes, key=natural_key))
        found = (Episode(name, steps, numbered(steps.shape[1])) for name, steps in arrays)

    for episode in found:
        if time is not None and len(time) != len(episode.values):
            raise HpckitError(f"{file.path}: {clock!r} is not as long as the trajectories.")
        yield episode._replace(time=time, variables={**scalars, **episode.variables})
