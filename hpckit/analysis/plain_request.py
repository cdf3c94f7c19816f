"""The request of an analysis that only says how to compute its result from one set."""

import dataclasses
import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hpckit.analysis.declaration import ResultAnalysis
from hpckit.engine.cost import PROCESS_BYTES, Cost
from hpckit.engine.work import Computation, Work
from hpckit.formats.options import ReadOptions
from hpckit.store import names
from hpckit.store.result_store import Arrays
from hpckit.store.trajectories import SIMULATED, Digest, Trajectories
from hpckit.store.trajectory_store import steps_of

if TYPE_CHECKING:
    import xarray as xr

_MOST_PER_TASK, _STEPS_PER_TASK, _SECONDS_PER_VALUE = 1000, 1 << 18, 2e-8


class PlainRequest:
    def __init__(self, analysis: ResultAnalysis, trajectories: Trajectories) -> None:
        if channels := getattr(analysis, "channels", None):
            trajectories = trajectories.with_channels(names.chosen(channels, trajectories.channels))
        self._analysis, self._trajectories = analysis, trajectories

    def computation(self) -> Computation:
        return Computation(self._analysis.gives.name, self._identity, self._compute)

    def _options(self) -> dict[str, Any]:
        # The digest covers all that reading did.
        return self._analysis.model_dump(mode="json", exclude={"source", *ReadOptions.model_fields})

    def _identity(self) -> dict[str, Any]:
        digest = Digest(self._trajectories)
        for values, times in steps_of(self._trajectories):
            digest.add(values, times)
        return self._options() | {"data_digest": str(digest)}

    def _compute(self, work: Work) -> "xr.Dataset":
        result = self._analysis.compute(self._trajectories, work)
        notes = [SIMULATED] if self._trajectories.is_simulated else []
        usual = {**self._options(), "table": list(result.dims)[:1], "notes": notes}
        return result.assign_attrs(usual | result.attrs)

    def cost(self, slots: int, timed: bool) -> Cost:
        """That of one pass over the values."""
        values = int(self._trajectories.lengths.sum()) * len(self._trajectories.channels)
        return Cost(
            tasks=len(_bounds(self._trajectories, slots)) - 1,
            parallel_seconds=values * _SECONDS_PER_VALUE,
            process_bytes=PROCESS_BYTES,
            disk_bytes=100 * len(self._trajectories),
            files=20,
        )


def _bounds(trajectories: Trajectories, slots: int) -> list[int]:
    count = len(trajectories)
    size = min(_MOST_PER_TASK, -(-count // (4 * slots)))
    return np.union1d(trajectories.runs(_STEPS_PER_TASK), np.arange(0, count, size)).tolist()


@dataclasses.dataclass(frozen=True)
class _Block:
    function: Callable[[Trajectories], Arrays]
    trajectories: Trajectories
    bounds: list[int]

    def __call__(self, index: int) -> Arrays:
        return self.function(self.trajectories.take(slice(*self.bounds[index : index + 2])))


def in_blocks(
    work: Work, trajectories: Trajectories, function: Callable[[Trajectories], Arrays], label: str
) -> dict[str, np.ndarray]:
    """Run `function` on a few trajectories at a time, and join each of its arrays end to end."""
    bounds = work.settled(label, functools.partial(_bounds, trajectories, work.slots))
    costs = np.diff(trajectories.offsets[bounds]).astype(np.float64)
    return work.gathered(_Block(function, trajectories, bounds), costs, label)
