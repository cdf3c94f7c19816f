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
class Study:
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

    def _block(self, size: int, index: int) -> Arrays:
        return self.train(np.arange(index * size, min(self.participants, (index + 1) * size)))

    def trajectories(self, engine: Engine) -> tuple[Trajectories, Steps]:
        """A store needs its lengths first, so a flight is flown again when its steps are due."""
        size = _BYTES_PER_FLIGHT * self.participants * self.trials
        capacity.require_memory(size, "This study", "Simulate fewer participants at a time.")
        people = max(1, _FLIGHTS_PER_TASK // self.trials)
        task, costs = (
            functools.partial(self._block, people),
            np.ones(-(-self.participants // people)),
        )
        flights = {
            name: own.ravel() for name, own in Work(engine).gathered(task, costs, "Flying").items()
        }
        pilots, lengths = flights.pop("pilot"), flights.pop("steps") + 1
        words = {"group": list(self.setup.protocol.groups), "mode": MODES, "landing": LANDINGS}
        flights |= {name: np.array(own, object)[flights[name]] for name, own in words.items()}
        labels = simulated_trials(lengths.reshape(-1, self.trials), CHANNELS, flights)

        def steps() -> Steps:
            done, room = 0, np.empty((0, len(CHANNELS)))
            for batch in labels.batches():
                # Fresh pages for each batch would cost as much as the flying.
                if len(room) < (rows := batch.lengths.sum()):
                    room = np.empty((rows + rows // 8, len(CHANNELS)))
                states = room[:rows]
                fly(self.task, pilots[done : done + len(batch)], states)
                done += len(batch)
                yield states, batch.times() * self.task.world.step

        made_from = {"seed": self.seed, "setup": self.setup.model_dump_json(exclude_defaults=True)}
        return labels.replace(attrs={**labels.attrs, **made_from}), steps()
