"""The store for every result but a matrix: a Dataset, and until then the parts that make it."""

import dataclasses
import os
import secrets
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store import folders, visibility
from hpckit.store.arrays import StoredArray, read_labels, write_labels

if TYPE_CHECKING:
    import xarray as xr

Arrays = Mapping[str, np.ndarray]
_SPARE = ".spare"
"""A finished result's folder for the parts that it does not show, and a later run may want."""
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
        folders.require_same_store(self.path, self.attrs["store_id"])
        _write_part(self.scratch / f"{name}.npz", arrays)

    def part_names(self) -> set[str]:
        """Ask this before reading. To open an absent part would make NFS remember its absence."""
        visibility.refresh(self.scratch)
        names = os.listdir(self.scratch) if self.scratch.is_dir() else []
        return {name.removesuffix(".npz") for name in names if name.endswith(".npz")}

    def read_part(self, name: str) -> Arrays | None:
        return _read_part(self.scratch / f"{name}.npz")

    def discard_part(self, name: str) -> None:
        (self.scratch / f"{name}.npz").unlink(missing_ok=True)

    def bundle(self, series: str, parts: Mapping[str, Arrays]) -> None:
        """Put these stored parts into one file, so that many tasks do not mean many files."""
        arrays = {f"{name}/{key}": part[key] for name, part in parts.items() for key in part}
        _write_part(self.scratch / f"{series}-{secrets.token_hex(4)}.bundle", arrays)
        for name in parts:
            self.discard_part(name)

    def bundled(self, series: str) -> Iterator[tuple[str, Arrays]]:
        """The parts in the intact bundles of a series, with their names."""
        for file in self.scratch.glob(f"{series}-*.bundle"):
            parts: dict[str, dict[str, np.ndarray]] = {}
            for path, values in (_read_part(file) or {}).items():
                name, key = path.split("/", 1)
                parts.setdefault(name, {})[key] = values
            yield from parts.items()

    def parts(self) -> Iterator[Arrays]:
        return _parts_in(self.scratch)

    def finish(self, result: "xr.Dataset", spare: Iterable[Arrays] = ()) -> None:
        marks = folders.format_marks(self.attrs["hpckit_format"])
        _write(self.path, result, self.attrs | marks, spare)


def _write_part(path: Path, arrays: Arrays) -> None:
    with folders.replaced(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def _read_part(path: Path) -> Arrays | None:
    """None if it is absent, or fails its checksum."""
    try:
        with path.open("rb") as file, np.load(file) as part:
            return dict(part)
    except (FileNotFoundError, EOFError, ValueError, zipfile.BadZipFile):
        return None


def _parts_in(folder: Path) -> Iterator[Arrays]:
    return filter(None, map(_read_part, sorted(folder.glob("*.npz"))))


def spare_parts(path: Path) -> Iterator[Arrays]:
    return _parts_in(path / _SPARE)


def _new_attrs(kind: str) -> dict[str, Any]:
    return folders.format_marks(kind) | {"store_id": secrets.token_hex(8)}


def _write(
    path: Path, result: "xr.Dataset", attrs: dict[str, Any], spare: Iterable[Arrays] = ()
) -> None:
    with folders.staged(path) as draft:
        for number, part in enumerate(spare):
            (draft / _SPARE).mkdir(exist_ok=True)
            _write_part(draft / _SPARE / f"{number}.npz", part)
        for name, variable in result.variables.items():
            write_labels(draft / str(name), variable.dims, variable.values, variable.attrs)
        finished = {"array_order": list(result.variables), "complete": True}
        folders.write_attrs(draft, result.attrs | attrs | finished)


def write_result(path: Path, kind: str, result: "xr.Dataset", overwrite: bool) -> None:
    with folders.locked(path):
        folders.require_replaceable(path, kind, overwrite)
        _write(path, result, _new_attrs(kind))


def open_result(path: Path, kind: str) -> "xr.Dataset":
    """Read a finished result into memory."""
    import xarray as xr

    with folders.unchanged(path):
        attrs = folders.read_attrs(path, kind)
        if not attrs["complete"]:
            raise HpckitError(f"{path} is unfinished. Run the command that made it again.")
        variables = {
            name: (StoredArray(path / name).dimensions, *read_labels(path / name))
            for name in attrs["array_order"]
        }
    left_out = *_BOOKKEEPING, "hpckit_format_version"
    return xr.Dataset(variables, attrs={k: v for k, v in attrs.items() if k not in left_out})


def result_of(
    variables: Mapping[str, Any], attrs: Mapping[str, Any], carried: Arrays | None = None
) -> "xr.Dataset":
    """Build a result in one step, since each change to a Dataset takes longer than a small job.

    Args:
        variables: Each is an xarray Variable, a scalar, or its dimensions and values.
        attrs: The result's attributes.
        carried: The source's per-trajectory variables. One whose name is taken gets a prefix.
    """
    import pandas as pd
    import xarray as xr

    contents, taken = dict(variables), set(variables)
    for name, variable in variables.items():
        if not isinstance(variable, tuple):
            taken.update(getattr(variable, "dims", ()))
            continue
        dimensions, values = variable
        taken.update([dimensions] if isinstance(dimensions, str) else dimensions)
        if dimensions == name and values.dtype == object:
            # xarray would copy an array of labels to Arrow and back, in search of dates.
            contents[name] = name, pd.Index(values, object)
    for name, values in (carried or {}).items():
        contents[f"source_{name}" if name in taken else name] = "trajectory", _as_stored(values)
    return xr.Dataset(contents, attrs=attrs)


def with_variables(result: "xr.Dataset", variables: Arrays) -> "xr.Dataset":
    return result_of(
        {str(name): values for name, values in result.variables.items()}, result.attrs, variables
    )


def _as_stored(values: np.ndarray) -> np.ndarray:
    """A store keeps times in nanoseconds. Those that do not fit stay as they are."""
    if values.dtype.kind not in "mM":
        return values
    finer = values.astype(f"{values.dtype.kind}8[ns]")
    return finer if np.array_equal(finer.astype(values.dtype), values, equal_nan=True) else values
