import csv
from pathlib import Path

import numpy as np
import pytest

import hpckit as hk
from hpckit.cli import main
from tests.processes import python

TABLE = "who,time,x,y,score\n=1+1,0,0,0,7\n=1+1,1,1,2,7\nb,0,3,0,8\nb,1,4,1,8\nb,2,4,2,8\n"


@pytest.fixture
def store(here, cli):
    Path("table.csv").write_text(TABLE)
    return cli("import", "table.csv", "-o", "x.zarr", "--id", "who")


def rows(path):
    with open(path, newline="") as file:
        return list(csv.reader(file))


def test_import_says_how_each_column_was_read(store, cli, capsys):
    assert (store["id_columns"], store["time"], store["channels"]) == (["who"], "time", ["x", "y"])
    assert store["variables"]["score"] == "7 to 8"
    assert cli("info", "table.csv", "--id", "who") == store
    main(["info", "x.zarr"])
    assert "channels      x, y\n" in capsys.readouterr().out


def test_a_failed_import_leaves_nothing(here, cli_error):
    Path("table.csv").write_text(TABLE + "b,3,,1,8\n")
    message = cli_error("import", "table.csv", "-o", "x.zarr", "--id", "who")
    assert "Trajectory 'b', channel 'x', step 3" in message
    assert [path.name for path in here.iterdir()] == ["table.csv"]


def test_time_none_keeps_the_file_order(store, cli):
    assert "file order" in cli("info", "table.csv", "--id", "who", "--time", "none")["time"]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (
            "--window 0 --cost euclidean --normalize",
            {"window": 0, "cost": "euclidean", "normalize": True},
        ),
        ("--channels y x --weights x=2 --dtype float32", {"weights": {"x": 2}, "dtype": "float32"}),
        ("--channels y,x --weights 1,3", {"weights": {"x": 3}}),
        ("--metric mmd --length 7", {"length": 7}),
        ("--metric mmd --embedding states --scale none", {"embedding": "states", "scale": None}),
        ("--metric mmd --by score --sigma 30 --against x.zarr", {"by": "score", "sigma": 30}),
    ],
)
def test_flags_mean_what_the_keywords_do(store, cli, flags, expected):
    cli("distances", "x.zarr", "-o", "d.zarr", *flags.split())
    main(["export", "d.zarr", "-o", "d.csv"])
    matrix = (hk.mmd_matrix if "mmd" in flags else hk.dtw_matrix)("x.zarr", **expected)
    np.testing.assert_allclose(np.array(rows("d.csv"))[1:, 1:].astype(float), matrix, rtol=1e-6)


def test_exports_keep_ids_as_text_and_replace_nothing(store, cli, cli_error):
    cli("distances", "table.csv", "--id", "who", "-o", "d.zarr")
    main(["export", "d.zarr", "-o", "d.csv"])
    assert rows("d.csv")[0] == ["id", "'=1+1", "b"]
    main(["export", "d.zarr", "-o", "d.png"])
    assert Path("d.png").read_bytes().startswith(b"\x89PNG")
    assert "--overwrite" in cli_error("export", "d.zarr", "-o", "table.csv")
    assert Path("table.csv").read_text() == TABLE


def test_warp(store, cli):
    summary = cli("warp", "x.zarr", "=1+1", "b", "-o", "path.csv")
    assert summary["distance"] == pytest.approx(hk.dtw_matrix("x.zarr")[0, 1])
    assert rows("path.csv") == [["i", "j"], ["0", "0"], ["1", "1"], ["1", "2"]]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("distances x.zarr", "--output"),
        ("distances x.zarr -o d --windw 3", "--window"),
        ("distances x.zarr -o d --window -1", "window"),
        ("distances x.zarr -o d --window 3 --metric mmd", "is for dtw"),
        ("distances x.zarr -o d --weights z=2", "no channel 'z'"),
        ("distances x.zarr -o d --workers 2 --scheduler tcp://127.0.0.1:1", "own workers"),
        ("distances x.zarr -o d --scheduler scheduler.json", "neither a scheduler file"),
        ("distances x.zarr -o table.csv/d", "table.csv"),
        ("distances absent -o d", "absent does not exist"),
        ("export x.zarr -o d.png", "exports as .csv"),
        ("export x.zarr -o d.csv --table keyframes", "are not features"),
    ],
)
def test_a_mistake_is_one_line(store, cli_error, command, message):
    error = cli_error(*command.split())
    assert message in error
    assert error.count("\n") == 1


def test_help_imports_nothing_heavy():
    code = """
import sys
from hpckit.cli import main
main(["classify", "--help"])
print([name for name in ("numpy", "numba", "pandas", "zarr") if name in sys.modules])
"""
    assert python(code).endswith("[]")


def test_the_demo_classifies_a_study_and_reports_on_it(here, cli, cli_error):
    summary = cli("demo")
    assert summary["checks"]["held out, mmd"]["accuracy"] > 0.8
    page = Path(summary["report"]).read_text()
    assert page.count("<img") == 12
    assert "simulated data" in page
    assert set(cli("run", summary["job"])["steps"].values()) == {"skipped"}

    Path(summary["job"]).write_text("# edited")
    assert "not the demo's job" in cli_error("demo")
