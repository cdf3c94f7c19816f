"""Tell what each channel is: a plain number, an angle or a part of a quaternion.

What the user declares decides. Otherwise the name, the unit and the values are weighed together.
Channels without names are plain numbers.
"""

import dataclasses
import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.store import names
from hpckit.store.arrays import StoredArray
from hpckit.store.trajectories import Trajectories, numbered

DECLARED, RECOGNISED = "channel_kinds", "rotations"
"""The attributes with the kinds that the user declared, and the rotations that a store found."""
NUMBER, DEGREES, RADIANS, QUATERNION = "number", "degrees", "radians", "quaternion"
TURNS = {DEGREES: 360.0, RADIANS: math.tau}

_UNIT_WORDS = {
    **dict.fromkeys(["deg", "degs", "degree", "degrees"], DEGREES),
    **dict.fromkeys(["rad", "rads", "radian", "radians"], RADIANS),
}
_DIRECTION_WORDS = {"heading", "yaw", "bearing", "azimuth", "direction", "orientation", "course"}
_ANGLE_WORDS = _DIRECTION_WORDS | {
    *("angle", "angles", "ang", "roll", "pitch", "euler", "rpy", "rotation", "rot"),
    *("theta", "phi", "psi", "phase", "rx", "ry", "rz"),
}
_RATE_WORDS = {
    *("rate", "vel", "velocity", "speed", "acc", "accel", "acceleration", "dot", "gyro"),
    *("torque", "moment", "power", "per", "s", "s2", "sec"),
}
_QUATERNION_NAME = re.compile(r"quat|orient|rot|attitude|(?<![a-z])q(?![a-z])")
_COMPONENT = re.compile(r"(?:[wxyzijk]|\d+)[\])]?$")
_BRACKETED_UNIT = re.compile(r"[(\[]([^\d()\[\]][^()\[\]]*)[)\]]\s*$")
_ASSIGNMENT = re.compile(r"([^=]+)=\s*([^,\s]+)\s*,?")
_SLACK = 1.02
"""Rounding and noise carry values this far past the end of their range."""
_WIDE_ROW = 256


@dataclasses.dataclass(frozen=True)
class Kinds:
    """The channels that are not plain numbers."""

    angles: dict[str, str] = dataclasses.field(default_factory=dict)
    """The unit of each angle, by channel."""
    quaternions: list[tuple[str, ...]] = dataclasses.field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.angles or self.quaternions)

    def by_channel(self) -> dict[str, str]:
        return self.angles | {name: QUATERNION for four in self.quaternions for name in four}

    def parts(self, channels: Sequence[str]) -> list[tuple[list[int], str]]:
        """The columns and the kind of each part of a step: one channel, or a whole quaternion."""
        column_of = {name: column for column, name in enumerate(channels)}
        parts = [
            ([column_of.pop(name) for name in four], QUATERNION)
            for four in self.quaternions
            if all(name in column_of for name in four)
        ]
        return parts + [([c], self.angles.get(name, NUMBER)) for name, c in column_of.items()]


def kinds_of(sets: Sequence[Trajectories]) -> Kinds:
    """For sets with the same channels. It reads their values, unless a store has the answer."""
    is_plain = sets[0].channels == numbered(len(sets[0].channels))
    is_plain = is_plain or all(map(_is_known_to_be_plain, sets))
    if is_plain and not any(DECLARED in dataset.attrs for dataset in sets):
        return Kinds()
    evidence = Evidence(*sets)
    for dataset in sets if evidence.needs_values else ():
        for batch in dataset.batches():
            evidence.add(batch.values(), batch.offsets)
    return evidence.kinds()


def _is_known_to_be_plain(dataset: Trajectories) -> bool:
    return isinstance(dataset.signal, StoredArray) and dataset.attrs.get(RECOGNISED) == {}


def declaring(dataset: Trajectories, requests: Sequence[str]) -> Trajectories:
    """Set kinds as in "heading=degrees". Channels are given by name, group or pattern."""
    declared = dict(dataset.attrs.get(DECLARED, {}))
    for request in requests:
        if not (assignments := _ASSIGNMENT.findall(request)):
            raise HpckitError(f"Write a channel's kind like heading=degrees, not like {request!r}.")
        for channels, kind in assignments:
            kind = _UNIT_WORDS.get(kind, kind)
            kind = names.require(kind, [*TURNS, QUATERNION, NUMBER], "kind of channel")
            declared |= dict.fromkeys(names.chosen([channels.strip()], dataset.channels), kind)
    parts = [name for name in dataset.channels if declared.get(name) == QUATERNION]
    if 4 * len(_in_fours(parts)) != len(parts):
        raise HpckitError(f"A quaternion has four channels, and these do not: {listing(parts)}.")
    return dataset.replace(attrs={**dataset.attrs, DECLARED: declared})


