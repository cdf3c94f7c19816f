import configparser
import json
import os
import signal
import tomllib
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hpckit.cli import main

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# A run in the background ignores Ctrl-C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def public_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public datasets are not in ../shared/data")
    return folder


@pytest.fixture
def here(tmp_path, monkeypatch):
    """Work in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def cli(capsys):
    """Run a command in this process, and return its JSON summary."""

    def run(*arguments):
        capsys.readouterr()
        main([*map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture
def cli_error(capsys):
    """Run a command that must fail, and return its message."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        assert stop.value.code != 0
        return capsys.readouterr().err

    return run


@pytest.fixture
def plugin(tmp_path_factory, monkeypatch):
    """Install the package in tests/plugin for the processes that this test starts."""
    source, site = Path(__file__).with_name("plugin"), tmp_path_factory.mktemp("site")
    project = tomllib.loads((source / "pyproject.toml").read_text())["project"]
    (metadata := site / "hpckit_example-1.0.dist-info").mkdir()
    (metadata / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    entry_points = configparser.ConfigParser()
    entry_points.read_dict(project["entry-points"])
    with (metadata / "entry_points.txt").open("w") as file:
        entry_points.write(file)
    monkeypatch.setenv("PYTHONPATH", f"{site}{os.pathsep}{source}", prepend=os.pathsep)
