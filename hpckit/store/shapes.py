"""Detect NaN padding in unlabelled arrays, and time along the wrong axis."""

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store.trajectories import Trajectories

TIME_LAST_HINT = ' If they are (channel, time), use --time-axis last (time_axis="last" in hk.read).'
_SAMPLE_VALUES = 50_000
_FEWEST_STEPS = 10
"""Fewer channels than this are never suspected of being time steps."""
_MANY_CHANNELS, _CHANNELS_PER_STEP = 32, 4


def without_padding(trajectories: Trajectories, fewest_steps: int = 1) -> Trajectories:
    """Drop the steps of NaN that bring trajectories to one length, at their ends or their starts.

    Unless some trajectory has `fewest_steps` of them, they are left as gaps.
    """
    length = int(trajectories.lengths[0])
    if (trajectories.lengths != length).any():
        return trajectories
    at_start = False
    if not len(padded := _blank_at(trajectories, length - 1)):
        # A first step without values may be no more than a difference from the step before.
        at_start, fewest_steps, padded = True, 2, _blank_at(trajectories, 0)
    if not len(padded):
        return trajectories
    counts = []
    for batch in trajectories.take(padded).batches():
        if (np.diff(batch.times().reshape(-1, length)) <= 0).any():
            return trajectories
        is_step = ~np.isnan(batch.values()).all(axis=1).reshape(-1, length)
        # One with no step at all stays whole, and is refused as a gap.
        counts.append((is_step if at_start else is_step[:, ::-1]).argmax(axis=1))
    padding = np.zeros_like(trajectories.lengths)
    padding[padded] = np.concatenate(counts)
    if padding.max() < fewest_steps:
        return trajectories
    starts = trajectories.starts + padding if at_start else trajectories.starts
    note = f"NaN padding dropped from {np.count_nonzero(padding):,} of the trajectories"
    return trajectories.replace(starts=starts, lengths=length - padding).with_notes(note)


def _blank_at(trajectories: Trajectories, step: int) -> np.ndarray:
    """The positions of the trajectories that have NaN in every channel at this step."""
    values = trajectories.signal[trajectories.starts + step]
    return np.flatnonzero(np.isnan(values[:, trajectories.columns]).all(axis=1))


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
    if width >= max(_MANY_CHANNELS, _CHANNELS_PER_STEP * steps):
        # Real short clips of many channels are smooth in time, and rough across channels.
        in_time, across, spread = _changes(trajectories)
        # Features before and after pass too. Unrelated values differ by √2 times their spread.
        is_pair_of_vectors = steps == 2 and abs(across - np.sqrt(2) * spread) < 0.07 * spread
        is_doubtful = across < 0.7 * spread or (2 * in_time > across and not is_pair_of_vectors)
    else:
        is_doubtful = rows_look_like_series(trajectories)
    if is_doubtful:
        raise HpckitError(
            f"{what} would be read as {steps:,} time step(s) of {width:,} channels. If it has "
            f"{steps:,} channel(s) of {width:,} steps, as in aeon's layout, use --time-axis last "
            '(time_axis="last" in hk.read). If not, use --time-axis first.'
        )
