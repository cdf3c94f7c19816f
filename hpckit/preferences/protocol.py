"""The labelling protocol of FARPLS, as a state machine that does no I/O and reads no clock."""

import collections
import dataclasses
import random
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.kernels import prompting
from hpckit.preferences.active import ActiveModel
from hpckit.preferences.options import METRICS, OUTCOMES, ProtocolOptions
from hpckit.preferences.pairs import (
    CANDIDATES,
    MOST_LISTED,
    AllPairs,
    Pair,
    Pool,
    SomePairs,
    add_to,
    combination_of,
)
from hpckit.store.importing import trajectories_of

if TYPE_CHECKING:
    import pandas as pd


class Prompt(NamedTuple):
    number: int
    """Counts this labeler's prompts from 0."""
    left: str
    right: str
    check: bool
    """Whether it repeats an earlier pair. Do not show this."""
    step: int
    steps: int
    """The stepper is at `step` of `steps`, counted from 0, and moves on before each check."""


class Label(NamedTuple):
    labeler: str
    number: int
    left: str
    right: str
    winner: str
    check: bool
    consistent: bool | None = None
    """For a check, whether it matches the first answer."""


@dataclasses.dataclass(slots=True)
class _Labeler:
    name: str
    shown: np.ndarray
    """How many trajectories of each cluster they have seen."""
    done: np.ndarray
    """Their pairs in each combination of clusters."""
    seen: set[int] = dataclasses.field(default_factory=set)
    scores: dict[Pair, float] = dataclasses.field(default_factory=dict)
    """Their first answer to each pair, as the score of its lower position."""
    unchecked: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    labels: list[Label] = dataclasses.field(default_factory=list)
    prompt: Prompt | None = None
    sides: tuple[int, int] = (0, 0)
    lease: float | None = None


