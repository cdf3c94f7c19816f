"""Trials with known stages, and what the names of stages mean."""

import dataclasses
import re
from typing import Any, Self

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.store import names
from hpckit.store.channel_kinds import kinds_of, settled
from hpckit.store.clock import CommonClock
from hpckit.store.design import Groups, Units, is_absent
from hpckit.store.in_memory import as_variable, in_order_of, loaded
from hpckit.store.rotations import Rotations
from hpckit.store.trajectories import Trajectories, digest_of, numbered
from hpckit.store.trajectory_store import steps_of

MAX_EXEMPLARS, MAX_STAGES = 5000, 200
UNKNOWN = -1
_FEW_STAGES = 10
_NUMBERED = re.compile(r"(?:(?:learning_?)?stage|ls|l)?_?([0-9]+)(?:_0)?")
_DREYFUS = {"novice": 1, "advanced_beginner": 2, "competent": 3, "proficient": 4}


def stage_number(label: object) -> int | None:
    """That of a name like 2, "Stage 2", "L2" or "advanced beginner"."""
    if isinstance(label, int | np.integer) and not isinstance(label, bool):
        return int(label)
    text = str(label)
    match = not text.startswith(("-", ".")) and _NUMBERED.fullmatch(names.plain(text))
    return int(match[1]) if match else _DREYFUS.get(names.plain(text))


def stage_numbers(classes: np.ndarray) -> np.ndarray | None:
    """The number of each stage, if all have one."""
    numbers = list(map(stage_number, classes))
    return None if None in numbers else np.array(numbers)


def _ordered(groups: Groups) -> Groups:
    """Refuse doubts and double spellings, and put numbered stages in their order."""
    texts, spelled = list(map(str, groups.labels)), dict[int | None, str]()
    for text, number in zip(texts, map(stage_number, groups.labels), strict=True):
        if "?" in text or (not text.strip("-\u2013\u2014. ") and "+" not in texts):
            raise HpckitError(
                f"{text!r} is no stage. For a trial whose stage is not known, leave it empty."
            )
        # 7 and 007 may be two codes. 1 and "Stage 1" are one stage.
        twin = spelled.setdefault(number, text)
        if number is not None and twin != text and not (twin + text).isdigit():
            raise HpckitError(f"The stages {twin!r} and {text!r} are one. Spell them alike.")
    if (numbers := stage_numbers(groups.labels)) is None:
        return groups
    order = np.argsort(numbers, kind="stable")
    return Groups(groups.labels[order], np.argsort(order)[groups.codes])


def _require_stages(groups: Groups) -> None:
    count, examples = len(groups.labels), listing(groups.labels, 4)
    # Whole numbers have become integers by now. A few half stages are fine.
    if groups.labels.dtype.kind == "f" and count > max(_FEW_STAGES, len(groups.codes) / 2):
        raise HpckitError(
            f"The stages look like a continuous measure: {examples}. Divide it into classes first."
        )
    if not 2 <= count <= MAX_STAGES:
        found = "just one class" if count == 1 else f"{count:,}"
        raise HpckitError(
            f"A classifier needs exemplars of 2 to {MAX_STAGES} stages, and these have {found}: "
            f"{examples}."
        )


def labels_of(trials: Trajectories, stages: Any) -> np.ndarray:
    """One label for each trial, from a variable's name or from the labels themselves."""
    if isinstance(stages, str):
        return trials.variables[names.require(stages, trials.variables, "variable")]
    if hasattr(stages, "iloc") and stages.index.dtype.kind == "O":
        # A Series may list just some trials, by id or by the parts of it.
        ids = [
            "/".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in stages.index
        ]
        stages = stages.set_axis(ids)
        if stages.index.is_unique and set(ids) <= set(trials.ids):
            stages = stages.reindex(trials.ids)
    labels = as_variable(in_order_of(trials.ids, stages, "The list of stages"))
    if labels.shape != (len(trials),):
        raise HpckitError(
            f"The stages have shape {labels.shape}, but there are {len(trials):,} trajectories. "
            "Give one stage for each, or the name of a variable."
        )
    return labels


def _whole(labels: np.ndarray) -> np.ndarray:
    """Gaps turn a column of whole numbers into floats."""
    is_whole = (
        labels.dtype.kind == "f" and (np.abs(labels) < 2**53).all() and not (labels % 1).any()
    )
    return labels.astype(np.int64) if is_whole else labels


def position_of(label: Any, classes: np.ndarray) -> int | None:
    texts = [str(name) for name in classes]
    found = names.find(str(label), texts) or names.find(str(label).removesuffix(".0"), texts)
    return None if found is None else texts.index(found)


