"""The public functions, as editors, type checkers and notebooks see them."""

import doctest
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hpckit as hk
from hpckit import keyword_types

ROOT = Path(__file__).parents[2]
PUBLIC = [name for name in hk.__all__ if name not in ("HpckitError", "__version__")]


@pytest.mark.parametrize("name", PUBLIC)
def test_the_docstring_has_every_parameter_and_an_example_that_runs(here, name):
    shutil.copy(ROOT / "hpckit/example_pool/pool.hdf5", here)
    function = getattr(hk, name)
    docstring = inspect.getdoc(function)
    for parameter in inspect.signature(function).parameters.values():
        assert f"{parameter.name}:" in docstring
        # The names of a user's own variables cannot be known.
        assert parameter.kind is not parameter.VAR_KEYWORD or name == "from_arrays"
    examples = doctest.DocTestParser().get_doctest(
        docstring, {"hk": hk, "np": np, "pd": pd}, name, None, 0
    )
    assert examples.examples
    assert not doctest.DocTestRunner().run(examples).failed


def test_the_keywords_types_are_current():
    assert keyword_types.PATH.read_text() == keyword_types.keyword_types(), "Run make schemas."


def test_mypy_catches_a_misspelt_keyword_and_accepts_the_manuals_calls(here):
    right = [
        "hk.dtw_matrix([[0.0, 1.0]], window=3, channels='x', weights={'x': 2}, dtype=np.float32)",
        "hk.dtw_matrix(hk.read('a.csv', where=['trial>1'], na=-99), np.ones((2, 3)), workers=2)",
        "hk.mmd_test('a.zarr', by='group', scale=None, out='t.zarr', missing='interpolate')",
        "hk.fit_preferences('labels.csv', prior=None, threads=1)",
        "hk.study('training', grid={'n': [5, 10]}, replicates=10)",
        "hk.plot(hk.cluster('a.zarr', 3, metric='mmd')).savefig('a.png')",
    ]
    wrong = [
        "hk.dtw_matrix('a.zarr', windwo=3)",
        "hk.dtw_matrix('a.zarr', sigma=3)",
        "hk.dtw_matrix('a.zarr', window='wide')",
        "hk.mmd_test('a.zarr')",
        "hk.read('a.csv', missing='guess')",
        "hk.dtw_matrx('a.zarr')",
    ]
    lines = ["import numpy as np", "import hpckit as hk", *right, *wrong]
    Path("user.py").write_text("\n".join(lines))
    # From the checkout, whose cache `make lint` has filled.
    command = [sys.executable, "-m", "mypy", "--follow-imports", "silent", here / "user.py"]
    output = subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stdout
    faulty = {int(line.split(":")[1]) for line in output.splitlines() if ": error:" in line}
    assert [lines[number - 1] for number in sorted(faulty)] == wrong, output


def test_mistakes_with_results(here):
    near = hk.neighbors([[0, 1], [0, 3]])
    for call, message in (
        (lambda: hk.plot(near, "nearst"), "Did you mean 'nearest'"),
        (lambda: hk.table(near, "labels"), "a table of neighbors with no labels"),
        (lambda: hk.table([1, 2]), "no result of hpckit's"),
        (lambda: hk.open_result("absent.zarr"), "missing"),
        (lambda: hk.write_report(near, "page.pdf"), r"End the name .* in \.html"),
    ):
        with pytest.raises(hk.HpckitError, match=message):
            call()
