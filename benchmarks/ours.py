"""hpckit's contenders. Each prepares its input and returns the call to time."""

from pathlib import Path

import numpy as np

import hpckit as hk
from benchmarks.peers import named_labels, row_minima


def hpckit_dtw(x, y=None, **options):
    return lambda: hk.dtw_matrix(x, y, threads=1, **options).values


def hpckit_mmd(x, **options):
    return lambda: hk.mmd_matrix(x, scale=None, threads=1, **options).values


def hpckit_neighbors(x, y=None, **options):
    x, y = (_stacked(side) if side else None for side in (x, y))
    return lambda: hk.neighbors(x, y, threads=1, **options)["distance"].values[:, 0]


def hpckit_matrix_search(x, y=None, **options):
    return row_minima(hpckit_dtw(_stacked(x), _stacked(y) if y else None, **options), y is None)


def _stacked(series):
    return np.array(series) if len(set(map(len, series))) == 1 else series


def hpckit_test(x, y, permutations):
    data = hk.from_arrays([*x, *y], group=np.arange(len(x) + len(y)) < len(x))
    options = {"length": len(x[0]), "scale": None, "permutations": permutations, "threads": 1}
    return lambda: hk.mmd_test(data, by="group", **options)["pvalue"].item()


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


def hpckit_simulate(x, participants):
    return lambda: hk.simulate("quadrotor", participants=participants, threads=1).sizes["obs"]


def hpckit_paper_rule(x, y):
    return hpckit_classify(x, y, preset="paper")


def hpckit_classify(x, y, singly=False, **options):
    """`y` are the exemplars."""
    classifier = hk.StageClassifier(**options).fit(y, 1 + np.arange(len(y)) % 4)
    if singly:
        return lambda: [
            classifier.classify(hk.from_arrays([steps], landing="safe"))["stage"].item()
            for steps in x
        ]
    trials = hk.from_arrays(x)
    return lambda: classifier.predict(trials, threads=1)


def hpckit_features(paths):
    """From a store to a store."""
    from hpckit.engine.options import ComputeOptions
    from hpckit.manipulation.analysis import Features
    from hpckit.workflow.performing import perform_alone

    step, output = Features(source=paths), Path(f"{paths[0]}-features")
    return lambda: perform_alone(step, output, ComputeOptions(threads=1), True)["trajectories"]


def hpckit_cluster(x, k):
    return lambda: hk.cluster(x, k, scale=None, threads=1)["loss"].item()


def hpckit_sample(paths):
    return lambda: hk.sample(paths[0], 30).sizes["obs"]


def hpckit_medoids(paths, k, seeds):
    matrix, options = np.load(paths[0]), {"metric": "precomputed", "threads": 1}
    return lambda: [hk.cluster(matrix, k, seed=s, **options)["loss"].item() for s in range(seeds)]


def hpckit_pipeline(paths, k):
    return lambda: hk.cluster(hk.features(paths, threads=1), k, threads=1)["loss"].item()


def hpckit_rank(paths, **options):
    table = named_labels(paths)
    return lambda: hk.fit_preferences(table, threads=1, **options)["score"].to_series()


def hpckit_scores(paths):
    return hpckit_rank(paths, intervals=False)


def hpckit_import(paths):
    return lambda: hk.write(paths, f"{paths[0]}.zarr", overwrite=True)


def hpckit_study(x, design, replicates):
    options = {"fixed": {"n": 20, "effect": 0.5}, "null_with": {"effect": 0}, "threads": 1}
    return lambda: hk.study(design, replicates=replicates, **options)["power"].values


def hpckit_step(paths, run, source):
    job = {"output": f"{paths[0]}-{run}", "steps": {"only": {"run": run, "source": paths[0]}}}
    return lambda: len(hk.run(job, overwrite=True, threads=1))
