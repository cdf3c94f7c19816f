"""Two-sided tests between two groups of participants, as (difference of means, p-value)."""

import numpy as np
from scipy import stats

Test = tuple[float, float]


def _is_testable(first: np.ndarray, second: np.ndarray) -> bool:
    return min(len(first), len(second)) > 1 and bool(np.ptp(first) or np.ptp(second))


def _difference(first: np.ndarray, second: np.ndarray) -> float:
    return first.mean() - second.mean() if len(first) and len(second) else np.nan


def welch(first: np.ndarray, second: np.ndarray) -> Test:
    if not _is_testable(first, second):
        return _difference(first, second), np.nan
    moments = (
        moment
        for group in (first, second)
        for moment in (group.mean(), group.std(ddof=1), len(group))
    )
    return _difference(first, second), stats.ttest_ind_from_stats(*moments, equal_var=False).pvalue


def mann_whitney(first: np.ndarray, second: np.ndarray) -> Test:
    pvalue = stats.mannwhitneyu(first, second).pvalue if _is_testable(first, second) else np.nan
    return _difference(first, second), pvalue
