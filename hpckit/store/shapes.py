"""What the shape of bare numbers may hide: padding, and time along the wrong axis."""

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store.trajectories import Trajectories

TIME_LAST_HINT = ' If they are (channel, time), use --time-axis last (time_axis="last" in hk.read).'
_SAMPLE_VALUES = 50_000
_FEWEST_STEPS = 10
"""Fewer channels than this are never suspected of being time steps."""
_LOPSIDED_WIDTH, _LOPSIDED_RATIO = 32, 4


def without_padding(trajectories: Trajectories) -> Trajectories:
    """Drop the steps at either end in which every channel is NaN, if all have one length."""
    length = int(trajectories.lengths[0])
    if (trajectories.lengths != length).any():
        return trajectories
    ends = np.concatenate([trajectories.starts, trajectories.starts + length - 1])
    is_blank = np.isnan(trajectories.signal[ends][:, trajectories.columns]).all(axis=1)
    if not len(padded := np.flatnonzero(is_blank.reshape(2, -1).any(axis=0))):
        return trajectories
    kept = []
    for batch in trajectories.take(padded).batches():
        if (np.diff(batch.times().reshape(-1, length)) <= 0).any():
            return trajectories
        is_step = ~np.isnan(batch.values()).all(axis=1).reshape(-1, length)
        # One with no step at all stays whole, and is refused as a gap.
        kept.append([is_step.argmax(axis=1), length - is_step[:, ::-1].argmax(axis=1)])
    firsts, stops = np.hstack(kept)
    starts, lengths = trajectories.starts.copy(), trajectories.lengths.copy()
    starts[padded] += firsts
    lengths[padded] = stops - firsts
    if not (count := np.count_nonzero(lengths < length)):
        return trajectories
    note = f"NaN padding dropped from the ends of {count:,} trajectory(s)"
    return trajectories.replace(starts=starts, lengths=lengths).with_notes(note)


def _mean_size(differences: np.ndarray) -> float:
    sizes = np.abs(differences[np.isfinite(differences)])
    return float(sizes.mean()) if len(sizes) else np.inf


def _changes(trajectories: Trajectories) -> tuple[float, float, float]:
    """The usual change from step to step and from channel to channel, and a step's spread."""
    rows = max(2, _SAMPLE_VALUES // len(trajectories.channels))
    sample = next(trajectories.batches(rows))
    sample = sample.replace(lengths=np.minimum(sample.lengths, rows))
    values = sample.values()
    is_known = np.isfinite(values)
    values = np.where(is_known, values, np.nan)
    means = np.nansum(values, axis=1) / np.maximum(is_known.sum(axis=1), 1)
    in_time = np.delete(np.diff(values, axis=0), sample.offsets[1:-1] - 1, axis=0)
    return _mean_size(in_time), _mean_size(np.diff(values)), _mean_size(values - means[:, None])


def rows_look_like_series(trajectories: Trajectories) -> bool:
    """Whether the values run smoothly from channel to channel, more so than from step to step."""
    if len(trajectories.channels) < _FEWEST_STEPS:
        return False
    in_time, across, spread = _changes(trajectories)
    return across < 0.7 * spread and across < in_time < np.inf


def require_time_first(trajectories: Trajectories, what: object) -> None:
    """Refuse arrays that are likely (channel, time), as aeon and PyTorch hold them."""
    steps, width = int(trajectories.lengths[0]), len(trajectories.channels)
    if width <= steps or width < _FEWEST_STEPS or (trajectories.lengths != steps).any():
        return
    if width >= max(_LOPSIDED_WIDTH, _LOPSIDED_RATIO * steps):
        # Short clips of many channels show themselves: smooth in time, and rough across.
        in_time, across, spread = _changes(trajectories)
        is_doubtful = across < 0.7 * spread or 2 * in_time > across
    else:
        is_doubtful = rows_look_like_series(trajectories)
    if is_doubtful:
        raise HpckitError(
            f"{what} would be read as {steps:,} time step(s) of {width:,} channels. If it has "
            f"{steps:,} channel(s) of {width:,} steps, as in aeon's layout, use --time-axis last "
            '(time_axis="last" in hk.read). If not, use --time-axis first.'
        )
