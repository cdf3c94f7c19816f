"""What every hpckit store shares: its format mark, its lock, and creation all at once."""

import fcntl
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hpckit.errors import HpckitError
from hpckit.version import VERSION

TRAJECTORIES, MATRIX, NEIGHBORS, COMPARISON = "trajectories", "matrix", "neighbors", "comparison"
CLASSIFIER, STAGES, CLUSTERS, RANKING = "classifier", "stages", "clusters", "ranking"
STUDY = "study"
DESCRIPTIONS = {
    TRAJECTORIES: "a trajectory store",
    MATRIX: "a distance matrix",
    NEIGHBORS: "a table of neighbors",
    COMPARISON: "a group test",
    CLASSIFIER: "a saved classifier",
    STAGES: "a classification",
    CLUSTERS: "a clustering",
    RANKING: "a ranking",
    STUDY: "a Monte Carlo study",
}
FORMAT_VERSIONS = dict.fromkeys(DESCRIPTIONS, 1)
SCRATCH = ".scratch"
"""A result's folder for what its run needs only until it is complete."""
_FILE_SUFFIXES = ".csv", ".tsv", ".parquet", ".npy", ".npz", ".xlsx", ".png", ".pdf", ".svg"


class OtherRequestError(HpckitError):
    """The output holds a result of other data or other options."""


def format_marks(kind: str) -> dict[str, Any]:
    return {
        "hpckit_format": kind,
        "hpckit_format_version": FORMAT_VERSIONS[kind],
        "hpckit_version": VERSION,
    }


def _stored_attrs(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((path / "zarr.json").read_bytes())["attributes"])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}


def kind_of(path: Path) -> str | None:
    """The kind of hpckit store at `path`, if it is one."""
    return _stored_attrs(path).get("hpckit_format")


def stores_at(path: Path) -> list[Path]:
    """The store at `path`, or else those in that folder."""
    visible = (child for child in path.glob("*") if not child.name.startswith("."))
    if found := [path] if kind_of(path) else sorted(filter(kind_of, visible)):
        return found
    raise HpckitError(f"{path} is {description(path)}, and holds no store or result.")


def read_attrs(path: Path, kind: str) -> dict[str, Any]:
    """The attributes of a store that must be of this kind, in a format that we know."""
    attrs = _stored_attrs(path)
    if attrs.get("hpckit_format") != kind:
        raise HpckitError(f"{path} is {description(path)}, not {DESCRIPTIONS[kind]}.")
    if attrs["hpckit_format_version"] > FORMAT_VERSIONS[kind]:
        raise HpckitError(
            f"{path} has format version {attrs['hpckit_format_version']}, and this hpckit reads up "
            f"to {FORMAT_VERSIONS[kind]}. Upgrade hpckit."
        )
    return attrs


def write_attrs(path: Path, attrs: Mapping[str, Any]) -> None:
    """Make `path` a zarr group with these attributes, in one atomic step."""
    arrays = {file.parent.name: json.loads(file.read_bytes()) for file in path.glob("*/zarr.json")}
    group = {
        "zarr_format": 3,
        "node_type": "group",
        "attributes": dict(attrs),
        # xarray warns about a group that does not list its arrays.
        "consolidated_metadata": {"kind": "inline", "must_understand": False, "metadata": arrays},
    }
    with replaced(path / "zarr.json") as draft:
        draft.write_text(as_json(group), encoding="utf-8")


def as_json(value: Any) -> str:
    return json.dumps(value, indent=2, default=_plain)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def description(path: Path) -> str:
    if not path.exists():
        return "missing"
    return DESCRIPTIONS.get(kind_of(path) or "", "a folder" if path.is_dir() else "a file")


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def require_replaceable(path: Path, kind: str, overwrite: bool) -> None:
    if is_vacant(path):
        if path.suffix.lower() in _FILE_SUFFIXES:
            raise HpckitError(
                f"{path} would be a zarr folder, not a {path.suffix} file. End its name in .zarr. "
                "`hpckit export` saves a result as a table."
            )
        return
    if kind_of(path) != kind:
        raise HpckitError(
            f"{path} is {description(path)}, not {DESCRIPTIONS[kind]}, so hpckit will not "
            "replace it. Choose another output."
        )
    if not overwrite:
        raise HpckitError(f"{path} exists. Choose another output, or use --overwrite.")


def require_same_request(path: Path, before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    for key in {**before, **now}:
        if before.get(key) != now.get(key):
            change = f"{key} {before.get(key)}, not {now.get(key)}"
            if key in ("row_digest", "col_digest"):
                change = "other data. If trajectories were appended since, use --extend"
            elif key.endswith("_digest"):
                change = f"other {key.removesuffix('_digest')}"
            elif key == "fitted_on":
                change = "the scaling or bandwidth of a smaller set. To go on so, use --extend"
            raise OtherRequestError(
                f"{path} was computed with {change}. To replace it, use --overwrite "
                "(overwrite=True), or else choose another output."
            )


def require_same_store(path: Path, kind: str, store_id: str) -> None:
    """A worker can outlive its run, and the store may have been replaced since."""
    if read_attrs(path, kind)["store_id"] != store_id:
        raise HpckitError(f"{path} was replaced while this run was writing it.")


def unshared(path: Path) -> HpckitError:
    return HpckitError(
        f"The workers' results did not arrive at {path}. Choose an output on a file system that "
        "they share with this machine."
    )


def _beside(path: Path, suffix: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name}.{suffix}")


@contextmanager
def replaced(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which becomes the file `path` only if the block succeeds."""
    draft = _beside(path, f"{secrets.token_hex(4)}.partial")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, wait: bool = False, name: Path | None = None) -> Iterator[None]:
    """Be the only writer of `path`. The system releases the lock if the process dies."""
    store = next(filter(kind_of, path.resolve().parents), None)
    if store and path.parent != store / SCRATCH:
        raise HpckitError(f"{name or path} is inside the store {store}. Choose another output.")
    lock = _beside(path, "lock")
    lock.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with lock.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise HpckitError(
                    f"Another run is writing {name or path}. Wait for it, or choose another output."
                ) from None
            # The last holder may have removed the file between our opening and locking it.
            if os.fstat(file.fileno()).st_nlink:
                try:
                    # A run that was killed between the two renames of `staged`.
                    if _beside(path, "old").exists() and not path.exists():
                        _beside(path, "old").rename(path.resolve())
                    yield
                finally:
                    lock.unlink(missing_ok=True)
                return


def is_locked(path: Path) -> bool:
    try:
        with _beside(path, "lock").open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def remove(path: Path, kind: str) -> None:
    """Delete a store of this kind, and nothing else."""
    with locked(path):
        require_replaceable(path, kind, overwrite=True)
        with staged(path):
            pass  # An empty folder takes its place, all at once.


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a folder that takes the place of `path` only if the block succeeds. Hold the lock."""
    draft, old, path = _beside(path, "partial"), _beside(path, "old"), path.resolve()
    for leftover in draft, old:
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir()
    try:
        yield draft
        if not is_vacant(path):
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
