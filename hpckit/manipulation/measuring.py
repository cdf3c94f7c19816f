"""Measure a batch of episodes: its series, its scalars and its events."""

import numpy as np

from hpckit.kernels import motion as kernels
from hpckit.manipulation.definitions import (
    CONTACTS,
    EDGES,
    FORCE,
    HAND,
    HAND_TURN,
    JOINTS,
    OBJECT,
    OBJECT_TURN,
)
from hpckit.manipulation.options import Table
from hpckit.manipulation.roles import Cast
from hpckit.store.trajectories import Trajectories

_ANY_TABLE = Table(x=(0, 1), y=(0, 1), height=0)
_BY_RATE = "speed", "hand_path", "object_path", "power", "acceleration", "turning"


def spells(active: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last rows of each run of true steps. A run ends with its episode."""
    before, after = np.roll(active, 1), np.roll(active, -1)
    before[offsets[:-1]] = after[offsets[1:] - 1] = False
    return np.flatnonzero(active & ~before), np.flatnonzero(active & ~after)


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))


def _sums(
    motion: kernels.Motion, offsets: np.ndarray, full_turns: np.ndarray, period: float
) -> kernels.Sums:
    sums = kernels.Sums._make([*np.empty((7, offsets[-1])), np.empty((offsets[-1], 9))])
    kernels.accumulate(motion, offsets, full_turns, period, sums)
    return sums


def _nearest_to_ticks(times: np.ndarray, offsets: np.ndarray, period: float) -> np.ndarray:
    """Each episode's first and last rows, and between them the row nearest to each tick."""
    ticks_passed = np.floor((times[:-1] + times[1:]) / (2 * period))
    is_kept = np.ones(len(times), bool)
    is_kept[1:-1] = np.diff(ticks_passed) > 0
    # A very short last step would magnify noise in the velocity.
    is_kept &= times[offsets[1:] - 1].repeat(np.diff(offsets)) - times > 0.49 * period
    is_kept[offsets[:-1]] = is_kept[offsets[1:] - 1] = True
    return np.flatnonzero(is_kept)


class Measured:
    """Everything is measured. The caller drops what rests on a role that is absent."""

    def __init__(
        self, cast: Cast, batch: Trajectories, period: float | None, full_turns: np.ndarray
    ) -> None:
        """`period` is that of the common clock in seconds, or None where all steps are equal."""
        self.episodes, self._period = batch, period
        self._cast, self._offsets = cast, batch.offsets
        table = cast.task.table or _ANY_TABLE
        roles, self.times = cast.played(batch)
        self._roles = roles
        self._motion = kernels.Motion(
            self.times, *(roles[role] for role in (HAND, HAND_TURN, OBJECT, OBJECT_TURN, JOINTS))
        )
        self._sums = _sums(self._motion, self._offsets, full_turns, 0.0)
        if period:
            self._sums = self._sums._replace(**self._sums_at_common_rate(period, full_turns))

        x, y, z = roles[OBJECT].T
        self._edges = table.y[1] - y, y - table.y[0], table.x[1] - x, x - table.x[0]
        self._height, self._offset = z - table.height, roles[OBJECT] - roles[HAND]
        self._contacts, self._force = roles[CONTACTS].sum(axis=1), _lengths(roles[FORCE])

    def _sums_at_common_rate(self, period: float, full_turns: np.ndarray) -> dict[str, np.ndarray]:
        """More steps add more noise to every sum, so only about one step in each period counts.

        Steps are chosen and not interpolated, as that would smooth some episodes and not others.
        """
        rows = _nearest_to_ticks(self.times, self._offsets, period)
        thinned = kernels.Motion._make(values[rows] for values in self._motion)
        sums = _sums(thinned, np.searchsorted(rows, self._offsets), full_turns, period)
        # One rising time for the batch, so that one call interpolates all episodes.
        elapsed = abs(np.diff(self.times, prepend=0))
        elapsed[self._offsets[:-1]] = 1
        clock = elapsed.cumsum()
        return {name: np.interp(clock, clock[rows], getattr(sums, name)) for name in _BY_RATE}

    def series(self) -> np.ndarray:
        """Return (step, series), in the order of `SERIES`."""
        sums, starts = self._sums, self._offsets[:-1].repeat(np.diff(self._offsets))
        count = 1 + (self.times / self._period if self._period else np.arange(len(starts)) - starts)
        safety = self._contacts, *self._edges, self._height, self._force
        efficiency = sums.speed, self._roles[HAND], self._roles[OBJECT], sums.power
        quality = sums.acceleration / count, sums.turning / count, sums.rotation, self._offset
        return np.column_stack([*safety, *efficiency, *quality])

    def _held(self) -> np.ndarray:
        grasp, fingers, there = self._cast.task.grasp, self._roles["gripper"], self._cast.channels
        if "grasped" in there:
            return self._roles["grasped"][:, 0] > 0.5
        opening = fingers[:, 0] if fingers.shape[1] == 1 else abs(fingers[:, 0] - fingers[:, 1])
        closed = (
            opening > (grasp.closed_above or 0)
            if grasp.closed_below is None
            else opening < grasp.closed_below
        )
        return (
            closed & (_lengths(self._offset) < grasp.within)
            if {HAND, OBJECT} <= there.keys()
            else closed
        )

    def _peaks(self, values: np.ndarray) -> np.ndarray:
        rows = np.empty(len(self._offsets) - 1, np.int64)
        kernels.first_peaks(values, self._offsets, rows)
        return rows

    def scalars(self) -> dict[str, np.ndarray]:
        """Each of `SCALARS`, and the step of each of `EVENTS`. NaN where it did not happen."""
        sums, times = self._sums, self.times
        starts, ends = self._offsets[:-1], self._offsets[1:] - 1
        grasps, grasp = np.empty((len(starts), 4), np.int64), self._cast.task.grasp
        kernels.find_grasps(
            self._motion,
            self._offsets,
            self._held(),
            sums.object_path,
            grasp.carried,
            grasp.at_rest,
            grasps,
        )
        pickup, release, rest, widest = grasps.T
        let_go = np.where(release < 0, ends, release)

        def at(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
            return np.where(rows < 0, np.nan, values[rows])

        highest, nearest = self._peaks(self._height), self._peaks(-np.minimum.reduce(self._edges))
        events = {"pickup": pickup, "release": release, "highest": highest, "nearest_edge": nearest}
        edges = zip(EDGES, self._edges, strict=True)
        return {
            "collisions": np.diff(
                np.searchsorted(spells(self._contacts > 0, self._offsets)[0], self._offsets)
            ),
            **{f"distance_{edge}": np.minimum.reduceat(gaps, starts) for edge, gaps in edges},
            "height": self._height[highest],
            "force": np.maximum.reduceat(self._force, starts),
            "speed": sums.hand_path[ends] / np.where(ends > starts, times[ends], np.nan),
            "reach_length": at(sums.hand_path, pickup),
            "grasp_length": sums.hand_path[let_go] - at(sums.hand_path, pickup),
            "carry_length": sums.object_path[let_go] - at(sums.object_path, pickup),
            "reach_time": at(times, pickup),
            "grasp_time": times[let_go] - at(times, pickup),
            "place_time": at(times, rest) - at(times, pickup),
            "total_time": times[ends],
            "power": sums.power[ends],
            "speed_smoothness": sums.acceleration[ends],
            "trajectory_smoothness": sums.turning[ends],
            "orientation": np.maximum.reduceat(sums.angle, starts),
            "grasp_offset": np.where(widest < 0, np.nan, _lengths(self._offset[widest])),
            **{
                f"grasp_{axis}": at(offsets, widest)
                for axis, offsets in zip("xyz", self._offset.T, strict=True)
            },
            **{
                f"{name}_step": np.where(rows < 0, np.nan, rows - starts)
                for name, rows in events.items()
            },
        }
