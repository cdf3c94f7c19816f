"""Put steps in time order, fill their gaps, and carry a second stream onto their times."""

import itertools

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store.trajectories import Trajectories


def in_time_order(batch: Trajectories) -> tuple[np.ndarray, np.ndarray]:
    """Read a batch's (values, times), sorted within each trajectory."""
    values, times, last_steps = batch.values(), batch.times(), batch.offsets[1:-1] - 1

    def out_of_order() -> np.ndarray:
        rising = times[1:] > times[:-1]
        rising[last_steps] = True
        return np.flatnonzero(~rising)

    if len(out_of_order()):
        order = np.lexsort((times, np.arange(len(batch)).repeat(batch.lengths)))
        values, times = values[order], times[order]
        if len(repeats := out_of_order()):
            raise HpckitError(
                f"Trajectory {batch.locate(repeats[0])[0]!r} has the time {times[repeats[0]]:.15g} "
                "more than once. If it mixes several trials, name all the columns that tell them "
                "apart with --id, such as --id participant,trial. If the clock is too coarse, "
                "use --time none to keep the rows in file order."
            )
    return values, times


def with_gaps_filled(batch: Trajectories, values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Interpolate linearly in time. A gap at either end takes the nearest value."""
    known = np.isfinite(values)
    if known.all():
        return values
    values, offsets = values.copy(), batch.offsets
    for position, channel in np.argwhere(~np.logical_and.reduceat(known, offsets[:-1])):
        rows = slice(offsets[position], offsets[position + 1])
        good, series, time = known[rows, channel], values[rows, channel], times[rows]
        if not good.any():
            raise HpckitError(
                f"Trajectory {batch.ids[position]!r} has no values at all in channel "
                f"{batch.channels[channel]!r}. Leave the channel out with --channels."
            )
        series[~good] = np.interp(time[~good], time[good], series[good])
    return values


def aligned(
    batch: Trajectories, times: np.ndarray, stream: Trajectories, source: str, fill: bool
) -> np.ndarray:
    """Interpolate `stream`, which has one trajectory for each of the batch's, at `times`."""
    to_own_unit = stream.attrs["seconds_per_time_unit"] / batch.attrs["seconds_per_time_unit"]
    out, loaded = np.empty((len(times), len(stream.channels))), None
    for position, (start, stop) in enumerate(itertools.pairwise(batch.offsets)):
        # One long recording may serve all of a participant's trials.
        if loaded != stream.starts[position]:
            loaded, own = stream.starts[position], stream.take(slice(position, position + 1))
            values, known = in_time_order(own)
            values = with_gaps_filled(own, values, known) if fill else values
            columns, known = np.ascontiguousarray(values.T), known * to_own_unit
            period = np.median(np.diff(known)) if len(known) > 1 else 0.0
        wanted = times[start:stop]
        own_period = np.median(np.diff(wanted)) if len(wanted) > 1 else period
        slack = 1.001 * max(period, own_period)
        covered = (wanted >= known[0] - slack) & (wanted <= known[-1] + slack)
        # A clock in other units covers every step, but with its first sample or two alone.
        coarse = len(wanted) > 2 and period > 100 * own_period
        if coarse or not (covered.mean() >= 0.5 if fill else covered.all()):
            remedy = (
                "" if fill or coarse else " --missing interpolate holds the ends over short gaps."
            )
            raise HpckitError(
                f"Trajectory {batch.ids[position]!r} runs from time {wanted[0]:.15g} to "
                f"{wanted[-1]:.15g}, and {source} from {known[0]:.15g} to {known[-1]:.15g}. "
                f"Both need the same clock and unit.{remedy}"
            )
        for channel, column in enumerate(columns):
            out[start:stop, channel] = np.interp(wanted, known, column)
    return out
