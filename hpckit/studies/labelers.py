"""Simulated labelers. They are our assumption: docs/experiments.md explains them."""

import dataclasses
import heapq
from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.stats import kendalltau

from hpckit.kernels.comparisons import Graph
from hpckit.manipulation.definitions import SCALARS
from hpckit.parameters import Parameters
from hpckit.preferences import bradley_terry, reward
from hpckit.preferences.labelers import FEWEST_LABELERS, weighed
from hpckit.preferences.options import AUTO_PRIOR, LEFT, OUTCOMES, RIGHT, TIE
from hpckit.preferences.protocol import Labeling
from hpckit.store.trajectories import Trajectories

Share = Annotated[float, Field(ge=0, le=1)]

# The crowd's weight on each feature, and how many of 21 labelers overlooked it (Table 8 of Lyu et
# al.).
FEATURES = {
    "collision": (1.0, 0),
    "distance": (0.4, 2),
    "contact force": (0.5, 14),
    "speed": (0.3, 7),
    "path length": (0.4, 6),
    "time": (0.5, 6),
    "power usage": (0.2, 18),
    "speed smoothness": (0.4, 7),
    "trajectory smoothness": (0.5, 2),
    "orientation": (0.2, 8),
    "grasp position": (0.3, 7),
}
_WEIGHTS, _OVERLOOKED = np.array(list(FEATURES.values())).T / [[1], [21]]
_SIGNED = "grasp_x", "grasp_y", "grasp_z"


class Labelers(Parameters):
    taste: NonNegativeFloat = 0.5
    """The standard deviation between people of the logarithm of each weight."""
    overlooking: Share = 1
    """A factor on the published rates at which features go unnoticed without the aids."""
    noise: NonNegativeFloat = 0.34
    """The median scale of the logistic noise on a judgement."""
    noise_spread: NonNegativeFloat = 0.3
    aided_noise: NonNegativeFloat = 0.46
    """The factor on that noise when features and keyframes are shown."""
    tie: NonNegativeFloat = 0.3
    """The median difference that is too small to call."""
    fatigue: NonNegativeFloat = 0.3
    """The share by which noise has grown after 100 prompts."""
    side_bias: NonNegativeFloat = 0.1
    careless: Share = 0.05
    """The share of people who answer at random."""
    seconds: PositiveFloat = 23.3
    """The mean time of a first answer."""
    seconds_spread: NonNegativeFloat = 0.32
    aided_seconds: PositiveFloat = 1.39
    practice: Share = 0.187
    """The time of answer k is the first's times k to the minus this."""


def merits_of(trials: Trajectories) -> np.ndarray:
    """Return (trajectory, feature): z-scores of the paper's eleven, where more is better."""
    merits, values = np.zeros((len(trials), len(FEATURES))), trials.numbers()
    for name, column in values.items():
        if name in SCALARS and name not in _SIGNED:
            better = name == "speed" or name.startswith("distance_")
            merits[:, list(FEATURES).index(SCALARS[name].feature)] += (2 * better - 1) * _z(column)
    return np.column_stack([_z(column) for column in merits.T])


def _z(values: np.ndarray) -> np.ndarray:
    known = values[np.isfinite(values)]
    return (
        np.nan_to_num((values - known.mean()) / known.std())
        if len(known) and np.ptp(known)
        else np.zeros(len(values))
    )


@dataclasses.dataclass(frozen=True)
class Session:
    """What a group did. Its labels that count are a graph over the pool's positions."""

    consistency: np.ndarray
    seconds: np.ndarray
    graph: Graph

    def recovery(self, merits: np.ndarray) -> tuple[float, float]:
        """The fitted ranking's τ, and the fitted weights' correlation, with the truth."""
        likelihood = bradley_terry.Likelihood.of(self.graph, len(merits), "davidson")
        fit = bradley_terry.Fit.of(
            likelihood,
            AUTO_PRIOR**-2,
            bradley_terry.components_of(self.graph, len(merits)),
            None,
            bradley_terry.ROUGH,
        )
        fit = weighed(fit)[0] if len(self.seconds) >= FEWEST_LABELERS else fit
        weights = reward.fitted_weights(fit.likelihood, merits)
        return kendalltau(fit.scores, merits @ _WEIGHTS)[0], np.corrcoef(weights, _WEIGHTS)[0, 1]


def session(
    study: Labeling, merits: np.ndarray, model: Labelers, count: int, aided: bool, key: list[int]
) -> Session:
    """Take `count` people through a study at once. Each depends on `key` and their number alone."""
    prompts = 2 * study.options.pairs
    people, weights = [], np.empty((count, len(FEATURES)))
    ordinals = np.arange(1, prompts + 1)
    for who in range(count):
        random = np.random.default_rng([*key, who])
        noticed = random.random(len(FEATURES)) >= _OVERLOOKED * model.overlooking * (not aided)
        weights[who] = (
            _WEIGHTS * random.lognormal(-(model.taste**2) / 2, model.taste, len(FEATURES)) * noticed
        )
        noise, tie, pace, bias = random.normal(size=4)
        scale = (
            model.noise * np.exp(model.noise_spread * noise) * (model.aided_noise if aided else 1)
        )
        pace = (
            model.seconds
            * np.exp(model.seconds_spread * (pace - model.seconds_spread / 2))
            * (model.aided_seconds if aided else 1)
        )
        if random.random() < model.careless:
            weights[who], scale = 0, 1
        slips, pauses = random.random((prompts, 2)).T
        errors = model.side_bias * bias + scale * (1 + model.fatigue * ordinals / 100) * np.log(
            slips / (1 - slips)
        )
        people.append(
            (
                str(who),
                model.tie * np.exp(0.5 * tie),
                errors.tolist(),
                (pace * ordinals**-model.practice * (0.5 + pauses)).tolist(),
            )
        )

    position_of = {name: position for position, name in enumerate(study.pool.ids)}
    worth = (weights.astype(np.float32) @ merits.T.astype(np.float32)).item
    waiting: list[tuple[float, int]] = sorted(
        (times[0], who) for who, (*_, times) in enumerate(people)
    )
    shown = [study.prompt(name) for name, *_ in people]
    rows, verdicts = [], []
    seconds = np.zeros(count)
    while waiting:
        now, who = waiting[0]
        (name, tie, errors, times), prompt = people[who], shown[who]
        assert prompt
        left, right = position_of[prompt.left], position_of[prompt.right]
        lead = worth(who, left) - worth(who, right) + errors[prompt.number]
        winner = LEFT if lead > tie else RIGHT if lead < -tie else TIE
        if (verdict := study.answer(name, prompt, winner).consistent) is None:
            rows.append((left, right, OUTCOMES.index(winner), who))
        else:
            verdicts.append((who, verdict))
        shown[who] = study.prompt(name, now)
        if shown[who]:
            heapq.heapreplace(waiting, (now + times[prompt.number + 1], who))
        else:
            seconds[heapq.heappop(waiting)[1]] = now

    left, right, outcome, labeler = np.array(rows, np.uint32).T.copy()
    checked, consistent = np.array(verdicts, np.int64).reshape(-1, 2).T
    consistency = np.bincount(checked, consistent) / np.bincount(checked)
    return Session(consistency, seconds, Graph(left, right, outcome.astype(np.int8), labeler))
