"""Put steps in time order, and carry a second stream onto their times."""

import itertools
from typing import Literal

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store.gaps import kinds_despite_gaps, with_gaps_filled
from hpckit.store.rotations import interpolated
from hpckit.store.trajectories import Trajectories

_MIXED_TRIALS_HINT = (
    "If it mixes several trials, name all the columns that tell them apart with --id, such as --id "
    "participant,trial. If the rows are in the right order, keep it with --time none."
)
_STRAY_GAP = 100
"""A gap of this many usual steps does not belong to one recording."""
_DROPOUT = 10


def backward_steps(times: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The rows after which a trajectory's time fails to rise."""
    rising = times[1:] > times[:-1]
    rising[lengths.cumsum()[:-1] - 1] = True
    return np.flatnonzero(~rising)


def in_time_order(batch: Trajectories) -> tuple[np.ndarray, np.ndarray]:
    """Read a batch's (values, times), sorted within each trajectory."""
    values, times, offsets = batch.values(), batch.times(), batch.offsets
    if not len(backward := backward_steps(times, batch.lengths)):
        return values, times
    owners = np.arange(len(batch)).repeat(batch.lengths)
    order = np.lexsort((times, owners))
    if len(repeats := backward_steps(times[order], batch.lengths)):
        raise HpckitError(
            f"Trajectory {batch.locate(repeats[0])[0]!r} has the time "
            f"{times[order[repeats[0]]]:.15g} more than once. {_MIXED_TRIALS_HINT}"
        )
    # Rows in any order are sorted. But a few long rising runs may be a clock that began again.
    runs = np.bincount(owners[backward], minlength=len(batch)) + 1
    for position in np.flatnonzero(
        (runs > 1) & (batch.lengths >= np.where(runs == 2, 2, 4) * runs)
    ):
        clock = times[offsets[position] : offsets[position + 1]]
        if (step := _restart(clock)) is not None:
            raise HpckitError(
                f"In trajectory {batch.ids[position]!r} the clock starts again after step {step}, "
                f"from {clock[step]:.15g} to {clock[step + 1]:.15g}. {_MIXED_TRIALS_HINT}"
            )
    return values[order], times[order]


def _restart(times: np.ndarray) -> int | None:
    """The step where a clock wraps around, or goes back over the same stretch of time."""
    steps, order = np.diff(times), np.argsort(times)
    falls = np.flatnonzero(steps < 0)
    run_of = np.searchsorted(falls, order)
    switches = np.flatnonzero(np.diff(run_of))
    far_back = np.median(-steps[falls]) >= np.ptp(times) / 4
    interleaves = far_back and len(switches) >= max(6, len(times) / 4)
    gaps = np.diff(times[order])[switches]
    wraps = len(switches) == 1 and gaps[0] > _STRAY_GAP * np.median(steps[steps > 0])
    return int(falls[0]) if interleaves or wraps else None


def aligned(
    batch: Trajectories,
    times: np.ndarray,
    stream: Trajectories,
    source: str,
    missing: Literal["error", "mark", "fill"],
    shared: bool,
) -> np.ndarray:
    """Interpolate `stream`, which has one trajectory for each of the batch's, at `times`.

    `shared` says that one recording serves several trajectories, and so may be far longer. Unless
    `missing` is "fill", steps in the stream's gaps come out as NaN. If it is "error", the stream
    must also cover every step.
    """
    is_lenient = missing != "error"
    to_main_unit = stream.attrs["seconds_per_time_unit"] / batch.attrs["seconds_per_time_unit"]
    out, loaded = np.empty((len(times), len(stream.channels))), None
    for position, (start, stop) in enumerate(itertools.pairwise(batch.offsets)):
        # One long recording may serve all of a participant's trials.
        if loaded != stream.starts[position]:
            loaded, recording = stream.starts[position], stream.take([position])
            values, known = in_time_order(recording)
            if missing == "fill":
                values = with_gaps_filled(recording, values, known)
            parts = kinds_despite_gaps(recording, values).parts(recording.channels)
            known = known * to_main_unit
            period = np.median(np.diff(known)) if len(known) > 1 else 0.0
        wanted = times[start:stop]
        main_period = np.median(np.diff(wanted)) if len(wanted) > 1 else period
        slack = 1.001 * max(period, main_period)
        covered = (wanted >= known[0] - slack) & (wanted <= known[-1] + slack)
        # A clock in other units covers every step, but with its first sample or two alone.
        too_long = not shared and np.ptp(known) > _STRAY_GAP * np.ptp(wanted)
        coarse = len(wanted) > 2 and (period > _STRAY_GAP * main_period or too_long)
        if coarse or not (covered.mean() >= 0.5 if is_lenient else covered.all()):
            remedy = ""
            if not (is_lenient or coarse):
                remedy = " --missing interpolate holds the ends over short gaps."
            raise HpckitError(
                f"Trajectory {batch.ids[position]!r} runs from time {wanted[0]:.15g} to "
                f"{wanted[-1]:.15g}, and {source} from {known[0]:.15g} to {known[-1]:.15g}. "
                f"Both need the same clock and unit.{remedy}"
            )
        first, last = np.searchsorted(known, wanted[[0, -1]])
        near = slice(max(first - 1, 0), last + 1)
        for columns, kind in parts:
            out[start:stop, columns] = interpolated(
                wanted, known[near], values[near, columns], kind
            )
        if missing != "fill" and len(known) > 1:
            # Rows that the stream dropped are as missing as rows that it left empty.
            after = np.clip(np.searchsorted(known, wanted), 1, len(known) - 1)
            nearest = np.minimum(abs(wanted - known[after - 1]), abs(known[after] - wanted))
            is_hole = known[after] - known[after - 1] > 2 * max(_DROPOUT * period, slack)
            out[start:stop][~covered | (is_hole & (nearest > slack))] = np.nan
    return out
