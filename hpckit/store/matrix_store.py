"""The result store for a matrix: one checksummed chunk for each tile, NaN until computed."""

import dataclasses
import math
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import zarr

from hpckit.errors import HpckitError
from hpckit.store import folders, shards, visibility
from hpckit.store.arrays import (
    StoredArray,
    create_array,
    is_intact_chunk,
    read_labels,
    write_labels,
)

if TYPE_CHECKING:
    import xarray as xr

DISTANCE = "distance"
_LAZY_BYTES = 256 << 20

_EARLIER = f"{folders.SCRATCH}/earlier"
"""Where a matrix that is being extended keeps the one that it grew from."""

Block = tuple[int, int]
"""A tile's position in the grid of tiles."""


@dataclasses.dataclass(frozen=True)
class StoredTiles:
    """A 2-D array in a result store. Any process may write a file's tiles, all of them together.

    A file is one tile, or in a large array a shard of several.
    """

    root: Path
    name: str
    store_id: str

    def _array(self, mode: Literal["r", "r+"] = "r") -> zarr.Array:
        array = zarr.open_array(self.root / self.name, mode=mode)
        return array.with_config({"write_empty_chunks": True})

    @property
    def _folder(self) -> Path:
        return self.root / self.name / "c"

    @property
    def tile_shape(self) -> tuple[int, int]:
        height, width = self._array().chunks
        return height, width

    @property
    def span(self) -> tuple[int, int]:
        """How many tiles go down and across one file."""
        array = self._array()
        down, across = np.floor_divide(array.shards or array.chunks, array.chunks).tolist()
        return down, across

    def write(self, tiles: Mapping[Block, np.ndarray]) -> None:
        folders.require_same_store(self.root, self.store_id)
        array = self._array("r+")
        if array.shards:
            self.fill(tiles, lambda block: {block: tiles[block]})
            return
        for block, values in tiles.items():
            array.blocks[block] = values

    def fill(
        self,
        blocks: Iterable[Block],
        compute: Callable[[Block], Mapping[Block, np.ndarray]],
        mirrored: bool = False,
    ) -> None:
        """Write whole shards, and `compute` only the tiles that no earlier attempt left.

        With `mirrored`, computing a tile gives its mirror image too.
        """
        folders.require_same_store(self.root, self.store_id)
        span, tile_shape, dtype = self.span, self.tile_shape, self._array().dtype
        drafts: dict[Path, shards.Draft] = {}

        def draft_for(block: Block) -> shards.Draft:
            file = self._folder / str(block[0] // span[0]) / str(block[1] // span[1])
            if file not in drafts:
                drafts[file] = shards.Draft(file, span, tile_shape, dtype)
                drafts[file].take_over()
            return drafts[file]

        try:
            for block in blocks:
                wanted = [block, block[::-1]] if mirrored else [block]
                if any(tile not in draft_for(tile) for tile in wanted):
                    tiles = compute(block)
                    folders.require_same_store(self.root, self.store_id)
                    for tile, values in tiles.items():
                        draft_for(tile).add(tile, values)
            for draft in drafts.values():
                draft.finish()
        finally:
            for draft in drafts.values():
                draft.close()

    def read(self, block: Block) -> np.ndarray:
        array = self._array()
        (row, column), (height, width) = block, array.chunks
        rows = slice(row * height, (row + 1) * height)
        return np.asarray(array[rows, column * width : (column + 1) * width])

    def read_region(self, rows: slice, columns: slice) -> np.ndarray | None:
        """The part of a region that lies within the array, or None if any of it is lost."""
        try:
            values = np.asarray(self._array()[rows, columns])
        except ValueError:
            return None
        return None if np.isnan(values).any() else values

    @property
    def shape(self) -> tuple[int, int]:
        rows, columns = self._array().shape
        return rows, columns

    @property
    def nbytes(self) -> int:
        return self._array().nbytes

    def discard_damaged(self, row: int) -> list[int]:
        """In one row of files, delete those that fail their checksums, and return their columns.

        Debris goes too, but not the drafts of shards that are still to be finished.
        """
        folder, tiles_in_file = self._folder / str(row), math.prod(self.span)
        visibility.refresh(folder)
        names, intact, damaged = _names_in(folder), set(), []
        for name in filter(str.isdecimal, names):
            if _is_intact(folder / name, tiles_in_file):
                intact.add(name)
            else:
                (folder / name).unlink(missing_ok=True)
                damaged.append(int(name))
        for name in names:
            if name not in intact and (tiles_in_file == 1 or name.partition(".")[0] in intact):
                (folder / name).unlink(missing_ok=True)
        return damaged

    def files_present(self) -> np.ndarray:
        """Which files there are, as a boolean grid."""
        array = self._array()
        grid = np.zeros(-(-np.array(array.shape) // (array.shards or array.chunks)), bool)
        # Only folders are listed. To ask for an absent file would make NFS remember its absence.
        visibility.refresh(self._folder)
        for row in filter(str.isdecimal, _names_in(self._folder)):
            columns = filter(str.isdecimal, _names_in(self._folder / row))
            grid[int(row), list(map(int, columns))] = True
        return grid

    def tiles_in(self, files: np.ndarray) -> np.ndarray:
        """Turn a grid of files into the grid of their tiles."""
        (down, across), (rows, columns) = self.span, self._array().cdata_shape
        return files.repeat(down, axis=0).repeat(across, axis=1)[:rows, :columns]

    def present(self) -> np.ndarray:
        """Which tiles have a file, as a boolean grid."""
        return self.tiles_in(self.files_present())


def _names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def _is_intact(file: Path, tiles_in_file: int) -> bool:
    try:
        return is_intact_chunk(file, tiles_in_file)
    except FileNotFoundError:
        return False


def _create_tiles(
    path: Path, shape: Block, tile_shape: Block, dtype: str, attrs: Mapping[str, Any] | None = None
) -> None:
    grid = math.ceil(shape[0] / tile_shape[0]), math.ceil(shape[1] / tile_shape[1])
    span = shards.span_for(grid)
    shard_shape = None if span == (1, 1) else np.multiply(span, tile_shape).tolist()
    create_array(path, ["row", "col"], shape, tile_shape, dtype, attrs, shard_shape)


@dataclasses.dataclass(frozen=True)
class MatrixStore:
    """A result store that is open for writing. Hold its lock."""

    path: Path
    attrs: dict[str, Any]

    @classmethod
    def create(
        cls,
        path: Path,
        labels: tuple[np.ndarray, np.ndarray],
        tile_shape: tuple[int, int],
        dtype: str,
        provenance: Mapping[str, Any],
        keep_earlier: bool,
        **resume_data: Any,
    ) -> Self:
        """`provenance` goes on the array too. `resume_data` is what a later run needs."""
        attrs = {
            **provenance,
            **folders.format_marks(folders.MATRIX),
            **resume_data,
            "store_id": secrets.token_hex(8),
            "complete": False,
        }
        with folders.staged(path) as draft:
            shape = len(labels[0]), len(labels[1])
            _create_tiles(draft / DISTANCE, shape, tile_shape, dtype, provenance)
            _write_axes(draft, labels)
            if keep_earlier:
                shutil.copytree(path / DISTANCE, draft / _EARLIER, copy_function=_link_or_copy)
            folders.write_attrs(draft, attrs)
        return cls(path.resolve(), attrs)

    @classmethod
    def reopen(cls, path: Path, labels: tuple[np.ndarray, np.ndarray]) -> Self:
        attrs = folders.read_attrs(path, folders.MATRIX)
        store = cls(path.resolve(), attrs)
        StoredArray(path / DISTANCE)  # Its tiles can be mended, but not its metadata.
        if _write_axes(path, labels):
            folders.write_attrs(path, attrs)
        return store

    @property
    def distance(self) -> StoredTiles:
        return StoredTiles(self.path, DISTANCE, self.attrs["store_id"])

    @property
    def scratch(self) -> Path:
        return self.path / folders.SCRATCH

    @property
    def earlier(self) -> StoredTiles | None:
        exists = (self.path / _EARLIER).exists()
        return StoredTiles(self.path, _EARLIER, self.attrs["store_id"]) if exists else None

    def scratch_tiles(self, name: str, grid: Block, tile_shape: tuple[int, int]) -> StoredTiles:
        if not (self.scratch / name / "zarr.json").exists():
            shape = grid[0] * tile_shape[0], grid[1] * tile_shape[1]
            _create_tiles(self.scratch / name, shape, tile_shape, "f8")
        return StoredTiles(self.path, f"{folders.SCRATCH}/{name}", self.attrs["store_id"])

    def mark(self, complete: bool) -> None:
        if self.attrs["complete"] != complete:
            self.attrs["complete"] = complete
            folders.write_attrs(self.path, self.attrs)
        if complete:
            shutil.rmtree(self.scratch, ignore_errors=True)


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


def _write_axes(folder: Path, labels: tuple[np.ndarray, np.ndarray]) -> bool:
    """Write the labels of the rows and columns, unless they are intact. Return whether any were."""
    axes = dict(zip(("row", "col"), labels, strict=True))
    lacking = [axis for axis, values in axes.items() if not _holds(folder / axis, values)]
    for axis in lacking:
        shutil.rmtree(folder / axis, ignore_errors=True)
        write_labels(folder / axis, axis, axes[axis])
    return bool(lacking)


def _holds(path: Path, values: np.ndarray) -> bool:
    try:
        return np.array_equal(read_labels(path)[0], values)
    except HpckitError:
        return False


def tiles_present(path: Path) -> np.ndarray:
    StoredArray(path / DISTANCE)  # It names any damage to the metadata.
    return StoredTiles(path, DISTANCE, "").present()


def open_matrix(path: Path) -> "xr.DataArray":
    """Open a finished matrix. A large one is read from disk as it is indexed."""
    import xarray as xr

    from hpckit.store.lazy_matrix import lazy_variable

    with folders.unchanged(path):
        if not folders.read_attrs(path, folders.MATRIX)["complete"]:
            raise HpckitError(f"{path} is unfinished. Run the command that made it again.")
        array, files = StoredArray(path / DISTANCE), StoredTiles(path, DISTANCE, "").files_present()
        for row, column in np.argwhere(~files).tolist():
            raise folders.damaged(path, f"{DISTANCE}/c/{row}/{column} is missing")
        labels = {axis: read_labels(path / axis)[0] for axis in ("row", "col")}
        matrix = xr.DataArray(lazy_variable(array), labels, name=DISTANCE)
    return matrix.load() if matrix.nbytes < _LAZY_BYTES else matrix
