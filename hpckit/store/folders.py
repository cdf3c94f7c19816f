"""What every hpckit store shares: its format mark, its lock, and creation all at once."""

import copy
import functools
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from hpckit.errors import HpckitError
from hpckit.registry import ANALYSES
from hpckit.store import visibility
from hpckit.store.suffixes import require_honest_suffix
from hpckit.version import VERSION

TRAJECTORIES, MATRIX, NEIGHBORS, COMPARISON = "trajectories", "matrix", "neighbors", "comparison"
CLASSIFIER, STAGES, CLUSTERS, RANKING = "classifier", "stages", "clusters", "ranking"
STUDY = "study"
SCRATCH = ".scratch"
"""A result's folder for what its run needs only until it is complete."""


class StoreKind(NamedTuple):
    description: str
    version: int
    resumes: bool


_KINDS = {
    TRAJECTORIES: StoreKind("a trajectory store", 1, resumes=False),
    MATRIX: StoreKind("a distance matrix", 2, resumes=True),
}


def declare(kind: str, description: str, version: int, resumes: bool) -> None:
    _KINDS.setdefault(kind, StoreKind(description, version, resumes))


def _is_declared(kind: str) -> bool:
    if kind not in _KINDS:
        ANALYSES.all()  # Each declares the kind that it gives.
    return kind in _KINDS


def declared(kind: str) -> StoreKind:
    if not _is_declared(kind):
        raise HpckitError(
            f"No installed package knows results of the kind {kind!r}. Install the one that made "
            "them, or upgrade hpckit."
        )
    return _KINDS[kind]


class OtherRequestError(HpckitError):
    """The output holds a result of other data or other options."""


class DamagedError(HpckitError):
    """A file of the `store` is missing, cut short or altered."""

    store: Path


class ReplacedError(HpckitError):
    """A store changed while it was being read."""


def format_marks(kind: str) -> dict[str, Any]:
    return {
        "hpckit_format": kind,
        "hpckit_format_version": declared(kind).version,
        "hpckit_version": VERSION,
    }


def _metadata_bytes(path: Path) -> bytes:
    try:
        return (path / "zarr.json").read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""


@functools.lru_cache(8)
def _parsed(metadata: bytes) -> dict[str, Any]:
    """Empty if it does not parse. Callers share the result, and must not change it."""
    try:
        group = json.loads(metadata)
        return group | {"attributes": dict(group["attributes"])}
    except (ValueError, KeyError, TypeError):
        return {}


def _stored_attrs(path: Path) -> dict[str, Any]:
    return copy.deepcopy(_parsed(_metadata_bytes(path)).get("attributes", {}))


def _marked_kind(path: Path) -> str | None:
    return _parsed(_metadata_bytes(path)).get("attributes", {}).get("hpckit_format")


def listed_arrays(path: Path) -> Mapping[str, Any]:
    """The store's own copy of each of its arrays' metadata, by name."""
    listing = _parsed(_metadata_bytes(path)).get("consolidated_metadata") or {}
    return listing.get("metadata", {})


def identity_of(path: Path) -> str | None:
    """What tells the store at `path` from any other that takes its place.

    It comes from the content of a file. Device numbers, inodes and times differ between the nodes
    of a cluster, and NFS may answer `stat` from its cache but checks a file when it is opened.
    """
    attrs = _parsed(_metadata_bytes(path)).get("attributes", {})
    return attrs.get("store_id") or attrs.get("digest")


def require_unchanged(path: Path, identity: str | None) -> None:
    """Call it after a read, since a check before the read could be overtaken."""
    if not _is_store(path, identity):
        raise changed(path, is_gone=identity_of(path) is None)


def _is_store(path: Path, identity: str | None) -> bool:
    if identity_of(path) != identity:
        visibility.refresh(path)
        return identity_of(path) == identity
    return True


def changed(path: Path, is_gone: bool = False) -> ReplacedError:
    event = "was replaced or changed after it was opened"
    if is_gone:
        event = "was moved, deleted or replaced after it was opened, or a worker cannot see it"
    return ReplacedError(
        f"{path} {event}. Nothing of its new content was used. Open it again, or run the command "
        "again, with --overwrite (overwrite=True) if a result of the old content is in the way."
    )


@contextmanager
def unchanged(path: Path) -> Iterator[None]:
    """All that the block reads at `path` is of one store."""
    identity = identity_of(path)
    try:
        yield
    except Exception:
        # Whatever went wrong with two stores' files, the replacement is the cause.
        require_unchanged(path, identity)
        raise
    require_unchanged(path, identity)


def damaged(path: Path, sign: str, needs_overwrite: bool = False) -> DamagedError:
    """The error for a store with this `sign` of damage. It says what mends that."""
    kind = _marked_kind(path) or ""
    verbs = [
        verb
        for verb, analysis in ANALYSES.all().items()
        if analysis.gives and analysis.gives.name == kind and analysis.gives.resumes
    ]
    command = f"the `hpckit {verbs[0]}` command" if verbs else "the command"
    again = f"Run {command} (or the call or job) that made it again"
    if kind == CLASSIFIER:
        remedy = "Save the classifier again with overwrite=True."
    elif kind == TRAJECTORIES:
        remedy = (
            "Run the command that made it, such as `hpckit import`, again with --overwrite "
            "(overwrite=True), or run its job again."
        )
    elif needs_overwrite or not verbs:
        remedy = f"{again}, with --overwrite (overwrite=True) unless it is a job."
    elif kind == MATRIX:
        remedy = f"{again}. That computes only what is damaged."
    else:
        remedy = f"{again}."
    error = DamagedError(f"{path} is damaged: {sign}. {remedy}")
    error.store = path
    return error


