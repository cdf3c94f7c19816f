"""The constants of the task and of its experiment. The defaults are the paper's."""

import itertools
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat, model_validator

from hpckit.errors import suggestion
from hpckit.parameters import Parameters
from hpckit.quadrotor.learner_options import Learners

MANUAL, SHARED = MODES = "manual", "shared"
LANDINGS = "unsuccessful", "unsafe", "safe"
CHANGES, LEVELS = ("down", "steady", "up"), ("low", "high")
MAX_STEPS = 100_000
LATE_TRIALS, LEAST_LANDED = 5, 3
"""The paper analyses the last trials, and their variance only if enough ended on the pad."""


class Plant(Parameters):
    """The quadrotor and its world, in metres, radians and seconds. Inputs lie in [-1, 1]."""

    step: float = Field(default=0.05, gt=0, le=1)
    gravity: PositiveFloat = 9.8
    """ax = gravity * roll angle."""
    drag: NonNegativeFloat = 0.1
    mass: PositiveFloat = 0.35
    """ay = thrust / mass - drag * vy."""
    roll_stiffness: NonNegativeFloat = 1
    roll_damping: NonNegativeFloat = 30
    inertia: PositiveFloat = 0.05
    """The roll acceleration is input / inertia - roll_stiffness * angle - roll_damping * rate."""
    start: tuple[float, float] = 15, 28
    half_width: PositiveFloat = 30
    ceiling: PositiveFloat = 33.75
    ground: float = 0.4
    pad_half_width: PositiveFloat = 6.5
    pad_height: float = 4.15
    time_limit: PositiveFloat = 120

    @model_validator(mode="after")
    def _can_be_flown(self) -> Self:
        if not 1 <= self.time_limit / self.step <= MAX_STEPS:
            raise ValueError(f"The time_limit must be 1 to {MAX_STEPS:,} steps long.")
        x, y = self.start
        if not (abs(x) < self.half_width and self.ground <= self.pad_height < y < self.ceiling):
            raise ValueError("The start must be inside the world and higher than the pad.")
        if self.step * self.roll_damping >= 2:
            raise ValueError("The roll is unstable unless step * roll_damping is below 2.")
        return self


class Assistance(Parameters):
    """The regulator that shares control."""

    share: float = Field(default=0.1, ge=0, le=1)
    """Its part in the input under shared control."""
    thrust_effect: PositiveFloat = 4
    """The vertical acceleration that its design model expects from full thrust."""
    roll_effect: PositiveFloat = 100
    state_costs: tuple[Annotated[float, Field(ge=0)], ...] = Field(
        default=(3, 0.5, 500, 2, 0.5, 300), min_length=6, max_length=6
    )
    """The diagonal of Q, for x, y, roll, vx, vy and roll rate."""
    input_costs: tuple[tuple[float, float], tuple[float, float]] = (300, -30), (-30, 300)
    """R, for thrust and roll."""


class Curve(Parameters):
    """The falling sigmoid `peak / (1 + exp((value - midpoint) / width))`."""

    peak: float
    midpoint: float
    width: PositiveFloat


class Scoring(Parameters):
    safe_speed: PositiveFloat = 5
    safe_roll: PositiveFloat = 10
    """In degrees."""
    scale: PositiveFloat = 2.5
    """The factor on the sum of the four parts."""
    shortest: NonNegativeFloat = 4
    """A flight of fewer seconds scores 0."""
    position_peak: float = 100
    position_range: PositiveFloat = 45.2
    """Off the pad, the position's part falls to 0 at this distance from the origin."""
    time: Curve = Field(default_factory=lambda: Curve(peak=104.6, midpoint=50, width=15))
    speed: Curve = Field(default_factory=lambda: Curve(peak=100, midpoint=8.5, width=2))
    roll: Curve = Field(default_factory=lambda: Curve(peak=126.4, midpoint=20, width=15))
    tracking_peak: float = 50
    tracking_best: float = 1.25
    tracking_range: PositiveFloat = 5
    """Off the pad, the time's part is `peak * (1 - (RMS - best) / range)`."""


