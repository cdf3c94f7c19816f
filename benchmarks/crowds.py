"""Simulated labelers with a known truth, for the tests and the benchmarks of preferences."""

import heapq

import numpy as np
import pandas as pd

import hpckit as hk

CARELESS = "random", "one side", "always ties", "reversed"
_OUTCOMES = np.array(["left", "tie", "right"], object)


def answers(gaps, random, tie_odds=0.0):
    """Codes into left, tie and right, by Davidson's model."""
    odds = np.column_stack([np.exp(gaps / 2), np.full(len(gaps), tie_odds), np.exp(-gaps / 2)])
    return (
        random.random((len(gaps), 1)) * odds.sum(axis=1, keepdims=True) > odds.cumsum(axis=1)
    ).sum(axis=1)


def comparisons(truth, count, labelers=0, *, tie_odds=0.0, careless=0.0, taste=0.0, seed=0):
    """Random pairs. The first labelers are careless in turn, and all have a `taste` per item."""
    random, size = np.random.default_rng(seed), len(truth)
    left, who = random.integers(size, size=count), random.integers(max(1, labelers), size=count)
    right = (left + random.integers(1, size, size=count)) % size
    gaps = truth[left] - truth[right]
    if taste:
        own = random.normal(0, taste, (labelers, size))
        gaps += own[who, left] - own[who, right]
    codes, kind = answers(gaps, random, tie_odds), np.where(who < careless * labelers, who % 4, -1)
    blind = random.integers(3, size=count) if tie_odds else 2 * random.integers(2, size=count)
    codes = np.select([kind == k for k in range(4)], [blind, who // 4 % 2 * 2, 1, 2 - codes], codes)
    table = pd.DataFrame({"left": left, "right": right, "winner": _OUTCOMES[codes]})
    return table.assign(labeler=who) if labelers else table


def pool(size, clusters=6, seed=0):
    """One cluster is a single trajectory, as in the paper."""
    random = np.random.default_rng(seed)
    cluster = np.r_[
        np.arange(clusters), random.integers(min(1, clusters - 1), clusters, size - clusters)
    ]
    features = {f"f{k}": random.normal(size=size) + cluster * (k < 2) for k in range(5)}
    return hk.from_arrays(np.zeros((size, 1)), cluster=random.permutation(cluster), **features)


def label(study, truth, labelers, seed=0, pace=0.35, arrivals=0.0, late=0.0):
    """Take labelers through a study at the same time, each at a lasting pace of their own."""
    random, shown = np.random.default_rng(seed), {}
    paces = 12 * random.lognormal(0, pace, labelers)
    waiting = sorted((random.uniform(0, arrivals), who) for who in range(labelers))
    while waiting:
        now, who = heapq.heappop(waiting)
        if prompt := shown.get(who):
            lead = truth[int(prompt.left)] - truth[int(prompt.right)] + random.logistic()
            study.answer(str(who), prompt, "left" if lead > 0 else "right")
        shown[who] = study.prompt(str(who), now)
        if shown[who]:
            heapq.heappush(
                waiting,
                (now + paces[who] * random.exponential() + 400 * (random.random() < late), who),
            )
    return study


def in_order(result):
    """The scores of items that are named by number, in that order."""
    return result["score"].values[np.argsort(result["item"].values.astype(int))]
