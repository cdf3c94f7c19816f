"""Find how trajectories were sampled, and put sets that were sampled differently on one clock."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store.arrays import StoredArray
from hpckit.store.channel_kinds import Kinds, kinds_of, settled
from hpckit.store.derived import derived
from hpckit.store.gaps import require_short
from hpckit.store.rotations import interpolated
from hpckit.store.trajectories import BATCH_VALUES, Trajectories

CLOCK = "clock"
"""The attribute in which a store describes its sampling."""
_SAME_RATE = 0.01
_SLOWEST_SHARE = 0.1
"""The common rate is the lowest that this share of the trajectories have."""
_MOST_RATIO = 100
_FEWEST_STEPS = 4
"""A trajectory with fewer says little about its rate."""


@dataclasses.dataclass(frozen=True)
class Sampling:
    """For each trajectory, in the unit of its set's time."""

    lengths: np.ndarray
    durations: np.ndarray
    periods: np.ndarray
    """The usual time between steps, or NaN for a single step."""
    longest: np.ndarray
    """The longest time between steps."""
    is_even: np.ndarray
    """Whether its steps are evenly spaced, jitter aside."""

    @classmethod
    def of(cls, dataset: Trajectories) -> Self:
        return cls.joined(
            [cls.measured(b.times(), b.lengths) for b in dataset.batches(BATCH_VALUES)]
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, columns))

    @classmethod
    def measured(cls, times: np.ndarray, lengths: np.ndarray) -> Self:
        """From the times of trajectories that lie end to end."""
        stops = lengths.cumsum()
        starts = stops - lengths
        durations = times[stops - 1] - times[starts]
        periods = durations / np.where(lengths > 1, lengths - 1, np.nan)
        steps = np.empty(len(times))
        np.subtract(times[1:], times[:-1], out=steps[:-1])
        steps[stops - 1] = np.nan_to_num(periods)
        shortest, longest = np.minimum.reduceat(steps, starts), np.maximum.reduceat(steps, starts)
        is_even = ~((longest - shortest) * lengths > periods / 2)
        if not is_even.all():
            drift = np.abs(np.cumsum(steps - np.nan_to_num(periods).repeat(lengths)))
            is_even = ~(np.maximum.reduceat(drift, starts) > periods / 2)
            is_even &= ~(longest > 1.5 * periods)
        for position in np.flatnonzero(~is_even).tolist():
            periods[position] = _usual_period(steps[starts[position] : stops[position] - 1])
        return cls(lengths, durations, periods, longest, is_even)

    def scaled(self, factor: float) -> Self:
        names = "durations", "periods", "longest"
        return dataclasses.replace(self, **{name: getattr(self, name) * factor for name in names})

    def common_period(self) -> float:
        """A low rate, so that no trajectory is compared in a detail that others lack."""
        is_long_enough = self.lengths >= min(_FEWEST_STEPS, max(2, self.lengths.max()))
        if not is_long_enough.any():
            return 1.0
        periods, weights = self.periods[is_long_enough], self.lengths[is_long_enough] - 1
        chosen = np.sort(periods)[-1 - int(_SLOWEST_SHARE * (len(periods) - 1))]
        alike = np.abs(periods / chosen - 1) <= 5 * _SAME_RATE
        return 1 / float(f"{weights[alike].sum() / (periods @ (weights * alike)):.6g}")

    def is_on_clock(self, period: float) -> np.ndarray:
        """Which trajectories are already on this clock."""
        drift = np.abs(self.durations - period * (self.lengths - 1))
        return self.is_even & (drift <= np.maximum(period / 2, _SAME_RATE * self.durations))

    def described(self) -> dict[str, Any]:
        """For the attribute `CLOCK`."""
        period, known = self.common_period(), self.periods[self.lengths > 1]
        return {
            "period": period,
            "periods": [float(known.min()), float(known.max())] if len(known) else [period] * 2,
            "uneven": int(np.count_nonzero(~self.is_even)),
            "regular": bool(self.is_on_clock(period).all()),
        }


