"""Turn what the readers give into steps that are in time order, aligned and finite."""

import dataclasses
import re
from collections.abc import Iterator
from typing import Literal

import numpy as np

from hpckit.formats.options import ReadOptions
from hpckit.store import gaps, timeline
from hpckit.store.trajectories import FILLED, Trajectories
from hpckit.store.trajectory_store import Steps

_NUMBER = re.compile(r"-?\d[\d.]*(e[-+]?\d+)?")


@dataclasses.dataclass(frozen=True)
class Streams:
    main: Trajectories
    labels: Trajectories
    """The ids, variables and channels of the result."""
    others: dict[str, Trajectories]
    """The streams to align, by source, each with a trajectory for each of the main one's."""
    channels: list[str]
    """Those of all the streams, in order."""
    options: ReadOptions

    def read(self) -> tuple[Trajectories, Steps]:
        """The labels, with a record of what is filled in, and the steps."""
        if self.options.missing == "error":
            return self.labels, self._steps("error")
        labels = self.labels
        counts = np.concatenate([gaps.steps_to_fill(*batch) for batch in self._batches("mark")])
        if counts.any():
            variables = {**labels.variables, FILLED: counts + labels.variables.get(FILLED, 0)}
            labels = labels.replace(variables=variables).with_notes(
                f"gaps were filled in {counts.sum():,} steps of {np.count_nonzero(counts):,} "
                f"trajectories, and in at most {(counts / labels.lengths).max():.0%} of one"
            )
        return labels, self._steps("fill")

    def _steps(self, missing: Literal["error", "fill"]) -> Steps:
        for labels, values, times in self._batches(missing):
            if missing == "fill":
                values = gaps.with_gaps_filled(labels, values, times)
            labels.require_finite(values)
            yield values, times

    def _batches(
        self, missing: Literal["error", "mark", "fill"]
    ) -> Iterator[tuple[Trajectories, np.ndarray, np.ndarray]]:
        """The labels, values and times of a few trajectories at a time."""
        markers = [float(text) for text in self.options.na or () if _NUMBER.fullmatch(text)]
        is_shared = {name: len(np.unique(s.starts)) < len(s) for name, s in self.others.items()}
        order, start = [self.channels.index(name) for name in self.labels.channels], 0
        for batch in self.main.batches():
            values, times = timeline.in_time_order(batch)
            rows, start = slice(start, start + len(batch)), start + len(batch)
            if markers:
                values = np.where(np.isin(values, markers), np.nan, values)
            if self.others:
                more = [
                    timeline.aligned(batch, times, other.take(rows), name, missing, is_shared[name])
                    for name, other in self.others.items()
                ]
                values = np.hstack([values, *more]).take(order, axis=1)
            yield self.labels.take(rows), values, times
