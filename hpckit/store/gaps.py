"""Fill gaps in recordings, and refuse those that are too long to guess at."""

from collections.abc import Iterator

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store.channel_kinds import Evidence, Kinds
from hpckit.store.rotations import interpolated
from hpckit.store.trajectories import Trajectories

MAX_GAP = "max_gap"
"""The attribute with the user's limit on gaps, in seconds, or in steps where there is no clock."""
_SHORT_STEPS, _SHORT_SECONDS = 30, 2.0


def require_short(
    dataset: Trajectories, steps: int, of_steps: int, period: float, description: str
) -> None:
    """Refuse a gap of so many `steps`, in a trajectory that has `of_steps` with it.

    `period` is the time between steps, in the unit of the set's clock.
    """
    seconds = period * dataset.attrs.get("seconds_per_time_unit", 0)
    size = steps * (seconds or 1)
    if (limit := dataset.attrs.get(MAX_GAP)) is not None:
        is_short = size <= limit * (1 + 1e-6)
    elif steps <= _SHORT_STEPS:
        is_short = steps <= 3 * of_steps / 4
    else:
        is_short = steps <= of_steps / 3 and steps * seconds <= _SHORT_SECONDS
    if not is_short:
        duration = f" ({size:.3g} s)" if seconds else ""
        raise HpckitError(
            f"{description}: a gap of {steps:,} of its {of_steps:,} steps{duration} is too long to "
            f"fill. Leave the trajectory out with --where, or allow the gap with --max-gap "
            f"{1.01 * size:.3g} (max_gap=)."
        )


def _gaps(batch: Trajectories, values: np.ndarray) -> Iterator[tuple[int, slice, np.ndarray]]:
    """The position, the rows and the mask of known values of each trajectory that has gaps."""
    known, offsets = np.isfinite(values), batch.offsets
    if not known.all():
        whole = np.logical_and.reduceat(known.all(axis=1), offsets[:-1])
        for position in np.flatnonzero(~whole).tolist():
            rows = slice(offsets[position], offsets[position + 1])
            yield position, rows, known[rows]


def steps_to_fill(batch: Trajectories, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each trajectory, how many of its steps lack a value. A long gap is refused."""
    counts = np.zeros(len(batch), np.int64)
    for position, rows, known in _gaps(batch, values):
        name, length = batch.ids[position], len(known)
        period = (times[rows.stop - 1] - times[rows.start]) / max(1, length - 1)
        for column in np.flatnonzero(~known.all(axis=0)).tolist():
            channel, steps = batch.channels[column], np.flatnonzero(known[:, column])
            if not len(steps):
                raise HpckitError(
                    f"Trajectory {name!r} has no values at all in channel {channel!r}. Leave the "
                    "channel out with --channels."
                )
            sizes = np.diff(steps, prepend=-1, append=length) - 1
            start = steps[sizes.argmax() - 1] + 1 if sizes.argmax() else 0
            place = f"Trajectory {name!r}, channel {channel!r}, from step {start}"
            require_short(batch, int(sizes.max()), length, period, place)
        counts[position] = np.count_nonzero(~known.all(axis=1))
    return counts


def kinds_despite_gaps(batch: Trajectories, values: np.ndarray) -> Kinds:
    """A wrap inside a gap shows once each missing value is held at the one before it."""
    evidence, known = Evidence(batch), np.isfinite(values)
    if evidence.needs_values:
        last_known = np.maximum.accumulate(known * np.arange(len(values))[:, None])
        held = np.take_along_axis(np.where(known, values, np.nan), last_known, axis=0)
        evidence.add(held, batch.offsets)
    return evidence.kinds()


def with_gaps_filled(batch: Trajectories, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Interpolate linearly in time. A gap at either end takes the nearest value."""
    if not (gaps := list(_gaps(batch, values))):
        return values
    parts, filled = kinds_despite_gaps(batch, values).parts(batch.channels), values.copy()
    for _, rows, known in gaps:
        time, has_gap = times[rows], np.count_nonzero(~known, axis=0)
        for columns, kind in (part for part in parts if has_gap[part[0]].any()):
            good = known[:, columns].all(axis=1)
            if good.any():
                recorded = values[rows][good][:, columns]
                guesses = interpolated(time[~good], time[good], recorded, kind)
                filled[rows][np.flatnonzero(~good)[:, None], columns] = guesses
    return filled
