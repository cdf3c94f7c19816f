"""Checksummed zarr arrays, written so that plain xarray reads them."""

import itertools
import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import zarr
from zarr.codecs import BytesCodec, Crc32cCodec

from hpckit.store import folders, shards

_LABELS_PER_CHUNK = 1 << 16
_LAYOUT = "shape", "data_type", "chunk_grid", "chunk_key_encoding", "codecs", "dimension_names"
_FAILED_CHECKSUM = "is cut short or altered"
_TIME_UNITS = {"M": "nanoseconds since 1970-01-01", "m": "nanoseconds"}


def create_array(
    path: Path,
    dimensions: Sequence[str],
    shape: Sequence[int],
    chunks: Sequence[int],
    dtype: Any,
    attrs: Mapping[str, Any] | None = None,
    shard_shape: Sequence[int] | None = None,
) -> zarr.Array:
    # Compression saves 6% on floats and misses flipped bits. A checksum catches them.
    return zarr.create_array(
        path,
        shape=tuple(map(int, shape)),
        chunks=tuple(map(int, chunks)),
        shards=tuple(shard_shape) if shard_shape else None,
        dtype=dtype,
        fill_value=np.nan if np.dtype(dtype).kind == "f" else None,
        compressors=[Crc32cCodec()],
        dimension_names=tuple(dimensions),
        attributes=dict(attrs or {}),
        config={"write_empty_chunks": True},
    )


@contextmanager
def appending(array: zarr.Array) -> Iterator[Callable[[np.ndarray], None]]:
    """Fill a new float64 array from `create_array`, chunked by rows alone, with runs of rows.

    A chunk is its bytes and then their CRC-32C. Streaming them to its file takes half the time of
    going through zarr, which needs whole chunks and copies each one twice.
    """
    folder, size = Path(str(array.store.root), "c"), array.chunks[0]  # type: ignore[attr-defined]
    written = checksum = 0

    def append(rows: np.ndarray) -> None:
        nonlocal written, checksum
        while len(rows):
            chunk, used = divmod(written, size)
            part, rows = rows[: size - used], rows[size - used :]
            data = np.ascontiguousarray(part, "<f8").ravel().view(np.uint8)
            checksum = google_crc32c.extend(checksum if used else 0, data)
            written += len(part)
            path = folder.joinpath(str(chunk), *["0"] * (array.ndim - 1))
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(data.data)
                if written % size == 0:
                    file.write(checksum.to_bytes(4, "little"))

    yield append
    append(np.full((-written % size, *array.shape[1:]), np.nan))


