"""Turn episodes into trajectories of criterion series, with their features as variables."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hpckit.engine.engine import Engine
from hpckit.engine.work import Work
from hpckit.errors import HpckitError, listing
from hpckit.manipulation.definitions import (
    CLOCK,
    EFFICIENCY,
    EVENTS,
    HAND,
    JOINTS,
    OBJECT,
    SCALARS,
    SERIES,
)
from hpckit.manipulation.measuring import Measured
from hpckit.manipulation.options import TaskDescription
from hpckit.manipulation.roles import Cast
from hpckit.store.channel_kinds import DECLARED, NUMBER, TURNS, Kinds, kinds_of
from hpckit.store.clock import common_period, seconds_per_unit
from hpckit.store.result_store import Arrays
from hpckit.store.trajectories import FEATURES, SIMULATED, Trajectories
from hpckit.store.trajectory_store import Steps

_STEPS_PER_TASK, _STEPS_PER_BATCH = 1 << 19, 1 << 13
_QUANTILES = np.linspace(0, 1, 41)
# Episodes are often logged in float32, whose rounding must not pass for a difference.
_CONSTANT = 1e-6


class Extraction:
    """One request for features. Making it reads no steps."""

    def __init__(self, episodes: Trajectories, task: str | Path | TaskDescription | None) -> None:
        self._episodes, self._cast = episodes, Cast.of(episodes, task)
        inputs, self._bounds = self._cast.inputs, episodes.runs(_STEPS_PER_TASK)
        self._scalars = [name for name, scalar in SCALARS.items() if inputs >= set(scalar.needs)]
        self._events = [f"{name}_step" for name, needs in EVENTS.items() if inputs >= set(needs)]
        self._series = [name for name, needs in SERIES.items() if inputs >= set(needs)]
        if not self._series:
            raise HpckitError(
                f"No series can be made from just {listing(sorted(inputs))}. Describe more roles."
            )
        # With no position, the series say too little of the movement to compare episodes by.
        self._passed_on = () if inputs & {HAND, OBJECT} else episodes.channels
        # These two need the steps, so `run` finds them.
        self._period: float | None = None
        self._kinds = Kinds()

    def _survey(self) -> None:
        """Find the common clock's period in the task's seconds, and which channels wrap."""
        episodes = self._episodes
        if period := common_period([episodes]):
            task_unit = self._cast.seconds_per_unit or 1
            self._period = period / (seconds_per_unit(episodes) or 1) * task_unit
        if self._passed_on or self._cast.task.angle_unit == "unknown":
            self._kinds = kinds_of([episodes])

    def _full_turns(self) -> np.ndarray:
        """For each joint, the range after which it wraps, or infinity."""
        joints = self._cast.channels.get(JOINTS, [""])
        if self._cast.task.angle_unit != "unknown":
            return np.full(len(joints), 2 * np.pi)
        return np.array([TURNS.get(self._kinds.angles.get(name, ""), np.inf) for name in joints])

    def _declared_kinds(self) -> dict[str, Any]:
        """The episodes' angles and quaternions stay what they were among the series."""
        kinds = self._kinds.by_channel()
        declared = {f"{EFFICIENCY}.{name}": kinds.get(name, NUMBER) for name in self._passed_on}
        return {DECLARED: declared} if declared else {}

    def _notes(self) -> list[str]:
        lacking: dict[str, list[str]] = {}
        for name, scalar in SCALARS.items():
            if absent := [need for need in scalar.needs if need not in self._cast.inputs]:
                lacking.setdefault(absent[0].replace(CLOCK, "times or a rate"), []).append(name)
        notes = [SIMULATED] if self._episodes.is_simulated else []
        notes += [f"left out, for lack of {need}: {', '.join(n)}" for need, n in lacking.items()]
        if self._cast.steady:
            notes.append(f"constant in each episode: {listing(self._cast.steady)}")
        if self._passed_on:
            notes.append(
                "the task gives no position, so the episodes' channels are among the series"
            )
        return notes

    def labels(self, scalars: Arrays | None = None) -> Trajectories:
        """Without `scalars`, zeros stand in for them."""
        episodes, names = self._episodes, self._scalars + self._events
        measured = dict(scalars or dict.fromkeys(names, np.zeros(len(episodes))))
        statistics = {
            name: _statistics(measured[name]) | _definition(name) for name in self._scalars
        }
        if "power" in statistics and self._cast.task.angle_unit == "unknown":
            statistics["power"]["unit"] = ""
        measured |= _outlying(measured, statistics)
        notes = self._notes()
        if self._period:
            notes.append(f"steps differ in length, so sums are over steps of {self._period:.4g} s")
        if gaps := [
            f"{n} ({np.isnan(measured[n]).sum():,})"
            for n in self._scalars
            if np.isnan(measured[n]).any()
        ]:
            notes.append(
                f"missing where there was no pick-up, release or motion: {', '.join(gaps)}"
            )
        return Trajectories.end_to_end(
            episodes.ids,
            episodes.lengths,
            [*self._series, *(f"{EFFICIENCY}.{name}" for name in self._passed_on)],
            None,
            variables={
                f"source_{n}" if n in measured else n: v for n, v in episodes.variables.items()
            }
            | measured,
            attrs={
                "id_columns": episodes.attrs.get("id_columns", []),
                "seconds_per_time_unit": float(CLOCK in self._cast.inputs),
                "task": self._cast.name,
                "keyframe_seconds": self._cast.task.keyframe_seconds,
                FEATURES: statistics,
                "notes": notes,
                **self._declared_kinds(),
            },
        )

    def __call__(self, index: int) -> Arrays:
        episodes = self._episodes.take(slice(*self._bounds[index : index + 2]))
        parts = [measured.scalars() for measured in self._measured(episodes)]
        return {
            n: np.concatenate([part[n] for part in parts]) for n in self._scalars + self._events
        }

    def _measured(self, episodes: Trajectories) -> Iterator[Measured]:
        """Read in large runs, and measure in small ones that stay in the CPU's cache."""
        steady = {name: episodes.variables[name] for name in self._cast.steady}
        full_turns = self._full_turns()
        for batch in episodes.replace(variables=steady).batches():
            batch = batch.with_steps(batch.values(), batch.times())
            for few in batch.batches(_STEPS_PER_BATCH):
                yield Measured(self._cast, few, self._period, full_turns)

    def run(self, engine: Engine) -> tuple[Trajectories, Steps]:
        """A store needs its variables first, so series are measured again as they are written."""
        self._survey()
        scalars = Work(engine).gathered(
            self, np.diff(self._episodes.offsets[self._bounds]), "Measuring"
        )
        columns = [list(SERIES).index(name) for name in self._series]

        def steps() -> Steps:
            for measured in self._measured(self._episodes):
                series = measured.series()
                if len(columns) < len(SERIES):
                    series = series.take(columns, axis=1)
                if self._passed_on:
                    series = np.hstack([series, measured.episodes.values()])
                yield series, measured.times

        return self.labels(scalars), steps()


def _definition(name: str) -> dict[str, str]:
    return {key: getattr(SCALARS[name], key) for key in ("feature", "unit", "meaning")}


def _statistics(values: np.ndarray) -> dict[str, Any]:
    known = values[~np.isnan(values)]
    if not len(known):
        return {"count": 0, "mean": None, "sd": None, "quantiles": []}
    spread = known.std() * (known.std() > _CONSTANT * abs(known).max() + 1e-12)
    quantiles = np.quantile(known, _QUANTILES).tolist()
    return {
        "count": len(known),
        "mean": float(known.mean()),
        "sd": float(spread),
        "quantiles": quantiles,
    }


def _outlying(scalars: Arrays, statistics: dict[str, dict[str, Any]]) -> dict[str, np.ndarray]:
    """Each episode's feature with the largest |z|. It is empty if every z is 0."""
    count = len(next(iter(scalars.values()), ()))
    names, largest = np.full(count, "", object), np.zeros(count)
    for name, moments in statistics.items():
        if moments["sd"]:
            z = (scalars[name] - moments["mean"]) / moments["sd"]
            wider = abs(z) > abs(largest)
            names[wider], largest[wider] = name, z[wider]
    return {"outlying_feature": names, "outlying_z": largest} if statistics else {}
