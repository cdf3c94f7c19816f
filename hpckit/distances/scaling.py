"""Fit the scaling of channels in one pass over the data, and apply it to each tile's rows."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from hpckit.errors import HpckitError
from hpckit.kernels import moments
from hpckit.kernels.packing import Series
from hpckit.store.rotations import Rotations
from hpckit.store.trajectories import Digest, Trajectories

_LARGEST_SPREAD = 1e140
_FLOAT32_RANGE = 1e10
_SAMPLE_STEPS = 128


@dataclasses.dataclass(frozen=True)
class Survey:
    """What one pass over the sets finds about each channel, and each set's digest."""

    mean: np.ndarray
    spread: np.ndarray
    """The standard deviation, and exactly zero for a constant."""
    typical: np.ndarray
    """The median of a sample. Unlike the mean, no stray huge value can move it."""
    sample: np.ndarray
    digests: list[str]

    @classmethod
    def of(cls, sides: Sequence[Trajectories], with_digests: bool = False) -> Self:
        channels = sides[0].channels
        count, mean, squares = 0, np.zeros(len(channels)), np.zeros(len(channels))
        samples, digests = [], []
        for side in sides:
            digest = Digest(side) if with_digests else None
            stride = -(-int(side.lengths.sum()) // _SAMPLE_STEPS)
            for batch in side.batches():
                values = batch.values()
                moments.add_moments(values, count, mean, squares)
                count += len(values)
                if not (usable := squares <= count * _LARGEST_SPREAD**2).all():
                    batch.require_finite(values)
                    raise HpckitError(
                        f"Channel {channels[usable.argmin()]!r} holds values too large to square. "
                        "If they mark missing data, name them with --na."
                    )
                samples.append(values[::stride].copy())
                if digest:
                    digest.add(values)
            if digest:
                digests.append(str(digest))

        spread, sample = np.sqrt(np.maximum(squares, 0) / count), np.concatenate(samples)
        spread[spread <= moments.ROUNDING_NOISE * np.abs(mean)] = 0
        typical = np.sort(sample, axis=0)[(len(sample) - 1) // 2]
        return cls(mean, spread, typical, sample, digests)

    def pooled(self, rotations: Rotations, channels: Sequence[str]) -> Self:
        """Give all the coordinates of a circle or sphere one spread, or scaling would bend it.

        `channels` are those that were recorded, before `rotations` was applied.
        """
        if all(part.centre is not None for part in rotations.parts):
            return self
        variances = rotations.weights(rotations.summed(self.spread**2, channels), channels)
        return dataclasses.replace(self, spread=np.sqrt(variances))


@dataclasses.dataclass(frozen=True)
class Scaling:
    """Maps a value to `(value - centre) * gain / unit`. Plain lists, so that it stores as JSON."""

    centre: list[float]
    gain: list[float]
    unit: float
    """A power of two that keeps squares within float32's range, and so changes no digit."""
    per_trajectory: bool

    @classmethod
    def fit(
        cls, survey: Survey, scale: str, weights: np.ndarray, dtype: str, may_shift: bool = True
    ) -> Self:
        """Unless it `may_shift`, z-scores have mean zero and unscaled values keep their origin."""
        centre, gain, unit = survey.typical, np.sqrt(weights), 1.0
        if not may_shift:
            centre = survey.mean if scale == "zscore" else np.zeros_like(centre)
        if scale == "trajectory":
            centre = np.zeros_like(centre)
        elif scale == "zscore":
            gain = np.divide(gain, survey.spread, out=np.zeros_like(gain), where=survey.spread > 0)
        elif dtype == "float32":
            typical_spread = np.median(np.abs(survey.sample - survey.typical), axis=0)
            widest, usual = (survey.spread * gain).max(), (typical_spread * gain).max()
            if 0 < usual < widest / _FLOAT32_RANGE:
                raise HpckitError(
                    "A few values are so much larger than the rest that float32 cannot hold both. "
                    "Use float64, or if they mark missing data, name them with --na."
                )
            exponent = math.frexp(widest)[1]
            unit = 2.0**exponent if abs(exponent) > 16 else 1.0
        return cls(centre.tolist(), gain.tolist(), unit, scale == "trajectory")

    def apply(
        self, trajectories: Trajectories, dtype: str, factor: float = 1.0, must_centre: bool = False
    ) -> Series:
        """Read and scale. Centring comes before rounding, so an offset cannot spoil float32."""
        values, offsets = trajectories.values(), trajectories.offsets
        centre, gain = np.array(self.centre), np.array(self.gain) * (factor / self.unit)
        if self.per_trajectory:
            raw, values = values, np.empty_like(values)
            moments.standardise_each(raw, offsets, np.empty_like(gain), np.empty_like(gain), values)
        if dtype == "float64" and (gain == 1).all() and not (must_centre and centre.any()):
            return values, offsets
        scaled = np.empty(values.shape, dtype)
        moments.shift_and_scale(values, centre, gain, scaled)
        return scaled, offsets
