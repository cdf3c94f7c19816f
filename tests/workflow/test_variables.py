"""Variables in the paths of jobs and profiles."""

import pickle
from pathlib import Path

import pytest

import hpckit as hk
from hpckit.documents import read_document
from hpckit.engine.profile import Profile
from hpckit.workflow.job import load_job


@pytest.fixture(autouse=True)
def environment(here, monkeypatch):
    for name, value in {"SCRATCH": here / "scratch", "HOME": here / "home", "EMPTY": ""}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.delenv("UNSET", raising=False)


def loaded(step, output="out"):
    return load_job({"output": output, "steps": {"one": step}})


def test_a_job_reads_and_writes_where_its_variables_point(here, cli):
    for person in 1, 2:
        Path(f"home/P{person}").mkdir(parents=True)
        Path(f"home/P{person}/a.csv").write_text(f"t,x\n0,{person}\n1,5\n")
    Path("job.yaml").write_text(
        "output: ${SCRATCH}/res\nsteps:\n  trials:\n    run: import\n"
        "    source: ${HOME}/P{participant}/a.csv\n  table: {run: export, source: $trials}\n"
    )
    cli("run", "job.yaml")
    assert hk.read("scratch/res/trials.zarr")["participant"].values.tolist() == [1, 2]
    assert sorted(path.name for path in here.iterdir()) == ["home", "job.yaml", "scratch"]


@pytest.mark.parametrize(
    ("step", "key", "path"),
    [
        ({"run": "import"}, "source", "{}/a.csv"),
        ({"run": "import", "source": "a"}, "variables", "{}/a.csv"),
        ({"run": "import", "source": "a"}, "align", "{}/a.csv"),
        ({"run": "distances", "source": "a"}, "against", "{}"),
        ({"run": "classify", "source": "a"}, "rules", "{}/a.yaml"),
        ({"run": "classify", "source": "a"}, "model", "{}/a.zarr"),
        ({"run": "features", "source": "a"}, "task", "{}/a.yaml"),
        ({"run": "rank", "source": "a"}, "features", "{}/a.zarr"),
        ({"run": "simulate", "task": "quadrotor"}, "setup", "{}/a.yaml"),
        ({"run": "study"}, "design", "{}/a.py:design"),
        ({"run": "study", "design": "labelling"}, "pool", "{}/a.zarr"),
    ],
)
def test_every_path_is_expanded_or_refused(here, step, key, path):
    for spelling, folder in ("$SCRATCH", "scratch"), ("${SCRATCH}", "scratch"), ("~", "home"):
        value = getattr(loaded(step | {key: path.format(spelling)}).steps["one"], key)
        assert str(value[0] if isinstance(value, list) else value) == path.format(here / folder)
    with pytest.raises(hk.HpckitError, match=r"steps\.one.*UNSET"):
        loaded(step | {key: path.format("$UNSET")})


@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("${UNSET}/res", "UNSET .* is not set"),
        ("$EMPTY/res", "EMPTY .* is empty"),
        ("${SCRATCH:-/tmp}/res", "write a variable as"),
        ("${SCRATCH/res", "write a variable as"),
        ("~nobody-at-all/res", "no home folder"),
    ],
)
def test_what_cannot_be_expanded_is_refused(output, message):
    with pytest.raises(hk.HpckitError, match=message):
        loaded({"run": "import", "source": "a"}, output)


def test_dollars_that_are_no_variables_stay(here):
    step = loaded({"run": "import", "source": "C$/$$HOME/$5.csv", "where": "pay=$HOME"}).steps[
        "one"
    ]
    assert (step.source, step.where) == ([f"{here}/C$/$HOME/$5.csv"], ["pay=$HOME"])


def test_a_step_goes_before_a_variable_of_its_name(here):
    steps = {"HOME": {"run": "import", "source": "a"}}
    steps["both"] = {"run": "distances", "source": "$HOME", "against": "${HOME}"}
    step = load_job({"output": "out", "steps": steps}).steps["both"]
    assert (step.source, step.against) == ([f"{here}/out/HOME.zarr"], [f"{here}/home"])


def test_a_submitted_job_keeps_the_values_of_the_shell_that_submitted_it(here, monkeypatch):
    sent = pickle.dumps(loaded({"run": "import", "source": "a"}, "$SCRATCH/res"))
    monkeypatch.delenv("SCRATCH")
    assert pickle.loads(sent).output_of("one") == here / "scratch/res/one.zarr"


def test_a_profile_expands_its_paths_once_and_leaves_the_rest(here):
    Path("home").mkdir()
    text = "setup: cd $UNSET\nsbatch:\n  chdir: $SCRATCH/$$x\n  comment: $UNSET\n"
    Path("home/site.yaml").write_text(text)
    profile = read_document(Path("~/site.yaml"), Profile)
    assert profile.setup == ["cd $UNSET"]
    assert profile.driver_resources().sbatch == {"chdir": f"{here}/scratch/$x", "comment": "$UNSET"}
    Path("site.yaml").write_text(text.replace("$SCRATCH", "$UNSET"))
    with pytest.raises(hk.HpckitError, match=r"site\.yaml, line 2.*UNSET .* is not set"):
        read_document(Path("site.yaml"), Profile)
