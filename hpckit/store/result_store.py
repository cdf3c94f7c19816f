"""The store for every result but a matrix: a Dataset, and until then the parts that make it."""

import dataclasses
import secrets
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store import folders
from hpckit.store.arrays import StoredArray, read_labels, write_labels

if TYPE_CHECKING:
    import xarray as xr

Arrays = Mapping[str, np.ndarray]
_BOOKKEEPING = "request", "settled", "store_id", "complete", "array_order"


@dataclasses.dataclass(frozen=True)
class ResultStore:
    """An unfinished result. Hold its lock. Any process may write a part: no two share a file."""

    path: Path
    attrs: dict[str, Any]

    @classmethod
    def create(cls, path: Path, kind: str, parts: Iterable[Arrays], **resume_data: Any) -> Self:
        attrs = _new_attrs(kind) | resume_data | {"complete": False}
        with folders.staged(path) as draft:
            (draft / folders.SCRATCH).mkdir()
            folders.write_attrs(draft, attrs)
            for number, part in enumerate(parts):
                cls(draft, attrs).write_part(f"earlier-{number}", part)
        return cls(path.resolve(), attrs)

    @property
    def scratch(self) -> Path:
        return self.path / folders.SCRATCH

    def write_part(self, name: str, arrays: Arrays) -> None:
        folders.require_same_store(self.path, self.attrs["hpckit_format"], self.attrs["store_id"])
        with folders.replaced(self.scratch / f"{name}.npz") as draft, draft.open("wb") as file:
            np.savez(file, allow_pickle=False, **arrays)

    def read_part(self, name: str) -> Arrays | None:
        """None if it is absent, or fails its checksum."""
        try:
            with np.load(self.scratch / f"{name}.npz") as part:
                return dict(part)
        except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
            return None

    def parts(self) -> Iterator[Arrays]:
        return filter(
            None, (self.read_part(file.stem) for file in sorted(self.scratch.glob("*.npz")))
        )

    def finish(self, result: "xr.Dataset") -> None:
        _write(self.path, result, self.attrs)


def _new_attrs(kind: str) -> dict[str, Any]:
    return folders.format_marks(kind) | {"store_id": secrets.token_hex(8)}


def _write(path: Path, result: "xr.Dataset", attrs: dict[str, Any]) -> None:
    with folders.staged(path) as draft:
        for name, variable in result.variables.items():
            write_labels(draft / str(name), variable.dims, variable.values, variable.attrs)
        own = {"array_order": list(result.variables), "complete": True}
        folders.write_attrs(draft, result.attrs | attrs | own)


def write_result(path: Path, kind: str, result: "xr.Dataset", overwrite: bool) -> None:
    with folders.locked(path):
        folders.require_replaceable(path, kind, overwrite)
        _write(path, result, _new_attrs(kind))


def open_result(path: Path, kind: str) -> "xr.Dataset":
    """Read a finished result into memory."""
    import xarray as xr

    attrs = folders.read_attrs(path, kind)
    if not attrs["complete"]:
        raise HpckitError(f"{path} is unfinished. Run the command that made it again.")
    variables = {
        name: (StoredArray(path / name).dimensions, *read_labels(path / name))
        for name in attrs["array_order"]
    }
    left_out = *_BOOKKEEPING, "hpckit_format", "hpckit_format_version"
    return xr.Dataset(variables, attrs={k: v for k, v in attrs.items() if k not in left_out})


def with_variables(result: "xr.Dataset", variables: Arrays) -> "xr.Dataset":
    """Carry a source's per-trajectory variables over. One whose name is taken gets a prefix."""
    taken = {*result.variables, *result.dims}
    own = {
        f"source_{name}" if name in taken else name: ("trajectory", v)
        for name, v in variables.items()
    }
    return result.assign(own) if own else result
