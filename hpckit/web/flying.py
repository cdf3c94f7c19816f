"""The flying study: each participant's tutorials, trials and self-confidence."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.quadrotor.options import MODES
from hpckit.quadrotor.piloting import Flight
from hpckit.quadrotor.task import Task
from hpckit.quadrotor.training import Training
from hpckit.store.trial_store import Trial, TrialStore
from hpckit.web import feedback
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
    inputs: np.ndarray
    """(step, 2): all so far. A tutorial goes on after a crash, so `flight` may have fewer."""
    flight: Flight
    seen: int
    """The steps that the page has drawn. Only those count, and a pause takes back the others."""
    delays: list[float]
    """For each of those, the seconds from sending it until the page said that it was drawn."""


def _seen_part(sortie: Sortie) -> dict[str, Any]:
    return {"inputs": sortie.inputs[: sortie.seen].tolist(), "delays": sortie.delays.copy()}


class FlyingStudy(Study):
    def __init__(self, path: Path, options: FlyingFile) -> None:
        self.store, self.options, self.task = TrialStore(path), options, Task.of(options)
        self._tutorial_steps = round(options.tutorial_seconds / options.plant.step)
        self._tutorials = TUTORIALS * bool(self._tutorial_steps)
        super().__init__(self.store, options, [*options.protocol.groups], bool(self.store.trials()))

    def _require_same(self, before: dict[str, Any], settings: dict[str, Any]) -> None:
        # Nothing was explained in a study that began in format version 1.
        super()._require_same({"explain": False} | before, settings)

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

    def _training(self, person: Person) -> Training:
        group = np.array([[*self.options.protocol.groups].index(person.group)])
        training = Training(self.options.protocol, self.options.trials, group)
        for trial in self._history(person):
            training.record(np.array([trial["score"]]), np.array([trial["confidence"]]))
        return training

    def _is_told(self, person: Person) -> bool:
        return person.group in self.options.explained_groups

    def _explanation(self, person: Person, shared: bool) -> list[str]:
        protocol, training = self.options.protocol, self._training(person)
        policy = protocol.groups[person.group]
        paragraphs = [feedback.reason_for_mode(training, protocol, policy, self._history(person))]
        if shared:
            paragraphs.append(feedback.what_assistance_does(self.options.assistance.share))
        return paragraphs

    def _task(self, person: Person) -> dict[str, Any] | None:
        history = self._history(person)
        shown = [
            {name: trial[name] for name in ("landing", "score", "duration")} for trial in history
        ]
        if history and history[-1]["confidence"] is None:
            return {"rate": len(history), "history": shown, "review": person.progress.get("review")}
        if len(history) == self.options.trials:
            return None
        sortie = self._sortie(person)
        task = {
            "leg": sortie.leg,
            "shared": sortie.shared,
            "frame": self.frame(sortie),
            "resumed": bool(sortie.seen),
            "history": shown,
        }
        if self._is_told(person) and not self._is_tutorial(sortie.leg):
            task["explanation"] = self._explanation(person, sortie.shared)
        return task

    def _is_tutorial(self, leg: int) -> bool:
        return leg < self._tutorials

    def _sortie(self, person: Person) -> Sortie:
        """Their current flight, as far as they have seen it."""
        aloft, leg = self._aloft.get(person.id), person.progress.get("leg", 0)
        kept = _seen_part(aloft) if aloft else person.progress
        shared = not self._is_tutorial(leg) and bool(self._training(person).shared[0])
        inputs = rest = np.array(kept.get("inputs", []), np.float64).reshape(-1, 2)
        # A tutorial starts over after each crash.
        while len((flight := self._flight(shared, rest)).inputs) < len(rest):
            rest = rest[len(flight.inputs) :]
        return Sortie(
            person.id, leg, shared, inputs, flight, len(inputs), [*kept.get("delays", ())]
        )

    def _flight(self, shared: bool, inputs: np.ndarray) -> Flight:
        return Flight.of(self.task, self.options.assistance.share if shared else 0, inputs)

    def frame(self, sortie: Sortie) -> dict[str, Any]:
        """The timer counts down."""
        world, steps, flight = self.task.world, len(sortie.inputs), sortie.flight
        last = self._tutorial_steps if self._is_tutorial(sortie.leg) else world.max_steps
        frame = {
            "step": steps,
            "state": flight.states[-1].tolist(),
            "left": (last - steps) * world.step,
        }
        if sortie.shared and self._is_told(self.people[sortie.participant]):
            given = flight.inputs[-1] if steps else np.zeros(2)
            added = flight.added_input(self.options.assistance.share) if steps else given
            frame |= {"given": given.tolist(), "added": added.tolist()}
        return frame

    def take_off(self, person: Person, leg: int) -> Sortie:
        """A flight goes on from what the person last saw. Any other tab loses the controls."""
        if earlier := self._aloft.get(person.id):
            self.pause(earlier)
            person = self.people[person.id]
        if (self._task(person) or {}).get("leg") != leg:
            raise RefusalError(409, "That flight is over.")
        sortie = self._aloft[person.id] = self._sortie(person)
        if sortie.seen:
            self._note(person, interruptions=person.progress.get("interruptions", 0) + 1)
        return sortie

    def is_aloft(self, sortie: Sortie) -> bool:
        return self._aloft.get(sortie.participant) is sortie

    def keep(self, sortie: Sortie) -> None:
        """Store the inputs so far, so that leaving the page is no way out of a crash."""
        if self.is_aloft(sortie):
            self._note(self.people[sortie.participant], **_seen_part(sortie))

    def pause(self, sortie: Sortie) -> None:
        if self.is_aloft(sortie):
            self.keep(sortie)
            del self._aloft[sortie.participant]

    def has_ended(self, sortie: Sortie) -> bool:
        if self._is_tutorial(sortie.leg):
            return len(sortie.inputs) == self._tutorial_steps
        return sortie.flight.is_over

    def step(self, sortie: Sortie, thrust: float, roll: float) -> None:
        # The first tutorial is of the throttle alone.
        given = [[thrust, 0 if self._is_tutorial(sortie.leg) and not sortie.leg else roll]]
        earlier = np.empty((0, 2)) if sortie.flight.is_over else sortie.flight.inputs
        sortie.flight = self._flight(sortie.shared, np.vstack([earlier, given]))
        sortie.inputs = np.vstack([sortie.inputs, given])

    def confirm(self, sortie: Sortie, delays: Sequence[float]) -> None:
        """The page has drawn one more step for each delay. An ending counts once it is drawn."""
        sortie.seen += len(delays)
        sortie.delays += [round(delay, 3) for delay in delays]
        if self.is_aloft(sortie) and sortie.seen == len(sortie.inputs) and self.has_ended(sortie):
            self._land(sortie)

    def _land(self, sortie: Sortie) -> None:
        person = self.people[self._aloft.pop(sortie.participant).participant]
        progress: dict[str, Any] = {"leg": sortie.leg + 1}
        if not self._is_tutorial(sortie.leg):
            variables = {
                "group": person.group,
                "mode": MODES[sortie.shared],
                **sortie.flight.result(),
                "confidence": None,
                "interruptions": person.progress.get("interruptions", 0),
                "delay": round(float(np.median(sortie.delays)), 3),
                "longest_delay": max(sortie.delays),
                "input_share": round(float(sortie.inputs.any(axis=1).mean()), 3),
            }
            trial = Trial(person.id, sortie.leg - self._tutorials + 1, variables)
            self.trials.setdefault(person.id, []).append(trial)
            self.writer.queue(functools.partial(self.store.insert, trial, sortie.flight.columns()))
            progress["review"] = feedback.review(sortie.flight) | {
                "frame": self.frame(sortie),
                "shared": sortie.shared,
            }
        self._save(person._replace(progress=progress))

    def rate(self, person: Person, number: int, confidence: int) -> dict[str, Any]:
        """Return the next state. Only the first rating of a trial counts."""
        if (self._task(person) or {}).get("rate") != number:
            return self.state(person) | {"repeated": True}
        trials = self.trials[person.id]
        trials[-1] = trials[-1]._replace(
            variables=trials[-1].variables | {"confidence": confidence}
        )
        self.writer.queue(functools.partial(self.store.revise, trials[-1]))
        return self.state(person)
