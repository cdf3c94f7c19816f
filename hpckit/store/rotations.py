"""Interpolate and compare angles and quaternions, whose values name one rotation in several ways.

To be compared, a set's rotations are rewritten so that near rotations have near values. If they all
fit within half a turn, whole turns are added and signs are flipped, which changes no difference.
If not, no cut would serve every pair, and each rotation becomes a point on a circle or a sphere.
"""

import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hpckit.store.channel_kinds import QUATERNION, TURNS, Kinds, kinds_of
from hpckit.store.derived import derived
from hpckit.store.trajectories import Trajectories

_ARCS = 720
_PRODUCTS = list(itertools.combinations_with_replacement(range(4), 2))
_SAMPLED_TRAJECTORIES = 32


def _running_total(steps: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Sum whole numbers, one between each two rows, from the start of each trajectory."""
    totals = np.concatenate([[0], np.nan_to_num(steps, posinf=0, neginf=0).cumsum()])
    return totals - totals[offsets[:-1]].repeat(np.diff(offsets))


def _turns_taken(angles: np.ndarray, offsets: np.ndarray, turn: float) -> np.ndarray:
    """The whole turns to subtract from each step, so that no trajectory jumps."""
    return _running_total(np.rint(np.diff(angles) / turn), offsets)


def _steady_signs(quaternions: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The sign for each step, so that no trajectory jumps."""
    flips = np.vecdot(quaternions[1:], quaternions[:-1]) < 0
    return 1.0 - 2 * (_running_total(flips, offsets) % 2)


def interpolated(
    wanted: np.ndarray, times: np.ndarray, values: np.ndarray, kind: str
) -> np.ndarray:
    """One part (step, column) of one trajectory at other times. Rotations go the short way."""
    ends = np.array([0, len(times)])
    if kind == QUATERNION:
        signs = _steady_signs(values, ends)
        result = np.column_stack([np.interp(wanted, times, part * signs) for part in values.T])
        before = np.maximum(np.searchsorted(times, wanted, side="right") - 1, 0)
        wanted_length = np.interp(wanted, times, np.linalg.norm(values, axis=1))
        length = np.maximum(np.linalg.norm(result, axis=1), np.finfo(float).tiny)
        return result * (signs[before] * (wanted_length / length))[:, None]
    series = values[:, 0]
    if kind in TURNS and (turns := _turns_taken(series, ends, TURNS[kind])).any():
        turn = TURNS[kind]
        bottom = -turn / 2 if series.min() < 0 else 0.0
        unwrapped = np.interp(wanted, times, series - turn * turns)
        return ((unwrapped - bottom) % turn + bottom)[:, None]
    return np.interp(wanted, times, series)[:, None]


@dataclasses.dataclass(frozen=True)
class Rotation:
    channels: list[str]
    kind: str
    centre: list[float] | None
    """The rotation that all of the set's are near, or None if they spread too far for one."""

    @property
    def compared_channels(self) -> list[str]:
        if self.centre is not None:
            return self.channels
        if self.kind == QUATERNION:
            return [f"{self.channels[i]} * {self.channels[j]}" for i, j in _PRODUCTS]
        return [f"{function}({self.channels[0]})" for function in ("cos", "sin")]

    def compared(self, values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Small rotations keep their differences, in the channel's own unit."""
        lengths = np.diff(offsets)
        if self.kind == QUATERNION and self.centre is None:
            # The matrix q q' is the same for q and -q.
            first, second = np.array(_PRODUCTS).T
            return values[:, first] * values[:, second] * np.where(first == second, 0.5**0.5, 1)
        if self.kind == QUATERNION:
            signs = _steady_signs(values, offsets)
            leaning = np.add.reduceat(np.vecdot(values, self.centre or []) * signs, offsets[:-1])
            return values * (signs * np.where(leaning < 0, -1, 1).repeat(lengths))[:, None]
        angles, turn = values[:, 0], TURNS[self.kind]
        if self.centre is None:
            radius = turn / math.tau
            return radius * np.column_stack([np.cos(angles / radius), np.sin(angles / radius)])
        turns = _turns_taken(angles, offsets, turn)
        means = np.add.reduceat(angles - turn * turns, offsets[:-1]) / lengths
        turns = turns + np.rint((means - self.centre[0]) / turn).repeat(lengths)
        return (angles - turn * turns)[:, None]


@dataclasses.dataclass(frozen=True)
class Rotations:
    """How the angles and quaternions of some sets are compared. It also serves later sets."""

    parts: tuple[Rotation, ...] = ()

    @classmethod
    def fit(
        cls, sets: Sequence[Trajectories], kinds: Kinds | None = None, centred: bool = False
    ) -> Self:
        """`centred` is for a caller that takes each trajectory's mean out, and so needs no cut."""
        kinds = kinds_of(sets) if kinds is None else kinds
        if not kinds:
            return cls()
        spans: list[_AngleSpan | _QuaternionSpan] = [
            *(_AngleSpan(name, unit) for name, unit in kinds.angles.items()),
            *(_QuaternionSpan(sets[0].with_channels(four)) for four in kinds.quaternions),
        ]
        for dataset in sets:
            for batch in dataset.batches():
                batch.require_finite(values := batch.values())
                for span in spans:
                    span.add(values[:, [batch.channels.index(name) for name in span.channels]])
        return cls(tuple(span.rotation(centred) for span in spans))

    @classmethod
    def from_json(cls, parts: list[dict[str, Any]]) -> Self:
        return cls(tuple(Rotation(**part) for part in parts))

    def to_json(self) -> list[dict[str, Any]]:
        return [dataclasses.asdict(part) for part in self.parts]

    def described(self) -> dict[str, str]:
        return {name: part.kind for part in self.parts for name in part.channels}

    def among(self, channels: Sequence[str]) -> Self:
        """Only those whose channels are all among these."""
        return type(self)(tuple(p for p in self.parts if set(p.channels) <= set(channels)))

    def layout(self, channels: Sequence[str]) -> dict[str, list[int]]:
        """For each channel that is compared, the positions of the channels that it comes from."""
        spread = [part for part in self.among(channels).parts if part.centre is None]
        replaced = {name for part in spread for name in part.channels}
        layout = {name: [k] for k, name in enumerate(channels) if name not in replaced}
        for part in spread:
            for name in part.compared_channels:
                layout[name] = [channels.index(source) for source in part.channels]
        return layout

    def weights(self, weights: np.ndarray, channels: Sequence[str]) -> np.ndarray:
        """From a weight for each of `channels` to one for each channel that is compared."""
        if not self.parts:
            return weights
        return np.array([weights[sources].mean() for sources in self.layout(channels).values()])

    def summed(self, amounts: np.ndarray, channels: Sequence[str]) -> np.ndarray:
        """From an amount for each channel that is compared to its share for each of `channels`."""
        totals = np.zeros(len(channels))
        for amount, sources in zip(amounts, self.layout(channels).values(), strict=True):
            totals[sources] += amount / len(sources)
        return totals

    def apply(self, dataset: Trajectories) -> Trajectories:
        if not (present := self.among(dataset.channels)).parts:
            return dataset
        return derived(
            dataset, dataset.lengths, list(self.layout(dataset.channels)), present._values
        )

    def _values(self, batch: Trajectories) -> np.ndarray:
        batch.require_finite(values := batch.values())
        layout = self.layout(batch.channels)
        result = values.take([sources[0] for sources in layout.values()], axis=1)
        for part in self.parts:
            recorded = values[:, [batch.channels.index(name) for name in part.channels]]
            columns = [list(layout).index(name) for name in part.compared_channels]
            result[:, columns] = part.compared(recorded, batch.offsets)
        return result


class _AngleSpan:
    """Finds the arc of the circle that an angle keeps to."""

    def __init__(self, channel: str, unit: str) -> None:
        self.channels, self._unit, self._turn = [channel], unit, TURNS[unit]
        self._visited, self._first = np.zeros(_ARCS, bool), math.nan

    def add(self, values: np.ndarray) -> None:
        self._first = float(values[0, 0]) if math.isnan(self._first) else self._first
        self._visited[(values[:, 0] / self._turn % 1 * _ARCS).astype(np.int64) % _ARCS] = True

    def rotation(self, centred: bool) -> Rotation:
        arcs = np.flatnonzero(self._visited)
        gaps = np.diff(arcs, append=arcs[0] + _ARCS)
        if gaps.max() < _ARCS / 2 - 1 and not centred:
            return Rotation(self.channels, self._unit, None)
        centre = ((arcs[gaps.argmax()] + (gaps.max() + 1) / 2) / _ARCS + 0.5) * self._turn
        # Near the first value, so that angles that never wrap stay as they are.
        centre += self._turn * round((self._first - centre) / self._turn)
        return Rotation(self.channels, self._unit, [float(centre)])


class _QuaternionSpan:
    """Finds whether all orientations are within a right angle of a typical one."""

    def __init__(self, dataset: Trajectories) -> None:
        self.channels, self._fits = list(dataset.channels), True
        sample = dataset.take(slice(None, None, -(-len(dataset) // _SAMPLED_TRAJECTORIES)))
        sample.require_finite(values := sample.values())
        centre = np.linalg.eigh(values.T @ values)[1][:, -1]
        # On the side of the first value, so that quaternions that never flip stay as they are.
        self._centre = centre if centre @ values[0] >= 0 else -centre

    def add(self, values: np.ndarray) -> None:
        self._fits &= bool((2 * (values @ self._centre) ** 2 >= np.vecdot(values, values)).all())

    def rotation(self, centred: bool) -> Rotation:
        centre = self._centre.tolist() if self._fits or centred else None
        return Rotation(self.channels, QUATERNION, centre)
