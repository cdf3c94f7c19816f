"""A tracker writes no row for a frame in which it found nothing. Put those rows back, as gaps."""

import contextlib

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store.timeline import in_time_order
from hpckit.store.trajectories import Trajectories

_MOST_VALUES = 10_000_000
"""The values that a trajectory may grow to, or a hundred times its own if that is more."""


def with_absent_frames(trajectories: Trajectories) -> Trajectories:
    """The time must be frame numbers. The steps must be in spools, to which longer copies go."""
    stride, spans = 0, []
    for batch in trajectories.batches():
        frames, firsts = batch.times(), batch.offsets[:-1]
        if (frames != np.floor(frames)).any():
            return trajectories
        lowest = np.minimum.reduceat(frames, firsts)
        spans.append(np.maximum.reduceat(frames, firsts) - lowest)
        if stride != 1:
            # A recording of every second frame lacks none.
            counted = (frames - lowest.repeat(batch.lengths)).astype(np.int64)
            stride = int(np.gcd.reduce(counted, initial=stride))
    full_lengths = (np.concatenate(spans) // max(stride, 1) + 1).astype(np.int64)

    starts, lengths = trajectories.starts.copy(), trajectories.lengths.copy()
    width = trajectories.signal[:1].shape[1]
    for position in np.flatnonzero(full_lengths > lengths):
        single, ordered = trajectories.take(slice(position, position + 1)), None
        # Frames that repeat are refused later, if the trajectory is kept at all.
        with contextlib.suppress(HpckitError):
            ordered = in_time_order(single)
        if ordered is None:
            continue
        values, frames = ordered
        if full_lengths[position] * width > max(_MOST_VALUES, 100 * len(frames) * width):
            raise HpckitError(
                f"Trajectory {single.ids[0]!r} has only {len(frames):,} of the frames from "
                f"{frames[0]:.0f} to {frames[-1]:.0f}. If no frame is absent, use --time none."
            )
        filled = np.full((full_lengths[position], width), np.nan)
        rows = ((frames - frames[0]) // stride).astype(np.int64)
        filled[np.ix_(rows, trajectories.columns)] = values
        starts[position], lengths[position] = len(trajectories.signal), len(filled)
        trajectories.signal.append(filled)
        trajectories.time.append(frames[0] + stride * np.arange(len(filled)))
    return trajectories.replace(starts=starts, lengths=lengths)