def write_labels(
    path: Path, dimensions: Any, values: np.ndarray, attrs: Mapping[str, Any] | None = None
) -> None:
    """Write an array that is read whole. `dimensions` is one name or several."""
    attrs = {name: np.asarray(value).tolist() for name, value in (attrs or {}).items()}
    if (kind := values.dtype.kind) in _TIME_UNITS:
        attrs.update(units=_TIME_UNITS[kind], dtype=np.dtype(f"{kind}8[ns]").name)
        values = values.astype(attrs["dtype"]).view(np.int64)
    chunks = [max(1, size) for size in values.shape]
    chunks[:1] = [
        min(rows, max(1, _LABELS_PER_CHUNK // math.prod(chunks[1:]))) for rows in chunks[:1]
    ]
    names = [dimensions] if isinstance(dimensions, str) else dimensions
    dtype = str if kind in "OU" else values.dtype
    create_array(path, names, values.shape, chunks, dtype, attrs)[...] = values


def read_labels(path: Path) -> tuple[np.ndarray, dict[str, Any]]:
    array = StoredArray(path)
    values, attrs = array[:], dict(array.zarr.attrs)
    if attrs.get("units") in _TIME_UNITS.values() and "dtype" in attrs:
        del attrs["units"]
        values = values.view(str(attrs.pop("dtype")))
    return values.astype(object) if values.dtype.kind in "TU" else values, attrs


def is_intact_chunk(file: Path, chunks_in_file: int) -> bool:
    if chunks_in_file > 1:
        return shards.is_intact_shard(file, chunks_in_file)
    return shards.is_intact(file.read_bytes())


Key = slice | np.ndarray | int
"""What is asked of one dimension."""


class StoredArray:
    """A zarr array that gives what it held when it was opened, or else says what has happened.

    It pickles small, for workers.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._identity = folders.identity_of(self.path.parent)
        self.zarr = self._opened()
        # Other writers leave out the chunks that hold only the fill value.
        self.has_checksums = Crc32cCodec() in self.zarr.compressors
        self._file_shape = self.zarr.shards or self.zarr.chunks
        self.chunks_in_file = math.prod(self._file_shape) // math.prod(self.zarr.chunks)
        codecs = getattr(self.zarr.metadata, "codecs", ())
        self._is_plain = (
            codecs == (BytesCodec(endian="little"), Crc32cCodec())
            and self.zarr.dtype == np.float64
            and self.zarr.ndim > 0
            and self.zarr.chunks[1:] == self.zarr.shape[1:]
        )
        # Each chunk's checksum when it was first read, or -1. An edit in place leaves the store's
        # identity as it was, and shows only here.
        self._seen = np.full(self.zarr.nchunks if self._is_plain else 0, -1)

    def _opened(self) -> zarr.Array:
        try:
            array = zarr.open_array(self.path, mode="r")
            metadata = json.loads((self.path / "zarr.json").read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            raise self._damaged(self.path / "zarr.json", "is missing") from None
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise self._damaged(self.path / "zarr.json", "does not parse") from error
        listed = folders.listed_arrays(self.path.parent).get(self.path.name, metadata)
        if any((listed.get(key) or None) != (metadata.get(key) or None) for key in _LAYOUT):
            raise self._damaged(self.path / "zarr.json", "differs from the store's copy of it")
        return array

    def __getitem__(self, key: Key | tuple[Key, ...]) -> np.ndarray:
        """Take rows, or a key for each dimension."""
        if self._is_plain and isinstance(key, slice | np.ndarray):
            values = self._from_files(key)
        else:
            values = self._from_zarr(key if isinstance(key, tuple) else (key,))
        folders.require_unchanged(self.path.parent, self._identity)
        return values

    def _from_zarr(self, keys: tuple[Key, ...]) -> np.ndarray:
        files = self._files(keys) if self.has_checksums else []
        # zarr would read a missing chunk as zeros or NaN.
        for file in itertools.filterfalse(Path.exists, files):
            raise self._damaged(file, "is missing")
        try:
            return np.asarray(self.zarr.oindex[keys] if self.zarr.ndim else self.zarr[()])
        except ValueError as error:
            for file in files:
                self._check_chunk(file)
            raise self._damaged(self.path, "does not read") from error

    @property
    def dimensions(self) -> tuple[str, ...]:
        return self.zarr.metadata.dimension_names or ()  # type: ignore[union-attr, return-value]

    def _from_files(self, rows: slice | np.ndarray) -> np.ndarray:
        """The reverse of `appending`, in under half of the time that zarr takes."""
        size, shape = self.zarr.chunks[0], self.zarr.shape
        rows = np.arange(*rows.indices(shape[0])) if isinstance(rows, slice) else rows
        order = None if (rows[1:] >= rows[:-1]).all() else np.argsort(rows, kind="stable")
        rows = rows if order is None else rows[order]
        out, chunk = np.empty((len(rows), *shape[1:])), np.empty((size, *shape[1:]), "<f8")
        start, data = 0, chunk.reshape(-1).view(np.uint8)
        while start < len(rows):
            number = int(rows[start]) // size
            stop = int(np.searchsorted(rows, (number + 1) * size))
            path = self.path.joinpath("c", str(number), *["0"] * (len(shape) - 1))
            try:
                with path.open("rb", 0) as file:
                    count, ending = file.readinto(data.data), file.read()
            except FileNotFoundError:
                raise self._damaged(path, "is missing") from None
            checksum = google_crc32c.value(data)
            if count != len(data) or ending != checksum.to_bytes(4, "little"):
                raise self._damaged(path, _FAILED_CHECKSUM)
            if self._seen[number] not in (-1, checksum):
                raise folders.changed(self.path.parent)
            self._seen[number] = checksum
            chunk.take(rows[start:stop] - number * size, axis=0, out=out[start:stop], mode="clip")
            start = stop
        return out if order is None else out[np.argsort(order)]

    def _files(self, keys: tuple[Key, ...] = ()) -> list[Path]:
        """The files that these keys touch. A dimension that has no key is taken whole."""
        numbers = []
        for axis, (size, chunk) in enumerate(zip(self.zarr.shape, self._file_shape, strict=True)):
            key = keys[axis] if axis < len(keys) else slice(None)
            if isinstance(key, slice) and key.step in (None, 1):
                start, stop, _ = key.indices(size)
                numbers.append(list(range(start // chunk, -(-stop // chunk))))
            else:
                places = np.arange(*key.indices(size)) if isinstance(key, slice) else key
                numbers.append(np.unique(np.asarray(places) % max(1, size) // chunk).tolist())
        return [self.path.joinpath("c", *map(str, place)) for place in itertools.product(*numbers)]

    def require_intact(self, sizes_only: bool = False) -> None:
        for file in self._files() if self.has_checksums else ():
            self._check_chunk(file, sizes_only and self.zarr.dtype.kind == "f")

    def _check_chunk(self, file: Path, size_only: bool = False) -> None:
        try:
            if size_only and self.chunks_in_file > 1:
                is_intact = shards.is_intact_shard(file, self.chunks_in_file, index_only=True)
            elif size_only:
                size = math.prod(self.zarr.chunks) * self.zarr.dtype.itemsize + 4
                is_intact = file.stat().st_size == size
            else:
                is_intact = is_intact_chunk(file, self.chunks_in_file)
        except FileNotFoundError:
            raise self._damaged(file, "is missing") from None
        if not is_intact:
            raise self._damaged(file, _FAILED_CHECKSUM)

    def _damaged(self, file: Path, fault: str) -> folders.DamagedError:
        store = self.path.parent
        # Another store's files look like damage.
        folders.require_unchanged(store, self._identity)
        # A matrix mends its tiles and labels in place. Other results are computed again whole.
        is_tile_layout = file.name == "zarr.json" and self.path.name == "distance"
        needs_overwrite = is_tile_layout and folders.kind_of(store) == folders.MATRIX
        return folders.damaged(store, f"{file.relative_to(store)} {fault}", needs_overwrite)