class Labeling:
    """Hands pairs to labelers who work at the same time, leave and come back.

    Args:
        pool: Trajectories, usually from `hk.sample`. Their `cluster` and features guide the choice.
        **options: `strategy`, `pairs`, `first_check`, `check_every`, `lease_seconds`, `metrics` and
            `seed`, as described in `hpckit.preferences.options.ProtocolOptions`.
    """

    def __init__(self, pool: Any, **options: Any) -> None:
        self.options = own = ProtocolOptions.checked(**options)
        self.pool = pool = pool if isinstance(pool, Pool) else Pool.of(trajectories_of(pool))
        count, generator = len(pool.ids), np.random.default_rng(own.seed)
        self._random, is_active = random.Random(own.seed), own.strategy == "active"
        self._pairs = (
            AllPairs(pool) if count <= MOST_LISTED else SomePairs(pool, generator, not is_active)
        )
        self._model = ActiveModel(count, generator) if is_active else None
        # Drawn candidates would take too long to find a labeler's last few pairs.
        self._quota = min(own.pairs, count * (count - 1) // (2 if count <= MOST_LISTED else 4))
        self._checks = (
            range(own.first_check, self._quota + 1, own.check_every)
            if own.check_every
            else range(0)
        )

        sizes = np.bincount(pool.clusters)
        a, b = np.tril_indices(len(sizes))
        pairs = np.where(a == b, sizes[a] * (sizes[a] - 1) // 2, sizes[a] * sizes[b])
        self._clusters = prompting.Clusters(
            sizes, np.column_stack([a, b]), pairs, np.zeros((len(a), 3))
        )
        self._used = np.isin(METRICS, own.metrics).astype(np.float64)
        width = max(len(a), CANDIDATES, min(count, MOST_LISTED) ** 2 // 2)
        self._rows, self._room = np.empty((2, width), np.int64), np.empty((9, width))

        self._labelers: dict[str, _Labeler] = {}
        self._leases: collections.deque[tuple[float, _Labeler]] = collections.deque()
        self._working = 0
        self.labels: list[Label] = []
        """Every answer so far, in order."""

    def prompt(self, labeler: str, now: float = 0) -> Prompt | None:
        """The labeler's current prompt, or None when they are finished.

        Asking again gives the same prompt, and renews its lease. `now` is in seconds, on any clock.
        """
        now = float(now)
        while self._leases and self._leases[0][0] <= now:
            expiry, holder = self._leases.popleft()
            if holder.lease == expiry:
                self._release(holder)
        own = self._labeler(labeler)
        if own.prompt is None and not self._is_finished(own):
            check = self._is_check_due(own)
            self._show(own, self._repeat(own) if check else self._choose(own), check)
        if own.prompt and not own.prompt.check:
            if own.lease is None:
                self._pairs.take(_pair(own.sides), 1)
            if own.lease != (expiry := now + self.options.lease_seconds):
                own.lease = expiry
                self._leases.append((expiry, own))
        return own.prompt

    def answer(self, labeler: str, prompt: Prompt, winner: str) -> Label:
        """Take "left", "right" or "tie" for a prompt, or for just its (number, left, right).

        A second answer to one prompt changes nothing, and gives the first one's label.
        """
        own, asked = self._labelers.get(str(labeler)), tuple(prompt[:3])
        if own and not (own.prompt and own.prompt[:3] == asked):
            for label in (label for label in reversed(own.labels) if label[1:4] == asked):
                return label
        if not own or not own.prompt or own.prompt[:3] != asked:
            raise HpckitError(
                f"The labeler {labeler!r} has no prompt {asked}. Ask for the current one."
            )
        if winner not in OUTCOMES:
            raise HpckitError(f"The winner is one of {listing(OUTCOMES)}, not {winner!r}.")
        prompt, pair, score = own.prompt, _pair(own.sides), 1 - OUTCOMES.index(winner) / 2
        score = score if pair == own.sides else 1 - score
        if not prompt.check:
            self._count(own, pair, score)
        consistent = own.scores[pair] == score if prompt.check else None
        own.labels.append(label := Label(own.name, *prompt[:3], winner, prompt.check, consistent))
        own.prompt = None
        self.labels.append(label)
        if self._is_finished(own):
            self._working -= 1
            self._pairs.retire(own.name)
        return label

    def restore(self, labels: Iterable[Label], shown: Mapping[str, Prompt] | None = None) -> None:
        """Take up a study before any prompt, from its stored labels in their order.

        `shown` has the prompts that are on labelers' screens. Others' are drawn anew.
        """
        position_of = {name: position for position, name in enumerate(self.pool.ids)}

        def show(labeler: str, old: Label | Prompt) -> Prompt:
            own = self._labeler(labeler)
            if absent := {old.left, old.right} - position_of.keys():
                raise HpckitError(f"A label is of {min(absent)!r}, which is not in this pool.")
            sides = position_of[old.left], position_of[old.right]
            fits = sides[::-1] in own.unchecked if old.check else _pair(sides) not in own.scores
            is_next = old.number == len(own.labels) and old.check == self._is_check_due(own)
            if not fits or not is_next or self._is_finished(own):
                raise HpckitError(
                    f"Label {old.number} of {labeler!r} does not follow this protocol. Use the "
                    "pairs, first_check and check_every that the study began with."
                )
            return self._show(own, sides, old.check)

        for label in labels:
            self.answer(label.labeler, show(label.labeler, label), label.winner)
        for labeler, prompt in (shown or {}).items():
            show(labeler, prompt)

    def table(self) -> "pd.DataFrame":
        """The labels, as `hk.fit_preferences` takes them."""
        import pandas as pd

        return pd.DataFrame(self.labels, columns=Label._fields).drop(columns="consistent")

    def _labeler(self, name: str) -> _Labeler:
        if not (name := str(name)).strip():
            raise HpckitError("A labeler needs a name.")
        if name not in self._labelers:
            shown, done = (np.zeros(len(own), np.int32) for own in self._clusters[:2])
            self._labelers[name] = _Labeler(name, shown, done)
            self._working += 1
        return self._labelers[name]

    def _is_check_due(self, own: _Labeler) -> bool:
        return len(own.scores) in self._checks and not own.labels[-1].check

    def _is_finished(self, own: _Labeler) -> bool:
        return len(own.scores) == self._quota and not self._is_check_due(own)

    def _repeat(self, own: _Labeler) -> tuple[int, int]:
        left, right = self._random.choice(own.unchecked)
        return right, left

    def _choose(self, own: _Labeler) -> tuple[int, int]:
        count, is_farpls = 0, self.options.strategy == "farpls"
        while not count:
            pairs, had = self._pairs.candidates(own.name, own.scores, own.shown)
            count = prompting.narrow(
                pairs, self._clusters, had, own.shown, is_farpls, self._working, self._rows
            )
        if is_farpls:
            rows = self._rows[0, :count]
            count = prompting.keep_best(
                pairs, self._clusters, own.shown, own.done, self._used, rows, self._room
            )
        row = (
            self._model.best(pairs.items, had)
            if self._model
            else self._rows[0, self._random.randrange(count)]
        )
        first, second = pairs.items[row].tolist()
        return (first, second) if self._random.random() < 0.5 else (second, first)

    def _show(self, own: _Labeler, sides: tuple[int, int], check: bool) -> Prompt:
        if check:
            own.unchecked.remove(sides[::-1])
        else:
            self._pairs.give(own.name, _pair(sides))
        ids, number, steps = self.pool.ids, len(own.labels), len(self._checks) + 1
        step, own.sides = number - len(own.scores) + check, sides
        own.prompt = Prompt(number, ids[sides[0]], ids[sides[1]], check, step, steps)
        return own.prompt

    def _release(self, own: _Labeler) -> None:
        self._pairs.take(_pair(own.sides), -1)
        own.lease = None

    def _count(self, own: _Labeler, pair: Pair, score: float) -> None:
        if own.lease is None:
            self._pairs.take(pair, 1)
        own.lease, own.scores[pair] = None, score
        own.unchecked.append(own.sides)
        self._pairs.tally(pair, score)
        if self._model:
            self._model.learn(pair, score)
        a, b = map(self.pool.clusters.item, pair)
        combination = combination_of(a, b)
        own.done[combination] += 1
        # Within a combination, a score is always that of the lower cluster's trajectory.
        add_to(self._clusters.tallies, combination, score if a <= b else 1 - score)
        for item in pair:
            if item not in own.seen:
                own.seen.add(item)
                own.shown[self.pool.clusters[item]] += 1


def _pair(sides: tuple[int, int]) -> Pair:
    return sides if sides[0] < sides[1] else (sides[1], sides[0])
