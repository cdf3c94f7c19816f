"""Another package adds an analysis, a metric and a format, with no change to hpckit."""

import json
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from tests.processes import HPCKIT, python

JOB = """
output: out
steps:
  trials: {run: import, source: walks.jsonl}
  lengths: {run: path-length, source: $trials, order: 1}
  apart: {run: distances, source: $trials, metric: hausdorff, quantile: 1}
  table: {run: export, source: $lengths}
  report: {run: report, source: [$lengths, $apart]}
"""
pytestmark = pytest.mark.usefixtures("here", "plugin")


def hpckit(*words):
    done = subprocess.run([*HPCKIT, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def prepare():
    python("import hpckit as hk; hk.write([[[0, 0], [3, 4 * k]] for k in range(8)], 'walks.jsonl')")
    Path("job.yaml").write_text(JOB)


def assert_right():
    assert pd.read_csv("out/table.csv")["length"].tolist() == [3 + 4 * k for k in range(8)]
    page = Path("out/report.html").read_text()
    assert "a table of path lengths" in page
    assert "HAUSDORFF distances" in page
    assert page.count("<img") == 2


def test_the_verb_the_job_and_python():
    prepare()
    assert "Measure how far each trajectory travels" in hpckit("--help")
    assert json.loads(hpckit("plan", "job.yaml", "--json"))["steps"]["lengths"]["tasks"]
    hpckit("run", "job.yaml", "--workers", 1)
    assert_right()
    assert json.loads(hpckit("info", "out/lengths.zarr", "--json"))["longest"] == 31
    code = """
import hpckit as hk
from hpckit.workflow.schemas import schemas
print(hk.table(hk.path_length("walks.jsonl"))["length"][1], end=" ")
print("path-length" in schemas()["job.schema.json"])
"""
    assert python(code) == "5.0 True"


def test_it_resumes():
    prepare()
    words = ["path-length", "walks.jsonl", "-o", "l.zarr", "--threads", "1", "--json"]
    dying = f"""
import os
from hpckit.cli import main
from hpckit.engine.progress import Progress
Progress.advance = lambda *_: os._exit(0)
main({words})
"""
    assert not python(dying)
    summary = json.loads(hpckit(*words))
    assert summary["tasks"]["reused"]
    assert summary["longest"] == pytest.approx((9 + 28**2) ** 0.5)


@pytest.mark.slurm
def test_on_slurm():
    prepare()
    hpckit("run", "job.yaml", "--cluster", Path(__file__).parents[2] / "slurm/loopback.yaml")
    assert_right()
