"""The peers and baselines. Each imports what it needs, since they do not share one environment."""

import numpy as np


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


def numpy_path(x, sigma, length):
    """The same, with its resampling."""
    return lambda: np.sqrt(2 - 2 * rbf_kernel(x, sigma, length)())


def aeon_search(x, y=None, window=None):
    """Its nearest-neighbour classifier is this matrix and a partial sort."""
    return row_minima(aeon(x, y, window), y is None)


def dtaidistance_matrix_search(x, y=None, window=None):
    return row_minima(dtaidistance(x, y, window), y is None)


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


def row_minima(matrix, within):
    def run():
        values = np.array(matrix())
        if within:
            np.fill_diagonal(values, np.inf)
        return values.min(axis=1)

    return run


def hyppo(x, y, permutations):
    from hyppo.ksample import MMD

    # Its statistic needs four samples, and the warm-up has three.
    x, y = (np.reshape(side * (1 + (len(side) < 4)), (-1, side[0].size)) for side in (x, y))
    return lambda: MMD().test(x, y, reps=permutations, auto=False, random_state=0).pvalue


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


def numpy_simulate(x, participants):
    """All participants in step, for 20 flights of 500 steps. It keeps nothing."""
    return numpy_flights(x, 20 * participants, participants)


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


def h5py_alone(paths):
    """It only reads the episodes."""
    import h5py

    def run():
        with h5py.File(paths[0]) as file:
            return len(
                [[stream[:] for stream in demo["obs"].values()] for demo in file["data"].values()]
            )

    return run


def dtaidistance_cluster(x, k):
    from kmedoids import fasterpam

    matrix = dtaidistance(x)
    return lambda: fasterpam(matrix(), k, n_cpu=1, random_state=0).loss


def kmedoids(paths, k, seeds):
    from kmedoids import fasterpam

    matrix = np.load(paths[0])

    def run():
        np.random.seed(0)  # noqa: NPY002 (it draws its starts from the global state)
        return [fasterpam(matrix, k, n_cpu=1).loss for _ in range(seeds)]

    return run


def dtaidistance_pipeline(x, k):
    """It is handed the criterion series, and only its distances and clusters are timed."""
    from kmedoids import fasterpam

    spread = np.concatenate(x).std(axis=0)
    scaled = [steps / np.where(spread > 0, spread, 1) for steps in x]
    criteria = slice(7), slice(7, 15), slice(15, None)
    runs = [
        dtaidistance([np.ascontiguousarray(steps[:, columns]) for steps in scaled])
        for columns in criteria
    ]

    def run():
        total = sum(
            matrix / (matrix.sum() / (matrix.size - len(matrix)))
            for matrix in (run() for run in runs)
        )
        return fasterpam(total / 3, min(k, len(x)), n_cpu=1, random_state=0).loss

    return run


def named_labels(paths):
    import pandas as pd

    with np.load(paths[0]) as stored:
        columns = {name: stored[name] for name in stored}
    names = np.array(
        [f"item {k}" for k in range(max(columns["left"].max(), columns["right"].max()) + 1)], object
    )
    table = pd.DataFrame(columns).assign(left=names[columns["left"]], right=names[columns["right"]])
    return table.assign(winner=np.array(["left", "tie", "right"], object)[columns["winner"]])


def evalica(paths):
    import evalica

    table, winner = named_labels(paths), evalica.Winner
    winners = table["winner"].map({"left": winner.X, "tie": winner.Draw, "right": winner.Y})
    return lambda: np.log(evalica.bradley_terry(table["left"], table["right"], winners).scores)


def noisy_bradley_terry(paths):
    """It has no ties, so they are left out."""
    from crowdkit.aggregation import NoisyBradleyTerry

    table = named_labels(paths).query("winner != 'tie'").rename(columns={"labeler": "worker"})
    table = table.assign(label=table["left"].where(table["winner"] == "left", table["right"]))
    return lambda: NoisyBradleyTerry().fit_predict(table.astype(object))


def read_csv(paths):
    import pandas as pd

    return lambda: [pd.read_csv(path) for path in paths] and None


def pandas_to_zarr(paths):
    """The same store by hand, with no check and no sorting."""
    import pandas as pd
    import xarray as xr

    def run():
        table = pd.read_csv(paths[0])
        lengths = table.groupby(["participant", "trial"], sort=False).size().to_numpy()
        signal = ("obs", "channel"), table.iloc[:, 3:].to_numpy()
        variables = {
            "signal": signal,
            "time": ("obs", table["time"].to_numpy()),
            "n_steps": ("trajectory", lengths),
        }
        plain = {name: {"compressors": None} for name in variables}
        xr.Dataset(variables).to_zarr(
            f"{paths[0]}-by-hand", mode="w", encoding=plain, consolidated=False
        )

    return run


def plain_loop(x, design, replicates):
    import runpy

    once, random = runpy.run_path(design.rpartition(":")[0])["design"], np.random.default_rng(0)
    return lambda: [
        np.mean([once(random, 20, effect)["score"][1] < 0.05 for _ in range(replicates)])
        for effect in (0.5, 0)
    ]


def plain_export(paths, run, source):
    import xarray as xr

    return lambda: (
        xr.open_zarr(paths[0], consolidated=False)["distance"].to_pandas().to_csv(f"{paths[0]}.csv")
    )


def plain_report(paths, run, source):
    """One picture, as PNG and as SVG."""
    import xarray as xr
    from matplotlib.figure import Figure

    def draw():
        figure, matrix = Figure(), xr.open_zarr(paths[0], consolidated=False)["distance"].values
        figure.colorbar(figure.subplots().imshow(matrix))
        for suffix in "png", "svg":
            figure.savefig(f"{paths[0]}.{suffix}")

    return draw
