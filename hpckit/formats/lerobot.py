"""LeRobot datasets, v2 (a Parquet file for each episode) and v3 (many episodes in each)."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.formats import Format, ReadOptions, SourceFile, parquet
from hpckit.formats.files import unreadable
from hpckit.formats.sources import find_files
from hpckit.store import names
from hpckit.store.trajectories import Trajectories

if TYPE_CHECKING:
    import pandas as pd

_ID, _TIME, _FRAME = "episode_index", "timestamp", "frame_index"
_BOOKKEEPING = _ID, _TIME, _FRAME, "index", "task_index"
_OUTCOMES = {
    "success": (("next.success", "success", "is_success"), "max"),
    "total_reward": (("next.reward", "reward"), "sum"),
}
"""For each variable: the features that may hold it, and how an episode's frames give it."""


class LeRobot(Format):
    title = "LeRobot folders"
    is_whole_dataset = True

    def recognises(self, file: SourceFile) -> bool:
        return (file.path / "meta/info.json").is_file()

    def files_in(self, dataset: Path) -> list[Path]:
        """Videos are not read, and so are not watched."""
        return sorted(path for part in ("data", "meta") for path in (dataset / part).rglob("*.*"))

    def read(
        self, files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
    ) -> Trajectories:
        return _read_dataset(files[0].path, options, scratch)


def _read_dataset(folder: Path, options: ReadOptions, scratch: Path | None) -> Trajectories:
    """The channels are the numeric observations, unless `options.channels` asks for others."""
    import pandas as pd

    from hpckit.formats.tables.columns import Chunk
    from hpckit.formats.tables.gathering import gather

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
    known = [channel for elements in features.values() for channel in elements]
    wanted = names.offered(options.channels or ["observation"], known)
    chosen = {name: elements for name, elements in features.items() if set(elements) & set(wanted)}
    outcomes = {
        variable: given[0]
        for variable, (spellings, _) in _OUTCOMES.items()
        if (given := [name for name in spellings if features.get(name) == [name]])
    }
    files, episodes = find_files([str(folder / "data")]), _listed_episodes(folder)
    removed, partial_outcomes = set[int](), []

    def chunks() -> Iterator[Chunk]:
        for file in files:
            for cells in parquet.batches(
                file, only=[_ID, _TIME, _FRAME, *chosen, *outcomes.values()]
            ):
                if _TIME not in cells and _FRAME in cells and info.get("fps"):
                    cells[_TIME] = cells[_FRAME] / info["fps"]
                if absent := [name for name in (_ID, _TIME) if name not in cells]:
                    raise HpckitError(f"{file.path} lacks {listing(absent)}.")
                # Deleting an episode may only strike it from the metadata.
                if episodes and (unlisted := set(cells[_ID].unique().tolist()) - episodes.keys()):
                    removed.update(unlisted)
                    is_kept = ~cells[_ID].isin(unlisted)
                    cells = {name: column[is_kept] for name, column in cells.items()}
                if outcomes:
                    frames = {v: _elements(file, cells, n, 1)[0] for v, n in outcomes.items()}
                    partial_outcomes.append(_per_episode(pd.DataFrame(frames), cells[_ID]))
                named = {name: cells[name] for name in (_ID, _TIME)}
                for name, elements in chosen.items():
                    named |= zip(elements, _elements(file, cells, name, len(elements)), strict=True)
                yield Chunk.of(file, named)

    reading = ReadOptions(id=[_ID], time=_TIME, channels=wanted)
    trajectories = gather(chunks, files, reading, scratch)
    variables = {**trajectories.variables, "task": _tasks(trajectories, episodes, folder)}
    if outcomes:
        parts = pd.concat(partial_outcomes)
        totals = _per_episode(parts, parts.index).loc[list(map(int, trajectories.ids))]
        for variable, values in totals.items():
            variables[variable] = (
                values.to_numpy() > 0 if variable == "success" else values.to_numpy()
            )

    notes = []
    if unused := [name for name in features if name not in (*chosen, *outcomes.values())]:
        notes.append(f"not among the channels: {listing(unused)}. --channels takes them by name")
    if removed:
        notes.append(f"episode(s) left out, as the metadata lacks them: {listing(sorted(removed))}")
    if (absent_count := (len(episodes) or info.get("total_episodes", 0)) - len(trajectories)) > 0:
        notes.append(f"{absent_count:,} episode(s) in the metadata have no data file")
    attrs = {**trajectories.attrs, "robot_type": info.get("robot_type") or "", "notes": notes}
    return trajectories.replace(variables=variables, attrs=attrs)


def _elements(
    file: SourceFile, cells: dict[str, "pd.Series"], feature: str, count: int
) -> list["pd.Series"]:
    is_element = re.compile(re.escape(feature) + r"(\.\d+)*").fullmatch
    found = [column for name, column in cells.items() if is_element(name)]
    if len(found) != count:
        raise HpckitError(f"{file.path}: {feature} does not match meta/info.json.")
    return found


def _per_episode(outcomes: "pd.DataFrame", episodes: "pd.Series | pd.Index") -> "pd.DataFrame":
    reductions = {variable: _OUTCOMES[variable][1] for variable in outcomes}
    return outcomes.astype(np.float64).groupby(episodes).agg(reductions)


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


def _listed_episodes(folder: Path) -> dict[int, dict[str, Any]]:
    import pyarrow.parquet as pq

    with unreadable(folder / "meta"):
        if (listed := folder / "meta/episodes.jsonl").exists():
            rows = [json.loads(line) for line in listed.read_bytes().splitlines() if line.strip()]
        else:
            parts = sorted(folder.glob("meta/episodes/**/*.parquet"))
            columns = [_ID, "tasks", "length"]
            rows = [row for p in parts for row in pq.read_table(p, columns=columns).to_pylist()]
        return {int(row[_ID]): row for row in rows}


def _tasks(
    trajectories: Trajectories, episodes: dict[int, dict[str, Any]], folder: Path
) -> np.ndarray:
    """Each episode's tasks, from metadata that must also agree with its length."""
    tasks = []
    for name, length in zip(trajectories.ids, trajectories.lengths, strict=True):
        listed = episodes.get(int(name), {})
        if (expected := listed.get("length", length)) != length:
            raise HpckitError(
                f"{folder}: episode {name} has {length:,} frames, and its metadata says "
                f"{expected:,}. Copy the dataset again."
            )
        tasks.append("; ".join(listed.get("tasks") or ()))
    return np.array(tasks, object)
