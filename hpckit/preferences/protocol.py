"""The labelling protocol of FARPLS, as a state machine that does no I/O and reads no clock."""

import collections
import dataclasses
import random
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.formats.importing import trajectories_of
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
from hpckit.signatures import keywords_of

if TYPE_CHECKING:
    import pandas as pd

    from hpckit.keywords import LabelingKeywords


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
    quota: int
    """The different pairs that they are to label."""
    shown: np.ndarray
    """How many trajectories of each cluster they have seen."""
    done: np.ndarray
    """Their pairs in each combination of clusters."""
    seen: set[int] = dataclasses.field(default_factory=set)
    scores: dict[Pair, float] = dataclasses.field(default_factory=dict)
    """Their first answer to each pair, as the score of its lower position."""
    unchecked: list[tuple[int, int]] = dataclasses.field(default_factory=list)
    labels: list[Label] = dataclasses.field(default_factory=list)
    avoided: list[int] = dataclasses.field(default_factory=list)
    """The trajectories that cannot be shown to them."""
    prompt: Prompt | None = None
    sides: tuple[int, int] = (0, 0)
    lease: float | None = None


@keywords_of(ProtocolOptions)
class Labeling:
    """Hands pairs to labelers who work at the same time, leave and come back.

    Args:
        pool: Trajectories, usually from `hk.sample`. Their `cluster` and features guide the choice.

    Examples:
        >>> import hpckit as hk
        >>> pool = hk.from_arrays([[0, 1], [0, 2], [0, 3]], speed=[1.0, 2.0, 3.0])
        >>> study = hk.Labeling(pool, pairs=2)
        >>> while prompt := study.prompt("first labeler"):
        ...     label = study.answer("first labeler", prompt, "left")
        >>> study.table()["winner"].tolist()
        ['left', 'left']
    """

    def __init__(self, pool: Any, **options: Unpack["LabelingKeywords"]) -> None:
        self.options = given = ProtocolOptions.checked(**options)
        self.pool = pool = pool if isinstance(pool, Pool) else Pool.of(trajectories_of(pool))
        count = len(pool.ids)
        generator, self._random = np.random.default_rng(given.seed), random.Random(given.seed)
        is_active = given.strategy == "active"
        self._pairs = (
            AllPairs(pool) if count <= MOST_LISTED else SomePairs(pool, generator, not is_active)
        )
        self._model = ActiveModel(count, generator) if is_active else None
        self._position_of = {name: position for position, name in enumerate(pool.ids)}
        self._quota = min(given.pairs, self._pairs_among(count))
        self._checks = (
            range(given.first_check, self._quota + 1, given.check_every)
            if given.check_every
            else range(0)
        )

        sizes = np.bincount(pool.clusters)
        a, b = np.tril_indices(len(sizes))
        pairs = np.where(a == b, sizes[a] * (sizes[a] - 1) // 2, sizes[a] * sizes[b])
        self._clusters = prompting.Clusters(
            sizes, np.column_stack([a, b]), pairs, np.zeros((len(a), 3))
        )
        self._used = np.isin(METRICS, given.metrics).astype(np.float64)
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
        person = self._labeler(labeler)
        if person.prompt is None and not self._is_finished(person):
            check = self._is_check_due(person)
            self._show(person, self._repeat(person) if check else self._choose(person), check)
        if person.prompt and not person.prompt.check:
            if person.lease is None:
                self._pairs.take(_pair(person.sides), 1)
            if person.lease != (expiry := now + self.options.lease_seconds):
                person.lease = expiry
                self._leases.append((expiry, person))
        return person.prompt

    def answer(self, labeler: str, prompt: Prompt, winner: str) -> Label:
        """Take "left", "right" or "tie" for a prompt, or for just its (number, left, right).

        A second answer to one prompt changes nothing, and gives the first one's label.
        """
        person, asked = self._labelers.get(str(labeler)), tuple(prompt[:3])
        if person and not (person.prompt and person.prompt[:3] == asked):
            for label in (label for label in reversed(person.labels) if label[1:4] == asked):
                return label
        if not person or not person.prompt or person.prompt[:3] != asked:
            raise HpckitError(
                f"The labeler {labeler!r} has no prompt {asked}. Ask for the current one."
            )
        if winner not in OUTCOMES:
            raise HpckitError(f"The winner is one of {listing(OUTCOMES)}, not {winner!r}.")
        prompt, pair = person.prompt, _pair(person.sides)
        score = 1 - OUTCOMES.index(winner) / 2
        score = score if pair == person.sides else 1 - score
        if not prompt.check:
            self._count(person, pair, score)
        consistent = person.scores[pair] == score if prompt.check else None
        person.labels.append(
            label := Label(person.name, *prompt[:3], winner, prompt.check, consistent)
        )
        person.prompt = None
        self.labels.append(label)
        self._retire_if_finished(person)
        return label

    def take_back(self, labeler: str) -> Label:
        """Remove the labeler's last label and return it. Its pair is their prompt again."""
        person = self._labelers.get(str(labeler))
        if not person or not person.labels:
            raise HpckitError(f"The labeler {labeler!r} has no answer to take back.")
        if self._is_finished(person):
            self._working += 1
            self._pairs.rejoin(person.name, person.scores)
        self._withdraw(person)
        self.labels.remove(label := person.labels.pop())
        person.sides = self._position_of[label.left], self._position_of[label.right]
        if not label.check:
            self._uncount(person, _pair(person.sides))
        self._set_prompt(person, label.check)
        return label

    def pass_over(self, labeler: str, trajectories: Iterable[str]) -> None:
        """Withdraw the labeler's prompt, since these of its trajectories cannot be shown to them.

        They get no more pairs with those, and finish early if too few other pairs are left.
        """
        person, names = self._labelers.get(str(labeler)), set(trajectories)
        if (
            not person
            or not person.prompt
            or not names <= {person.prompt.left, person.prompt.right}
        ):
            raise HpckitError(f"The labeler {labeler!r} has no prompt with {listing(names)}.")
        self._withdraw(person)
        person.avoided = sorted({*person.avoided, *(self._position_of[name] for name in names)})
        labelled = sum(a in person.avoided or b in person.avoided for a, b in person.scores)
        possible = labelled + self._pairs_among(len(self.pool.ids) - len(person.avoided))
        person.quota = max(len(person.scores), min(self._quota, possible))
        self._retire_if_finished(person)

    def restore(self, labels: Iterable[Label], shown: Mapping[str, Prompt] | None = None) -> None:
        """Take up a study before any prompt, from its stored labels in their order.

        `shown` has the prompts that are on labelers' screens. Others' are drawn anew.
        """
        position_of = self._position_of

        def show(labeler: str, old: Label | Prompt) -> Prompt:
            person = self._labeler(labeler)
            if absent := {old.left, old.right} - position_of.keys():
                raise HpckitError(f"A label is of {min(absent)!r}, which is not in this pool.")
            sides = position_of[old.left], position_of[old.right]
            fits = (
                sides[::-1] in person.unchecked if old.check else _pair(sides) not in person.scores
            )
            is_next = old.number == len(person.labels) and old.check == self._is_check_due(person)
            if not fits or not is_next or self._is_finished(person):
                raise HpckitError(
                    f"Label {old.number} of {labeler!r} does not follow this protocol. Use the "
                    "pairs, first_check and check_every that the study began with."
                )
            return self._show(person, sides, old.check)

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
            shown, done = (np.zeros(len(part), np.int32) for part in self._clusters[:2])
            self._labelers[name] = _Labeler(name, self._quota, shown, done)
            self._working += 1
        return self._labelers[name]

    def _pairs_among(self, count: int) -> int:
        # Drawn candidates would take too long to find a labeler's last few pairs.
        return count * (count - 1) // (2 if len(self.pool.ids) <= MOST_LISTED else 4)

    def _is_check_due(self, person: _Labeler) -> bool:
        return len(person.scores) in self._checks and not person.labels[-1].check

    def _is_finished(self, person: _Labeler) -> bool:
        return len(person.scores) == person.quota and not self._is_check_due(person)

    def _retire_if_finished(self, person: _Labeler) -> None:
        if self._is_finished(person):
            self._working -= 1
            self._pairs.retire(person.name)

    def _repeat(self, person: _Labeler) -> tuple[int, int]:
        earlier = person.unchecked
        if person.avoided:
            earlier = [
                sides for sides in earlier if set(sides).isdisjoint(person.avoided)
            ] or earlier
        left, right = self._random.choice(earlier)
        return right, left

    def _choose(self, person: _Labeler) -> tuple[int, int]:
        count, is_farpls = 0, self.options.strategy == "farpls"
        while not count:
            pairs, had = self._pairs.candidates(
                person.name, person.scores, person.shown, person.avoided
            )
            count = prompting.narrow(
                pairs, self._clusters, had, person.shown, is_farpls, self._working, self._rows
            )
        if is_farpls:
            rows = self._rows[0, :count]
            count = prompting.keep_best(
                pairs, self._clusters, person.shown, person.done, self._used, rows, self._room
            )
        row = (
            self._model.best(pairs.items, had)
            if self._model
            else self._rows[0, self._random.randrange(count)]
        )
        first, second = pairs.items[row].tolist()
        return (first, second) if self._random.random() < 0.5 else (second, first)

    def _show(self, person: _Labeler, sides: tuple[int, int], check: bool) -> Prompt:
        if check:
            person.unchecked.remove(sides[::-1])
        else:
            self._pairs.give(person.name, _pair(sides), 1)
        person.sides = sides
        return self._set_prompt(person, check)

    def _set_prompt(self, person: _Labeler, check: bool) -> Prompt:
        ids, (left, right) = self.pool.ids, person.sides
        number = len(person.labels)
        step = number - len(person.scores) + check
        person.prompt = Prompt(number, ids[left], ids[right], check, step, len(self._checks) + 1)
        return person.prompt

    def _withdraw(self, person: _Labeler) -> None:
        """Undo `_show`, if a prompt is on their screen."""
        if person.lease is not None:
            self._release(person)
        if person.prompt and person.prompt.check:
            person.unchecked.append((person.sides[1], person.sides[0]))
        elif person.prompt:
            self._pairs.give(person.name, _pair(person.sides), -1)
        person.prompt = None

    def _release(self, person: _Labeler) -> None:
        self._pairs.take(_pair(person.sides), -1)
        person.lease = None

    def _count(self, person: _Labeler, pair: Pair, score: float) -> None:
        if person.lease is None:
            self._pairs.take(pair, 1)
        person.lease, person.scores[pair] = None, score
        person.unchecked.append(person.sides)
        self._tally(person, pair, score, 1)
        if self._model:
            self._model.learn(pair, score)
        for item in pair:
            if item not in person.seen:
                person.seen.add(item)
                person.shown[self.pool.clusters[item]] += 1

    def _uncount(self, person: _Labeler, pair: Pair) -> None:
        self._pairs.take(pair, -1)
        person.unchecked.remove(person.sides)
        self._tally(person, pair, score := person.scores.pop(pair), -1)
        if self._model:
            self._model.forget(pair, score)
        for item in person.seen.difference(*person.scores):
            person.seen.remove(item)
            person.shown[self.pool.clusters[item]] -= 1

    def _tally(self, person: _Labeler, pair: Pair, score: float, change: int) -> None:
        self._pairs.tally(pair, score, change)
        a, b = map(self.pool.clusters.item, pair)
        combination = combination_of(a, b)
        person.done[combination] += change
        # Within a combination, a score is always that of the lower cluster's trajectory.
        add_to(self._clusters.tallies, combination, score if a <= b else 1 - score, change)


def _pair(sides: tuple[int, int]) -> Pair:
    return sides if sides[0] < sides[1] else (sides[1], sides[0])
