"""The analysis `simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from hpckit.analysis import Inputs, TrajectoryAnalysis
from hpckit.parameters import named_or_described
from hpckit.quadrotor.options import Setup

if TYPE_CHECKING:
    from hpckit.engine.engine import Engine
    from hpckit.store.trajectories import Trajectories
    from hpckit.store.trajectory_store import Steps

    SetupFile = Setup | Path
else:
    SetupFile = named_or_described(None, Setup)


class Simulate(TrajectoryAnalysis):
    """Make a trajectory store of simulated data."""

    arguments = ("task",)

    task: Literal["quadrotor", "reaching"]
    """What to simulate: people who learn to land a quadrotor, or reaches in three styles."""

    participants: int = Field(default=12, ge=1, le=1_000_000)
    """The number of simulated participants."""

    trials: int = Field(default=20, ge=1, le=10_000)
    """Trials for each of them."""

    seed: int = Field(default=0, ge=0)
    """The random seed."""

    setup: SetupFile | None = None
    """Quadrotor: changes to the plant, assistance, scoring, protocol or learners, or their YAML
    file."""

    @model_validator(mode="after")
    def _fit_the_task(self) -> Self:
        if self.setup and self.task != "quadrotor":
            raise ValueError(f"The option 'setup' is for the quadrotor, not {self.task}.")
        return self

    def produce(
        self, inputs: Inputs, engine: "Engine", scratch: Path | None
    ) -> tuple["Trajectories", "Steps"]:
        size = self.participants, self.trials, self.seed
        if self.task == "reaching":
            from hpckit.simulation.reaching import simulated_reaches

            return simulated_reaches(*size)
        from hpckit.documents import read_document
        from hpckit.quadrotor.simulation import Experiment

        setup = read_document(self.setup, Setup) if isinstance(self.setup, Path) else self.setup
        return Experiment(setup or Setup(), *size).trajectories(engine)
