"""The assumptions behind simulated learners. They are ours: docs/learners.md explains them."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, NonNegativeFloat

from hpckit.parameters import Parameters

STAGES = 4
Share = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[float, Field(ge=0, le=1000)]
_BY_STAGE: dict[str, list[float]] = {
    "delay": [0.6, 0.4, 0.3, 0.2],
    "position_gain": [0.44, 2.0, 0.45, 0.37],
    "cruise": [4.3, 1.8, 1.0, 5.1],
    "velocity_gain": [0.08, 0.072, 0.13, 0.042],
    "tilt": [0.8, 0.27, 0.69, 0.15],
    "roll_gain": [0.48, 1.4, 0.78, 6.7],
    "wander": [4.2, 6.3, 2.1, 0.55],
    "descent": [1.1, 0.68, 1.7, 12],
    "flare": [0.4, 0.081, 0.48, 0.26],
    "touchdown": [2.7, 1.7, 1.3, 1.5],
    "caution": [0.27, 1.0, 1.7, 0.14],
    "thrust_gain": [1.0, 0.44, 0.24, 2.5],
    "thrust_noise": [0.4, 0.35, 0.25, 0.08],
    "roll_noise": [0.2, 0.1, 0.08, 0.03],
    "scanning": [0.7, 0.2, 0.05, 0.0],
    "glancing": [0.03, 0.6, 0.25, 0.02],
    "aiming": [0.08, 0.1, 0.1, 0.05],
    "variety": [0.33, 0.3, 0.2, 0.09],
}


class Pilot(Parameters):
    """How a typical learner at one stage flies and looks."""

    delay: float = Field(ge=0, le=2)
    """Seconds from seeing to acting."""
    position_gain: Size
    """Sideways speed asked for by each metre from the aim."""
    cruise: Size
    """The most sideways speed asked for."""
    velocity_gain: Size
    """Roll angle asked for by each m/s of error in that speed."""
    tilt: Size
    """The most roll angle asked for."""
    roll_gain: Size
    """Roll input for each radian of error."""
    wander: Size
    """How far the aim strays from the pad, in metres, at the top of the world."""
    descent: Size
    """The most downward speed asked for."""
    flare: Size
    """Downward speed asked for by each metre of height."""
    touchdown: Size
    """Downward speed asked for at the pad."""
    caution: Size
    """Height kept for each metre beside the pad."""
    thrust_gain: Size
    """Thrust input for each m/s of error."""
    thrust_noise: Size
    roll_noise: Size
    """Standard deviations of the motor noise on the inputs."""
    scanning: Share
    """The share of early fixations that roam the screen, the timer and the automation indicator."""
    glancing: Share
    """The share of fixations near the pad that go to the speed and attitude display."""
    aiming: Share
    """The share of fixations that go to the pad."""
    variety: Share
    """The standard deviation of the logarithm of each of the above, over people and trials."""


def _pilots(changes: Any) -> Any:
    """Each stage's defaults, with what is given for it."""
    if not isinstance(changes, dict):
        return changes
    pilots = {
        str(stage + 1): {name: values[stage] for name, values in _BY_STAGE.items()}
        for stage in range(STAGES)
    }
    for stage, traits in changes.items():
        if str(stage) not in pilots:
            raise ValueError(f"The stages are 1 to {STAGES}, not {stage!r}.")
        pilots[str(stage)] = pilots[str(stage)] | traits if isinstance(traits, dict) else traits
    return pilots


class Learners(Parameters):
    """Skill runs from 0 to 4, and a flight with skill from s - 1 to s is at stage s."""

    initial_skill: float = Field(default=0.6, gt=0, le=STAGES)
    """The median skill before the first trial."""
    learning_rate: Share = 0.06
    """The median share of the skill still to gain that one manual trial brings."""
    spread: float = Field(default=0.55, ge=0, le=3)
    """The standard deviation between people of the logarithms of those two."""
    form: NonNegativeFloat = 0.25
    """The standard deviation of a flight's skill about the learner's."""
    help_to_novices: NonNegativeFloat = 1.3
    help_to_experts: NonNegativeFloat = 0.5
    """Learning under shared control, as a factor on manual learning, at skill 0 and at skill 4."""
    miscalibration_cost: NonNegativeFloat = 1
    """The share of learning that a gap of 100 between confidence and performance would cost."""
    initial_confidence: float = Field(default=35, ge=0, le=100)
    confidence_rate: Share = 0.5
    """How far confidence moves towards each new score."""
    confidence_bias: NonNegativeFloat = 15
    """The standard deviation of people's lasting over- or underconfidence."""
    confidence_noise: NonNegativeFloat = 5
    bias_correction: Share = 0.05
    """The share of that bias which a manual trial's honest feedback removes."""
    pilots: Annotated[
        dict[str, Pilot],
        BeforeValidator(_pilots, json_schema_input_type=dict[str, dict[str, float]]),
    ] = Field(default_factory=dict, validate_default=True)
    """Changes to the pilot of any stage, such as `{2: {delay: 0.5}}`."""
