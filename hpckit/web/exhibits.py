"""What labelers are shown of a pool: its media, keyframes, and features' densities."""

import json
from typing import Any

import numpy as np
import xxhash

from hpckit.manipulation.definitions import EDGES
from hpckit.manipulation.tables import keyframe_table
from hpckit.store.trajectories import FEATURES, Trajectories
from hpckit.web.media import Animations
from hpckit.web.videos import Videos

_CURVE_POINTS = 60
_TITLES = {
    **{f"distance_{edge}": f"Distance from the {edge} edge" for edge in EDGES},
    **{f"grasp_{axis}": f"Grasp offset along {axis}" for axis in "xyz"},
}
"""For the features whose names are not plain words already."""


def _density(name: str, described: dict[str, Any]) -> dict[str, Any]:
    """From the stored quantiles, which are the whole dataset's, and not the pool's alone."""
    quantiles = np.array(described["quantiles"])
    points = np.linspace(quantiles[0], quantiles[-1], _CURVE_POINTS)
    width = 0.9 * described["sd"] * min(described["count"], 200) ** -0.2
    masses = np.convolve(np.ones(len(quantiles) - 1), [0.5, 0.5])
    heights = np.exp(-0.5 * np.square((points[:, None] - quantiles) / width)) @ masses
    return {
        "title": _TITLES.get(name, name.replace("_", " ").capitalize()),
        **{key: described[key] for key in ("meaning", "unit", "mean", "sd")},
        "range": [points[0], points[-1]],
        "density": (heights / heights.max()).round(3).tolist(),
    }


def _value_digests(pool: Trajectories) -> dict[str, str]:
    """Of each trajectory's steps, times and numeric variables, in any order of the channels."""
    pool, digests = pool.with_channels(sorted(pool.channels)), {}
    for batch in pool.batches():
        steps, ends = np.column_stack([batch.times(), batch.values()]), batch.offsets
        numbers = sorted((name, values.tolist()) for name, values in batch.numbers().items())
        for k, name in enumerate(batch.ids):
            digest = xxhash.xxh3_64(steps[ends[k] : ends[k + 1]].tobytes())
            digest.update(json.dumps([pool.channels, [(n, v[k]) for n, v in numbers]]).encode())
            digests[name] = digest.hexdigest()
    return digests


class Exhibits:
    """`recorded` is the pool as it was given, and `measured` its features, or else the same."""

    def __init__(
        self,
        recorded: Trajectories,
        measured: Trajectories,
        videos: Videos | None,
        channels: list[str] | None,
    ) -> None:
        self.videos = videos
        self.media: Videos | Animations = videos or Animations(recorded, measured, channels)
        self.position_of = {name: position for position, name in enumerate(recorded.ids)}
        self.recorded, self.measured = recorded, measured
        described = measured.attrs.get(FEATURES, {})
        self._values = {
            name: values for name, values in measured.numbers().items() if name in described
        }
        self.features = {
            name: _density(name, described[name]) for name in self._values if described[name]["sd"]
        }
        self._keyframes: dict[str, list[dict[str, Any]]] = {}
        if described and measured.attrs["seconds_per_time_unit"]:
            table = keyframe_table(measured).drop_vars("step").to_dataframe()
            for row in table.to_dict("records"):
                self._keyframes.setdefault(row.pop("trajectory"), []).append(row)

    def identity(self) -> dict[str, Any]:
        """What labels stand for. They name trajectories by id, so all of this must stay."""
        ids = self.recorded.ids
        members = sorted(zip(ids, self.recorded.lengths.tolist(), strict=True))
        return {
            "pool": {"digest": xxhash.xxh3_64_hexdigest(json.dumps(members).encode())},
            "display": "videos" if self.videos else "animations",
            "values": _value_digests(self.recorded),
            "videos": dict(zip(ids, self.videos.digests(), strict=True)) if self.videos else {},
        }

    def aids(self, name: str) -> dict[str, Any]:
        position, outlying = self.position_of[name], self.measured.variables.get("outlying_feature")
        values = {feature: self._values[feature][position].item() for feature in self.features}
        return {
            "keyframes": self._keyframes.get(name, []),
            "values": {feature: value for feature, value in values.items() if value == value},
            "outlying": outlying[position] if self.features and outlying is not None else "",
        }