def settled(dataset: Trajectories, kinds: Kinds) -> Trajectories:
    """Fix every channel's kind, so that a part or a resampled copy of a set is read like it."""
    declared = dict.fromkeys(dataset.channels, NUMBER) | kinds.by_channel()
    return dataset.replace(attrs={**dataset.attrs, DECLARED: declared})


def _stem(name: str) -> str:
    return _COMPONENT.sub("", names.folded(_BRACKETED_UNIT.sub("", name)))


def _in_fours(channels: Iterable[str]) -> list[tuple[str, ...]]:
    """Channels whose names differ only in a last letter or number, four at a time."""
    channels, siblings = list(channels), defaultdict(list)
    for name in channels:
        siblings[_stem(name)].append(name)
    groups = [channels] if len(siblings) == len(channels) else list(siblings.values())
    return [
        tuple(group[start : start + 4])
        for group in groups
        if len(group) % 4 == 0
        for start in range(0, len(group), 4)
    ]


@functools.lru_cache(maxsize=4096)
def _words(text: str) -> frozenset[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).replace("°", " deg ")
    return frozenset(re.findall(r"[a-z]+", names.folded(spaced)))


def _stated_unit(name: str, unit: str | None) -> str | None:
    """Degrees or radians, NUMBER for a rate or any other unit, or None if nothing is stated."""
    words = _words(f"{name} {unit or ''}")
    if words & _RATE_WORDS:
        return NUMBER
    if known := sorted(words & _UNIT_WORDS.keys()):
        return _UNIT_WORDS[known[0]]
    return NUMBER if unit or _BRACKETED_UNIT.search(name) else None


