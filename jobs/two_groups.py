"""A design of one's own, for `hpckit study two_groups.py:design`."""

import numpy as np
from scipy import stats


def design(random: np.random.Generator, n: int, effect: float) -> dict:
    """Two groups of n people give one normally distributed score each, with a standard deviation
    of 1. The first group's mean is higher by `effect`. They are compared by Student's t-test.
    """
    # Person by person, so that a larger group has the smaller one's people in it.
    treated, control = random.normal(size=(n, 2)).T
    treated += effect
    return {
        "score": (treated.mean() - control.mean(), stats.ttest_ind(treated, control).pvalue),
        "treated_mean": treated.mean(),
    }
