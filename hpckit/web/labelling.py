"""The labelling study: each condition's protocol, kept in step with the label store."""

import functools
import json
import time
from pathlib import Path
from typing import Any

import xxhash

from hpckit.preferences.label_store import LabelStore
from hpckit.preferences.options import PromptingOptions
from hpckit.preferences.pairs import Pool
from hpckit.preferences.protocol import Label, Labeling, Prompt
from hpckit.web.exhibits import Exhibits
from hpckit.web.options import LabellingFile
from hpckit.web.people import Person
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


class LabellingStudy(Study):
    def __init__(self, path: Path, options: LabellingFile, exhibits: Exhibits) -> None:
        self.store, self.options, self.exhibits = LabelStore(path), options, exhibits
        self.pool = Pool.of(exhibits.measured)
        self.unplayed: set[int] = set()
        """The positions of videos that someone's browser could not play."""
        # Labels name trajectories by id, so the same ids at other lengths are another pool.
        members = sorted(zip(self.pool.ids, exhibits.recorded.lengths.tolist(), strict=True))
        settings = {
            "pool": {"digest": xxhash.xxh3_64_hexdigest(json.dumps(members).encode())},
            "display": "videos" if exhibits.videos else "animations",
        }
        super().__init__(
            self.store, options, [*options.conditions], bool(self.store.labels()), **settings
        )

    def protocol(self, condition: str) -> Labeling:
        counts = self.options.model_dump(include=set(PromptingOptions.model_fields))
        counts["seed"] += [*self.options.conditions].index(condition)
        return Labeling(self.pool, strategy=self.options.conditions[condition].strategy, **counts)

    def _restore(self) -> None:
        self.labels = self.store.timed_labels()
        self._protocols = {name: self.protocol(name) for name in self.options.conditions}
        for name, protocol in self._protocols.items():
            members = {own.id: own for own in self.people.values() if own.group == name}
            protocol.restore(
                (label for label, _ in self.labels if label.labeler in members),
                {
                    who: Prompt(*own.progress["prompt"])
                    for who, own in members.items()
                    if own.progress.get("prompt")
                },
            )

    def about(self) -> dict[str, Any]:
        return super().about() | {"simulated": self.exhibits.recorded.is_simulated}

    def has_aids(self, person: Person) -> bool:
        return self.options.conditions[person.group].aids

    def _task(self, person: Person) -> dict[str, Any] | None:
        prompt = self._protocols[person.group].prompt(person.id, time.monotonic())
        # So that the pair on a screen is still the one after a restart.
        self._note(person, prompt=prompt and list(prompt))
        if not prompt:
            return None
        sides = [{"position": self.exhibits.position_of[name]} for name in prompt[1:3]]
        if not self.has_aids(person):
            return {"number": prompt.number, "sides": sides}
        sides = [
            own | self.exhibits.aids(name) for own, name in zip(sides, prompt[1:3], strict=True)
        ]
        return {"number": prompt.number, "sides": sides, "step": prompt.step, "steps": prompt.steps}

    def answer(self, person: Person, number: int, winner: str, seconds: float) -> dict[str, Any]:
        """Return the next state. An answer to an earlier prompt changes nothing."""
        shown = person.progress.get("prompt")
        if not person.progress or (shown and number > shown[0]):
            raise RefusalError(409, "That pair has not been shown yet. Reload the page.")
        if not shown or number < shown[0]:
            return self.state(person) | {"repeated": True}
        label = self._protocols[person.group].answer(person.id, Prompt(*shown), winner)
        self.labels.append((label, seconds))
        self.writer.queue(functools.partial(self.store.insert, label, seconds))
        return self.state(person) | self._message(person, label, Prompt(*shown).step)

    def _message(self, person: Person, label: Label, step: int) -> dict[str, Any]:
        if label.consistent is None or not self.has_aids(person):
            return {}
        texts = _PRAISE if label.consistent else _REST
        return {"message": texts[(step - 1) % len(texts)], "rest": not label.consistent}
