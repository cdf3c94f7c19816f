"""Files that each hold many tiles of a large matrix, in zarr's sharding format.

A shard is its tiles, each with its CRC-32C, and then an index of where they are. zarr writes a
shard all at once from memory. Here it grows tile by tile in a draft, which a later attempt can
take its tiles from.
"""

import math
import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import google_crc32c
import numpy as np

_MAX_FILES = 17_000
"""For one array, with its folders. That leaves room under 20,000 for labels and drafts."""
_CHECKSUM_BYTES = 4
_ABSENT = np.iinfo(np.uint64).max

Pair = tuple[int, int]


def span_for(grid: Pair) -> Pair:
    """How many tiles of this grid go down and across one file."""
    edge = 1
    while math.ceil(grid[0] / edge) * (math.ceil(grid[1] / edge) + 1) > _MAX_FILES:
        edge += 1
    return min(edge, grid[0]), min(edge, grid[1])


def file_count(grid: Pair) -> int:
    return math.prod(
        math.ceil(tiles / edge) for tiles, edge in zip(grid, span_for(grid), strict=True)
    )


def is_intact(content: bytes) -> bool:
    """Whether these bytes end with the checksum of the rest."""
    return content[-_CHECKSUM_BYTES:] == _checksum(content[:-_CHECKSUM_BYTES])


def _checksum(data: bytes) -> bytes:
    return google_crc32c.value(data).to_bytes(_CHECKSUM_BYTES, "little")


def _index(file: BinaryIO, tiles: int) -> list[list[int]] | None:
    """The offset and size of each tile that a shard has, or None if its index is damaged."""
    size = 16 * tiles + _CHECKSUM_BYTES
    file.seek(max(0, file.seek(0, os.SEEK_END) - size))
    content = file.read()
    if len(content) != size or not is_intact(content):
        return None
    entries = np.frombuffer(content[:-_CHECKSUM_BYTES], "<u8").reshape(tiles, 2)
    return entries[entries[:, 0] != _ABSENT].tolist()


def is_intact_shard(path: Path, tiles: int, index_only: bool = False) -> bool:
    with path.open("rb") as file:
        if (index := _index(file, tiles)) is None:
            return False
        return index_only or all(
            is_intact(os.pread(file.fileno(), size, offset)) for offset, size in index
        )


def checksums(path: Path, tiles: int) -> bytes:
    """Those of all the tiles in a shard, which change when any value does."""
    with path.open("rb") as file:
        ends = [offset + size for offset, size in _index(file, tiles) or []]
        return b"".join(
            os.pread(file.fileno(), _CHECKSUM_BYTES, end - _CHECKSUM_BYTES) for end in ends
        )


class Draft:
    """One attempt at a shard. It has a file to itself, so no two writers ever share one.

    Each tile has a fixed place in the file, so its checksum alone tells whether it was written.
    """

    def __init__(self, shard: Path, span: Pair, tile_shape: Pair, dtype: np.dtype) -> None:
        self._shard, self._span, self._tile_shape = shard, span, tile_shape
        self._dtype = dtype.newbyteorder("<")
        self._size = math.prod(tile_shape) * dtype.itemsize + _CHECKSUM_BYTES
        self._places: set[int] = set()
        self._path = shard.with_name(f"{shard.name}.{secrets.token_hex(4)}.partial")
        shard.parent.mkdir(parents=True, exist_ok=True)
        self._file = self._path.open("xb")

    def __contains__(self, block: Pair) -> bool:
        return self._place(block) in self._places

    def _place(self, block: Pair) -> int:
        return block[0] % self._span[0] * self._span[1] + block[1] % self._span[1]

    def take_over(self) -> None:
        """Copy the intact tiles of earlier attempts, and delete their drafts."""
        for earlier in self._shard.parent.glob(f"{self._shard.name}.*.partial"):
            if earlier != self._path:
                for place, content in self._intact_tiles(earlier):
                    self._put(place, content)
                os.fsync(self._file.fileno())
                earlier.unlink(missing_ok=True)

    def _intact_tiles(self, draft: Path) -> Iterator[tuple[int, bytes]]:
        try:
            with draft.open("rb") as file:
                for place in range(math.prod(self._span)):
                    content = file.read(self._size)
                    if len(content) == self._size and is_intact(content):
                        yield place, content
        except FileNotFoundError:
            return

    def add(self, block: Pair, values: np.ndarray) -> None:
        if values.shape != self._tile_shape:
            padded = np.full(self._tile_shape, np.nan, self._dtype)
            padded[: values.shape[0], : values.shape[1]] = values
            values = padded
        data = np.ascontiguousarray(values, self._dtype).tobytes()
        self._put(self._place(block), data, _checksum(data))

    def _put(self, place: int, *pieces: bytes) -> None:
        self._file.seek(place * self._size)
        self._file.writelines(pieces)
        self._file.flush()
        self._places.add(place)

    def finish(self) -> None:
        index = np.full((math.prod(self._span), 2), _ABSENT, "<u8")
        for place in self._places:
            index[place] = place * self._size, self._size
        # After the last possible tile, so that the index is never taken for one.
        self._file.seek(len(index) * self._size)
        self._file.writelines([index.tobytes(), _checksum(index.tobytes())])
        self._file.close()
        try:
            self._path.replace(self._shard)
        except FileNotFoundError:
            # Another attempt took this one over. If that has not finished, the task is tried again.
            if not self._shard.exists():
                raise

    def close(self) -> None:
        self._file.close()
