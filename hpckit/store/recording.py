"""Note how a set was recorded, its clock and its rotations, while its steps are read or written."""

from typing import Any

import numpy as np

from hpckit.store.channel_kinds import RECOGNISED, Evidence
from hpckit.store.clock import CLOCK, Sampling, seconds_per_unit
from hpckit.store.trajectories import Trajectories

ATTRIBUTES = CLOCK, RECOGNISED
"""They follow from the steps. Only a store keeps them, since a Dataset can be edited."""


class Recording:
    def __init__(self, trajectories: Trajectories) -> None:
        self._offsets, self._done = trajectories.offsets, 0
        self._evidence, self._samplings = Evidence(trajectories), list[Sampling]()

    def add(self, values: np.ndarray, times: np.ndarray) -> None:
        """Take the next few whole trajectories."""
        if not len(times):
            return
        start = self._offsets[self._done]
        stop = int(np.searchsorted(self._offsets, start + len(times)))
        offsets, self._done = self._offsets[self._done : stop + 1] - start, stop
        self._evidence.add(values, offsets)
        self._samplings.append(Sampling.measured(times, np.diff(offsets)))

    def attrs(self) -> dict[str, Any]:
        return {
            CLOCK: Sampling.joined(self._samplings).described(),
            RECOGNISED: self._evidence.kinds().by_channel(),
        }


def clock_text(trajectories: Trajectories) -> str:
    """A line for a summary, from a set that has `ATTRIBUTES`."""
    clock, unit = trajectories.attrs[CLOCK], seconds_per_unit(trajectories)

    def rate(period: float) -> str:
        return f"{1 / (period * unit):.4g} Hz" if unit else f"a step every {period:.4g}"

    if clock["regular"]:
        return rate(clock["period"]) if unit else "none, so trajectories are compared step by step"
    fastest, slowest = map(rate, clock["periods"])
    text = fastest if fastest == slowest else f"{slowest} to {fastest}"
    if clock["uneven"]:
        text += f", with dropped rows or uneven steps in {clock['uneven']:,}"
    return f"{text}; compared at {rate(clock['period'])}"
