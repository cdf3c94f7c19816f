"""Ways in which the flights to classify may have been recorded differently from the exemplars."""

import numpy as np

import hpckit as hk

NO_GAZE = ["x", "y", "roll", "vx", "vy", "roll_rate"]


def _keys(values, spread, _):
    """Full input or none."""
    return 2 * spread * np.sign(values) * (abs(values) > spread / 2)


def _taps(values, spread, _):
    """Key presses that are timed to add up to the stick's input."""
    full = 3 * spread
    return full * np.diff(np.round(np.cumsum(values) / full), prepend=0)


def _spikes(values, spread, random):
    return values + 10 * spread * (random.random(len(values)) < 0.01)


# Each changes one channel of one flight, given that channel's spread over all flights.
DESIGNED_WITH = {
    "Gain 2": lambda values, spread, random: 2 * values,
    "Gain 1/2": lambda values, spread, random: values / 2,
    "Offset of 1 SD": lambda values, spread, random: values + spread,
    "Noise of 1 SD": lambda values, spread, random: random.normal(values, spread),
    "Keys": _keys,
}
HELD_BACK = {
    "Gain 3": lambda values, spread, random: 3 * values,
    "Gain 1/3": lambda values, spread, random: values / 3,
    "Offset of -2 SD": lambda values, spread, random: values - 2 * spread,
    "Noise of 2 SD": lambda values, spread, random: random.normal(values, 2 * spread),
    "Tapped keys": _taps,
    "Drift of 2 SD": lambda values, spread, random: (
        values + np.linspace(0, 2 * spread, len(values))
    ),
    "Lag of 0.5 s": lambda values, spread, random: np.r_[np.full(10, values[0]), values[:-10]],
    "Spikes": _spikes,
    "Reversed sign": lambda values, spread, random: -values,
    "Dead sensor": lambda values, spread, random: 0 * values,
}
SHIFTS = DESIGNED_WITH | HELD_BACK


def shifted(flights, shift, channels):
    """A copy of the flights with these channels changed."""
    changed, random = flights.copy(deep=True), np.random.default_rng(0)
    for name in channels:
        column = changed["signal"].values[:, flights.indexes["channel"].get_loc(name)]
        spread = column.std()
        for values in np.split(column, flights["first_obs"].values[1:]):
            values[:] = SHIFTS[shift](values, spread, random)
    return changed


def fitted(draws, **options):
    """A classifier without gaze for each draw of exemplars."""
    return [hk.StageClassifier(channels=NO_GAZE, **options).fit(known, "stage") for known in draws]


def outcome(classifiers, flights):
    """The mean accuracy, and the mean share of the flights that are flagged as unlike."""
    results = [classifier.classify(flights) for classifier in classifiers]
    right = [result["stage"].values == flights["stage"].values for result in results]
    return np.mean(right), np.mean([result["unlike"].values for result in results])
