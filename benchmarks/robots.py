"""The benchmarks of features, clusters and samples."""

from pathlib import Path

import h5py
import numpy as np
from scipy.spatial.distance import cdist
from scipy.stats import ks_2samp

import hpckit as hk
from benchmarks.harness import heading, memory, ratio, row, seconds, series_of, walks

POOL = Path(hk.__file__).with_name("example_pool") / "pool.hdf5"


def write_episodes(path, count, steps=None):
    """Copies of the example pool's episodes, each at its own pace and a little to one side."""
    random = np.random.default_rng(0)
    with h5py.File(POOL) as pool, h5py.File(path, "w") as file:
        demos = [
            {name: stream[:] for name, stream in demo["obs"].items()}
            for demo in pool["data"].values()
        ]
        file.create_group("data").attrs.update(pool["data"].attrs)
        for number in range(count):
            arrays = demos[number % len(demos)]
            length, pace = len(arrays["object"]), random.uniform(0.8, 1.25)
            rows = np.linspace(0, 1, steps or round(length * pace)) ** pace * (length - 1)
            for name, values in arrays.items():
                shift = random.normal(0, 0.003, values.shape[1]) * name.endswith(("pos", "object"))
                file[f"data/demo_{number}/obs/{name}"] = (
                    values[rows.round().astype(int)] + shift
                ).astype("f4")


def features(bench):
    heading("Features", "Work", "Time", "Episodes a second", "Peak MB")
    for count in map(bench.count, (2000, 20_000)):
        write_episodes(source := bench.folder / "episodes.hdf5", count, 160)
        hk.write(source, store := bench.folder / "episodes.zarr", overwrite=True)
        for label, path in [("a store", store), ("HDF5", source)][: 1 + (count <= 2000)]:
            bench.use_files([path])
            run = bench.time("hpckit_features")
            row(
                f"{count:,} x 160, from {label}",
                seconds(run),
                f"{count / run.seconds:,.0f}",
                memory(run),
            )


def medoids(bench):
    columns = "hpckit", "kmedoids", "Ratio", "Our loss against its: mean / worst"
    heading("k-medoids, 5 seeds", "Matrix", "k", *columns)
    random = np.random.default_rng(0)
    for size, k in (100, 6), (636, 6), (3000, 10), (3000, 50), (10_000, 10):
        count = max(k + 1, bench.count(size))
        points = 2 * random.normal(size=(12, 5))[random.integers(12, size=count)] + random.normal(
            size=(count, 5)
        )
        for name in ("DTW", "blobs")[: 1 + (size == 3000)]:
            matrix = hk.dtw_matrix(walks(count, 30, 2)) if name == "DTW" else cdist(points, points)
            np.save(bench.folder / "matrix.npy", matrix)
            bench.use_files([bench.folder / "matrix.npy"])
            ours, peer = (bench.time(name, k=k, seeds=5) for name in ("hpckit_medoids", "kmedoids"))
            excess = ours.values / peer.values - 1
            row(
                f"{size:,}, {name}",
                k,
                seconds(ours),
                seconds(peer),
                ratio(peer, ours),
                f"{excess.mean():+.2%} / {excess.max():+.2%}",
            )


def pipeline(bench):
    heading("636 episodes to 6 clusters", "Work", "Time", "Against the peer", "Loss")
    write_episodes(source := bench.folder / "episodes.hdf5", max(12, bench.count(636)))
    bench.use_series(series_of(hk.features(source)))
    peer = bench.time("dtaidistance_pipeline", k=6)
    row(
        "dtaidistance and kmedoids, from the series, 1 core",
        seconds(peer),
        "",
        f"{peer.values:.1f}",
    )
    bench.use_files([source])
    ours = bench.time("hpckit_pipeline", k=6)
    row(
        "hpckit in Python, from HDF5, 1 core",
        seconds(ours),
        ratio(peer, ours),
        f"{ours.values:.1f}",
    )
    flags = "--json", "--no-progress"
    first = bench.command("features", source, "-o", "f.zarr", *flags)
    both = bench.command("cluster", "f.zarr", "-k", 6, "-o", "c.zarr", *flags)
    both.seconds += first.seconds
    row("The two commands, to stores, all cores", seconds(both), "", f"{both.values['loss']:.1f}")
    again = bench.command(
        "cluster",
        "f.zarr",
        "-k",
        6,
        "--criteria",
        "safety=2,efficiency=1,quality=1",
        "-o",
        "w.zarr",
        *flags,
    )
    row("cluster again, with other weights", seconds(again), "", "")


def streamed(bench):
    columns = "Sample", "Time", "Peak MB", "Loss against the whole matrix's"
    heading("Clustering from a sample, k = 10", "Random walks of 160 x 8", *columns)

    def cluster(*flags):
        return bench.command(
            "cluster",
            "x.zarr",
            "-k",
            10,
            "-o",
            "c.zarr",
            "--overwrite",
            "--json",
            "--no-progress",
            *flags,
        )

    hk.write(walks(count := bench.count(8000), 160, 8), bench.folder / "x.zarr")
    whole = cluster()
    row(f"{count:,}", "none", seconds(whole), memory(whole), "")
    for size in max(10, count // 25), count // 2:
        run = cluster("--sample-size", size)
        row(
            f"{count:,}",
            f"{size:,}",
            seconds(run),
            memory(run),
            f"{run.values['loss'] / whole.values['loss'] - 1:+.2%}",
        )
    if bench.shrink == 1:
        hk.write(walks(100_000, 160, 8), bench.folder / "x.zarr", overwrite=True)
        run = cluster()
        row("100,000", "4,000", seconds(run), memory(run), "")


def samples(bench):
    columns = (
        "hpckit sample",
        "Random within clusters",
        "Uniform",
        "Uniform samples that miss a cluster",
    )
    heading("Mean Kolmogorov-Smirnov distance from the whole, 20 seeds", "Sample of 636", *columns)
    write_episodes(source := bench.folder / "episodes.hdf5", max(120, bench.count(636)))
    whole = hk.features(source)
    clusters, random = hk.cluster(whole, 6)["cluster"].values, np.random.default_rng(0)
    whole["nothing"] = "trajectory", np.zeros(len(clusters))
    names = list(whole.attrs["features"])

    def distance(sample):
        return np.mean([ks_2samp(sample[n], whole[n], method="asymp").statistic for n in names])

    for n in 10, 30, 100:
        seeds = range(bench.count(20))
        ours = [hk.sample(whole, n, clusters=clusters, seed=seed) for seed in seeds]
        strata = [
            hk.sample(whole, n, clusters=clusters, seed=seed, balance="nothing") for seed in seeds
        ]
        draws = [random.choice(len(clusters), n, replace=False) for _ in seeds]
        means = (
            np.mean(list(map(distance, samples)))
            for samples in (ours, strata, [hk.select(whole, d) for d in draws])
        )
        row(
            n,
            *(f"{mean:.3f}" for mean in means),
            f"{np.mean([len(set(clusters[d])) < 6 for d in draws]):.0%}",
        )


SUITES = features, medoids, pipeline, streamed, samples