class Rule(Parameters):
    """One row of a policy's table. A condition that is left out always holds."""

    change: Literal["down", "steady", "up"] | None = None
    score: Literal["low", "high"] | None = None
    confidence: Literal["low", "high"] | None = None
    modes: list[Literal["manual", "shared"]] = Field(min_length=1, max_length=20)
    """The modes of the next trials. The policy is asked again once they have been flown."""


_SWINGS = [{"change": "down", "modes": [SHARED] * 2}, {"change": "up", "modes": [MANUAL] * 2}]
TABLES: dict[str, list[dict[str, Any]]] = {
    "performance": [*_SWINGS, {"score": "low", "modes": [SHARED] * 2}, {"modes": [MANUAL]}],
    "self-confidence": [
        *_SWINGS,
        {"score": "low", "confidence": "low", "modes": [SHARED, SHARED]},
        {"score": "high", "confidence": "high", "modes": [MANUAL]},
        {"score": "low", "confidence": "high", "modes": [MANUAL, SHARED, SHARED]},
        {"score": "high", "confidence": "low", "modes": [MANUAL, MANUAL]},
    ],
    "manual": [{"modes": [MANUAL]}],
}


def _table(value: Any) -> Any:
    if isinstance(value, str) and value not in TABLES:
        raise ValueError(f"There is no policy {value!r}. {suggestion(value, TABLES)}")
    return TABLES[value] if isinstance(value, str) else value


class Policy(Parameters):
    """Chooses the next trials' modes from the last score, its change, and the self-confidence."""

    table: Annotated[list[Rule], BeforeValidator(_table, json_schema_input_type=str | list[Rule])]
    """Rules, of which the first that fits applies, or the name of a built-in table."""
    change: NonNegativeFloat = 186
    """A score that moves by more than this is up or down."""
    score: float = 810
    """A score above this is high."""
    confidence: float = 56
    """A self-confidence above this is high."""

    def modes(self, change: str, score: str, confidence: str) -> list[Any]:
        return self.rule(change, score, confidence).modes

    def rule(self, change: str, score: str, confidence: str) -> Rule:
        for rule in self.table:
            asked = zip((rule.change, rule.score, rule.confidence), (change, score, confidence))  # noqa: B905
            if all(wanted in (None, value) for wanted, value in asked):
                return rule
        raise ValueError(f"No rule fits change {change}, score {score}, confidence {confidence}.")

    @model_validator(mode="after")
    def _covers_every_case(self) -> Self:
        for case in itertools.product(CHANGES, LEVELS, LEVELS):
            self.modes(*case)
        return self


def _policy(value: Any) -> Any:
    return {"table": value} if isinstance(value, str | list) else value


class Protocol(Parameters):
    groups: dict[
        str,
        Annotated[
            Policy, BeforeValidator(_policy, json_schema_input_type=str | list[Rule] | Policy)
        ],
    ] = Field(
        default_factory=lambda: {name: name for name in ("performance", "self-confidence")},
        validate_default=True,
        min_length=1,
    )
    """Each group's policy. Participants join the groups in turn."""
    first_manual: int = Field(default=2, ge=2)
    """At least two, since a policy needs a change of score."""
    last_manual: int = Field(default=5, ge=0)


class TaskOptions(Parameters):
    """What people and simulated learners alike fly under."""

    plant: Plant = Field(default_factory=Plant)
    assistance: Assistance = Field(default_factory=Assistance)
    scoring: Scoring = Field(default_factory=Scoring)
    protocol: Protocol = Field(default_factory=Protocol)


class Setup(TaskOptions):
    """All that can be changed about a simulated quadrotor study."""

    version: int = Field(default=1, ge=1, le=1)
    """The version of this format."""
    learners: Learners = Field(default_factory=Learners)
