"""The result store for a matrix: one checksummed chunk for each tile, NaN until computed."""

import dataclasses
import os
import secrets
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
import zarr

from hpckit.errors import HpckitError
from hpckit.store import folders
from hpckit.store.arrays import StoredArray, create_array, read_labels, write_labels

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
    """A 2-D array in a result store. Any process may write a tile: no two share a file."""

    root: Path
    name: str
    store_id: str

    def _array(self, mode: Literal["r", "r+"] = "r") -> zarr.Array:
        array = zarr.open_array(self.root / self.name, mode=mode)
        return array.with_config({"write_empty_chunks": True})

    def _file(self, block: Block) -> Path:
        return self.root / self.name / "c" / str(block[0]) / str(block[1])

    @property
    def tile_shape(self) -> tuple[int, int]:
        height, width = self._array().chunks
        return height, width

    def write(self, tiles: Mapping[Block, np.ndarray]) -> None:
        folders.require_same_store(self.root, self.store_id)
        array = self._array("r+")
        for block, values in tiles.items():
            array.blocks[block] = values

    def read(self, block: Block) -> np.ndarray:
        return np.asarray(self._array().blocks[block])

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

    def discard_damaged(self, row: int) -> None:
        """Delete the tiles in one row of the grid that fail their checksum, and any debris."""
        array = self._array()
        for file in self._file((row, 0)).parent.glob("*"):
            try:
                array.blocks[row, int(file.name)]
            except (ValueError, IndexError):
                file.unlink(missing_ok=True)

    def present(self) -> np.ndarray:
        """Which tiles have a file, as a boolean grid."""
        grid = np.zeros(self._array().cdata_shape, bool)
        for row in range(len(grid)):
            if (folder := self._file((row, 0)).parent).is_dir():
                grid[row, [int(name) for name in os.listdir(folder) if name.isdecimal()]] = True
        return grid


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
            shape = [len(side) for side in labels]
            create_array(draft / DISTANCE, ["row", "col"], shape, tile_shape, dtype, provenance)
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
            shape = np.multiply(grid, tile_shape).tolist()
            create_array(self.scratch / name, ["row", "col"], shape, tile_shape, "f8")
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
        for row, column in np.argwhere(~tiles_present(path)).tolist():
            raise folders.damaged(path, f"{DISTANCE}/c/{row}/{column} is missing")
        labels = {axis: read_labels(path / axis)[0] for axis in ("row", "col")}
        matrix = xr.DataArray(lazy_variable(StoredArray(path / DISTANCE)), labels, name=DISTANCE)
    return matrix.load() if matrix.nbytes < _LAZY_BYTES else matrix
