"""Every registered analysis keeps the same rules. A new one needs only a line in `CASES`."""

import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from matplotlib.figure import Figure

import hpckit as hk
from hpckit.formats.export import write_table
from hpckit.registry import ANALYSES

ROOT = Path(__file__).parents[2]
DESIGN = "two_groups.py:design"


def classified(**out):
    return hk.StageClassifier().fit("known.zarr", "stage").classify("flights.zarr", **out)


CASES = {
    "simulate": (
        {"task": "reaching", "participants": 3, "trials": 2},
        lambda **out: hk.simulate("reaching", participants=3, trials=2, **out),
    ),
    "import": ({"source": "log.csv"}, lambda: hk.read("log.csv")),
    "distances": (
        {"source": "flights.zarr", "window": 5},
        lambda **out: hk.distance_matrix("flights.zarr", window=5, **out),
    ),
    "neighbors": (
        {"source": "flights.zarr", "k": 2, "window": 5},
        lambda **out: hk.neighbors("flights.zarr", k=2, window=5, **out),
    ),
    "compare": (
        {"source": "flights.zarr", "by": "group", "length": 20},
        lambda **out: hk.mmd_test("flights.zarr", by="group", length=20, **out),
    ),
    "classify": ({"source": "flights.zarr", "exemplars": "known.zarr", "folds": 0}, classified),
    "features": ({"source": "pool.hdf5"}, lambda **out: hk.features("pool.hdf5", **out)),
    "cluster": (
        {"source": "flights.zarr", "k": 2, "window": 5},
        lambda **out: hk.cluster("flights.zarr", 2, window=5, **out),
    ),
    "sample": (
        {"source": "flights.zarr", "n": 6, "by": "group"},
        lambda **out: hk.sample("flights.zarr", 6, clusters="group", **out),
    ),
    "rank": ({"source": "labels.csv"}, lambda **out: hk.fit_preferences("labels.csv", **out)),
    "study": (
        {
            "design": DESIGN,
            "fixed": ["n=5", "effect=1"],
            "null_with": ["effect=0"],
            "replicates": 20,
        },
        lambda **out: hk.study(
            DESIGN, fixed={"n": 5, "effect": 1}, null_with={"effect": 0}, replicates=20, **out
        ),
    ),
    "call": (
        {"function": "mine.py:first", "source": "flights.zarr"},
        lambda: hk.select("flights.zarr", 0),
    ),
    "warp": (
        {"source": "log.csv", "first": "1", "second": "2"},
        lambda: hk.table(hk.dtw_path("1", "2", among="log.csv")[["i", "j"]]),
    ),
    "export": ({"source": "flights.zarr"}, lambda: hk.table("flights.zarr")),
    "report": ({"source": "log.zarr"}, lambda: hk.write_report("log.zarr", "python/out.html")),
}
each_analysis = pytest.mark.parametrize("verb", ANALYSES.names())
each_with_a_store = pytest.mark.parametrize(
    "verb", [verb for verb, analysis in ANALYSES.all().items() if analysis.gives]
)


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inputs")
    flights = hk.simulate("quadrotor", participants=4, trials=5)
    hk.write(flights.drop_vars("stage"), folder / "flights.zarr")
    hk.write(flights.assign(stage=flights["trial"] % 2 + 5), folder / "known.zarr")
    (folder / "log.csv").write_text("trial,x\n1,0\n1,1\n2,0\n2,0\n2,2\n")
    hk.write(folder / "log.csv", folder / "log.zarr")
    (folder / "mine.py").write_text("import hpckit as hk\ndef first(x): return hk.select(x, 0)\n")
    shutil.copy(ROOT / "hpckit/example_pool/pool.hdf5", folder)
    shutil.copy(ROOT / "jobs/simulated-labels.csv", folder / "labels.csv")
    shutil.copy(ROOT / "jobs/two_groups.py", folder)
    return folder


@pytest.fixture(autouse=True)
def among_the_inputs(here, inputs):
    shutil.copytree(inputs, here, dirs_exist_ok=True)


def command(verb, folder):
    """The verb's arguments, and its output."""
    keys, analysis = dict(CASES[verb][0]), ANALYSES[verb]
    output = Path(folder, "out" + analysis.checked(**keys).suffix)
    words = [verb, *(keys.pop(name) for name in analysis.arguments), "-o", output]
    for key, value in keys.items():
        words += [f"--{key}".replace("_", "-"), *(value if isinstance(value, list) else [value])]
    return list(map(str, words)), output


def content(result):
    """What may be compared of a result, or of the output at a path."""
    if isinstance(result, pd.DataFrame):
        write_table(Path("table.csv"), result)
        result = Path("table.csv")
    if isinstance(result, Path):
        return hk.open_result(result) if result.is_dir() else result.read_text()
    return result


def assert_same(first, second):
    first, second = content(first), content(second)
    if isinstance(first, str):
        assert first == second
    else:
        # A study also records how long its replicates took.
        xr.testing.assert_equal(*(r.drop_vars("seconds", errors="ignore") for r in (first, second)))


@each_analysis
def test_python_the_verb_and_a_job_agree(cli, verb):
    words, output = command(verb, "verb")
    cli(*words)
    job = {"output": "job", "steps": {"out": {"run": verb, **CASES[verb][0]}}}
    assert_same(hk.run(job)["out"], output)
    assert_same(CASES[verb][1](), output)


@pytest.mark.parametrize("verb", [v for v in CASES if CASES[v][1].__code__.co_varnames])
def test_out_changes_nothing(verb):
    in_memory, stored = CASES[verb][1](), CASES[verb][1](out="out.zarr")
    assert_same(in_memory, stored)
    assert_same(in_memory, Path("out.zarr"))


_DIES_AFTER_SOME_WORK = """
import os, signal, sys
from hpckit.cli import main
from hpckit.engine.progress import Progress

def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)

if sys.argv[1] == "True":
    Progress.advance = die
else:
    sys.addaudithook(lambda event, paths: event == "os.rename" and "killed" in str(paths) and die())
main(sys.argv[2:])
"""


@each_analysis
def test_a_killed_run_is_taken_up(cli, verb):
    """One that resumes is killed after its first task, and others as their output goes in place."""
    (words, expected), analysis = command(verb, "whole"), ANALYSES[verb].checked(**CASES[verb][0])
    cli(*words)
    words, output = command(verb, "killed")
    script = [sys.executable, "-c", _DIES_AFTER_SOME_WORK, str(analysis.resumes)]
    assert subprocess.run([*script, *words]).returncode == -9
    summary = cli(*words)
    assert_same(output, expected)
    assert not analysis.resumes or summary["tasks"]["reused"]


@each_with_a_store
def test_a_table_a_figure_and_a_report(cli, verb):
    words, output = command(verb, "verb")
    cli(*words)
    result = CASES[verb][1]()
    cli("export", output, "-o", "exported.csv")
    exported = pd.read_csv("exported.csv")
    assert list(exported) == list(hk.table(result))
    assert len(exported) == len(hk.table(result)) > 0
    for name in ANALYSES[verb].gives.tables[:2]:
        assert len(hk.table(result, name))
    assert isinstance(hk.plot(result), Figure)
    page = hk.write_report({"out": result}, "python.html").read_text()
    assert page.count("<img") == Path(cli("report", output)["path"]).read_text().count("<img") > 0
    assert cli("info", output)
