"""LeRobot datasets, v2 (a Parquet file for each episode) and v3 (many episodes in each)."""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

from hpckit.errors import HpckitError
from hpckit.store import names
from hpckit.store.options import ReadOptions
from hpckit.store.readers import parquet, tables
from hpckit.store.readers.columns import Chunk
from hpckit.store.readers.files import find_files, unreadable
from hpckit.store.trajectories import Trajectories

_ID, _TIME = "episode_index", "timestamp"
_BOOKKEEPING = _ID, _TIME, "frame_index", "index", "task_index"


def read_dataset(folder: Path, options: ReadOptions, scratch: Path | None) -> Trajectories:
    """The channels are the numeric observations, unless `options.channels` asks for others."""
    with unreadable(folder / "meta/info.json"):
        info = json.loads((folder / "meta/info.json").read_bytes())
    version = str(info.get("codebase_version"))
    if not version.startswith(("v2", "v3")) or "features" not in info:
        raise HpckitError(f"{folder} is LeRobot version {version}. hpckit reads v2 and v3.")

    features = {
        name: _channel_names(name, feature)
        for name, feature in info["features"].items()
        if name not in _BOOKKEEPING
        and feature["dtype"].startswith(("float", "int", "uint", "bool"))
        if len(feature["shape"]) < 3
    }
    known = [channel for own in features.values() for channel in own]
    requests = options.channels or ["observation"]
    wanted = names.offered(requests, known)
    features = {name: own for name, own in features.items() if set(own) & set(wanted)}
    files = find_files([str(folder / "data")])

    def chunks() -> Iterator[Chunk]:
        for file in files:
            for cells in parquet.chunks(file, only=[_ID, _TIME, *features]):
                named = {name: cells[name] for name in (_ID, _TIME) if name in cells}
                for name, own in features.items():
                    is_element = re.compile(re.escape(name) + r"(\.\d+)*").fullmatch
                    found = [column for key, column in cells.items() if is_element(key)]
                    if len(found) != len(own):
                        raise HpckitError(f"{file.path}: {name} does not match meta/info.json.")
                    named |= zip(own, found, strict=True)
                yield Chunk.of(file, named)

    reading = ReadOptions(id=[_ID], time=_TIME, channels=wanted)
    return _with_tasks(tables.gather(chunks(), files, reading, scratch), folder, info)


def _channel_names(name: str, feature: dict[str, Any]) -> list[str]:
    count, given = math.prod(feature["shape"]), feature.get("names") or []
    # Names come as a list, a list in a list, {"motors": list} or {name: position}.
    if isinstance(given, dict):
        positions = all(isinstance(value, int) for value in given.values())
        given = sorted(given, key=given.__getitem__) if positions else list(given.values())
    given = [item for part in given for item in (part if isinstance(part, list) else [part])]
    if count == 1:
        return [name]
    usable = len(given) == len(set(given)) == count
    return [f"{name}.{element}" for element in (given if usable else range(count))]


def _with_tasks(trajectories: Trajectories, folder: Path, info: dict[str, Any]) -> Trajectories:
    with unreadable(folder / "meta"):
        if (listed := folder / "meta/episodes.jsonl").exists():
            rows = [json.loads(line) for line in listed.read_bytes().splitlines() if line.strip()]
        else:
            parts = sorted(folder.glob("meta/episodes/**/*.parquet"))
            columns = [_ID, "tasks", "length"]
            rows = [row for p in parts for row in pq.read_table(p, columns=columns).to_pylist()]
    episodes = {str(row[_ID]): row for row in rows}
    for name, length in zip(trajectories.ids, trajectories.lengths, strict=True):
        if (expected := episodes.get(name, {}).get("length", length)) != length:
            raise HpckitError(
                f"{folder}: episode {name} has {length:,} frames, and its metadata says "
                f"{expected:,}. Copy the dataset again."
            )
    tasks = ["; ".join(episodes.get(name, {}).get("tasks") or ()) for name in trajectories.ids]
    absent = info.get("total_episodes", 0) - len(trajectories)
    notes = [f"{absent:,} episode(s) in the metadata have no data file"] * (absent > 0)
    return trajectories.replace(
        variables={**trajectories.variables, "task": np.array(tasks, object)},
        attrs={**trajectories.attrs, "robot_type": info.get("robot_type") or "", "notes": notes},
    )
