"""Simulated reaching movements, for the demo and the example jobs."""

import numpy as np

from hpckit.store.trajectories import Trajectories, simulated_trials
from hpckit.store.trajectory_store import Steps

_RATE = 100
# Each style's sideways bulge and wobble, in metres.
STYLES = {"direct": (0.0, 0.003), "curved": (0.07, 0.003), "wavering": (0.01, 0.03)}
_PEOPLE_IN_A_ROW = 4


def simulated_reaches(participants: int, trials: int, seed: int) -> tuple[Trajectories, Steps]:
    """Minimum-jerk reaches of 30 cm. Adding participants leaves the earlier ones as they were."""
    styles = np.array(list(STYLES), object)[
        np.arange(participants) // _PEOPLE_IN_A_ROW % len(STYLES)
    ]
    draws = np.random.default_rng([seed, 0]).random((participants, 1 + trials))
    lengths = (_RATE * (1.2 + 0.8 * draws[:, :1]) * (0.8 + 0.45 * draws[:, 1:])).astype(np.int64)

    def steps() -> Steps:
        for person, (style, counts) in enumerate(zip(styles, lengths, strict=True)):
            random, (bulge, wobble) = np.random.default_rng([seed, 1, person]), STYLES[style]
            step = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
            phase = step / (counts - 1).repeat(counts)
            along = phase**3 * (10 - 15 * phase + 6 * phase**2)
            bulges = random.normal(bulge + random.normal(0, 0.005), 0.005, trials).repeat(counts)
            wobbles = wobble * random.uniform(0.6, 1.4, trials).repeat(counts)
            sideways = bulges * np.sin(np.pi * along) + wobbles * np.sin(4 * np.pi * along)
            values = np.column_stack([0.3 * along, sideways])
            yield values + random.normal(0, 3e-4, values.shape), step / _RATE

    return simulated_trials(lengths, ["x", "y"], {"style": styles.repeat(trials)}), steps()
