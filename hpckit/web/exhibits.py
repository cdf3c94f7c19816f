"""What labelers are shown of a pool: videos or steps, keyframes, and features' densities."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.manipulation.definitions import EFFICIENCY
from hpckit.manipulation.tables import keyframe_table
from hpckit.store import names
from hpckit.store.trajectories import FEATURES, Trajectories

_VIDEO_SUFFIXES = ".mp4", ".webm"
_MOST_STEPS, _MOST_TRACKS, _MOST_TRACES, _UNTIMED_RATE, _CURVE_POINTS = 600, 3, 32, 20, 60


def videos_in(folder: Path, ids: np.ndarray) -> list[Path]:
    """Files are listed and then matched, so that no id is ever made into a path."""
    if not folder.is_dir():
        raise HpckitError(f"There is no folder {folder} of videos.")
    found = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in _VIDEO_SUFFIXES and path.is_file():
            found[path.relative_to(folder).with_suffix("").as_posix()] = path
    # LeRobot pads its numbers.
    found = {re.sub(r"^episode_0*(?=\d)", "", name): path for name, path in found.items()} | found
    if absent := [name for name in ids if name not in found]:
        raise HpckitError(
            f"{folder} has no video of {listing(absent, 4)}. Name each by its trajectory's id, as "
            f"{absent[0]}.mp4 or .webm."
        )
    return [found[name] for name in ids]


def _tracks(channels: tuple[str, ...]) -> dict[str, list[str]]:
    """The points that move: channels that differ only in a last x, y and perhaps z."""
    axes: dict[str, dict[str, str]] = {}
    for name in channels:
        if match := re.fullmatch(r"(|.*[._ ])([xyz])", name, re.IGNORECASE):
            axes.setdefault(match[1].rstrip("._ "), {})[match[2].lower()] = name
    whole = {point: own for point, own in axes.items() if {"x", "y"} <= own.keys()}
    return {point: [own[axis] for axis in sorted(own)] for point, own in whole.items()}


def _density(name: str, described: dict[str, Any]) -> dict[str, Any]:
    """From the stored quantiles, which are the whole dataset's, and not the pool's alone."""
    quantiles = np.array(described["quantiles"])
    points = np.linspace(quantiles[0], quantiles[-1], _CURVE_POINTS)
    width = 0.9 * described["sd"] * min(described["count"], 200) ** -0.2
    masses = np.convolve(np.ones(len(quantiles) - 1), [0.5, 0.5])
    heights = np.exp(-0.5 * np.square((points[:, None] - quantiles) / width)) @ masses
    return {
        "title": name.replace("_", " ").capitalize(),
        **{key: described[key] for key in ("meaning", "unit", "mean", "sd")},
        "range": [points[0], points[-1]],
        "density": (heights / heights.max()).round(3).tolist(),
    }


class Exhibits:
    """`recorded` is the pool as it was given, and `measured` its features, or else the same."""

    def __init__(
        self,
        recorded: Trajectories,
        measured: Trajectories,
        videos: Path | None,
        channels: list[str] | None,
    ) -> None:
        self.videos = videos_in(videos, recorded.ids) if videos else []
        self.position_of = {name: position for position, name in enumerate(recorded.ids)}
        self.recorded, self.measured, described = (
            recorded,
            measured,
            measured.attrs.get(FEATURES, {}),
        )
        self._values = {name: own for name, own in measured.numbers().items() if name in described}
        self.features = {
            name: _density(name, described[name]) for name in self._values if described[name]["sd"]
        }
        self._keyframes: dict[str, list[dict[str, Any]]] = {}
        if described and measured.attrs["seconds_per_time_unit"]:
            table = keyframe_table(measured).drop_vars("step").to_dataframe()
            for row in table.to_dict("records"):
                self._keyframes.setdefault(row.pop("trajectory"), []).append(row)

        bodies = [name for name in measured.channels if name.startswith(f"{EFFICIENCY}.")]
        if channels:
            self._moving = recorded.with_channels(names.chosen(channels, recorded.channels))
        else:
            self._moving = measured.with_channels(bodies) if _tracks((*bodies,)) else recorded
        tracks = list(_tracks(self._moving.channels).items())[:_MOST_TRACKS]
        self._tracks = {point.rpartition(".")[2]: own for point, own in tracks}
        shown = [name for own in self._tracks.values() for name in own]
        if not videos and not shown and len(self._moving.channels) > _MOST_TRACES:
            raise HpckitError(
                f"At most {_MOST_TRACES} channels can be animated, and the pool has "
                f"{listing(self._moving.channels, 6)}. Choose some with --channels, or give "
                "--videos."
            )
        self._moving = self._moving.with_channels(shown or self._moving.channels)

    def aids(self, name: str) -> dict[str, Any]:
        position, outlying = self.position_of[name], self.measured.variables.get("outlying_feature")
        values = {feature: self._values[feature][position].item() for feature in self.features}
        return {
            "keyframes": self._keyframes.get(name, []),
            "values": {feature: value for feature, value in values.items() if value == value},
            "outlying": outlying[position] if self.features and outlying is not None else "",
        }

    def steps(self, position: int) -> dict[str, Any]:
        """For an animation: of `tracks` if there are any, and else of every channel over time."""
        trial = self._moving.take([position])
        unit = trial.attrs.get("seconds_per_time_unit")
        times = trial.times() * unit if unit else np.arange(trial.lengths[0]) / _UNTIMED_RATE
        rows = np.linspace(0, len(times) - 1, min(len(times), _MOST_STEPS)).round().astype(np.int64)
        group = trial.channels[0].rpartition(".")[0] + "."
        prefix = len(group) * all(name.startswith(group) for name in trial.channels)
        return {
            "times": (times[rows] - times[0]).tolist(),
            "names": [name[prefix:] for name in trial.channels],
            "channels": trial.values()[rows].T.tolist(),
            "tracks": [
                {"name": point, "axes": list(map(trial.channels.index, own))}
                for point, own in self._tracks.items()
            ],
        }
