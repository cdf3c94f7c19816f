"""Run the replicates of a study that are not yet known."""

import dataclasses
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.engine.cost import PROCESS_BYTES, Cost
from hpckit.engine.engine import Engine
from hpckit.engine.work import Computation, Work
from hpckit.errors import HpckitError, suggestion
from hpckit.store import capacity, folders
from hpckit.store.result_store import Arrays
from hpckit.store.trajectories import SIMULATED
from hpckit.studies import checking
from hpckit.studies.blocks import Block, Blocks, with_rows
from hpckit.studies.conditions import CONFIRMATION, GRID, Condition, conditions_of
from hpckit.studies.designs import EFFECT, Design
from hpckit.studies.options import StudyOptions
from hpckit.studies.summary import Replicates, gaps_in, replicates_in, summarised

if TYPE_CHECKING:
    import xarray as xr

_TASK_SECONDS, _MOST_IN_A_TASK, _NOMINAL_SECONDS = 1.5, 20_000, 0.1
_BYTES_PER_REPLICATE = 400
_EDITING_SECONDS = 1.0
"""A shorter run leaves no time to edit a file that its design reads."""


class Study:
    def __init__(self, design: str | Callable[..., Any], options: StudyOptions) -> None:
        if not (callable(design) or isinstance(design, str)):
            raise HpckitError(f"A design is a function or its name, not {type(design).__name__}.")
        self.design, self.options = Design(design), options
        self.conditions = conditions_of(self.design, options)
        named = {Path(str(condition.parameters.get("pool"))) for condition in self.conditions}
        self._pools = {path: folders.identity_of(path) for path in named if folders.kind_of(path)}
        self._count = options.replicates * (len(self.conditions) + bool(options.maximize))
        capacity.require_memory(
            _BYTES_PER_REPLICATE * self._count, "The table of replicates", "Use fewer."
        )

    def computation(self) -> Computation:
        def request() -> dict[str, Any]:
            fixed = {
                "design": self.design.name,
                "design_digest": self.design.digest(),
                "seed": self.options.seed,
            }
            return self.options.model_dump() | fixed | {"pool_digest": _pool_digest(self.options)}

        free = set(StudyOptions.model_fields) - {"seed"}
        return Computation(
            folders.STUDY, request, self._compute, free, replicates_in, difference=self._difference
        )

    def _task(self, blocks: list[Block]) -> Blocks:
        return Blocks(self.design, self.options.seed, self._pools, blocks)

    def _difference(self, parts: Iterable[Arrays], engine: Engine) -> str | None:
        """Compute a few of an earlier run's replicates again, in each condition that is wanted."""
        conditions, samples = list(self.conditions), checking.samples_of(parts)
        if self.options.maximize:
            conditions += [dataclasses.replace(each, role=CONFIRMATION) for each in conditions]
        if not (blocks := checking.blocks_for(samples, conditions)):
            return None
        with engine.for_python(0) as quick:
            fresh = checking.recomputed(self._task(blocks[:1]), quick)
        with engine.for_python(2 * len(blocks) * fresh[0]["seconds"].item()) as fitting:
            fresh += checking.recomputed(self._task(blocks[1:]), fitting)
        if difference := checking.first_difference(samples, blocks, fresh):
            return (
                f"a design that gave other replicates: {difference}. A module or a file that it "
                "reads has changed, or it does not draw all chance from `random`"
            )
        return None

    def _drift(self, first: Arrays, conditions: list[Condition], engine: Engine) -> str | None:
        """How the design differs from when this run began with the part `first`."""
        samples = checking.samples_of([first])
        task = self._task(checking.blocks_for(samples, conditions))
        fresh = checking.recomputed(task, engine)
        if not (difference := checking.first_difference(samples, task.blocks, fresh)):
            return None
        # A design that ignores `random` never repeats, and that is no sign of a change.
        again = checking.recomputed(task, engine)
        repeats = np.array_equal(fresh[0]["values"], again[0]["values"], equal_nan=True)
        return difference if repeats else None

    def cost(self, slots: int, timed: bool) -> Cost:
        """From a replicate of the last condition of the grid, which is often the slowest."""
        last = [condition for condition in self.conditions if condition.role == GRID][-1]
        each = (
            self._task([(last, np.arange(2))])(0)["seconds"].item() if timed else _NOMINAL_SECONDS
        )
        seconds, size = each * self._count, _BYTES_PER_REPLICATE * self._count
        return Cost(
            tasks=min(self._count, math.ceil(seconds / _TASK_SECONDS)),
            parallel_seconds=seconds,
            longest_task_seconds=max(each, min(seconds, _TASK_SECONDS)),
            process_bytes=PROCESS_BYTES,
            driver_bytes=PROCESS_BYTES + size,
            disk_bytes=size // 2,
            files=100,
        )

    def _compute(self, work: Work) -> "xr.Dataset":
        known, conditions = Replicates(self.options.replicates), list(self.conditions)
        earlier = list(work.parts())
        for part in earlier:
            known.add(part, retry=True)
        self._fill(work, known, conditions)
        if self.options.maximize:
            conditions.append(dataclasses.replace(self._best(known), role=CONFIRMATION))
            self._fill(work, known, conditions[-1:])
        wanted = {condition.key for condition in conditions}
        for part in earlier:
            is_shown = (part["numbers"] < self.options.replicates) & (part["key"].item() in wanted)
            if (is_spare := ~is_shown & (part["errors"] == "")).any():
                work.spare.append(with_rows(part, is_spare))
        result, notes = summarised(known, conditions, self.options), [SIMULATED]
        if errors := Counter(filter(None, result["error"].values.ravel())):
            notes.append(f"{errors.total():,} replicate(s) failed, and are left out:")
            notes += [f"{count:,} x {error}" for error, count in errors.most_common(3)]
        notes += gaps_in(result)
        fixed = {name: value for name, value in self.options.fixed.items() if name != "pool"}
        assumptions = " ".join((self.design.function.__doc__ or "").partition("Args:")[0].split())
        attrs = {
            "design": self.design.name,
            "fixed": fixed,
            "assumptions": assumptions,
            "notes": notes,
        }
        return result.assign_attrs(attrs)

    def _best(self, known: Replicates) -> Condition:
        wanted = str(self.options.maximize)
        grid = [condition for condition in self.conditions if condition.role == GRID]
        columns = {
            name.removeprefix(EFFECT): name
            for name in known.names
            if ":" not in name.removeprefix(EFFECT)
        }
        if wanted not in columns:
            raise HpckitError(
                f"The design gives no {wanted!r} to maximize. {suggestion(wanted, columns)}"
            )
        means = [
            np.ma.masked_invalid(known.column(condition.key, columns[wanted])).mean()
            for condition in grid
        ]
        return grid[int(np.ma.array(means).argmax())]

    def _fill(self, work: Work, known: Replicates, conditions: list[Condition]) -> None:
        distinct = list({condition.key: condition for condition in conditions}.values())
        seconds, start = _NOMINAL_SECONDS, time.monotonic()
        stored: list[str] = []
        first: list[Arrays] = []

        def run(engine: Engine, blocks: list[Block]) -> None:
            def receive(_: int, part: Arrays) -> None:
                nonlocal seconds
                known.add(part)
                seconds = part["seconds"].item()
                if not first:
                    first.append(part)

            names = [f"{each.key}-{numbers[0]}-{numbers[-1]}" for each, numbers in blocks]
            costs = np.array([len(numbers) for _, numbers in blocks], float)
            work.run(self._task(blocks), costs, "Simulating", receive, names, engine)
            stored.extend(names)

        def missing() -> list[Block]:
            return [
                (condition, numbers)
                for condition in distinct
                if len(numbers := known.missing(condition.key))
            ]

        # A few replicates show how long one takes, which sizes the tasks and nothing else.
        with work.engine.for_python(0) as engine:
            run(engine, [(condition, numbers[:2]) for condition, numbers in missing()[:1]])
        work.tasks["reused"] += known.reused > 0
        total = sum(len(numbers) for _, numbers in missing())
        with work.engine.for_python(total * seconds) as engine:
            size = int(
                max(1, min(_TASK_SECONDS / seconds, _MOST_IN_A_TASK, total / (4 * engine.slots)))
            )
            run(
                engine,
                [
                    (condition, numbers[k : k + size])
                    for condition, numbers in missing()
                    for k in range(0, len(numbers), size)
                ],
            )
            may_have_drifted = first and time.monotonic() - start > _EDITING_SECONDS
            if may_have_drifted and (drift := self._drift(first[0], distinct, engine)):
                work.discard(stored)
                raise HpckitError(
                    f"A module or a file that the design reads changed during the run: {drift}. "
                    "This run's replicates were dropped. Run the study again."
                )
        for condition in distinct:
            if (errors := known.errors(condition.key)).all():
                raise HpckitError(
                    f"Every replicate failed ({condition.name}). {errors[0]}. Fix the design, "
                    "or take that condition out."
                )


def _pool_digest(options: StudyOptions) -> str | None:
    """That of a store which the parameter `pool` names."""
    path = Path(str(options.fixed.get("pool")))
    is_store = folders.kind_of(path) == folders.TRAJECTORIES
    return folders.read_attrs(path, folders.TRAJECTORIES)["digest"] if is_store else None
