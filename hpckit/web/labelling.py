"""The labelling study: each condition's protocol, kept in step with the label store."""

import functools
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hpckit.errors import listing
from hpckit.preferences.label_store import LabelStore
from hpckit.preferences.options import PromptingOptions
from hpckit.preferences.pairs import Pool
from hpckit.preferences.protocol import Label, Labeling, Prompt
from hpckit.web.exhibits import Exhibits
from hpckit.web.options import LabellingFile
from hpckit.web.people import Person, people_in
from hpckit.web.study import RefusalError, Study

_PRAISE = (
    "Your answers fit together well. Carry on.",
    "You are judging steadily. Thank you for the care.",
    "Another stretch done, and your eye is still sharp.",
)
_REST = (
    "Comparing is tiring work. Look away from the screen for a minute, and go on when you are "
    "ready.",
    "This is a good moment for a short break. Your answers are saved.",
)
_MOST_PASSED_OVER = 40
"""With more videos that do not play, the fault is the browser's, and going on would be no use."""


def _shown_to(person: Person) -> Prompt | None:
    stored = person.progress.get("prompt")
    return Prompt(*stored) if stored else None


class LabellingStudy(Study):
    def __init__(self, path: Path, options: LabellingFile, exhibits: Exhibits) -> None:
        self.store, self.options, self.exhibits = LabelStore(path), options, exhibits
        self.pool = Pool.of(exhibits.measured)
        has_results = bool(self.store.labels())
        super().__init__(
            self.store, options, [*options.conditions], has_results, **exhibits.identity()
        )

    def _require_same(self, before: dict[str, Any], settings: dict[str, Any]) -> None:
        """A video that did not play may be replaced, as long as no label is of it."""
        # A study that began in format version 1 has neither, and gets them now.
        digests = {kind: before.pop(kind, {}) for kind in ("values", "videos")}
        super()._require_same(before, settings)
        labelled = {name for label in self.store.labels() for name in (label.left, label.right)}
        for person in people_in(self.store):
            for name in set(person.progress.get("unplayed", ())) - labelled:
                digests["videos"].pop(name, None)
        for kind, earlier in digests.items():
            if changed := [name for name in earlier if earlier[name] != settings[kind][name]]:
                raise self._another_study(f"other {kind} in the pool, for {listing(changed, 4)}")

    def protocol(self, condition: str) -> Labeling:
        counts = self.options.model_dump(include=set(PromptingOptions.model_fields))
        counts["seed"] += [*self.options.conditions].index(condition)
        return Labeling(self.pool, strategy=self.options.conditions[condition].strategy, **counts)

    def _restore(self) -> None:
        self.labels = self.store.timed_labels()
        self._protocols = {name: self.protocol(name) for name in self.options.conditions}
        self._passed_over: dict[str, set[str]] = {}
        """Not stored, so that a video that was repaired gets another try after a restart."""
        for name, protocol in self._protocols.items():
            members = {who: person for who, person in self.people.items() if person.group == name}
            protocol.restore(
                (label for label, _ in self.labels if label.labeler in members),
                {who: shown for who, person in members.items() if (shown := _shown_to(person))},
            )

    def about(self) -> dict[str, Any]:
        return super().about() | {"simulated": self.exhibits.recorded.is_simulated}

    def has_aids(self, person: Person) -> bool:
        return self.options.conditions[person.group].aids

    def _positions(self, prompt: Prompt) -> list[int]:
        return [self.exhibits.position_of[name] for name in (prompt.left, prompt.right)]

    def _task(self, person: Person) -> dict[str, Any] | None:
        if person.answers is not None and not _shown_to(person):
            return None
        prompt = self._protocols[person.group].prompt(person.id, time.monotonic())
        # So that the pair on a screen is still the one after a restart.
        self._note(person, prompt=prompt and list(prompt))
        if not prompt:
            return None
        sides = [{"position": position} for position in self._positions(prompt)]
        task = {"number": prompt.number, "sides": sides, "again": "spent" in person.progress}
        if not self.has_aids(person):
            return task
        for side, name in zip(sides, (prompt.left, prompt.right), strict=True):
            side.update(self.exhibits.aids(name))
        return task | {"step": prompt.step, "steps": prompt.steps}

    def _retractable(self, person: Person) -> int | None:
        """The number of the answer that they may take back. Sending a questionnaire ends that."""
        return None if person.answers else person.progress.get("retractable")

    def state(self, person: Person) -> dict[str, Any]:
        if (number := self._retractable(person)) is None:
            return super().state(person)
        return super().state(person) | {"retractable": number}

    def answer(
        self,
        person: Person,
        number: int,
        positions: Sequence[int] | None,
        winner: str,
        seconds: float,
    ) -> dict[str, Any]:
        """Return the next state. An answer to anything but the current prompt changes nothing."""
        shown = _shown_to(person)
        if not person.progress or (shown and number > shown.number and positions is None):
            raise RefusalError(409, "That pair has not been shown yet. Reload the page.")
        if not shown or number < shown.number:
            return self.state(person) | {"repeated": True}
        if number > shown.number or positions not in (None, self._positions(shown)):
            return self.state(person) | {"outdated": True}
        label = self._protocols[person.group].answer(person.id, shown, winner)
        progress = dict(person.progress)
        seconds = round(seconds + progress.pop("spent", 0), 3)
        self.labels.append((label, seconds))
        self.writer.queue(functools.partial(self.store.insert, label, seconds))
        message = self._message(person, label, shown.step)
        # The message after a check tells whether it held, so that answer must stand.
        progress["retractable"] = None if message else number
        return self.state(self._save(person._replace(progress=progress))) | message

    def take_back(self, person: Person, number: int) -> dict[str, Any]:
        """Delete their last label and show its pair again. Its seconds go to the new answer."""
        if number != self._retractable(person):
            return self.state(person)
        protocol = self._protocols[person.group]
        label = protocol.take_back(person.id)
        places = reversed(range(len(self.labels)))
        _, seconds = self.labels.pop(next(k for k in places if self.labels[k][0][:2] == label[:2]))
        self.writer.queue(functools.partial(self.store.delete, label))
        prompt = protocol.prompt(person.id, time.monotonic())
        changes = {"prompt": prompt and list(prompt), "retractable": None, "spent": seconds or 0}
        return self.state(self._note(person, **changes))

    def pass_over(self, person: Person, positions: Sequence[int]) -> dict[str, Any]:
        """Give them another pair, since the videos at these positions did not play."""
        shown = _shown_to(person)
        on_screen = self._positions(shown) if shown and self.exhibits.videos else []
        if not (names := {self.pool.ids[k] for k in on_screen if k in positions}):
            return self.state(person)
        unplayed = sorted(names.union(person.progress.get("unplayed", ())))
        person, earlier = self._note(person, unplayed=unplayed), self._passed_over.get(person.id)
        passed, size = names | (earlier or set()), len(self.pool.ids)
        # No new name means that a check is due, and none of their earlier pairs plays any more.
        if passed == earlier or len(passed) > min(_MOST_PASSED_OVER, size // 2, size - 2):
            raise RefusalError(
                415,
                "This browser cannot play the study's videos. Your answers so far are saved. "
                "Please tell the study's owner, who can give you a link for another browser.",
            )
        self._passed_over[person.id] = passed
        self._protocols[person.group].pass_over(person.id, names)
        return self.state(person) | {"passed_over": True}

    def _message(self, person: Person, label: Label, step: int) -> dict[str, Any]:
        if label.consistent is None or not self.has_aids(person):
            return {}
        texts = _PRAISE if label.consistent else _REST
        return {"message": texts[(step - 1) % len(texts)], "rest": not label.consistent}
