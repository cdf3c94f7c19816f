import argparse
import tempfile
from pathlib import Path

from benchmarks.harness import Bench
from benchmarks.suites import SUITES

parser = argparse.ArgumentParser(description="Time hpckit beside its peers.")
parser.add_argument("suites", nargs="*", help=f"any of {', '.join(SUITES)}; default: all")
parser.add_argument("--peers", help="the Python that has peers.txt; default: dtaidistance only")
arguments = parser.parse_args()

for name in arguments.suites or SUITES:
    with tempfile.TemporaryDirectory() as folder:
        SUITES[name](Bench(Path(folder), arguments.peers))
