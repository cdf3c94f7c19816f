"""A suffix never lies."""

from pathlib import Path

import pytest

import hpckit as hk


@pytest.fixture(autouse=True)
def store(here):
    hk.write([[0.0, 1.0], [2.0, 4.0], [1.0, 1.0]], "x.zarr")


@pytest.mark.parametrize(
    ("command", "name", "remedy"),
    [
        ("import x.zarr", "subset.hdf5", ".zarr"),
        ("import x.zarr", "subset.zarr.zip", ".zarr"),
        ("sample x.zarr -n 2", "subset.H5", ".zarr"),
        ("simulate reaching", "made.mat", ".zarr"),
        ("distances x.zarr", "d.nc", ".zarr"),
        ("neighbors x.zarr", "n.json", ".zarr"),
        ("warp x.zarr 0 1", "path.xlsx", ".csv"),
        ("warp x.zarr 0 1", "path.zarr", ".csv"),
        ("export x.zarr", "x.xlsx", "one of .csv, .png"),
        ("export x.zarr", "x.csv.gz", "one of .csv, .png"),
        ("report x.zarr", "x.pdf", ".html"),
        ("demo", "demo.html", "Leave the suffix out"),
    ],
)
def test_verbs_refuse_another_formats_suffix(here, cli_error, command, name, remedy):
    assert remedy in cli_error(*command.split(), "-o", name)
    assert [path.name for path in here.iterdir()] == ["x.zarr"]


def test_functions_and_jobs_refuse_too():
    steps = {"copy": {"run": "import", "source": "x.zarr"}}
    for write in (
        lambda: hk.write([[1.0]], "x.pkl"),
        lambda: hk.dtw_matrix("x.zarr", out="x.feather"),
        lambda: hk.run({"output": "x.csv", "steps": steps}),
    ):
        with pytest.raises(hk.HpckitError, match=r"not a \.\w+ file"):
            write()


@pytest.mark.parametrize("name", ["plain", "run.v2", "sigma0.5", "group.a", "x.csv.zarr"])
def test_other_names_are_only_names(name):
    hk.write("x.zarr", name)
    assert hk.read(name).sizes["trajectory"] == 3


def test_reports_on_two_names_with_dots_do_not_replace_each_other(cli):
    Path("x.zarr").rename("sigma0.5")
    assert cli("report", "sigma0.5")["path"] == "sigma0.5.html"
