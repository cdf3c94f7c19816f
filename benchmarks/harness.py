"""Make inputs, run contenders and commands, and print rows of results."""

import contextlib
import dataclasses
import io
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil

from benchmarks import contenders
from benchmarks.contenders import peak_memory
from hpckit.cli import main

PUBLIC_DATA = Path(__file__).parents[2] / "shared" / "data"
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


def walks(count, mean_length, channels, seed=0):
    """Simulated random walks whose lengths vary by a factor of two."""
    random = np.random.default_rng(seed)
    lengths = random.integers(mean_length * 2 // 3, mean_length * 4 // 3 + 1, count)
    return [random.normal(size=(length, channels)).cumsum(axis=0) for length in lengths]


def series_of(dataset):
    return np.split(dataset["signal"].values, dataset["first_obs"].values[1:])


@dataclasses.dataclass
class Timing:
    name: str
    seconds: float
    peak: float
    values: object = None


@dataclasses.dataclass
class Bench:
    folder: Path
    peers_python: str
    shrink: int = 1
    """Divides every count, for a smoke run. Everything then runs once, in this process."""

    def count(self, full):
        return max(3, full // self.shrink)

    def use_series(self, x, y=None):
        arrays = {}
        for name, side in {"x": x, **({"y": y} if y else {})}.items():
            arrays |= {name: np.concatenate(side), f"{name}_ends": np.cumsum([*map(len, side)])}
        np.savez(self.folder / "input.npz", **arrays)

    def use_files(self, paths):
        np.savez(self.folder / "input.npz", paths=[str(path) for path in paths])

    def time(self, name, python=sys.executable, once=False, **options):
        files = self.folder / "input.npz", self.folder / "result.npz"
        # Where these two are set, they hold BLAS to an older CPU's kernels.
        environment = {
            k: v
            for k, v in os.environ.items()
            if k not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        }
        command = [python, "-W", "ignore", "-m", "benchmarks.contenders", name, *files]
        command += json.dumps(options), "1" if once else ""
        if self.shrink > 1:
            contenders.main(name, *files, json.dumps(options), once=True)
        else:
            subprocess.run(
                command, cwd=Path(__file__).parents[1], env=environment | _ONE_THREAD, check=True
            )
        with np.load(files[1]) as result:
            return Timing(name, float(result["seconds"]), float(result["peak"]), result["values"])

    def peers(self, at_hand, others, **options):
        """Time those peers that hpckit's own environment has and, given theirs, the others too."""
        ours = [self.time(name, **options) for name in at_hand]
        if not self.peers_python:
            return ours
        return ours + [
            self.time(name, os.path.abspath(self.peers_python), **options) for name in others
        ]

    def command(self, *arguments, cap=math.inf, **environment):
        """Time an hpckit command from start to exit. The peak is that of its largest process."""
        start, peak = time.perf_counter(), 0
        command = [sys.executable, "-m", "hpckit", *map(str, arguments)]
        if self.shrink > 1:
            printed = io.TextIOWrapper(io.BytesIO(), write_through=True)
            with contextlib.chdir(self.folder), contextlib.redirect_stdout(printed):
                main(command[3:])
            summary = json.loads(printed.buffer.getvalue())
            return Timing("hpckit", time.perf_counter() - start, peak_memory(), summary)
        settings = {"cwd": self.folder, "env": os.environ | environment}
        with psutil.Popen(command, stdout=subprocess.PIPE, **settings) as run:
            while True:
                try:
                    status = run.wait(0.03)
                    break
                except psutil.TimeoutExpired:
                    peak = max(
                        peak, *(peak_memory(process.pid) for process in [run, *run.children()])
                    )
                    if peak > cap:
                        run.kill()
            if status:
                raise RuntimeError(f"{command} failed")
            return Timing("hpckit", time.perf_counter() - start, peak, json.load(run.stdout))


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def seconds(timing):
    return f"{timing.seconds:.3g} s"


def ratio(slower, faster):
    value = slower.seconds / faster.seconds
    return f"{value:.1f}x" if value >= 3 else f"{value:.2f}x"


def memory(*timings):
    return " / ".join(f"{timing.peak / 1e6:.0f}" for timing in timings)
