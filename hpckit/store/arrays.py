"""Checksummed zarr arrays, written so that plain xarray reads them."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import google_crc32c
import numpy as np
import zarr
from zarr.codecs import BytesCodec, Crc32cCodec

from hpckit.errors import HpckitError

_LABELS_PER_CHUNK = 1 << 16
_TIME_UNITS = {"M": "nanoseconds since 1970-01-01", "m": "nanoseconds"}


def create_array(
    path: Path,
    dimensions: Sequence[str],
    shape: Sequence[int],
    chunks: Sequence[int],
    dtype: Any,
    attrs: Mapping[str, Any] | None = None,
) -> zarr.Array:
    # Compression saves 6% on floats and misses flipped bits. A checksum catches them.
    return zarr.create_array(
        path,
        shape=tuple(map(int, shape)),
        chunks=tuple(map(int, chunks)),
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


class StoredArray:
    """A zarr array whose damage is reported as such. It pickles small, for workers."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        try:
            self.zarr = zarr.open_array(self.path, mode="r")
        except (FileNotFoundError, ValueError) as error:
            raise self.damaged("it does not open") from error
        # Other writers leave out the chunks that hold only the fill value.
        self._ours = Crc32cCodec() in self.zarr.compressors
        codecs = getattr(self.zarr.metadata, "codecs", ())
        self._is_plain = (
            codecs == (BytesCodec(endian="little"), Crc32cCodec())
            and self.zarr.dtype == np.float64
            and self.zarr.ndim > 0
            and self.zarr.chunks[1:] == self.zarr.shape[1:]
        )

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        if self._is_plain:
            return self._from_files(rows)
        # zarr would read a missing chunk as zeros or NaN.
        if self._ours and not all(file.exists() for file in self._files(rows)):
            raise self.damaged("a chunk is missing")
        try:
            return np.asarray(self.zarr.oindex[rows] if self.zarr.ndim else self.zarr[()])
        except ValueError as error:
            raise self.damaged("a checksum does not match") from error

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
            try:
                with self.path.joinpath("c", str(number), *["0"] * (len(shape) - 1)).open(
                    "rb", 0
                ) as file:
                    count, checksum = file.readinto(data.data), file.read()
            except FileNotFoundError:
                raise self.damaged("a chunk is missing") from None
            if count != len(data) or checksum != google_crc32c.value(data).to_bytes(4, "little"):
                raise self.damaged("a checksum does not match")
            chunk.take(rows[start:stop] - number * size, axis=0, out=out[start:stop], mode="clip")
            start = stop
        return out if order is None else out[np.argsort(order)]

    def _files(self, rows: slice | np.ndarray) -> list[Path]:
        if not self.zarr.ndim or not self.zarr.size:
            return [] if self.zarr.ndim else [self.path / "c"]
        size, rest = self.zarr.chunks[0], ["0"] * (self.zarr.ndim - 1)
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(self.zarr.shape[0])
            chunks = np.arange(start // size, -(-stop // size))
        else:
            chunks = np.flatnonzero(np.bincount(rows // size))
        return [self.path.joinpath("c", str(k), *rest) for k in chunks]

    def damaged(self, sign: str) -> HpckitError:
        return HpckitError(
            f"{self.path} is damaged: {sign}. Write the store again from its source."
        )
