"""Run empty tasks on two Dask workers, and print the driver's rate and memory as JSON."""

import json
import sys
import time

import numpy as np
import psutil

from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions

count, marks, driver = int(sys.argv[1]), [], psutil.Process()


def note(index, _):
    if index % max(1, count // 10) == 0:
        marks.append(driver.memory_info().rss)


with Engine(ComputeOptions(workers=2)) as engine:
    engine.run(lambda index: None, np.arange(2), "Starting")
    start, cpu = time.perf_counter(), time.process_time()
    engine.run(lambda index: None, np.arange(count), "Empty tasks", receive=note)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
print(json.dumps({"seconds": seconds, "cpu": cpu, "memory": [*marks, driver.memory_info().rss]}))
