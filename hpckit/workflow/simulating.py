"""Simulated studies, for a step or from Python."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.errors import explained_os_errors
from hpckit.parameters import checked_together
from hpckit.quadrotor.options import Setup
from hpckit.store.in_memory import loaded, to_dataset
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import Steps
from hpckit.workflow.reaching import simulated_reaches
from hpckit.workflow.steps import SimulateOptions

if TYPE_CHECKING:
    import xarray as xr


def simulated(options: SimulateOptions, engine: Engine) -> tuple[Trajectories, Steps]:
    size = options.participants, options.trials, options.seed
    if options.task == "reaching":
        return simulated_reaches(*size)
    from hpckit.quadrotor.simulation import Experiment

    setup = options.setup or Setup()
    if isinstance(setup, Path):
        from hpckit.documents import read_document

        setup = read_document(setup.expanduser(), Setup)
    return Experiment(setup, *size).trajectories(engine)


@explained_os_errors()
def simulate(
    task: str,
    *,
    participants: int = 12,
    trials: int = 20,
    seed: int = 0,
    setup: dict[str, Any] | str | os.PathLike | None = None,
    client: Any = None,
    **compute: Any,
) -> "xr.Dataset":
    """Simulate a study. More participants leave the earlier ones as they were.

    Args:
        task: "quadrotor" for people who learn to land one, or "reaching".
        participants: How many to simulate.
        trials: Trials for each of them.
        seed: The random seed.
        setup: For the quadrotor, changes to its `plant`, `assistance`, `scoring`, `protocol` and
            `learners`, or a YAML file of them.
        client: A Dask client to run on.
        **compute: `threads`, `workers`, `scheduler`, `cluster` and `progress`.
    """
    own = {"task": task, "participants": participants, "trials": trials, "seed": seed}
    options, where = checked_together(
        own | {"setup": setup} | compute, SimulateOptions, ComputeOptions
    )
    with Engine(where, client) as engine:
        return to_dataset(loaded(*simulated(options, engine)))
