"""A study reuses replicates only while its design still gives them, and throws none away."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import hpckit as hk
from hpckit.studies import running

DESIGN = """
from pathlib import Path
import study_helper

AT_IMPORT = float(Path("at_import.txt").read_text())

def design(random, n=1, effect=0):
    with open("calls", "a") as file:
        file.write(".")
    if len(Path("calls").read_text()) == 10 and Path("next.txt").exists():
        Path("next.txt").replace("data.txt")
    shift = study_helper.SHIFT + AT_IMPORT + (n == 3) * float(Path("data.txt").read_text())
    return {"test": (random.normal() + effect * n + shift, random.random())}
"""
OPTIONS = {"null_with": {"effect": 0}, "grid": {"n": [3, 2, 1]}, "fixed": {"effect": 1}}
CHANGES = [("study_helper.py", "SHIFT = 5"), ("data.txt", "5"), ("at_import.txt", "5")]


@pytest.fixture(autouse=True)
def files(here, monkeypatch):
    monkeypatch.setattr(running, "_EDITING_SECONDS", np.inf)
    Path("mine.py").write_text(DESIGN)
    for name, text in CHANGES:
        Path(name).write_text(text.replace("5", "0"))


def study(**options):
    Path("calls").write_text("")
    return hk.study("mine.py:design", **OPTIONS | {"replicates": 20, "out": "s.zarr"} | options)


def calls():
    return len(Path("calls").read_text())


@pytest.mark.parametrize(("name", "text"), CHANGES)
def test_a_changed_helper_or_data_file_is_another_study(name, text):
    before = study()
    Path(name).write_text(text)
    for options in {}, {"replicates": 30}:
        with pytest.raises(hk.HpckitError, match=r"replicate 0 \(n=3\) now gives.*--overwrite"):
            study(**options)
    assert xr.open_zarr("s.zarr")["estimate"].equals(before["estimate"])
    assert study(overwrite=True)["effect"][0] == pytest.approx(before["effect"][0] + 5)


def test_a_job_does_such_a_study_again_with_what_depends_on_it():
    steps = {"s": {"run": "study", "design": "mine.py:design", "replicates": 5, **OPTIONS}}
    job = {"output": "out", "steps": steps | {"table": {"run": "export", "source": "$s"}}}
    before = hk.run(job)["table"].read_text()
    Path("study_helper.py").write_text("SHIFT = 5")
    assert hk.run(job)["table"].read_text() != before


def test_a_file_that_changes_during_the_run_leaves_no_replicate(monkeypatch):
    monkeypatch.setattr(running, "_EDITING_SECONDS", 0)
    Path("next.txt").write_text("5")
    with pytest.raises(hk.HpckitError, match="changed during the run"):
        study()
    xr.testing.assert_identical(study(), study(out=None))


def test_a_design_with_chance_of_its_own_runs_but_is_not_reused(monkeypatch):
    monkeypatch.setattr(running, "_EDITING_SECONDS", 0)
    Path("mine.py").write_text("import os\n" + DESIGN.replace("+ shift", "+ hash(os.urandom(8))"))
    study()
    with pytest.raises(hk.HpckitError, match="does not draw all chance from `random`"):
        study()


def test_narrowing_deletes_nothing_and_widening_reuses_it():
    whole = study()
    for narrower in {"replicates": 5}, {"grid": {"n": [2]}}, {"grid": {"n": [1]}, "replicates": 9}:
        xr.testing.assert_identical(study(**narrower), study(**narrower, out=None))
    xr.testing.assert_identical(study(), whole)
    assert calls() == 2 * whole.sizes["condition"]


def test_replicates_that_were_set_aside_are_checked_too():
    study()
    study(grid={"n": [1]})
    Path("data.txt").write_text("5")
    with pytest.raises(hk.HpckitError, match="other replicates"):
        study()


def test_the_frozen_study_of_version_2_keeps_what_it_set_aside():
    shutil.unpack_archive(Path(__file__).parents[1] / "store/formats/study-version-2.zip", "old")
    Path("calls").write_text("")
    result = hk.study("old/mine.py:design", **OPTIONS, replicates=20, out="old/s.zarr")
    assert calls() == 2 * result.sizes["condition"]
