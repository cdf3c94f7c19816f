"""The flying study: each participant's tutorials, trials and self-confidence."""

import dataclasses
import functools
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.quadrotor.options import MODES
from hpckit.quadrotor.piloting import Flight
from hpckit.quadrotor.task import Task
from hpckit.quadrotor.training import Training
from hpckit.store.trial_store import Trial, TrialStore
from hpckit.web.options import FlyingFile
from hpckit.web.people import Person
from hpckit.web.study import RefusalError, Study

TUTORIALS = 2


@dataclasses.dataclass
class Sortie:
    """A tutorial or a trial that is in the air."""

    participant: str
    leg: int
    """Counts the tutorials and then the trials, from 0."""
    shared: bool
    flight: Flight
    steps: int
    """Those flown so far. A tutorial goes on after a crash, so it may have more than its flight."""


class FlyingStudy(Study):
    def __init__(self, path: Path, options: FlyingFile) -> None:
        self.store, self.options, self.task = TrialStore(path), options, Task.of(options)
        self._tutorial_steps = round(options.tutorial_seconds / options.plant.step)
        self._tutorials = TUTORIALS * bool(self._tutorial_steps)
        super().__init__(self.store, options, [*options.protocol.groups], bool(self.store.trials()))

    def _restore(self) -> None:
        self.trials: dict[str, list[Trial]] = {}
        self._aloft: dict[str, Sortie] = {}
        for trial in self.store.trials():
            self.trials.setdefault(trial.participant, []).append(trial)

    def about(self) -> dict[str, Any]:
        limits = self.options.scoring.model_dump(include={"safe_speed", "safe_roll"})
        counts = {"tutorials": self._tutorials, "trials": self.options.trials}
        return super().about() | {
            "world": self.options.plant.model_dump() | limits,
            "needs": "a keyboard or a gamepad",
            **counts,
        }

    def _history(self, person: Person) -> list[dict[str, Any]]:
        return [trial.variables for trial in self.trials.get(person.id, ())]

    def _is_shared(self, person: Person) -> bool:
        group = np.array([[*self.options.protocol.groups].index(person.group)])
        training = Training(self.options.protocol, self.options.trials, group)
        for own in self._history(person):
            training.record(np.array([own["score"]]), np.array([own["confidence"]]))
        return bool(training.shared[0])

    def _task(self, person: Person) -> dict[str, Any] | None:
        history = self._history(person)
        shown = [{name: own[name] for name in ("landing", "score", "duration")} for own in history]
        if history and history[-1]["confidence"] is None:
            return {"rate": len(history), "history": shown}
        if len(history) == self.options.trials:
            return None
        leg = person.progress.get("leg", 0)
        flight = self._flight(person, shared := leg >= self._tutorials and self._is_shared(person))
        return {
            "leg": leg,
            "shared": shared,
            "frame": self.frame(Sortie(person.id, leg, shared, flight, len(flight.inputs))),
            "resumed": bool(len(flight.inputs)),
            "history": shown,
        }

    def _flight(self, person: Person, shared: bool) -> Flight:
        assistance = self.options.assistance.share * shared
        return Flight.of(self.task, assistance, person.progress.get("inputs", []))

    def frame(self, sortie: Sortie) -> dict[str, Any]:
        """The timer counts down."""
        last = self._tutorial_steps if sortie.leg < self._tutorials else self.task.world.max_steps
        left = (last - sortie.steps) * self.task.world.step
        return {"state": sortie.flight.states[-1].tolist(), "left": left}

    def take_off(self, person: Person, leg: int) -> Sortie:
        """A trial goes on from where it stopped. Any other tab loses the controls."""
        if earlier := self._aloft.get(person.id):
            self.pause(earlier)
            person = self.people[person.id]
        if (task := self._task(person) or {}).get("leg") != leg:
            raise RefusalError(409, "That flight is over.")
        if task["resumed"]:
            self._note(person, interruptions=person.progress.get("interruptions", 0) + 1)
        flight = self._flight(person, task["shared"])
        sortie = Sortie(person.id, leg, task["shared"], flight, len(flight.inputs))
        self._aloft[person.id] = sortie
        return sortie

    def is_aloft(self, sortie: Sortie) -> bool:
        return self._aloft.get(sortie.participant) is sortie

    def keep(self, sortie: Sortie) -> None:
        """Store a trial's inputs so far, so that leaving the page is no way out of a crash."""
        if self.is_aloft(sortie) and sortie.leg >= self._tutorials:
            self._note(self.people[sortie.participant], inputs=sortie.flight.inputs.tolist())

    def pause(self, sortie: Sortie) -> None:
        if self.is_aloft(sortie):
            self.keep(sortie)
            del self._aloft[sortie.participant]

    def step(self, sortie: Sortie, thrust: float, roll: float) -> None:
        is_tutorial = sortie.leg < self._tutorials
        if sortie.flight.is_over:
            sortie.flight = Flight.of(self.task, 0, [])
        # The first tutorial is of the throttle alone.
        roll = 0 if is_tutorial and not sortie.leg else roll
        inputs = np.vstack([sortie.flight.inputs, [thrust, roll]])
        sortie.flight = Flight.of(self.task, self.options.assistance.share * sortie.shared, inputs)
        sortie.steps += 1
        if sortie.steps == self._tutorial_steps if is_tutorial else sortie.flight.is_over:
            self._land(sortie)

    def _land(self, sortie: Sortie) -> None:
        person = self.people[self._aloft.pop(sortie.participant).participant]
        if sortie.leg >= self._tutorials:
            variables = {
                "group": person.group,
                "mode": MODES[sortie.shared],
                **sortie.flight.result(),
                "confidence": None,
                "interruptions": person.progress.get("interruptions", 0),
            }
            trial = Trial(person.id, sortie.leg - self._tutorials + 1, variables)
            self.trials.setdefault(person.id, []).append(trial)
            self.writer.queue(functools.partial(self.store.insert, trial, sortie.flight.columns()))
        self._save(person._replace(progress={"leg": sortie.leg + 1}))

    def rate(self, person: Person, number: int, confidence: int) -> dict[str, Any]:
        """Return the next state. Only the first rating of a trial counts."""
        if (self._task(person) or {}).get("rate") != number:
            return self.state(person) | {"repeated": True}
        own = self.trials[person.id]
        own[-1] = own[-1]._replace(variables=own[-1].variables | {"confidence": confidence})
        self.writer.queue(functools.partial(self.store.revise, own[-1]))
        return self.state(person)
