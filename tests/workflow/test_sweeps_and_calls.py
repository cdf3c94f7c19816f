from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hpckit as hk
from hpckit.workflow import sharing

pytestmark = pytest.mark.usefixtures("here")
TRIALS = {"run": "simulate", "task": "reaching", "participants": 3, "trials": 2}
MINE = """
import pandas as pd
import hpckit as hk
from limits import LEAST

def long_ones(trials, extra=0):
    return hk.select(trials, slice(LEAST + extra, None))

def spread(trials, matrix):
    return pd.DataFrame({"mean": matrix.mean("col").values}, trials["trajectory"].to_index())

def broken(trials):
    return 1 / 0

def silent(trials):
    pass
"""


def run(**steps):
    return hk.run({"output": "out", "steps": steps})


def test_a_sweep_and_the_steps_that_follow_it(cli):
    Path("job.yaml").write_text("""
output: out
steps:
  trials: {run: simulate, task: reaching, participants: 3, trials: 2}
  dtw: {run: distances, source: $trials, sweep: {window: [0, 10], scale: [none, zscore]}}
  table: {run: export, source: $dtw}
  report: {run: report, source: $dtw}
""")
    names = [f"window-{w}-scale-{s}" for w in (0, 10) for s in ("none", "zscore")]
    expected = [
        "trials",
        *(f"{step}-{name}" for step in ("dtw", "table") for name in names),
        "report",
    ]
    assert list(cli("run", "job.yaml")["steps"]) == expected
    table = pd.read_csv("out/table-window-10-scale-zscore.csv", index_col="id")
    np.testing.assert_allclose(table, hk.dtw_matrix("out/trials.zarr", window=10, scale="zscore"))
    assert Path("out/report.html").read_text().count("<img") == 4

    Path("job.yaml").write_text(Path("job.yaml").read_text().replace("[0, 10]", "[0, 5, 10]"))
    outcomes = cli("run", "job.yaml")["steps"]
    assert all(
        (outcome == "done") == ("-5-" in name or name == "report")
        for name, outcome in outcomes.items()
    )


def test_two_inputs_from_one_sweep_stay_together():
    outputs = run(
        trials=TRIALS | {"sweep": {"seed": [1, 2]}},
        kinds={"run": "cluster", "source": "$trials", "k": 2},
        few={"run": "sample", "source": "$trials", "clusters": "$kinds", "n": 2},
    )
    assert list(outputs)[-2:] == ["few-seed-1", "few-seed-2"]


def test_a_sweep_reads_its_files_and_computes_its_matrix_once(monkeypatch):
    pd.DataFrame({"trial": np.arange(24) // 4, "x": np.arange(24) ** 2}).to_csv(
        "x.csv", index=False
    )
    reads, real = [], sharing.trajectories_of
    monkeypatch.setattr(sharing, "trajectories_of", lambda *a: reads.append(a) or real(*a))
    outputs = run(kinds={"run": "cluster", "source": "x.csv", "sweep": {"k": [2, 3, 4]}})
    assert [hk.open_result(path).sizes["clusters"] for path in outputs.values()] == [2, 3, 4]
    assert len(reads) == len(list(Path("out/matrices").glob("*.zarr"))) == 1


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"sweep": {"windwo": [1]}}, "steps.dtw, as dtw-windwo-1: .* Did you mean 'window'"),
        ({"sweep": {"window": [1, -1]}}, "Bad value -1 for 'window'"),
        ({"sweep": {"window": 3}}, "lists the values"),
        ({"sweep": {"window": [1]}, "window": 2}, "both set and swept"),
        ({"sweep": {"window": range(2000)}}, "at most 1,000 runs"),
    ],
)
def test_mistakes_in_a_sweep(keys, message):
    with pytest.raises(hk.HpckitError, match=message):
        run(trials=TRIALS, dtw={"run": "distances", "source": "$trials", **keys})
    assert not Path("out").exists()


@pytest.fixture
def mine():
    Path("mine.py").write_text(MINE)
    Path("limits.py").write_text("LEAST = 1")


def test_a_users_function_between_steps(mine, cli):
    Path("job.yaml").write_text("""
output: out
steps:
  trials: {run: simulate, task: reaching, participants: 3, trials: 2}
  long: {run: call, function: "mine.py:long_ones", source: $trials, parameters: {extra: 1}}
  dtw: {run: distances, source: $long}
  spread: {run: call, function: "mine.py:spread", source: [$long, $dtw]}
  table: {run: export, source: $spread}
  report: {run: report, source: $spread}
""")
    cli("run", "job.yaml")
    table = pd.read_csv("out/table.csv")
    assert table["trajectory"].tolist() == ["P2/1", "P2/2", "P3/1", "P3/2"]
    np.testing.assert_allclose(table["mean"], hk.open_result("out/dtw.zarr").mean("col"))
    assert cli("run", "job.yaml")["steps"]["dtw"] == "skipped"

    Path("limits.py").write_text("LEAST = 2")
    cli("run", "job.yaml")
    assert len(pd.read_csv("out/table.csv")) == 3


@pytest.mark.parametrize(
    ("keys", "message", "is_early"),
    [
        ({"function": "mine.py:long_one"}, "Did you mean 'long_ones'", True),
        ({"function": "mine.py:long_ones", "parameters": {"exta": 1}}, "cannot take", True),
        ({"function": "mine.py:broken"}, r"ZeroDivisionError.*mine.py, line 13", False),
        ({"function": "mine.py:silent"}, "returned None", False),
    ],
)
def test_mistakes_in_a_call(mine, keys, message, is_early):
    with pytest.raises(hk.HpckitError, match=message):
        run(trials=TRIALS, mine={"run": "call", "source": "$trials", **keys})
    assert Path("out/trials.zarr").exists() != is_early
