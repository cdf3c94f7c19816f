"""What labelers are shown of a pool: its media, keyframes, and features' densities."""

from pathlib import Path
from typing import Any

import numpy as np

from hpckit.manipulation.tables import keyframe_table
from hpckit.store.trajectories import FEATURES, Trajectories
from hpckit.web.media import Animations, videos_in

_CURVE_POINTS = 60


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
        self.animations = None if videos else Animations(recorded, measured, channels)
        self.shown_as = self.animations.description if self.animations else "videos"
        self.position_of = {name: position for position, name in enumerate(recorded.ids)}
        self.recorded, self.measured = recorded, measured
        described = measured.attrs.get(FEATURES, {})
        self._values = {name: own for name, own in measured.numbers().items() if name in described}
        self.features = {
            name: _density(name, described[name]) for name in self._values if described[name]["sd"]
        }
        self._keyframes: dict[str, list[dict[str, Any]]] = {}
        if described and measured.attrs["seconds_per_time_unit"]:
            table = keyframe_table(measured).drop_vars("step").to_dataframe()
            for row in table.to_dict("records"):
                self._keyframes.setdefault(row.pop("trajectory"), []).append(row)

    def aids(self, name: str) -> dict[str, Any]:
        position, outlying = self.position_of[name], self.measured.variables.get("outlying_feature")
        values = {feature: self._values[feature][position].item() for feature in self.features}
        return {
            "keyframes": self._keyframes.get(name, []),
            "values": {feature: value for feature, value in values.items() if value == value},
            "outlying": outlying[position] if self.features and outlying is not None else "",
        }
