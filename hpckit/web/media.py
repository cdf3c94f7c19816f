"""How a trajectory that has no video is played to a labeler: as an animation of its steps."""

import itertools
import re
from typing import Any

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.manipulation.definitions import EFFICIENCY
from hpckit.store import names
from hpckit.store.trajectories import FEATURES, Trajectories

_MOST_STEPS, _MOST_TRACKS, _MOST_TRACES, _LOOKED_AT = 600, 3, 32, 20
_UNTIMED_RATE, _LONGEST_STEP_SECONDS, _MOST_UNLIKE_SIZES = 20, 0.5, 30


def _points(trials: Trajectories) -> dict[str, list[str]]:
    """Channels that differ only in a last x, y and perhaps z, if one picture can hold them all."""
    axes: dict[str, dict[str, str]] = {}
    for name in trials.channels:
        if match := re.fullmatch(r"(|.*[._ ])([xyz])", name, re.IGNORECASE):
            axes.setdefault(match[1].rstrip("._ "), {})[match[2].lower()] = name
    whole = [(point, by_axis) for point, by_axis in axes.items() if {"x", "y"} <= by_axis.keys()]
    points = {
        point: [by_axis[axis] for axis in sorted(by_axis)]
        for point, by_axis in whole[:_MOST_TRACKS]
    }
    few = trials.take(slice(_LOOKED_AT))
    sizes = [
        np.ptp(few.with_channels(channels).values(), axis=0).max() for channels in points.values()
    ]
    return points if sizes and max(sizes) <= _MOST_UNLIKE_SIZES * min(sizes) else {}


class Animations:
    """Of points that move if there are any, and else of every channel over time."""

    def __init__(
        self, recorded: Trajectories, measured: Trajectories, channels: list[str] | None
    ) -> None:
        bodies = measured.with_channels(
            [n for n in measured.channels if n.startswith(f"{EFFICIENCY}.")]
        )
        if channels:
            trials = recorded.with_channels(names.chosen(channels, recorded.channels))
        else:
            trials = bodies if _points(bodies) else recorded
        self._points = _points(trials)
        self._trials = trials.with_channels(
            [*itertools.chain(*self._points.values())] or trials.channels
        )
        if len(self._trials.channels) > _MOST_TRACES:
            raise HpckitError(
                f"At most {_MOST_TRACES} channels can be animated, and the pool has "
                f"{listing(trials.channels, 6)}. Choose some with --channels, or give --videos."
            )
        steps = np.diff(trials.take([int(trials.lengths.argmax())]).times())
        step = float(np.median(steps)) if len(steps) else 1.0
        unit = trials.attrs.get("seconds_per_time_unit")
        # A slower clock is in other units, or not for watching. Keyframes are in its seconds,
        # though.
        is_real_time = unit and (step * unit <= _LONGEST_STEP_SECONDS or FEATURES in trials.attrs)
        self._seconds_per_unit = unit if is_real_time else 1 / (_UNTIMED_RATE * step)
        pace = "in real time" if is_real_time else f"at {_UNTIMED_RATE} steps a second"
        self.description = f"animations of {listing(self._trials.channels, 9)}, {pace}"

    def steps(self, position: int) -> dict[str, Any]:
        trial = self._trials.take([position])
        times = trial.times()
        rows = np.linspace(0, len(times) - 1, min(len(times), _MOST_STEPS)).round().astype(np.int64)
        group = trial.channels[0].rpartition(".")[0] + "."
        prefix = len(group) * all(name.startswith(group) for name in trial.channels)
        return {
            "times": ((times[rows] - times[0]) * self._seconds_per_unit).tolist(),
            "names": [name[prefix:] for name in trial.channels],
            "channels": trial.values()[rows].T.tolist(),
            "tracks": [
                {
                    "name": point.rpartition(".")[2],
                    "axes": list(map(trial.channels.index, channels)),
                }
                for point, channels in self._points.items()
            ],
        }
