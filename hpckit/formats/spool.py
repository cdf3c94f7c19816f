"""Rows kept on disk during an import, so that memory follows the chunk and not the dataset."""

import os
import tempfile
import weakref
from pathlib import Path

import numpy as np

from hpckit.store.trajectories import BATCH_VALUES


class Spool:
    """A growing array in a nameless file, which vanishes with this object or with the process."""

    def __init__(self, folder: Path | None, *row_shape: int, dtype: type = np.float64) -> None:
        self._folder, self._row_shape, self._dtype = folder, row_shape, dtype
        self._file = tempfile.TemporaryFile(dir=folder, buffering=0)  # noqa: SIM115
        self._row_bytes = int(np.prod(row_shape)) * np.dtype(dtype).itemsize
        self._length = 0
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self._length

    def append(self, rows: np.ndarray) -> None:
        self._write_at(self._length, np.ascontiguousarray(rows, self._dtype))
        self._length += len(rows)

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        # A new map for each read: the pages of an old one would stay resident.
        shape = self._length, *self._row_shape
        mapped = np.asarray(np.memmap(self._file, self._dtype, "r", shape=shape))
        return mapped[rows] if isinstance(rows, slice) else mapped.take(rows, axis=0)

    def _write_at(self, start: int, rows: np.ndarray) -> None:
        data, offset = rows.ravel().view(np.uint8).data, start * self._row_bytes
        while data:
            written = os.pwrite(self._file.fileno(), data, offset)
            data, offset = data[written:], offset + written

    def _empty_like(self) -> "Spool":
        spool = Spool(self._folder, *self._row_shape, dtype=self._dtype)
        spool._length = self._length
        return spool

    def grouped(self, owners: "Spool", lengths: np.ndarray) -> "Spool":
        """Bring each owner's rows together, keeping their order: a bucket sort on disk."""
        size = max(1, 2 * BATCH_VALUES * 8 // max(8, self._row_bytes))
        starts = lengths.cumsum() - lengths
        _, firsts, bucket_of = np.unique(starts // size, return_index=True, return_inverse=True)
        bucket_starts = starts[firsts]
        ends = bucket_starts.copy()
        rows, row_owners = self._empty_like(), owners._empty_like()

        for start in range(0, len(self), size):
            owner = owners[start : start + size]
            order = np.argsort(bucket_of[owner], kind="stable")
            batch, owner = self[start : start + size].take(order, axis=0), owner[order]
            found = np.unique(bucket_of[owner], return_index=True, return_counts=True)
            for bucket, first, count in zip(*found, strict=True):
                rows._write_at(ends[bucket], batch[first : first + count])
                row_owners._write_at(ends[bucket], owner[first : first + count])
                ends[bucket] += count

        for start, stop in zip(bucket_starts, ends, strict=True):
            order = np.argsort(row_owners[start:stop], kind="stable")
            rows._write_at(start, rows[start:stop].take(order, axis=0))
        return rows
