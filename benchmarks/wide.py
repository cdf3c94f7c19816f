"""Every feature through each interface, and at ten times its usual size."""

import json
import shutil

import numpy as np

import hpckit as hk
from benchmarks import cases
from benchmarks.harness import PUBLIC_DATA, heading, memory, ratio, row, seconds, series_of, walks

# A small and a large size at which the peers finish, and then the usual size.
SIZES = {
    cases.importing: (20, 2000, 2000),
    cases.dtw: (30, 400, 636),
    cases.mmd_states: (30, 400, 460),
    cases.mmd_path: (30, 3000, 1000),
    cases.neighbors: (100, 5000, 10_000),
    cases.compare: (27, 397, 457),
    cases.simulate: (2, 500, 500),
    cases.classify: (2, 500, 500),
    cases.features: (30, 2000, 636),
    cases.cluster: (30, 400, 636),
    cases.sample: (60, 2000, 636),
    cases.rank: (30, 5000, 5000),
    cases.study: (100, 5000, 2000),
    cases.export: (30, 2000, 636),
    cases.report: (30, 5000, 1000),
}
MEMORY_CAP = 2 << 30


def _odd_shapes(bench):
    count, random = bench.count, np.random.default_rng(1)
    lengths = random.permutation(np.geomspace(5, count(5000), count(96)).astype(int))
    yield "96 x 5 to 5,000 x 3", [random.normal(size=(n, 3)).cumsum(axis=0) for n in lengths]
    if bench.shrink > 1:
        return
    yield "3 x 50,000 x 1", walks(3, 50_000, 1)
    yield "1 against 100,000 x 160 x 1", walks(1, 160, 1, 1), walks(100_000, 160, 1)
    yield "96 x 160 x 100", walks(96, 160, 100)
    yield "50 against 200,000 x 6 x 2", walks(50, 6, 2, 1), walks(200_000, 6, 2)
    for name in (
        "uea/GunPoint_TEST.ts",
        "uea/JapaneseVowels_TEST.ts",
        "lerobot",
    ) * PUBLIC_DATA.is_dir():
        series = series_of(hk.read(PUBLIC_DATA / name))
        shape = f"{len(series)} x {np.mean([*map(len, series)]):.0f} x {series[0].shape[1]}"
        yield f"{name.removeprefix('uea/').partition('_')[0]}, {shape}", series


def _as_command(bench, step, **popen):
    words = [step["run"], *(step[key] for key in ("source", "task", "design") if key in step)]
    for key in step.keys() - {"run", "source", "task", "design"}:
        flag, value = key.replace("_", "-"), step[key]
        words += [f"--no-{flag}"] if value is False else [f"--{flag}", *np.atleast_1d(value)]
    output = f"{step['run']}.{ {'export': 'csv', 'report': 'html'}.get(step['run'], 'zarr') }"
    if step["run"] not in ("import", "sample", "export", "report"):
        words.append("--no-progress")
    return bench.command(*words, "-o", output, "--overwrite", "--json", **popen)


def _as_job(bench, step):
    (bench.folder / "job.yaml").write_text(json.dumps({"output": "job", "steps": {"only": step}}))
    shutil.rmtree(bench.folder / "job", ignore_errors=True)
    return bench.command("run", "job.yaml", "--no-progress", "--json")


def _row(bench, case, cold=False):
    ours = bench.time(case.ours, **case.options)
    peers = bench.peers(case.at_hand, case.others, **case.options)
    if case.ours == "hpckit_dtw":
        np.testing.assert_allclose(ours.values, peers[0].values, rtol=1e-12)
    best = min(peers, key=lambda peer: peer.seconds, default=None)
    against = (f"{best.name}, {seconds(best)}", ratio(best, ours)) if best else ("none", "")
    if bench.shrink > 1:
        return row(case.label, seconds(ours), *against, seconds(_as_command(bench, case.step)))
    shutil.rmtree(empty := bench.folder / "cache", ignore_errors=True)
    first = _as_command(bench, case.step, HPCKIT_CACHE_DIR=str(empty)) if cold else None
    job, command = _as_job(bench, case.step), _as_command(bench, case.step)
    job = _as_job(bench, case.step) if cold else job
    times = seconds(command), seconds(job), seconds(first) if first else ""
    return row(case.label, seconds(ours), *against, *times, memory(command))


def wide(bench):
    columns = (
        "Python",
        "Fastest peer or baseline",
        "Ratio",
        "Command",
        "Job",
        "First run",
        "Peak MB",
    )
    heading("Every feature through each interface", "Work", *columns)
    for case, (small, large, _) in SIZES.items():
        _row(bench, case(bench, small if bench.shrink == 1 else min(small, 8)), cold=True)
        if bench.shrink == 1:
            _row(bench, case(bench, large))
    for label, *sides in _odd_shapes(bench):
        _row(bench, cases.dtw_of(bench, label, *sides))


def growth(bench):
    columns = "Time", "Peak MB", "At ten times the size", "Peak MB", "Growth in time"
    heading(f"Commands under a cap of {MEMORY_CAP >> 30} GB", "Usual size", *columns)

    for case, (_, _, usual) in list(SIZES.items())[: None if bench.shrink == 1 else 2]:
        label, runs = None, []
        for count in bench.count(usual), 10 * bench.count(usual):
            made = case(bench, count)
            if not runs:
                label = made.label
                _as_command(bench, made.step)  # It may compile.
            runs.append(_as_command(bench, made.step, cap=MEMORY_CAP))
        row(
            label,
            *(cell(run) for run in runs for cell in (seconds, memory)),
            ratio(runs[1], runs[0]),
        )


SUITES = wide, growth
