"""Go through a whole store: is it intact, and is it what it was?"""

import os
from pathlib import Path

import xxhash

from hpckit.store import folders, shards
from hpckit.store.arrays import StoredArray

_GLANCE_BYTES = 256 << 20


def _arrays_in(path: Path) -> list[StoredArray]:
    present = {file.parent.name for file in path.glob("*/zarr.json")}
    return [StoredArray(path / name) for name in sorted({*present, *folders.listed_arrays(path)})]


def require_intact(path: Path, glance: bool = False) -> None:
    """Check every chunk of a finished store. A `glance` checks only the sizes in a large array."""
    kind = folders.kind_of(path)
    if kind and folders.read_attrs(path, kind).get("complete", True):
        for array in _arrays_in(path):
            array.require_intact(sizes_only=glance and array.zarr.nbytes > _GLANCE_BYTES)


def fingerprint(path: Path) -> str:
    """Unlike the store's identity, this also changes when another program edits it in place."""
    digest = xxhash.xxh3_128(str(folders.identity_of(path)).encode())
    for folder in sorted(file.parent for file in path.glob("*/zarr.json")):
        array = StoredArray(folder)
        for file in sorted(filter(Path.is_file, folder.rglob("*"))):
            digest.update(os.fsencode(file.relative_to(path)))
            has_checksums = array.has_checksums and file.name != "zarr.json"
            if has_checksums and array.chunks_in_file > 1:
                digest.update(shards.checksums(file, array.chunks_in_file))
            with file.open("rb") as content:
                if has_checksums:
                    content.seek(max(0, file.stat().st_size - 4))
                digest.update(content.read())
    return digest.hexdigest()
