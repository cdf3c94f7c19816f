"""The benchmarks. Each prints a Markdown table, and fails if the contenders disagree."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd

import hpckit as hk
from benchmarks import designs, learning, preferences, robots, studies, web, wide
from benchmarks.harness import Timing, heading, memory, ratio, row, seconds, walks

_DTW_COLUMNS = "hpckit", "Fastest peer", "Ratio", "float32 against float64", "Peak MB, ours / peer"


def _dtw_row(bench, label, x, y=None, **options):
    bench.use_series(x, y)
    ours, single = (bench.time("hpckit_dtw", dtype=t, **options) for t in ("float64", "float32"))
    others = ["dtaidistance_pruned", "aeon"]
    if x[0].shape[1] == 1:
        others.append("tsdistances")
    peers = bench.peers(["dtaidistance"], others, **options)
    np.testing.assert_allclose(ours.values, peers[0].values, rtol=1e-12)
    np.testing.assert_allclose(single.values, ours.values, rtol=1e-4)
    best = min(peers, key=lambda peer: peer.seconds)
    peer = f"{best.name.replace('_', ', ')}, {seconds(best)}"
    row(label, seconds(ours), peer, ratio(best, ours), ratio(ours, single), memory(ours, best))


def dtw(bench):
    heading("DTW", "Series x steps x channels", *_DTW_COLUMNS)
    for count, length, channels, band in [
        (320, 160, 1, None),
        (128, 1000, 1, None),
        (320, 160, 8, None),
        (96, 1000, 8, None),
        (256, 160, 14, None),
        (256, 160, 26, None),
        (384, 160, 8, 16),
        (128, 1000, 8, 100),
    ]:
        label = f"{count} x {length:,} x {channels}" + (", 10% band" if band else "")
        options = {"window": band} if band else {}
        _dtw_row(bench, label, walks(bench.count(count), length, channels), **options)


def mmd(bench):
    heading("MMD", "Work", "hpckit", "Peer", "Ratio", "Ratio in float32", "Peak MB, ours / peer")
    for count, length, name, options in [
        (192, 160, "numpy_states", {"embedding": "states", "sigma": 25}),
        (48, 1000, "numpy_states", {"embedding": "states", "sigma": 60}),
        (500, 160, "rbf_kernel", {"length": 1000, "sigma": 1000}),
        (2000, 160, "rbf_kernel", {"length": 1000, "sigma": 1000}),
        (5000, 160, "rbf_kernel", {"length": 1000, "sigma": 1000}),
    ]:
        bench.use_series(walks(bench.count(count), length, 8))
        ours, single = (
            bench.time("hpckit_mmd", dtype=t, **options) for t in ("float64", "float32")
        )
        peer = bench.time(name, **options)
        squares = 2 - 2 * peer.values if name == "rbf_kernel" else peer.values**2
        np.testing.assert_allclose(ours.values**2, squares, atol=1e-11)
        np.testing.assert_allclose(single.values, ours.values, rtol=1e-3)
        label = f"{options.get('embedding', 'path')}, {count:,} x {length:,} x 8"
        against = f"{name.replace('numpy_states', 'NumPy')}, {seconds(peer)}"
        row(
            label,
            seconds(ours),
            against,
            ratio(peer, ours),
            ratio(peer, single),
            memory(ours, peer),
        )


def csv(bench):
    heading(
        "CSV import",
        "Input",
        "hpckit, to a store",
        "read_csv alone",
        "Ratio",
        "Peak MB, ours / peer",
    )
    for label, count, digits, split in [
        ("One file of 2 million rows, 17 digits", 4000, 17, False),
        ("One file of 2 million rows, 5 decimals", 4000, 5, False),
        ("1,000 files of 500 rows, 5 decimals", 1000, 5, True),
    ]:
        trials = [
            pd.DataFrame(
                {"participant": f"P{k // 20}", "trial": k % 20, "time": np.arange(len(steps)) / 20}
            ).assign(**{f"c{c}": steps[:, c].round(digits) for c in range(8)})
            for k, steps in enumerate(walks(bench.count(count), 500, 8))
        ]
        tables = trials if split else [pd.concat(trials)]
        paths = [bench.folder / f"{digits}_{split}_{k}.csv" for k in range(len(tables))]
        for table, path in zip(tables, paths, strict=True):
            table.to_csv(path, index=False)
        bench.use_files(paths)
        ours, peer = bench.time("hpckit_import"), bench.time("read_csv")
        assert hk.read(f"{paths[0]}.zarr").sizes["obs"] == sum(map(len, trials))
        row(label, seconds(ours), seconds(peer), ratio(peer, ours), memory(ours, peer))


def commands(bench):
    heading("Whole commands, store to store", "Work", "Time", "Peak MB of one process", "Note")

    def distances(series, *flags):
        if series:
            hk.write(series, bench.folder / "x.zarr", overwrite=True)
        flags = "--overwrite", "--no-progress", "--json", *flags
        return bench.command("distances", "x.zarr", "-o", "d.zarr", *flags)

    distances(walks(100, 160, 8))
    again = distances(None)
    row("DTW, 100 x 160 x 8, second run", seconds(again), memory(again), "")

    series = walks(bench.count(7200), 160, 8)
    bench.use_series(sample := series[: bench.count(640)])
    one_thread = _cells(sample) / bench.time("hpckit_dtw").seconds
    both = distances(series, "--workers", 2)
    share = f"{_cells(series) / both.seconds / (2 * one_thread):.0%} of twice the one-thread rate"
    row("DTW, 7,200 x 160 x 8, 2 workers", seconds(both), memory(both), share)

    wide = distances(walks(bench.count(20_000), 15, 2), "--workers", 2)
    row("DTW, 20,000 x 15 x 2, 2 workers", seconds(wide), memory(wide), "a 3.2 GB matrix")


def engine(bench):
    columns = "Time", "Tasks a second", "Driver's CPU for each", "Driver's MB at 10% / 50% / 100%"
    heading("The engine, on 2 Dask workers", "Empty tasks", *columns)
    for count in map(bench.count, (10_000, 100_000)):
        command = [sys.executable, "-m", "benchmarks.empty_tasks", str(count)]
        run = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        marks = " / ".join(f"{run['memory'][k] / 1e6:.0f}" for k in (1, 5, -1))
        rate, each = f"{count / run['seconds']:,.0f}", f"{run['cpu'] / count * 1e3:.2f} ms"
        row(f"{count:,}", f"{run['seconds']:.3g} s", rate, each, marks)


def plans(bench):
    heading(
        "Plans against runs, on one thread",
        "Work",
        "Planned",
        "Real",
        "Error",
        "MB, planned / real",
    )
    for label, shape, options in [
        ("DTW, 2,400 x 160 x 8", (2400, 160, 8), {}),
        ("DTW, 600 x 1,000 x 8, window 100", (600, 1000, 8), {"window": 100}),
        ("DTW, 20,000 x 15 x 2", (20_000, 15, 2), {}),
        ("MMD states, 1,500 x 160 x 8", (1500, 160, 8), {"metric": "mmd", "embedding": "states"}),
        (
            "MMD path, 9,000 x 160 x 8, float32",
            (9000, 160, 8),
            {"metric": "mmd", "dtype": "float32"},
        ),
    ]:
        hk.write(walks(bench.count(shape[0]), *shape[1:]), bench.folder / "x.zarr", overwrite=True)
        job = {"output": "out", "steps": {"d": {"run": "distances", "source": "x.zarr", **options}}}
        (bench.folder / "job.yaml").write_text(json.dumps(job))
        plan = bench.command("plan", "job.yaml", "--threads", 1, "--json").values["total"]
        real = bench.command("run", "job.yaml", "--threads", 1, "--no-progress", "--json")
        planned = Timing("plan", plan["core_hours"] * 3600, plan["worker_bytes"])
        error = f"{planned.seconds / real.seconds - 1:+.0%}"
        row(label, seconds(planned), seconds(real), error, memory(planned, real))
        shutil.rmtree(bench.folder / "out")


def _cells(series):
    lengths = np.array([len(steps) for steps in series], float)
    return (lengths.sum() ** 2 - (lengths**2).sum()) / 2


SUITES = {
    suite.__name__: suite
    for suite in (
        *wide.SUITES,
        *web.SUITES,
        dtw,
        mmd,
        csv,
        commands,
        engine,
        plans,
        *learning.SUITES,
        *robots.SUITES,
        *preferences.SUITES,
        *studies.SUITES,
        *designs.SUITES,
    )
}
