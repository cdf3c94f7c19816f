"""Take simulated learners through the training protocol, and give their flights as trajectories."""

import dataclasses
import functools

import numpy as np

from hpckit.engine.engine import Engine
from hpckit.engine.work import Work
from hpckit.kernels import flight
from hpckit.kernels.draws import child_keys
from hpckit.quadrotor.learners import Cohort
from hpckit.quadrotor.options import LANDINGS, MODES, Setup
from hpckit.quadrotor.task import STATE_CHANNELS, Task
from hpckit.quadrotor.training import Training
from hpckit.store import capacity
from hpckit.store.result_store import Arrays
from hpckit.store.trajectories import Trajectories, simulated_trials
from hpckit.store.trajectory_store import Steps

CHANNELS = *STATE_CHANNELS, "gaze_x", "gaze_y"
_FLIGHTS_PER_TASK = 20_000
_BYTES_PER_FLIGHT = 800


def fly(task: Task, pilots: np.ndarray, states: np.ndarray | None = None) -> np.ndarray:
    """Return the flights' outcomes. With `states` (step, channel), record them there too."""
    outcomes, pending = np.empty(len(pilots), flight.OUTCOME), np.empty((flight.MAX_DELAY_STEPS, 2))
    room = np.empty((0, len(CHANNELS))) if states is None else states
    flight.fly(task.world, task.reference, pilots, pending, outcomes, room)
    if states is not None:
        flight.look(task.world, pilots, outcomes, states)
    return outcomes


@dataclasses.dataclass(frozen=True)
class _Replay:
    """The steps of whole flights. Flying them again takes less time than keeping them would."""

    task: Task
    pilots: np.ndarray
    offsets: np.ndarray

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        if isinstance(rows, slice):
            flights = np.arange(*np.searchsorted(self.offsets, [rows.start, rows.stop]))
        else:
            flights = np.searchsorted(self.offsets, rows[np.isin(rows, self.offsets)])
        states = np.empty(
            ((self.offsets[flights + 1] - self.offsets[flights]).sum(), len(CHANNELS))
        )
        fly(self.task, self.pilots[flights], states)
        return states


@dataclasses.dataclass(frozen=True)
class Experiment:
    setup: Setup
    participants: int
    trials: int
    seed: int

    @functools.cached_property
    def task(self) -> Task:
        return Task.of(self.setup)

    def train(self, people: np.ndarray) -> Arrays:
        """Everything about these participants' flights but their steps, as (person, trial)."""
        setup, groups = self.setup, people % len(self.setup.protocol.groups)
        root = np.random.SeedSequence(self.seed).generate_state(1, np.uint64)
        cohort = Cohort(setup.learners, child_keys(root, people))
        training, rows = Training(setup.protocol, self.trials, groups), []
        for _ in range(self.trials):
            shared = training.shared
            pilots, stages = cohort.pilots(setup.assistance.share * shared)
            outcomes = fly(self.task, pilots)
            landings, scores = self.task.judge(outcomes)
            confidence = cohort.learn(scores, shared)
            training.record(scores, confidence)
            rows.append(
                {
                    "pilot": pilots,
                    "steps": outcomes["steps"],
                    "group": groups,
                    "mode": shared.astype(np.int64),
                    "landing": landings,
                    "score": scores,
                    "confidence": confidence,
                    "duration": self.task.seconds(outcomes),
                    "stage": stages,
                }
            )
        return {name: np.stack([row[name] for row in rows], axis=1) for name in rows[0]}

    def flown(self, flights: Arrays) -> Trajectories:
        """What `train` gave, as trajectories whose steps are made whenever they are read."""
        variables = {
            name: v.ravel() for name, v in flights.items() if name not in ("pilot", "steps")
        }
        words = {"group": list(self.setup.protocol.groups), "mode": MODES, "landing": LANDINGS}
        variables |= {
            name: np.array(spelled, object)[variables[name]] for name, spelled in words.items()
        }
        labels = simulated_trials(flights["steps"] + 1, CHANNELS, variables)
        return labels.replace(signal=_Replay(self.task, flights["pilot"].ravel(), labels.offsets))

    def _block(self, size: int, index: int) -> Arrays:
        return self.train(np.arange(index * size, min(self.participants, (index + 1) * size)))

    def trajectories(self, engine: Engine) -> tuple[Trajectories, Steps]:
        """A store needs its lengths first, so a flight is flown again when its steps are due."""
        size = _BYTES_PER_FLIGHT * self.participants * self.trials
        capacity.require_memory(size, "This study", "Simulate fewer participants at a time.")
        people = max(1, _FLIGHTS_PER_TASK // self.trials)
        task = functools.partial(self._block, people)
        costs = np.ones(-(-self.participants // people))
        flights = Work(engine).gathered(task, costs, "Flying")
        labels = self.flown(flights)
        steps = (
            (batch.values(), batch.times() * self.task.world.step) for batch in labels.batches()
        )
        made_from = {"seed": self.seed, "setup": self.setup.model_dump_json(exclude_defaults=True)}
        return labels.replace(attrs={**labels.attrs, **made_from}), steps
