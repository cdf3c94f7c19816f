"""The landing task: its regulator, its landing types and its score."""

import dataclasses
from typing import Self

import numpy as np

from hpckit.errors import HpckitError
from hpckit.kernels import plant as physics
from hpckit.quadrotor.options import Assistance, Curve, Plant, Scoring, TaskOptions

STATE_CHANNELS = "x", "y", "roll", "vx", "vy", "roll_rate"


def regulator_gain(plant: Plant, assistance: Assistance) -> np.ndarray:
    """The LQR gain (input, state) for the design model, whose inputs are not the plant's."""
    from scipy.linalg import solve_discrete_are

    a, b = np.eye(6, k=3), np.zeros((6, 2))
    a[3, 2], a[4, 4] = plant.gravity, -plant.drag
    a[5, 2], a[5, 5] = -plant.roll_stiffness, -plant.roll_damping
    b[4, 0], b[5, 1] = assistance.thrust_effect, assistance.roll_effect
    a, b = np.eye(6) + plant.step * a, plant.step * b
    r = np.array(assistance.input_costs)
    try:
        np.linalg.cholesky(r)
        p = solve_discrete_are(a, b, np.diag(assistance.state_costs), r)
    except ValueError as error:
        raise HpckitError(
            f"These state_costs and input_costs give no regulator: {error}."
        ) from None
    return np.linalg.solve(r + b.T @ p @ b, b.T @ p @ a)


@dataclasses.dataclass(frozen=True)
class Task:
    world: physics.World
    reference: np.ndarray
    """The regulator's own flight (step, state), which a crash is scored against."""
    scoring: Scoring

    @classmethod
    def of(cls, setup: TaskOptions) -> Self:
        plant, (thrust, roll) = setup.plant, regulator_gain(setup.plant, setup.assistance).tolist()
        constants = plant.model_dump(exclude={"start", "time_limit"})
        world = physics.World(
            **{name: float(value) for name, value in constants.items()},
            max_steps=round(plant.time_limit / plant.step),
            start=(float(plant.start[0]), float(plant.start[1]), 0.0, 0.0, 0.0, 0.0),
            thrust_gain=tuple(thrust),
            roll_gain=tuple(roll),
        )
        reference = np.empty((world.max_steps + 1, 6))
        physics.regulate(world, reference)
        if not np.abs(reference).max() < 1e6:
            raise HpckitError("The regulator is unstable on this plant. Change their constants.")
        return cls(world, reference, setup.scoring)

    def judge(self, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each flight's landing, as a position in `LANDINGS`, and its score."""
        rules, (speed, roll) = self.scoring, speed_and_roll(outcomes)
        on_pad = outcomes["ending"] == physics.ON_PAD
        gentle = (speed < rules.safe_speed) & (roll < rules.safe_roll)
        total = sum(self.score_parts(outcomes).values())
        is_long_enough = self.seconds(outcomes) >= rules.shortest
        counts = is_long_enough & (outcomes["ending"] != physics.TIMED_OUT)
        score = np.maximum(np.rint(rules.scale * total), 0) * counts
        return on_pad * (1 + gentle), score.astype(np.int64)

    def score_parts(self, outcomes: np.ndarray) -> dict[str, np.ndarray]:
        """Before their scale. Off the pad, the time's part is for keeping to the reference."""
        rules, (speed, roll) = self.scoring, speed_and_roll(outcomes)
        on_pad = outcomes["ending"] == physics.ON_PAD
        distance = np.hypot(*outcomes["last"].T[:2])
        tracking = 1 - (outcomes["rms"] - rules.tracking_best) / rules.tracking_range
        promptness = _falling(rules.time, self.seconds(outcomes))
        return {
            "position": rules.position_peak * (1 - ~on_pad * distance / rules.position_range),
            "time": np.where(on_pad, promptness, rules.tracking_peak * tracking),
            "speed": _falling(rules.speed, speed),
            "roll": _falling(rules.roll, roll),
        }

    def seconds(self, outcomes: np.ndarray) -> np.ndarray:
        return np.round(outcomes["steps"] * self.world.step, 9)


def speed_and_roll(outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At the end of each flight, in metres a second and in degrees from level."""
    _, _, theta, vx, vy, _ = outcomes["last"].T
    return np.hypot(vx, vy), np.degrees(abs(theta))


def _falling(curve: Curve, value: np.ndarray) -> np.ndarray:
    return curve.peak * (1 - np.tanh((value - curve.midpoint) / (2 * curve.width))) / 2
