"""Simulated flights beside the real ones that they are calibrated to."""

import numpy as np

import hpckit as hk

MEASURES = (
    "Path, m",
    "Duration, s",
    "RMS roll, °",
    "Peak speed, m/s",
    "Final speed, m/s",
    "Final abs(x), m",
)
# The minimum, median and maximum of each measure over the 8, 8, 6 and 6 exemplars of Yuh et al.
_MINIMA = (
    [45, 12, 3.9, 4.4, 2, 5],
    [42, 17, 3.5, 2.2, 1.3, 0.1],
    [28, 9, 0.9, 2, 0.3, 0],
    [29, 7, 4.5, 5.8, 1.4, 0],
)
_MEDIANS = (
    [73, 19, 13.7, 15.8, 14.7, 30],
    [65, 47, 4.1, 4.3, 3.4, 2.6],
    [31, 25, 3.5, 3.8, 3, 2.6],
    [29, 9, 4.9, 6.9, 2.1, 1.4],
)
_MAXIMA = (
    [239, 57, 23.1, 22.3, 22.3, 30],
    [125, 66, 16.6, 11.2, 11.2, 6.2],
    [39, 31, 5.8, 6.4, 6.4, 4.5],
    [30, 11, 5.5, 7.5, 4.7, 3.9],
)
REAL = dict(enumerate(np.stack([_MINIMA, _MEDIANS, _MAXIMA], axis=2), 1))


def manual_flights(participants, seed=0):
    setup = {"protocol": {"groups": {"unassisted": "manual"}}}
    return hk.simulate("quadrotor", participants=participants, seed=seed, setup=setup)


def exemplars(seed):
    """As many of each stage as the paper has, from people who fly unassisted."""
    flights, random = manual_flights(40, seed), np.random.default_rng(seed)
    rows = {stage: np.flatnonzero(flights["stage"] == stage) for stage in REAL}
    chosen = [
        random.choice(members, 8 if stage < 3 else 6, replace=False)
        for stage, members in rows.items()
    ]
    return hk.select(flights, np.concatenate(chosen))


def measured(flights):
    """Return (flight, measure), rounded as the real figures are."""
    x, _, roll, vx, vy = flights["signal"].values.T[:5]
    starts, lengths = flights["first_obs"].values, flights["n_steps"].values
    speed = np.hypot(vx, vy)
    ends = starts + lengths - 1
    return np.column_stack(
        [
            np.round(np.add.reduceat(speed, starts) * 0.05),
            np.round(flights["duration"]),
            np.degrees(np.sqrt(np.add.reduceat(roll**2, starts) / lengths)),
            np.maximum.reduceat(speed, starts),
            speed[ends],
            np.minimum(abs(x[ends]), 30),
        ]
    ).round(1)


def shares_in_range(values, stage):
    low, _, high = np.transpose(REAL[stage])
    return ((values >= low) & (values <= high)).mean(axis=0)
