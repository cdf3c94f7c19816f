"""Time one contender on one input, in a process of its own that is pinned to one CPU.

Usage: python -m benchmarks.contenders NAME INPUT RESULT OPTIONS ONCE
"""

import importlib
import json
import os
import sys
import time

import numpy as np


def _by_number(scores):
    return scores.to_numpy()[np.argsort([int(name[5:]) for name in scores.index])]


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
    home = importlib.import_module(
        f"benchmarks.{'ours' if name.startswith('hpckit_') else 'peers'}"
    )
    contender, options = getattr(home, name), json.loads(options)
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
