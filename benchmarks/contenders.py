"""Time one contender on one input, in a process of its own that is pinned to one CPU.

Usage: python contenders.py NAME INPUT RESULT OPTIONS ONCE. The peers' environment runs this too, so
each contender imports what it needs. A contender prepares its input and returns the call to time.
"""

import json
import os
import sys
import time
from pathlib import Path

import numpy as np


def hpckit_dtw(x, y=None, **options):
    import hpckit as hk

    return lambda: hk.dtw_matrix(x, y, threads=1, **options).values


def dtaidistance(x, y=None, window=None, use_pruning=False):
    from dtaidistance import dtw, dtw_ndim

    options = {"window": None if window is None else window + 1, "use_pruning": use_pruning}
    series, module = [*x, *(y or [])], dtw_ndim
    if x[0].shape[1] == 1:
        series, module = [steps.ravel() for steps in series], dtw
    if y:
        options |= {"block": ((0, len(x)), (len(x), len(series))), "compact": True}
    return lambda: np.reshape(module.distance_matrix(series, use_c=True, **options), (len(x), -1))


def dtaidistance_pruned(x, y=None, window=None):
    return dtaidistance(x, y, window, use_pruning=True)


def aeon(x, y=None, window=None):
    from aeon.distances import dtw_pairwise_distance

    share = None if window is None else window / np.mean([len(steps) for steps in x])
    x, y = ([np.ascontiguousarray(steps.T) for steps in side] if side else None for side in (x, y))
    return lambda: np.sqrt(dtw_pairwise_distance(x, y, window=share))


def tsdistances(x, y=None):
    # Its public wrapper takes only equal lengths.
    from tsdistances import tsdistances as rust

    x, y = ([steps.ravel().tolist() for steps in side] if side else None for side in (x, y))
    return lambda: np.sqrt(rust.dtw(x, y, 1.0, False, "cpu"))


def hpckit_mmd(x, **options):
    import hpckit as hk

    return lambda: hk.mmd_matrix(x, scale=None, threads=1, **options).values


def numpy_states(x, sigma, embedding):
    """One GEMM gives the exponent, on blocks that stay in cache. It does the upper half."""

    def run():
        steps, starts = np.concatenate(x) / sigma, np.cumsum([0, *map(len, x)])
        half, ones = (steps**2).sum(axis=1, keepdims=True) / 2, np.ones((len(steps), 1))
        left, right = np.hstack([steps, -half, -ones]), np.hstack([steps, ones, half]).T.copy()
        sums, scratch = np.zeros((len(x), len(x))), np.empty(3 * np.diff(starts).max() ** 2)
        for a in range(len(x)):
            for b in range(a, len(x), 3):
                bounds = starts[b : b + 4]
                block = scratch[: len(x[a]) * (bounds[-1] - bounds[0])].reshape(len(x[a]), -1)
                np.matmul(
                    left[starts[a] : starts[a + 1]], right[:, bounds[0] : bounds[-1]], out=block
                )
                columns = np.exp(block, out=block).sum(axis=0)
                sums[a, b : b + 3] = np.add.reduceat(columns, bounds[:-1] - bounds[0])
        means = (sums + np.triu(sums, 1).T) / np.outer(np.diff(starts), np.diff(starts))
        return np.sqrt(np.maximum(np.add.outer(means.diagonal(), means.diagonal()) - 2 * means, 0))

    return run


def rbf_kernel(x, sigma, length):
    """It is handed the paths ready resampled, and only its kernel is timed."""
    from sklearn.metrics.pairwise import rbf_kernel

    paths = np.empty((len(x), length, x[0].shape[1]))
    for path, steps in zip(paths, x, strict=True):
        at = np.linspace(0, len(steps) - 1, length)
        path.T[:] = [np.interp(at, np.arange(len(steps)), channel) for channel in steps.T]
    return lambda: rbf_kernel(paths.reshape(len(x), -1), gamma=0.5 / sigma**2)


def hpckit_neighbors(x, y=None, **options):
    import hpckit as hk

    x, y = (_stacked(side) if side else None for side in (x, y))
    return lambda: hk.neighbors(x, y, threads=1, **options)["distance"].values[:, 0]


def hpckit_matrix_search(x, y=None, **options):
    return _least(hpckit_dtw(_stacked(x), _stacked(y) if y else None, **options), y is None)


def aeon_search(x, y=None, window=None):
    """Its nearest-neighbour classifier is this matrix and a partial sort."""
    return _least(aeon(x, y, window), y is None)


def dtaidistance_matrix_search(x, y=None, window=None):
    return _least(dtaidistance(x, y, window), y is None)