def _usual_period(steps: np.ndarray) -> float:
    """The time between steps where no row was dropped."""
    ordered = np.sort(steps)
    median, trimmed = ordered[(len(steps) - 1) // 2], ordered[: -1 - len(steps) // 20].mean()
    if trimmed > 3 * median:
        return float(trimmed)  # Rows that come in bursts say nothing by their median.
    return float(ordered[np.abs(ordered / median - 1) < 0.4].mean())


def seconds_per_unit(dataset: Trajectories) -> float:
    """Zero where the time only counts steps or frames."""
    return dataset.attrs.get("seconds_per_time_unit") or 0.0


def _stored_period(dataset: Trajectories) -> float | None:
    clock = dataset.attrs.get(CLOCK, {}) if isinstance(dataset.time, StoredArray) else {}
    return clock["period"] * (seconds_per_unit(dataset) or 1) if clock.get("regular") else None


def _sampling(dataset: Trajectories) -> Sampling:
    """In seconds, or in frames where the time has no unit."""
    if period := _stored_period(dataset):
        periods = np.full(len(dataset), period)
        return Sampling(
            dataset.lengths, periods * (dataset.lengths - 1), periods, periods, periods > 0
        )
    return Sampling.of(dataset).scaled(seconds_per_unit(dataset) or 1)


class CommonClock:
    """The clock on which some sets are compared. Making it reads their times, and no values.

    Seconds and frame numbers cannot be converted, so sets of either sort are put on a clock of
    their own. A set with no times is left as it is.
    """

    def __init__(self, sets: Sequence[Trajectories], rate: float | None = None) -> None:
        """`rate`, in Hz, is for the sets whose time is in seconds. Default: their common one."""
        self._sets = sets
        self._samplings = {k: _sampling(s) for k, s in enumerate(sets) if s.time is not None}
        self._periods: dict[int, float] = {}
        self.rate: float | None = None
        """In Hz, if any set has a clock in seconds."""
        for in_seconds in True, False:
            alike = [k for k in self._samplings if bool(seconds_per_unit(sets[k])) == in_seconds]
            if alike:
                period = Sampling.joined([self._samplings[k] for k in alike]).common_period()
                if in_seconds:
                    self.rate = rate or float(f"{1 / period:.6g}")
                    period = 1 / self.rate
                self._periods |= dict.fromkeys(alike, period)
        self._off_clock = {k: ~self._samplings[k].is_on_clock(p) for k, p in self._periods.items()}
        self.resampled = sum(int(mask.sum()) for mask in self._off_clock.values())
        """How many trajectories are not on this clock as they were recorded."""

    def period(self, position: int) -> float:
        """Of one of the sets, in seconds or else in steps."""
        return self._periods.get(position, 1.0)

    def recorded_steps(self, position: int, row: int, steps: np.ndarray) -> np.ndarray:
        """The recorded steps that are nearest to these on this clock, for a set's trajectory."""
        if position not in self._off_clock or not self._off_clock[position][row]:
            return steps
        times = (dataset := self._sets[position]).take([row]).times()
        wanted = steps * self._periods[position] / (seconds_per_unit(dataset) or 1)
        return np.rint(np.interp(wanted, times - times[0], np.arange(len(times)))).astype(np.int64)

    def apply(self, kinds: Kinds | None = None) -> list[Trajectories]:
        """The sets on this clock. Those that were resampled have no times."""
        sets = list(self._sets)
        if self.resampled and kinds is None:
            kinds = kinds_of(sets)
        for position, off_clock in self._off_clock.items():
            if kinds is not None and off_clock.any():
                dataset, sampling = settled(sets[position], kinds), self._samplings[position]
                period, unit = self._periods[position], seconds_per_unit(dataset) or 1
                _require_resamplable(dataset, sampling, period, off_clock)
                lengths = np.where(
                    off_clock, _steps_in(sampling.durations, period), dataset.lengths
                )
                new_length = dict(
                    zip(dataset.ids[off_clock], lengths[off_clock].tolist(), strict=True)
                )
                resample = _Resampling(period / unit, new_length, kinds)
                sets[position] = derived(dataset, lengths, dataset.channels, resample)
        return sets


def common_period(sets: Sequence[Trajectories]) -> float | None:
    """In seconds, or else in steps. None if the sets already share one regular rate."""
    clock = CommonClock(sets)
    return clock.period(0) if clock.resampled else None


def _steps_in(durations: np.ndarray, period: float) -> np.ndarray:
    # As many as a logger at this rate would have kept, allowing for jitter in the last time.
    return (durations / period + 0.2).astype(np.int64) + 1


def _require_resamplable(
    dataset: Trajectories, sampling: Sampling, period: float, off_clock: np.ndarray
) -> None:
    ratios = np.maximum(sampling.periods / period, period / sampling.periods)
    if (far := off_clock & (ratios > _MOST_RATIO)).any():
        raise HpckitError(
            f"Trajectory {dataset.ids[far.argmax()]!r} has a step every "
            f"{sampling.periods[far.argmax()]:.3g}, and the others every {period:.3g}. If their "
            "times are in different units, put the unit in the column's name, as in time_ms. To "
            'compare them step by step, use --time none (time="none").'
        )
    periods = np.maximum(sampling.periods, period)
    missing = np.rint(sampling.longest / periods) - 1
    for position in np.flatnonzero(off_clock & (missing > 0)).tolist():
        step = periods[position]
        try:
            require_short(
                dataset,
                int(missing[position]),
                round(sampling.durations[position] / step) + 1,
                step / (seconds_per_unit(dataset) or 1),
                f"Trajectory {dataset.ids[position]!r} lacks rows",
            )
        except HpckitError as error:
            raise HpckitError(f"{error} To ignore the clock, use --time none.") from None


@dataclasses.dataclass(frozen=True)
class _Resampling:
    period: float
    """In the unit of the set's time."""
    new_length: dict[str, int]
    """By id, for the trajectories that are not on the clock."""
    kinds: Kinds

    def __call__(self, batch: Trajectories) -> np.ndarray:
        batch.require_finite(values := batch.values())
        cuts, parts, pieces = batch.offsets[1:-1], self.kinds.parts(batch.channels), []
        recorded = zip(np.split(values, cuts), np.split(batch.times(), cuts), strict=True)
        for name, (steps, times) in zip(batch.ids, recorded, strict=True):
            if name not in self.new_length:
                pieces.append(steps)
                continue
            wanted, times = self.period * np.arange(self.new_length[name]), times - times[0]
            pieces.append(np.empty((len(wanted), steps.shape[1])))
            for columns, kind in parts:
                pieces[-1][:, columns] = interpolated(wanted, times, steps[:, columns], kind)
        return np.concatenate(pieces)
