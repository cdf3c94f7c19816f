"""A flight by a person. It follows from their inputs alone, so it can stop and go on anywhere."""

import dataclasses
from typing import Any, Self

import numpy as np

from hpckit.kernels import flight
from hpckit.kernels.plant import FLYING
from hpckit.quadrotor.options import LANDINGS
from hpckit.quadrotor.task import STATE_CHANNELS, Task

INPUT_CHANNELS = "thrust_input", "roll_input"


@dataclasses.dataclass(frozen=True)
class Flight:
    task: Task
    inputs: np.ndarray
    """(step, 2): thrust and roll, before any assistance."""
    states: np.ndarray
    """(step, state), from the start. There is one more than there are inputs."""
    outcomes: np.ndarray

    @classmethod
    def of(cls, task: Task, assistance: float, inputs: Any) -> Self:
        """Inputs past the end of the flight are dropped."""
        inputs = np.array(inputs, np.float64).reshape(-1, 2)
        states, outcomes = np.empty((len(inputs) + 1, 6)), np.empty(1, flight.OUTCOME)
        flight.steer(task.world, task.reference, inputs, float(assistance), outcomes, states)
        steps = outcomes["steps"][0]
        return cls(task, inputs[:steps], states[: steps + 1], outcomes)

    @property
    def is_over(self) -> bool:
        return self.outcomes["ending"][0] != FLYING

    def added_input(self, assistance: float) -> np.ndarray:
        """What this share of assistance added to the last input's thrust and roll."""
        gain = np.array([self.task.world.thrust_gain, self.task.world.roll_gain])
        return assistance * (np.clip(-gain @ self.states[-2], -1, 1) - self.inputs[-1])

    def result(self) -> dict[str, Any]:
        landings, scores = self.task.judge(self.outcomes)
        return {
            "landing": LANDINGS[landings[0]],
            "score": scores.item(),
            "duration": self.task.seconds(self.outcomes).item(),
        }

    def columns(self) -> dict[str, np.ndarray]:
        """An input acts on the next time step, so the last one is 0."""
        values = np.hstack([self.states, np.vstack([self.inputs, [0, 0]])])
        return {
            "time": np.arange(len(self.states)) * self.task.world.step,
            **dict(zip(STATE_CHANNELS + INPUT_CHANNELS, values.T, strict=True)),
        }
