"""The training experiment of Yuh et al., as a design."""

import dataclasses
import functools
import json
from typing import Any

import numpy as np
from pydantic import Field

from hpckit.parameters import Parameters
from hpckit.quadrotor.learners import deserved_confidence
from hpckit.quadrotor.options import LANDINGS, LATE_TRIALS, LEAST_LANDED, Setup
from hpckit.quadrotor.simulation import Experiment
from hpckit.stages.labels import Exemplars
from hpckit.stages.model import Model
from hpckit.stages.options import ClassifierOptions
from hpckit.store.trajectories import Trajectories
from hpckit.studies.designs import nested
from hpckit.studies.statistics import mann_whitney, welch

_PILOT_PEOPLE, _PILOT_TRIALS, _EXEMPLARS = 60, 20, 8
_SECTIONS = "plant", "assistance", "scoring", "learners"


class _Training(Parameters):
    n: int = Field(default=11, ge=2, le=5000)
    extra_controls: int = Field(default=1, ge=0, le=5000)
    trials: int = Field(default=20, ge=LATE_TRIALS, le=200)
    policy: Any = Field(default_factory=dict)
    control: Any = Field(default_factory=dict)
    exclude: bool = True
    goal: int = Field(default=3, ge=2, le=4)
    null: bool = False
    plant: Any = None
    assistance: Any = None
    scoring: Any = None
    learners: Any = None

    def setup(self) -> Setup:
        control, policy = (
            {"table": table} | given if isinstance(given, dict) else given
            for table, given in (("performance", self.control), ("self-confidence", self.policy))
        )
        groups = {"control": control, "policy": control if self.null else policy}
        sections = {name: part for name in _SECTIONS if (part := getattr(self, name)) is not None}
        return Setup.checked(protocol={"groups": groups}, **sections)


@functools.lru_cache(64)
def _prepared(parameters: str) -> tuple[_Training, Setup]:
    plan = _Training.checked(**nested(json.loads(parameters)))
    return plan, plan.setup()


@functools.lru_cache(8)
def pilot_classifier(world: str) -> Model:
    """Fitted once, on other people who fly unassisted, as a researcher would before the study."""
    setup = Setup.checked(**json.loads(world), protocol={"groups": {"pilot": "manual"}})
    experiment = Experiment(setup, _PILOT_PEOPLE, _PILOT_TRIALS, 0)
    flights = experiment.train(np.arange(_PILOT_PEOPLE))
    exemplars = Exemplars.among(
        experiment.flown(flights), flights["stage"].ravel(), None, _EXEMPLARS
    )
    return Model(exemplars, ClassifierOptions())


def _stages(setup: Setup, flights: Trajectories) -> np.ndarray:
    # How people learn does not change what a stage looks like, so it needs no new classifier.
    world = setup.model_dump_json(include={"plant": True, "scoring": True, "learners": {"pilots"}})
    model = pilot_classifier(world)
    return model.exemplars.classes[model.decide(flights, model.feasible(flights))["code"]]


def design(random: np.random.Generator, **parameters: Any) -> dict[str, Any]:
    """Two groups of simulated people learn to land a quadrotor. One is assisted by a policy that
    heeds their self-confidence, and the other by one that heeds their scores alone. Those who never
    get assistance are excluded. Each effect is the first group's mean less the second's, by
    participant.

    The learners are our assumption, and are fitted to no data on learning. Their skill grows with
    practice. Assistance speeds that up for novices and slows it for experts, and they learn less
    when their confidence does not fit their scores. Any true difference between the policies comes
    from those assumptions. Under the null, both groups get the second policy.
    """
    plan, setup = _prepared(json.dumps(parameters, sort_keys=True))
    people = np.r_[2 * np.arange(plan.n) + 1, 2 * np.arange(plan.n + plan.extra_controls)]
    experiment = Experiment(setup, len(people), plan.trials, int(random.integers(1 << 62)))
    flights = experiment.train(people)
    stages = _stages(setup, experiment.flown(flights)).reshape(len(people), -1)
    # Only a simulation can take the same people through the other policy as well.
    control = _prepared(json.dumps(parameters | {"null": True}, sort_keys=True))[1]
    otherwise = dataclasses.replace(experiment, setup=control).train(people[: plan.n])

    late = {name: values[:, -LATE_TRIALS:] for name, values in flights.items()}
    kept = flights["mode"].any(axis=1) | (not plan.exclude)
    landed = (late["landing"] != LANDINGS.index("unsuccessful")).sum(axis=1) >= LEAST_LANDED
    reached, first = stages >= plan.goal, np.arange(len(people)) < plan.n

    def groups(values: np.ndarray, among: Any = kept) -> tuple[np.ndarray, np.ndarray]:
        return values[among & first], values[among & ~first]

    gaps = abs(late["confidence"] - deserved_confidence(late["score"]))
    return {
        "late_score": welch(*groups(late["score"].mean(axis=1))),
        "late_variance": mann_whitney(*groups(late["score"].var(axis=1, ddof=1), kept & landed)),
        "late_stage": welch(*groups(stages[:, -LATE_TRIALS:].mean(axis=1))),
        "trials_to_goal": mann_whitney(
            *groups(1 + np.where(reached.any(axis=1), reached.argmax(axis=1), plan.trials))
        ),
        "miscalibration": welch(*groups(gaps.mean(axis=1))),
        "policy_score": late["score"][first].mean(),
        "score_gain": late["score"][first].mean() - otherwise["score"][:, -LATE_TRIALS:].mean(),
        "assisted_share": flights["mode"][first].mean(),
        "excluded": (~kept).sum(),
        "classifier_accuracy": (stages == flights["stage"]).mean(),
    }


def _check(**parameters: Any) -> None:
    _prepared(json.dumps(parameters, sort_keys=True))


vars(design).update(null={"null": True}, check=_check)