class Evidence:
    """What the values say about the channels, gathered a batch of trajectories at a time."""

    def __init__(self, *sets: Trajectories) -> None:
        self.channels = channels = sets[0].channels
        self.declared: dict[str, str] = {}
        units: dict[str, str] = {}
        for dataset in reversed(sets):
            self.declared |= dataset.attrs.get(DECLARED, {})
            units |= dataset.attrs.get("units", {})
        is_named = channels != numbered(len(channels))
        self._units = {
            column: unit
            for column, name in enumerate(channels if is_named else ())
            if name not in self.declared and (unit := _stated_unit(name, units.get(name))) != NUMBER
        }
        self.needs_values = bool(self._units)
        self._low, self._high = np.full(len(channels), np.inf), np.full(len(channels), -np.inf)
        # For each unit and channel: the jumps of over half a turn, and the plain wraps.
        self._jumps = {unit: np.zeros((len(channels), 2), np.int64) for unit in TURNS}
        free = [column for column, unit in self._units.items() if unit is None]
        fours = [tuple(range(c, c + 4)) for c in free if all(c + k in free for k in range(4))]
        named = _in_fours(channels[column] for column in free) if len(free) >= 4 else []
        # The columns that have had unit length so far, and whether their sign has flipped.
        self._flipped = dict.fromkeys(
            [*(tuple(map(channels.index, four)) for four in named), *fours], False
        )

    def add(self, values: np.ndarray, offsets: np.ndarray) -> None:
        if not self.needs_values:
            return
        low, high = _extremes(values)
        np.fmin(self._low, low, out=self._low)
        np.fmax(self._high, high, out=self._high)
        reach = np.maximum(self._high, -self._low)
        with np.errstate(invalid="ignore", over="ignore"):
            for unit, turn in TURNS.items():
                may_wrap = (high - low > turn / 2) & (reach <= _SLACK * turn)
                for column in self._units.keys() & set(np.flatnonzero(may_wrap).tolist()):
                    self._jumps[unit][column] += _count_jumps(values[:, column], offsets, turn)
        for four in list(self._flipped):
            if not (reach[list(four)].max() <= _SLACK and _has_unit_length(values, four)):
                del self._flipped[four]
            elif not self._flipped[four]:
                parts = values[:, four]
                products = np.vecdot(parts[1:], parts[:-1])
                products[offsets[1:-1] - 1] = 1
                self._flipped[four] = bool((products < -0.9).any())

    def kinds(self) -> Kinds:
        declared = {name: self.declared[name] for name in self.channels if name in self.declared}
        quaternions = _in_fours(name for name, kind in declared.items() if kind == QUATERNION)
        taken: set[int] = set()
        for four, flipped in self._flipped.items():
            parts = tuple(self.channels[column] for column in four)
            if taken.isdisjoint(four) and (flipped or _is_named_quaternion(parts)):
                quaternions.append(parts)
                taken.update(four)
        angles = {name: kind for name, kind in declared.items() if kind in TURNS}
        for column in sorted(self._units.keys() - taken):
            if unit := self._angle_unit(column):
                angles[self.channels[column]] = unit
        return Kinds(angles, quaternions)

    def _angle_unit(self, column: int) -> str | None:
        low, high, stated = self._low[column], self._high[column], self._units[column]
        reach, words = max(high, -low), _words(self.channels[column])
        unit = stated or (RADIANS if reach <= _SLACK * math.tau else DEGREES)
        turn, (jumps, wraps) = TURNS[unit], self._jumps[unit][column]
        if not 0 <= reach <= _SLACK * turn:
            return None  # It is no angle, or one that counts its turns.
        share = (high - low) / turn
        in_one_turn = reach <= _SLACK * turn / 2 or low >= (1 - _SLACK) * turn
        if not stated and not words & _ANGLE_WORDS:
            return unit if in_one_turn and wraps and 2 * wraps >= jumps else None
        if not stated and unit == RADIANS:
            # A few degrees look like radians, so the values must keep to a turn and near its end.
            if not (wraps or (in_one_turn and reach > turn / 4)):
                return None
        elif jumps:
            return unit
        # A joint that swings through more than half a turn, and never wraps, is best left alone.
        goes_round = words & _DIRECTION_WORDS or share > 0.85
        counts_turns = share > _SLACK and low < -_SLACK * turn / 2
        return unit if jumps or share <= 0.5 or (goes_round and not counts_turns) else None


def _extremes(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's least and greatest value. NumPy is ten times as fast along wide rows."""
    width = values.shape[1]
    fold = max(1, _WIDE_ROW // width)
    whole = len(values) // fold * fold
    found = []
    for extreme in np.fmin, np.fmax:
        wide = extreme.reduce(values[:whole].reshape(-1, fold * width), initial=np.nan)
        found.append(extreme.reduce(np.vstack([wide.reshape(-1, width), values[whole:]])))
    return found[0], found[1]


def _count_jumps(series: np.ndarray, offsets: np.ndarray, turn: float) -> tuple[int, int]:
    """The jumps of over half a turn, and those across which the movement goes on smoothly."""
    steps = np.diff(series)
    steps[offsets[1:-1] - 1] = 0
    jumps = np.flatnonzero(np.abs(steps) > turn / 2)
    if not len(jumps):
        return 0, 0
    around = steps[np.clip(jumps[:, None] + [-1, 0, 1], 0, len(steps) - 1)]
    # Codes such as 0 to 6 that start again are no radians.
    is_code = (around % 1 == 0).all(axis=1) & (turn < 360)
    around -= turn * np.rint(around / turn)
    one_way = np.abs(np.sign(around).sum(axis=1)) == 3
    smooth = one_way & (np.abs(around) < turn / 8).all(axis=1) & ~is_code
    return len(jumps), int(smooth.sum())


def _has_unit_length(values: np.ndarray, columns: tuple[int, ...]) -> bool:
    # One step rules out most candidates. Steps of zeros, or with gaps, are passed over.
    for rows in values[:1], values:
        squares = np.square(rows[:, columns]).sum(axis=1)
        if ((np.abs(squares - 1) > 0.05) & (squares > 0)).any():
            return False
    return bool((squares > 0).any())


def _is_named_quaternion(parts: Sequence[str]) -> bool:
    stems = set(map(_stem, parts))
    endings = {names.plain(name)[-1:] for name in parts}
    return len(stems) == 1 and (endings == set("wxyz") or bool(_QUATERNION_NAME.search(min(stems))))
