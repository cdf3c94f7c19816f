import os
import shutil
from pathlib import Path

import pytest
import yaml

import hpckit
from hpckit.engine.profile import Profile
from hpckit.engine.slurm.site_check import check_site
from tests.slurm.site import LOOPBACK
from tests.slurm.test_sites import NOT_ON_NODES

pytestmark = pytest.mark.slurm


def failures(**settings):
    settings = yaml.safe_load(LOOPBACK.read_text()) | settings
    settings["setup"] = ["export IN_A_JOB=1", *settings.get("setup", [])]
    findings = check_site(Profile(**settings), Path(), 240)
    return {check: detail for check, outcome, detail in findings if outcome == "FAILED"}


@pytest.mark.parametrize("one_job", [False, True])
def test_a_site_that_works(here, cli, one_job):
    Path("site.yaml").write_text(f"{LOOPBACK.read_text()}one_job: {one_job}")
    findings = cli("check-cluster", "site.yaml", "--output", "scratch")["checks"]
    assert [finding["outcome"] for finding in findings] == ["ok"] * 7
    assert "node1" in findings[-1]["detail"]
    assert "node2" in findings[-1]["detail"]
    assert not list(Path("scratch").iterdir())


def test_a_failure_is_an_error(cli_error):
    Path("site.yaml").write_text("partition: absent")
    assert "See: account and partition" in cli_error("check-cluster", "site.yaml")


@pytest.mark.parametrize(
    ("settings", "check", "line"),
    [
        ({"account": "absent"}, "account and partition", "`account`"),
        ({"partition": "absent"}, "account and partition", "`partition`"),
        ({"qos": "absent"}, "account and partition", "`qos`"),
        ({"mem": "900G"}, "account and partition", "memory"),
        ({"setup": ["echo no such module; exit 1"]}, "a job starts", "`setup`"),
        ({"interface": "absent0"}, "network between nodes", "`interface`"),
    ],
)
def test_each_failure_names_the_line_to_change(settings, check, line):
    found = failures(**settings)
    assert list(found) == [check]
    assert line in found[check]


def test_no_sbatch_on_the_nodes(wrap):
    wrap("sbatch", NOT_ON_NODES)
    assert "`one_job: true`" in failures()["submission from a node"]


def test_a_folder_that_the_nodes_lack(wrap, here):
    wrap("sbatch", f'[[ $1 == --parsable ]] && exec $real --output={here}/absent/log "$@"')
    assert "scratch space" in failures()["shared folder"]


def test_another_hpckit_on_the_nodes(here):
    ignored = shutil.ignore_patterns("example_pool", "examples")
    shutil.copytree(Path(hpckit.__file__).parent, "other/hpckit", ignore=ignored)
    path = os.pathsep.join([str(here / "other"), os.environ.get("PYTHONPATH", "")])
    assert list(failures(setup=[f"export PYTHONPATH={path}"])) == ["same hpckit"]