def _has_checksums(array: Mapping[str, Any]) -> bool:
    codecs = array.get("codecs") or [{}]
    codecs_within_shards = codecs[0].get("configuration", {}).get("codecs")
    return {"name": "crc32c"} in (codecs_within_shards or codecs)


def _has_lost_its_metadata(path: Path) -> bool:
    """Whether `path` holds arrays as hpckit writes them, and nothing to say what they are."""
    if _parsed(_metadata_bytes(path)):
        return False
    count = 0
    with suppress(OSError), os.scandir(path) as children:
        for child in children:
            if child.name.startswith(".") or child.name == "zarr.json":
                continue
            array = _parsed(_metadata_bytes(Path(child)))
            if "dimension_names" in array and _has_checksums(array):
                count += 1
            elif array or not Path(child, "c").exists():
                return False
    return count > 1


def _kinds_with_these_arrays(path: Path) -> set[str]:
    if (path / "signal").exists() and (path / "first_obs").exists():
        return {TRAJECTORIES}
    if (path / "distance").exists() and (path / "col").exists():
        return {MATRIX}
    return _KINDS.keys() - {TRAJECTORIES, MATRIX}


def kind_of(path: Path) -> str | None:
    """The kind of hpckit store at `path`, if it is one. A store that cannot say is damaged."""
    kind = _marked_kind(path)
    if not kind and _has_lost_its_metadata(path):
        fault = "does not parse" if (path / "zarr.json").exists() else "is missing"
        raise damaged(path, f"its zarr.json {fault}", needs_overwrite=True)
    return kind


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
        raise HpckitError(f"{path} is {description(path)}, not {declared(kind).description}.")
    if not isinstance(attrs.get("hpckit_format_version"), int):
        raise damaged(path, "its zarr.json has no format version", needs_overwrite=True)
    if attrs["hpckit_format_version"] > declared(kind).version:
        raise HpckitError(
            f"{path} has format version {attrs['hpckit_format_version']}, and this hpckit reads up "
            f"to {declared(kind).version}. Upgrade hpckit."
        )
    for name in _required_attrs(kind, bool(attrs.get("complete"))):
        if name not in attrs:
            raise damaged(path, f"its zarr.json lacks {name!r}", needs_overwrite=True)
    return attrs


def _required_attrs(kind: str, is_complete: bool) -> list[str]:
    if kind == TRAJECTORIES:
        return ["digest"]
    names = ["store_id", "complete"]
    if declared(kind).resumes:
        names.append("request")
    if kind == MATRIX:
        names.append("fitted")
    elif is_complete:
        names.append("array_order")
    return names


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
    if (kind := kind_of(path)) and _is_declared(kind):
        return declared(kind).description
    return "a folder" if path.is_dir() else "a file"


def is_vacant(path: Path) -> bool:
    return not path.exists() or (path.is_dir() and not any(path.iterdir()))


def require_replaceable(path: Path, kind: str, overwrite: bool) -> None:
    if is_vacant(path):
        advice = "`hpckit export` then saves a result as a table."
        require_honest_suffix(path, "a zarr folder", [".zarr"], advice)
        return
    declared(kind)
    if overwrite and _has_lost_its_metadata(path) and kind in _kinds_with_these_arrays(path):
        return
    if kind_of(path) != kind:
        raise HpckitError(
            f"{path} is {description(path)}, not {declared(kind).description}, so hpckit will "
            "not replace it. Choose another output."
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
            raise other_request(path, change)


def other_request(path: Path, change: str) -> OtherRequestError:
    return OtherRequestError(
        f"{path} was computed with {change}. To replace it, use --overwrite (overwrite=True), or "
        "else choose another output."
    )


def require_same_store(path: Path, store_id: str) -> None:
    """A worker can outlive its run, and the store may have been replaced since."""
    if not _is_store(path, store_id):
        if not path.exists():
            raise visibility.unshared(path)
        raise HpckitError(f"{path} was replaced while this run was writing it.")


def _beside(path: Path, suffix: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name}.{suffix}")


@contextmanager
def replaced(path: Path) -> Iterator[Path]:
    """Yield a draft to write, which becomes the file `path` only if the block succeeds."""
    from hpckit.store import locking  # Its libraries would slow `hpckit --help`.

    draft = _beside(path, f"{secrets.token_hex(4)}.partial")
    try:
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        locking.require_held(path)
        draft.replace(path.resolve())
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: Path, wait: bool = False, name: Path | None = None) -> Iterator[None]:
    """Be the only writer of `path`, on any machine."""
    from hpckit.store import locking  # Its libraries would slow `hpckit --help`.

    store = next(filter(_marked_kind, path.resolve().parents), None)
    if store and path.parent != store / SCRATCH:
        raise HpckitError(f"{name or path} is inside the store {store}. Choose another output.")
    with locking.exclusive(path, wait, name or path):
        # The last writer may have been on another node.
        visibility.refresh(path)
        # A run that was killed between the two renames of `staged`.
        if _beside(path, "old").exists() and not path.exists():
            _beside(path, "old").rename(path.resolve())
        yield


def remove(path: Path, kind: str) -> None:
    """Delete a store of this kind, and nothing else."""
    with locked(path):
        require_replaceable(path, kind, overwrite=True)
        with staged(path):
            pass  # An empty folder takes its place, all at once.


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a folder that takes the place of `path` only if the block succeeds. Hold the lock."""
    from hpckit.store import locking  # Its libraries would slow `hpckit --help`.

    draft, old, path = _beside(path, "partial"), _beside(path, "old"), path.resolve()
    locking.require_held(path)
    for leftover in draft, old:
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir()
    try:
        yield draft
        locking.require_held(path)
        if not is_vacant(path):
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