def codes_of(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's position among `classes`, or UNKNOWN for a trial that has none."""
    known, codes = ~is_absent(labels), np.full(len(labels), UNKNOWN)
    values, inverse = np.unique(labels[known], return_inverse=True)
    positions = [position_of(value, classes) for value in values]
    if None in positions:
        raise HpckitError(
            f"Some trials have the stage {str(values[positions.index(None)])!r}, and no exemplar "
            f"does. The exemplars have: {listing(classes)}."
        )
    codes[known] = np.array(positions, np.int64)[inverse]
    return codes


@dataclasses.dataclass(frozen=True)
class Exemplars:
    """Trials in memory, sorted by stage. Within a fold, a stage may have none."""

    trials: Trajectories
    classes: np.ndarray
    codes: np.ndarray
    recorded: tuple[str, ...]
    """All the channels of their dataset, in its order."""
    rate: float | None = None
    """The rate in Hz at which they, and any trials that have a clock, are compared."""

    @classmethod
    def among(
        cls,
        trials: Trajectories,
        labels: np.ndarray,
        channels: list[str] | None,
        per_stage: int | None = None,
        seed: int = 0,
    ) -> Self:
        """The trials that have a label, or at most `per_stage` of each stage, drawn at random."""
        rows = np.flatnonzero(~is_absent(labels))
        if not len(rows):
            raise HpckitError("No trial has a stage, so there are no exemplars.")
        labelled = trials.take(rows).replace(variables={"stage": _whole(labels[rows])})
        groups = _ordered(Groups.of(labelled, "stage"))
        _require_stages(groups)
        chosen = drawn(groups.codes, per_stage or len(rows), seed)
        if len(chosen) > MAX_EXEMPLARS:
            raise HpckitError(
                f"There are {len(chosen):,} exemplars, and the limit is {MAX_EXEMPLARS:,}. Draw "
                "some with --per-stage, or choose them with hk.select."
            )
        kept = trials.take(rows[chosen])
        kept = kept.with_channels(names.chosen(channels, kept.channels)) if channels else kept
        kept = loaded(kept, steps_of(kept))
        clock = CommonClock([settled(kept, kinds_of([kept]))])
        codes = groups.codes[chosen]
        return cls(clock.apply()[0], groups.labels, codes, trials.channels, clock.rate)

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: np.ndarray) -> Self:
        return dataclasses.replace(self, trials=self.trials.take(rows), codes=self.codes[rows])

    def matched(self, trials: Trajectories) -> Trajectories:
        """Other trials with the exemplars' channels and on their clock.

        Channels without names are taken to be in the order of the exemplars' dataset.
        """
        used, recorded, given = self.trials.channels, self.recorded, trials.channels
        unnamed = numbered(len(given))
        if unnamed in (given, recorded) and len(given) == len(recorded):
            trials = trials.replace(channels=recorded)
        elif (
            given == unnamed
            and len(given) == len(used)
            and used == tuple(filter(used.__contains__, recorded))
        ):
            trials = trials.replace(channels=used)
        found = [names.find(name, trials.channels) for name in used]
        if None in found or trials.channels == unnamed != recorded:
            raise HpckitError(
                f"The data has the channels {listing(given)}, and the exemplars have "
                f"{listing(used)}. Name the channels alike, or fit on common ones with channels=."
            )
        trials = trials.with_channels([str(name) for name in found]).replace(channels=used)
        return CommonClock([trials], self.rate).apply(kinds_of([self.trials]))[0]

    def compared(self, rotations: Rotations) -> Self:
        return dataclasses.replace(self, trials=rotations.apply(self.trials))

    def unseen(self, trials: Trajectories, truth: np.ndarray) -> np.ndarray:
        """The true stage codes of these trials, but UNKNOWN for those that are exemplars."""
        truth, trials = truth.copy(), self.matched(trials)
        row_of = {name: row for row, name in enumerate(self.trials.ids)}
        for row in (row for row, name in enumerate(trials.ids) if name in row_of):
            # Two sets may well use the same ids for other trials.
            trial, twin = trials.take([row]), self.trials.take([row_of[trials.ids[row]]])
            if trial.lengths == twin.lengths and np.array_equal(trial.values(), twin.values()):
                truth[row] = UNKNOWN
        return truth

    def digest(self) -> str:
        stages = {"exemplar stage": self.classes[self.codes]}
        return digest_of(self.trials.replace(variables={**self.trials.variables, **stages}))

    def folds(self, unit: str | None, count: int) -> tuple[str, np.ndarray]:
        """The unit's name and each trial's fold. Units are dealt out in order of their stages."""
        # Where groups number their people alike, namesakes share a fold, in case they are one.
        units = Units.of(self.trials, unit).by_id()
        mean_stage = np.bincount(units.codes, self.codes) / np.bincount(units.codes)
        return units.name, np.argsort(np.argsort(mean_stage, kind="stable"))[units.codes] % count


def drawn(codes: np.ndarray, per_stage: int, seed: int) -> np.ndarray:
    """The positions of at most `per_stage` trials of each stage, sorted by stage."""
    random, stages = np.random.default_rng(seed), np.unique(codes)
    shuffled = (random.permutation(np.flatnonzero(codes == stage))[:per_stage] for stage in stages)
    return np.concatenate([np.sort(rows) for rows in shuffled])