def dtaidistance_search(x, y=None, window=None, use_lb=True):
    """With early abandoning and, for one channel, LB_Keogh."""
    from dtaidistance.subsequence.subsequencesearch import SubsequenceSearch

    several, k = x[0].shape[1] > 1, 1 if y else 2
    x, y = ([steps if several else steps.ravel() for steps in side] for side in (x, y or x))
    options = {"use_c": True} | ({} if window is None else {"window": window + 1})
    flags = {"use_lb": use_lb and not several, "use_ndim": several}
    return lambda: [SubsequenceSearch(q, y, dict(options), **flags).align(k)[-1][0] for q in x]


def wildboar(x, y=None, window=None):
    """It takes one channel and one length."""
    from wildboar.distance import argmin_distance

    queries, others = (np.array(side)[..., 0] for side in (x, y or x))
    share = 1 if window is None else min(1, (window + 1.5) / queries.shape[1])
    options = {"metric": "dtw", "metric_params": {"r": share}, "k": 1 if y else 2}
    return lambda: argmin_distance(queries, others, return_distance=True, **options)[1].max(axis=1)


def _stacked(series):
    return np.array(series) if len(set(map(len, series))) == 1 else series


def _least(matrix, within):
    def run():
        values = np.array(matrix())
        if within:
            np.fill_diagonal(values, np.inf)
        return values.min(axis=1)

    return run


def hpckit_test(x, y, permutations):
    import hpckit as hk

    data = hk.from_arrays([*x, *y], group=np.arange(len(x) + len(y)) < len(x))
    options = {"length": len(x[0]), "scale": None, "permutations": permutations, "threads": 1}
    return lambda: hk.mmd_test(data, by="group", **options)["pvalue"].item()


def hyppo(x, y, permutations):
    from hyppo.ksample import MMD

    # Its statistic needs four samples, and the warm-up has three.
    x, y = (np.reshape(side * (1 + (len(side) < 4)), (-1, side[0].size)) for side in (x, y))
    return lambda: MMD().test(x, y, reps=permutations, auto=False, random_state=0).pvalue


def hpckit_flights(x, participants, recorded):
    """The whole protocol, with or without the flights' steps. Returns their number."""
    from hpckit.engine.engine import Engine
    from hpckit.engine.options import ComputeOptions
    from hpckit.quadrotor.options import Setup
    from hpckit.quadrotor.simulation import Experiment

    def run():
        with Engine(ComputeOptions(threads=1)) as engine:
            labels, steps = Experiment(Setup(), participants, 20, 0).trajectories(engine)
        return sum(len(times) for _, times in steps) if recorded else labels.lengths.sum()

    return run


