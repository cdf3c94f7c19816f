"""Where a LeRobot dataset keeps each episode's video.

Version 2 has a file for each episode and camera. Version 3 joins many episodes in one file, and
its table of episodes gives their times in it.
"""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.errors import HpckitError, listing, suggestion
from hpckit.formats.files import unreadable
from hpckit.store import names
from hpckit.web.videos import Clip, Videos

_INFO, _EPISODE = "meta/info.json", "episode_index"
_PLACE_COLUMNS = "chunk_index", "file_index", "from_timestamp", "to_timestamp"
# The template comes with the dataset, so it may hold only plain fields of a modest width.
_TEMPLATE = re.compile(r"(?:[^{}]|\{[a-z_]+(?::0?\d?d)?\})+")


def is_dataset(folder: Path) -> bool:
    return (folder / _INFO).is_file()


def dataset_videos(folder: Path, ids: np.ndarray, camera: str | None) -> Videos | None:
    """Of `camera`, or else of the first one that has files. None if no camera has any."""
    with unreadable(folder / _INFO):
        info = json.loads((folder / _INFO).read_bytes())
        cameras = [name for name, kind in info["features"].items() if kind["dtype"] == "video"]
    for name in [_named(camera, cameras)] if camera else cameras:
        clips = _clips(folder, info, name, ids)
        paths = dict.fromkeys(clip.path for clip in clips)
        absent = [path for path in paths if not path.is_file()]
        if not absent:
            description = f"videos from {name}"
            if others := [other for other in cameras if other != name]:
                description += f" (--camera can choose {listing(others)})"
            return Videos(clips, description)
        if camera or len(absent) < len(paths):
            raise HpckitError(
                f"The dataset lacks {listing(absent, 2)}. Copy it again, choose another --camera, "
                "or animate some --channels."
            )
    return None


def _named(asked: str, cameras: list[str]) -> str:
    """`wrist` is short for `observation.images.wrist`."""
    short = [name for name in cameras if names.find(asked, [name.rpartition(".")[2]])]
    if found := names.find(asked, cameras) or (short[0] if len(short) == 1 else None):
        return found
    raise HpckitError(f"The dataset has no camera {asked!r}. {suggestion(asked, cameras)}")


def _clips(folder: Path, info: dict[str, Any], camera: str, ids: np.ndarray) -> list[Clip]:
    template = info.get("video_path") or ""

    def path(**fields: int) -> Path:
        relative = Path(template.format(video_key=camera, **fields))
        if relative.is_absolute() or ".." in relative.parts:
            raise HpckitError(f"{folder / _INFO} names a video outside the dataset: {relative}.")
        return folder / relative

    if not _TEMPLATE.fullmatch(template):
        raise HpckitError(f"{folder / _INFO} has no usable video_path.")
    if strangers := [name for name in ids if not name.isdecimal()]:
        raise HpckitError(f"{folder} numbers its episodes, and has none named {strangers[0]!r}.")
    episodes = list(map(int, ids))
    try:
        if info["codebase_version"].startswith("v2"):
            size = info["chunks_size"]
            return [Clip(path(episode_chunk=k // size, episode_index=k)) for k in episodes]
        places = _places(folder, camera)
        if unlisted := [episode for episode in episodes if episode not in places]:
            raise HpckitError(f"{folder} lists no video of episode {listing(unlisted, 4)}.")
        return [
            Clip(path(chunk_index=chunk, file_index=file), (start, stop))
            for chunk, file, start, stop in (places[episode] for episode in episodes)
        ]
    except KeyError as error:
        raise HpckitError(f"The metadata in {folder} lacks {error}, to find its videos.") from None


def _places(folder: Path, camera: str) -> dict[int, tuple[int, int, float, float]]:
    import pandas as pd

    columns, places = [_EPISODE, *(f"videos/{camera}/{name}" for name in _PLACE_COLUMNS)], {}
    for part in folder.glob("meta/episodes/**/*.parquet"):
        with unreadable(part):
            table = pd.read_parquet(part, columns=columns).dropna()
        for episode, chunk, file, start, stop in table.to_numpy(float).tolist():
            places[int(episode)] = int(chunk), int(file), start, stop
    return places
