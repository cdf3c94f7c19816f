"""Trajectories whose steps are computed from another set's, a few whole trajectories at a time."""

import itertools
from collections.abc import Callable, Sequence

import numpy as np

from hpckit.store.capacity import require_memory
from hpckit.store.trajectories import BATCH_VALUES, Trajectories

Derivation = Callable[[Trajectories], np.ndarray]
"""Gives the new steps of some trajectories. Each one's must not depend on the others."""


class DerivedRows:
    """Stands in for an array of rows, and computes them when they are read. It pickles small."""

    def __init__(self, source: Trajectories, lengths: np.ndarray, derive: Derivation) -> None:
        self._source, self._derive = source.replace(variables={}), derive
        self._offsets = np.concatenate([[0], lengths.cumsum()])

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        offsets = self._offsets
        if isinstance(rows, slice):
            first, last = np.searchsorted(offsets, [rows.start, rows.stop - 1], side="right") - 1
            values = self._derive(self._source.take(slice(first, last + 1)))
            return values[rows.start - offsets[first] : rows.stop - offsets[first]]
        owner = np.searchsorted(offsets, rows, side="right") - 1
        owners, rank = np.unique(owner, return_inverse=True)
        ends = (offsets[owners + 1] - offsets[owners]).cumsum()
        values = self._derive(self._source.take(owners))
        return values[ends[rank] - (offsets[owner + 1] - rows)]


def derived(
    source: Trajectories, lengths: np.ndarray, channels: Sequence[str], derive: Derivation
) -> Trajectories:
    """The same trajectories with new steps and no times. A set that is on disk stays there."""
    result = source.replace(
        lengths=lengths,
        starts=lengths.cumsum() - lengths,
        channels=tuple(channels),
        columns=tuple(range(len(channels))),
        signal=DerivedRows(source, lengths, derive),
        time=None,
    )
    if not isinstance(source.signal, np.ndarray):
        return result
    offsets, remedy = result.offsets, "Import it to a store, and pass the store's path."
    require_memory(8 * int(offsets[-1]) * len(channels), "This dataset", remedy)
    values = np.empty((offsets[-1], len(channels)))
    bounds = result.runs(max(1, BATCH_VALUES // len(channels))).tolist()
    for first, stop in itertools.pairwise(bounds):
        values[offsets[first] : offsets[stop]] = derive(source.take(slice(first, stop)))
    return result.replace(signal=values)
