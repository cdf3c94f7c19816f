"""A sample that covers every cluster and keeps the distributions of the features.

Clusters get places in proportion to their sizes, and at least one. The draw within each is then
improved by swaps, which bring the sample's share below each of a feature's quantiles nearer to the
whole's.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hpckit.clustering.options import SampleOptions
from hpckit.errors import HpckitError
from hpckit.store.trajectories import SAMPLE, Trajectories

_QUANTILES = np.linspace(0, 1, 25)
_SWEEPS, _RIVALS, _MOST_SWAPS, _MOST_VARIABLES = 4, 64, 20_000, 200
_UNIFORM_DRAWS = 200


def places(sizes: np.ndarray, n: int) -> np.ndarray:
    """One each, and the rest by Webster's method."""
    given = np.ones_like(sizes)
    for _ in range(n - len(sizes)):
        given[np.argmax(np.where(given < sizes, sizes / (given + 0.5), 0))] += 1
    return given


def sampled(
    trials: Trajectories, labels: np.ndarray | None, options: SampleOptions
) -> Trajectories:
    """In their stored order, with their `cluster`, and with how well they match as an attribute."""
    codes = (
        np.zeros(len(trials), np.int64)
        if labels is None
        else np.unique(labels, return_inverse=True)[1]
    )
    sizes, n = np.bincount(codes), options.n
    if n > len(trials):
        raise HpckitError(f"n is {n:,}, and there are only {len(trials):,} trajectories.")
    if n < len(sizes):
        raise HpckitError(f"n is {n:,}, and it must cover the {len(sizes):,} clusters.")
    random, values = np.random.default_rng(options.seed), _balanced(trials, options)
    strata = np.split(np.argsort(codes, kind="stable"), sizes.cumsum()[:-1])
    drawn = [
        random.permutation(stratum)[:count]
        for stratum, count in zip(strata, places(sizes, n), strict=True)
    ]
    rows = np.concatenate(drawn)
    if values:
        _improve(rows, [strata[code] for code in codes[rows]], values, random)
    rows.sort()

    uniform = [random.choice(len(trials), n, replace=False) for _ in range(_UNIFORM_DRAWS)]
    record = {
        "n": n,
        "of": len(trials),
        "seed": options.seed,
        "clusters": {}
        if labels is None
        else dict(zip(map(str, np.unique(labels)), sizes.tolist(), strict=True)),
        "match": {name: _match(column, rows, uniform) for name, column in values.items()},
    }
    variables = dict(trials.variables)
    if labels is not None:
        if "cluster" in variables and not np.array_equal(variables["cluster"], labels):
            variables["source_cluster"] = variables["cluster"]
        variables["cluster"] = labels
    return trials.replace(variables=variables, attrs={**trials.attrs, SAMPLE: record}).take(rows)


def _balanced(trials: Trajectories, options: SampleOptions) -> dict[str, np.ndarray]:
    """The variables to match. A missing value counts as the largest, so its share is kept too."""
    values = trials.numbers(options.balance)
    if len(values) > _MOST_VARIABLES:
        raise HpckitError(
            f"A sample balances up to {_MOST_VARIABLES} variables. Choose with --balance."
        )
    return {name: np.where(np.isnan(column), np.inf, column) for name, column in values.items()}


def _improve(
    rows: np.ndarray,
    strata: list[np.ndarray],
    values: Mapping[str, np.ndarray],
    random: np.random.Generator,
) -> None:
    """Swap each of `rows` in turn for the best of a few others from its stratum."""
    table = np.column_stack(list(values.values()))
    marks = np.quantile(table, _QUANTILES[1:-1], axis=0, method="lower")
    wanted = np.array([(table <= mark).mean(axis=0) for mark in marks]).ravel()

    def below(positions: np.ndarray) -> np.ndarray:
        return (table[positions, None] <= marks).reshape(len(positions), -1)

    excess = (
        sum(below(part).sum(axis=0) for part in np.array_split(rows, 1 + len(rows) // 1000))
        - len(rows) * wanted
    )
    taken = np.zeros(len(table), bool)
    taken[rows] = True
    for slot in np.concatenate([random.permutation(len(rows)) for _ in range(_SWEEPS)])[
        :_MOST_SWAPS
    ]:
        rivals = strata[slot][random.integers(len(strata[slot]), size=_RIVALS)]
        rivals = np.append(rows[slot], rivals[~taken[rivals]])
        after = below(rivals) + (excess - below(rivals[:1]))
        best = np.vecdot(after, after).argmin()
        taken[rows[slot]], taken[rivals[best]] = False, True
        rows[slot], excess = rivals[best], after[best]


def _match(values: np.ndarray, rows: np.ndarray, uniform: list[np.ndarray]) -> dict[str, Any]:
    """The Kolmogorov-Smirnov distance from the whole: the sample's, and uniform ones' mean."""
    whole, steps = np.sort(values), np.arange(len(rows) + 1) / len(rows)

    def distance(positions: np.ndarray) -> float:
        sampled = np.sort(values[positions])
        before, upto = (
            np.searchsorted(whole, sampled, side) / len(whole) for side in ("left", "right")
        )
        return float(max((steps[1:] - upto).max(), (before - steps[:-1]).max(), 0))

    known = whole[np.isfinite(whole)]
    return {
        "sample": distance(rows),
        "uniform": float(np.mean(list(map(distance, uniform)))),
        "quantiles": np.quantile(known, np.linspace(0, 1, 101), method="lower").tolist()
        if len(known)
        else [],
    }
