"""The videos of a pool: where each is, and whether it is still the one that was labelled."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from hpckit.errors import HpckitError, listing

_SIGNATURES = {".mp4": (4, b"ftyp"), ".webm": (0, b"\x1aE\xdf\xa3")}
_READ_BYTES = 1 << 20


class Clip(NamedTuple):
    path: Path
    span: tuple[float, float] | None = None
    """Its start and stop in seconds, if the file holds other trajectories too."""


def clips_in(folder: Path, ids: np.ndarray) -> list[Clip]:
    """Files are listed and then matched, so that no id is ever made into a path."""
    if not folder.is_dir():
        raise HpckitError(f"There is no folder {folder} of videos.")
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in _SIGNATURES and path.is_file():
            found.setdefault(path.relative_to(folder).with_suffix("").as_posix(), []).append(path)
            if lerobot := re.fullmatch(r"episode_0*(\d+)", path.stem):
                found.setdefault(lerobot[1], []).append(path)
    if absent := [name for name in ids if name not in found]:
        raise HpckitError(
            f"{folder} has no video of {listing(absent, 4)}. Name each by its trajectory's id, as "
            f"{absent[0]}.mp4 or .webm."
        )
    for name in ids:
        if len(found[name]) > 1:
            raise HpckitError(
                f"{name!r} has several videos: {listing(found[name], 2)}. Name a folder that has "
                "one each."
            )
    return [Clip(found[name][0]) for name in ids]


def _require_video(path: Path) -> None:
    if path.suffix.lower() not in _SIGNATURES:
        raise HpckitError(f"{path} is no .mp4 or .webm video.")
    start, signature = _SIGNATURES[path.suffix.lower()]
    with path.open("rb") as file:
        if file.read(start + len(signature))[start:] != signature:
            raise HpckitError(f"{path} is damaged, or is no {path.suffix} video.")


def _is_cut_short(path: Path) -> bool:
    """A browser plays a WebM file that lacks its end without complaint, though not an MP4 file."""
    if path.suffix.lower() != ".webm":
        return False
    with path.open("rb") as file:
        # The header and then the segment, each with an id of 4 bytes and a size of 1 to 8.
        for _ in range(2):
            if len(start := file.read(5)) < 5:
                return True
            width = min(9 - start[4].bit_length(), 8)
            unknown = (1 << 7 * width) - 1
            size = int.from_bytes(start[4:] + file.read(width - 1)) & unknown
            if size == unknown:
                return False
            file.seek(size, os.SEEK_CUR)
        return file.tell() > path.stat().st_size


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _digest(path: Path) -> str:
    digest = xxhash.xxh3_64()
    with path.open("rb") as file:
        while block := file.read(_READ_BYTES):
            digest.update(block)
    return digest.hexdigest()


class Videos:
    """One clip for each trajectory of a pool. Every file is read once, for its digest."""

    def __init__(self, clips: Sequence[Clip], description: str = "videos") -> None:
        self.clips, self.description = clips, description
        paths = dict.fromkeys(clip.path for clip in clips)
        for path in paths:
            _require_video(path)
        self._stamps = {path: _stamp(path) for path in paths}
        self._digests = {path: _digest(path) for path in paths}

    def digests(self) -> list[str]:
        return [f"{self._digests[path]} {span or 'whole'}" for path, span in self.clips]

    def is_intact(self, path: Path) -> bool:
        """Whether a file is whole, and still holds what it did when the server started."""
        try:
            if (stamp := _stamp(path)) != self._stamps[path]:
                if _digest(path) != self._digests[path]:
                    return False
                self._stamps[path] = stamp
            return not _is_cut_short(path)
        except OSError:
            return False
