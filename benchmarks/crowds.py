"""Simulated labelers with a known truth, for the tests and the benchmarks of preferences."""

import heapq

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar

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
        tastes = random.normal(0, taste, (labelers, size))
        gaps += tastes[who, left] - tastes[who, right]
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


def diverse(truth, count, labelers, *, taste=0.0, camp=0.0, careless=0.0, workload=0.0, seed=0):
    """Random pairs for labelers who are drawn from a crowd that differs in lasting ways.

    Each has a `taste` per item. A share are in a `camp` with other scores, and a share are
    `careless`. `workload` is the standard deviation of the logarithm of their numbers of labels.
    """
    random, size = np.random.default_rng(seed), len(truth)
    views = np.where(random.random((labelers, 1)) < camp, np.roll(truth, 1), truth)
    views = views + random.normal(0, taste, (labelers, size))
    views *= np.where(
        random.random((labelers, 1)) < careless, random.choice([0, 0, -1], (labelers, 1)), 1
    )
    shares = random.lognormal(0, workload, labelers)
    who = random.choice(labelers, count, p=shares / shares.sum())
    left = random.integers(size, size=count)
    right = (left + random.integers(1, size, size=count)) % size
    codes = answers(views[who, left] - views[who, right], random)
    return pd.DataFrame({"left": left, "right": right, "winner": _OUTCOMES[codes], "labeler": who})


def judges(count=303, items=6, taste=1.2, seed=0):
    """Many judges with strong tastes, who each compare all pairs of a few items once."""
    random = np.random.default_rng(seed)
    views = np.linspace(-0.8, 0.8, items) + random.normal(0, taste, (count, items))
    left, right = np.tile(np.triu_indices(items, 1), count)
    who = np.arange(count).repeat(len(left) // count)
    codes = answers(views[who, left] - views[who, right], random, tie_odds=0.3)
    return pd.DataFrame({"left": left, "right": right, "winner": _OUTCOMES[codes], "labeler": who})


def held_out_slope(table, **options):
    """The factor on leads that best predicts decided labels that the fit has not seen.

    It is 1 where a lead of d means odds of exp(d), and less where leads are too long.
    """
    folds, leads = np.random.default_rng(0).integers(5, size=len(table)), []
    for fold in range(5):
        fit = hk.fit_preferences(table[folds != fold], intervals=False, **options)
        scores = fit["score"].to_series()
        unseen = table[(folds == fold) & (table["winner"] != "tie")]
        gaps = scores[unseen["left"]].to_numpy() - scores[unseen["right"]].to_numpy()
        leads.append(np.where(unseen["winner"] == "left", gaps, -gaps))
    leads = np.concatenate(leads)
    return minimize_scalar(lambda slope: np.logaddexp(0, -slope * leads).sum(), bounds=(0, 5)).x