def numpy_flights(x, participants, together):
    """The plant under its regulator alone, with noise, which is less than a pilot does."""
    gain = np.array(
        [[0.0018, 0.0403, 0.0355, 0.0042, 0.1257, -0.0077], [0.0184, 0, 0.5078, 0.047, 0, -0.0719]]
    )
    a, b, random = np.zeros((6, 3)), np.zeros((2, 3)), np.random.default_rng(0)
    a[2, 0], a[4, 1], a[2, 2], a[5, 2], b[0, 1], b[1, 2] = 9.8, -0.1, -1, -30, 1 / 0.35, 20

    def run():
        for _ in range(participants // together):
            state = np.tile([15.0, 28, 0, 0, 0, 0], (together, 1))
            for noise in random.normal(0, 0.1, (500, together, 2)):
                inputs = np.clip(noise - state @ gain.T, -1, 1)
                state[:, 3:] += 0.05 * (state @ a + inputs @ b)
                state[:, :3] += 0.05 * state[:, 3:]
        return participants // together * together * 500

    return run


def hpckit_classify(x, y, singly=False, **options):
    """`y` are the exemplars."""
    import hpckit as hk

    classifier = hk.StageClassifier(**options).fit(y, 1 + np.arange(len(y)) % 4)
    if singly:
        return lambda: [
            classifier.classify(hk.from_arrays([steps], landing="safe"))["stage"].item()
            for steps in x
        ]
    trials = hk.from_arrays(x)
    return lambda: classifier.predict(trials, threads=1)


def numpy_classify(x, y):
    """The paper's rule with np.interp and scikit-learn's kernel."""
    from sklearn.metrics.pairwise import rbf_kernel

    def flat(steps):
        at, known = np.linspace(0, len(steps) - 1, 1000), np.arange(len(steps))
        path = np.concatenate([np.interp(at, known, channel) for channel in steps.T])
        return (path - path.mean()) / path.std()

    known, members = np.array([flat(steps) for steps in y]), np.eye(4)[np.arange(len(y)) % 4]
    members = members[:, members.any(axis=0)] / members.sum(axis=0)[members.any(axis=0)]
    within = np.diag(members.T @ rbf_kernel(known, gamma=1 / 1250) @ members)

    def stages(batch):
        kernel = rbf_kernel(np.array([flat(steps) for steps in batch]), known, gamma=1 / 1250)
        return 1 + np.argmin(within - 2 * kernel @ members, axis=1)

    return lambda: np.concatenate([stages(x[k : k + 128]) for k in range(0, len(x), 128)])


def hpckit_features(paths):
    """From a store to a store."""
    from hpckit.engine.options import ComputeOptions
    from hpckit.workflow.actions import perform_alone
    from hpckit.workflow.steps import FeaturesStep

    step, output = FeaturesStep(run="features", source=paths), Path(f"{paths[0]}-features")
    return lambda: perform_alone(step, output, ComputeOptions(threads=1), True)["trajectories"]


def hpckit_medoids(paths, k, seeds):
    import hpckit as hk

    matrix, options = np.load(paths[0]), {"metric": "precomputed", "threads": 1}
    return lambda: [hk.cluster(matrix, k, seed=s, **options)["loss"].item() for s in range(seeds)]


def kmedoids(paths, k, seeds):
    from kmedoids import fasterpam

    matrix = np.load(paths[0])

    def run():
        np.random.seed(0)  # noqa: NPY002 (it draws its starts from the global state)
        return [fasterpam(matrix, k, n_cpu=1).loss for _ in range(seeds)]

    return run


def hpckit_pipeline(paths, k):
    import hpckit as hk

    return lambda: hk.cluster(hk.features(paths, threads=1), k, threads=1)["loss"].item()


def dtaidistance_pipeline(x, k):
    """It is handed the criterion series, and only its distances and clusters are timed."""
    from kmedoids import fasterpam

    spread = np.concatenate(x).std(axis=0)
    scaled = [steps / np.where(spread > 0, spread, 1) for steps in x]
    criteria = slice(7), slice(7, 15), slice(15, None)
    runs = [
        dtaidistance([np.ascontiguousarray(steps[:, own]) for steps in scaled]) for own in criteria
    ]

    def run():
        total = sum(own / (own.sum() / (own.size - len(own))) for own in (run() for run in runs))
        return fasterpam(total / 3, min(k, len(x)), n_cpu=1, random_state=0).loss

    return run


def _labels(paths):
    import pandas as pd

    with np.load(paths[0]) as stored:
        columns = {name: stored[name] for name in stored}
    names = np.array(
        [f"item {k}" for k in range(max(columns["left"].max(), columns["right"].max()) + 1)], object
    )
    table = pd.DataFrame(columns).assign(left=names[columns["left"]], right=names[columns["right"]])
    return table.assign(winner=np.array(["left", "tie", "right"], object)[columns["winner"]])


def _by_number(scores):
    return scores.to_numpy()[np.argsort([int(name[5:]) for name in scores.index])]


def hpckit_rank(paths, **options):
    import hpckit as hk

    table = _labels(paths)
    return lambda: hk.fit_preferences(table, threads=1, **options)["score"].to_series()


def evalica(paths):
    import evalica

    table, winner = _labels(paths), evalica.Winner
    winners = table["winner"].map({"left": winner.X, "tie": winner.Draw, "right": winner.Y})
    return lambda: np.log(evalica.bradley_terry(table["left"], table["right"], winners).scores)


def noisy_bradley_terry(paths):
    """It has no ties, so they are left out."""
    from crowdkit.aggregation import NoisyBradleyTerry

    table = _labels(paths).query("winner != 'tie'").rename(columns={"labeler": "worker"})
    table = table.assign(label=table["left"].where(table["winner"] == "left", table["right"]))
    return lambda: NoisyBradleyTerry().fit_predict(table.astype(object))


def hpckit_import(paths):
    import hpckit as hk

    return lambda: hk.write(paths, f"{paths[0]}.zarr", overwrite=True)


def read_csv(paths):
    import pandas as pd

    return lambda: [pd.read_csv(path) for path in paths] and None


def peak_memory(pid="self"):
    """Not getrusage, whose figure includes the parent's memory at the fork. Linux only."""
    try:
        with open(f"/proc/{pid}/status") as status:
            return int(status.read().split("VmHWM:")[1].split()[0]) * 1024
    except (OSError, IndexError):
        return 0


def main(name, source, result, options, once):
    with np.load(source) as stored:
        if "paths" in stored:
            inputs = warm_up = [stored["paths"].tolist()]
        else:
            sides = [side for side in "xy" if side in stored]
            inputs = [np.split(stored[side], stored[f"{side}_ends"][:-1]) for side in sides]
            warm_up = [[steps[:200] for steps in side[:3]] for side in inputs]
    contender, options = globals()[name], json.loads(options)
    if not once:
        contender(*warm_up, **options)()
    call, seconds = contender(*inputs, **options), []
    # A first run can still compile what the small warm-up did not need.
    while sum(seconds) < (8 if len(seconds) < 2 else 3) and len(seconds) < (1 if once else 7):
        start = time.perf_counter()
        values = call()
        seconds.append(time.perf_counter() - start)
    peak = peak_memory()
    values = _by_number(values) if hasattr(values, "iloc") else values
    np.savez(result, seconds=min(seconds), peak=peak, values=np.nan if values is None else values)


if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    main(*sys.argv[1:])
