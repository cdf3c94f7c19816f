"""Each feature at any size: its inputs, its step, its call from Python, and its peers."""

import dataclasses

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.csv

import hpckit as hk
from benchmarks.crowds import comparisons
from benchmarks.flights import exemplars, manual_flights
from benchmarks.harness import series_of, walks
from benchmarks.preferences import use_labels
from benchmarks.robots import write_episodes


@dataclasses.dataclass
class Case:
    label: str
    step: dict
    ours: str
    """The contender that makes the same call from Python."""
    at_hand: list = dataclasses.field(default_factory=list)
    others: list = dataclasses.field(default_factory=list)
    options: dict = dataclasses.field(default_factory=dict)
    """For all the contenders."""


def _stored(bench, x, y=None):
    bench.use_series(x, y)
    sides = {"source": x, "against": y} if y else {"source": x}
    for name, side in sides.items():
        hk.write(side, bench.folder / f"{name}.zarr", overwrite=True)
    return {name: f"{name}.zarr" for name in sides}


def importing(bench, count):
    series = walks(count, 500, 8)
    trial = np.arange(count).repeat([*map(len, series)])
    columns = {"participant": trial // 20, "trial": trial % 20}
    columns["time"] = np.concatenate([np.arange(len(steps)) / 20 for steps in series])
    columns |= {f"c{c}": values for c, values in enumerate(np.concatenate(series).round(5).T)}
    pyarrow.csv.write_csv(pyarrow.table(columns), path := bench.folder / "log.csv")
    bench.use_files([path])
    step = {"run": "import", "source": "log.csv"}
    return Case(f"Import a CSV of {count:,} x 500 x 8", step, "hpckit_import", ["pandas_to_zarr"])


def dtw_of(bench, label, x, y=None):
    others = ["dtaidistance_pruned"]
    if x[0].shape[1] == 1:
        others.append("tsdistances")
    # aeon builds a table of every cell.
    if max(map(len, x)) <= 20_000:
        others.append("aeon")
    step = {"run": "distances", **_stored(bench, x, y)}
    return Case(f"DTW, {label}", step, "hpckit_dtw", ["dtaidistance"], others)


def dtw(bench, count):
    return dtw_of(bench, f"{count:,} x 160 x 8", walks(count, 160, 8))


def _mmd(bench, count, peer, **options):
    step = {"run": "distances", "metric": "mmd", "scale": "none", **options}
    label = f"MMD {options.get('embedding', 'path')}, {count:,} x 160 x 8"
    return Case(
        label, step | _stored(bench, walks(count, 160, 8)), "hpckit_mmd", [peer], [], options
    )


def mmd_states(bench, count):
    return _mmd(bench, count, "numpy_states", embedding="states", sigma=25)


def mmd_path(bench, count):
    return _mmd(bench, count, "numpy_path", length=1000, sigma=1000)


def neighbors(bench, count):
    step = {
        "run": "neighbors",
        "window": 16,
        **_stored(bench, walks(20, 160, 8, 1), walks(count, 160, 8)),
    }
    peers = ["dtaidistance_matrix_search"], ["dtaidistance_search", "aeon_search"]
    return Case(
        f"Neighbours, 20 in {count:,} x 160 x 8", step, "hpckit_neighbors", *peers, {"window": 16}
    )


def compare(bench, count):
    series = list(np.random.default_rng(0).normal(size=(count + 3, 100, 8)).cumsum(axis=1))
    half = count // 2 + 1
    bench.use_series(series[:half], series[half:])
    trials = hk.from_arrays(series, group=np.arange(len(series)) < half)
    hk.write(trials, bench.folder / "source.zarr", overwrite=True)
    step = {
        "run": "compare",
        "source": "source.zarr",
        "by": "group",
        "length": 100,
        "permutations": 999,
    }
    label = f"Group test, {len(series):,} x 100 x 8"
    return Case(label, step, "hpckit_test", [], ["hyppo"], {"permutations": 999})


def simulate(bench, count):
    bench.use_series(walks(1, 3, 1))
    step = {"run": "simulate", "task": "quadrotor", "participants": count}
    label = f"Simulate {20 * count:,} flights"
    return Case(label, step, "hpckit_simulate", ["numpy_simulate"], [], {"participants": count})


def classify(bench, count):
    flights, known = manual_flights(count), exemplars(0)
    bench.use_series(series_of(flights), series_of(known))
    for name, trials in ("source", flights.drop_vars("stage")), ("known", known):
        hk.write(trials, bench.folder / f"{name}.zarr", overwrite=True)
    step = {
        "run": "classify",
        "source": "source.zarr",
        "exemplars": "known.zarr",
        "preset": "paper",
    }
    return Case(f"Classify {20 * count:,} flights", step, "hpckit_paper_rule", ["numpy_classify"])


def features(bench, count):
    write_episodes(path := bench.folder / "episodes.hdf5", count)
    bench.use_files([path])
    step = {"run": "features", "source": path.name}
    return Case(f"Features of {count:,} episodes", step, "hpckit_features", ["h5py_alone"])


def cluster(bench, count):
    step = {"run": "cluster", "k": 3, "scale": "none", **_stored(bench, walks(count, 160, 8))}
    label = f"Cluster {count:,} x 160 x 8"
    return Case(label, step, "hpckit_cluster", ["dtaidistance_cluster"], [], {"k": 3})


def sample(bench, count):
    write_episodes(path := bench.folder / "episodes.hdf5", max(40, count))
    hk.write(hk.features(path), store := bench.folder / "source.zarr", overwrite=True)
    bench.use_files([store])
    step = {"run": "sample", "source": store.name, "n": 30}
    return Case(f"Sample 30 of {count:,}", step, "hpckit_sample")


def rank(bench, count):
    table = comparisons(np.random.default_rng(0).normal(size=count), 100 * count, 0, tie_odds=0.3)
    use_labels(bench, table)
    pd.DataFrame(table).to_csv(bench.folder / "labels.csv", index=False)
    step = {"run": "rank", "source": "labels.csv", "intervals": False}
    return Case(
        f"Rank {count:,} items from {100 * count:,} labels", step, "hpckit_scores", [], ["evalica"]
    )


def study(bench, count):
    bench.use_series(walks(1, 3, 1))
    design = f"{hk.__path__[0]}/workflow/examples/jobs/two_groups.py:design"
    step = {"run": "study", "design": design, "replicates": count}
    step |= {"fixed": ["n=20", "effect=0.5"], "null_with": ["effect=0"]}
    options = {"design": design, "replicates": count}
    return Case(f"Study, 2 x {count:,} t-tests", step, "hpckit_study", ["plain_loop"], [], options)


def _on_a_matrix(bench, count, label, step):
    hk.dtw_matrix(walks(count, 12, 2), out=(path := bench.folder / "matrix.zarr"), overwrite=True)
    bench.use_files([path])
    step |= {"source": path.name}
    return Case(
        f"{label} a matrix of {count:,}", step, "hpckit_step", [f"plain_{step['run']}"], [], step
    )


def export(bench, count):
    return _on_a_matrix(bench, count, "Export", {"run": "export"})


def report(bench, count):
    return _on_a_matrix(bench, count, "Report on", {"run": "report"})
