import re

import pytest

from benchmarks.harness import Bench
from benchmarks.suites import SUITES


@pytest.mark.parametrize("name", SUITES)
def test_each_suite_runs_and_its_contenders_agree(tmp_path, capsys, name):
    SUITES[name](Bench(tmp_path, None, shrink=100))
    assert len(re.findall(r"\d( s|%|\.\d+) \|", capsys.readouterr().out)) >= 2
