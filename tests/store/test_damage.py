"""Damage gets one error, which names it and a command that mends it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import hpckit as hk
from hpckit.store import matrix_store

MAKE = {
    "x.zarr": ("import", "x.csv", "-o", "x.zarr"),
    "d.zarr": ("distances", "x.csv", "-o", "d.zarr"),
    "n.zarr": ("neighbors", "x.csv", "-o", "n.zarr"),
}
FILES = [
    "x.zarr/n_steps/c/0",
    "x.zarr/signal/zarr.json",
    "x.zarr/zarr.json",
    "d.zarr/distance/c/0/0",
    "d.zarr/distance/zarr.json",
    "d.zarr/row/c/0",
    "d.zarr/zarr.json",
    "n.zarr/distance/c/0/0",
    "n.zarr/neighbor/zarr.json",
    "n.zarr/zarr.json",
]


@pytest.fixture(autouse=True)
def source(here):
    rows = (f"{trial},{t},{trial * t + t}\n" for trial in range(5) for t in range(3))
    Path("x.csv").write_text("trial,t,x\n" + "".join(rows))


def spoil(file, how):
    content = (file := Path(file)).read_bytes()
    if how == "missing":
        file.unlink()
    elif how == "truncated":
        file.write_bytes(content[: len(content) // 2])
    elif file.name == "zarr.json":
        altered = content.replace(b'"shape": [\n    ', b'"shape": [\n    1')
        file.write_bytes(altered.replace(b'"hpckit_format_version"', b'"hpckit_format_versiom"'))
    else:
        file.write_bytes(bytes([content[0] ^ 1]) + content[1:])


@pytest.mark.parametrize("how", ["missing", "truncated", "altered"])
@pytest.mark.parametrize("file", FILES)
def test_the_error_names_the_damage_and_what_mends_it(cli, cli_error, file, how):
    store, _, part = file.partition("/")
    cli(*MAKE[store])
    cli("export", store, "-o", "before.csv")
    spoil(file, how)
    for reading in ["export", store, "-o", "after.csv"], ["info", store]:
        message = cli_error(*reading)
        assert f"{store} is damaged" in message
        assert part in message
    cli(*MAKE[store], *(["--overwrite"] if "--overwrite" in message else []))
    cli("export", store, "-o", "after.csv")
    assert Path("after.csv").read_text() == Path("before.csv").read_text()


@pytest.mark.parametrize("lazy_bytes", [0, 1 << 20])
def test_every_reader_of_a_matrix_says_the_same(cli, cli_error, monkeypatch, lazy_bytes):
    monkeypatch.setattr(matrix_store, "_LAZY_BYTES", lazy_bytes)
    cli(*MAKE["d.zarr"])
    spoil("d.zarr/distance/c/0/0", "truncated")
    readers = ["export", "-o", "d.png"], ["report"], ["cluster", "-o", "c.zarr", "-k", 2]
    (message,) = {cli_error(verb, "d.zarr", *flags) for verb, *flags in readers}
    assert "distance/c/0/0 is cut short" in message
    assert "`hpckit distances`" in message


def test_a_tile_that_goes_missing_under_a_lazy_matrix_is_not_nan(monkeypatch):
    monkeypatch.setattr(matrix_store, "_LAZY_BYTES", 0)
    lazy = hk.dtw_matrix("x.csv", out="d.zarr")
    spoil("d.zarr/distance/c/0/0", "missing")
    with pytest.raises(hk.HpckitError, match="distance/c/0/0 is missing"):
        lazy.load()


@pytest.mark.parametrize(
    "file",
    ["x.zarr/signal/c/0/0", "x.zarr/zarr.json", "d.zarr/zarr.json", "d.zarr/distance/zarr.json"],
)
def test_a_job_mends_its_outputs(cli, file):
    steps = {"x": {"run": "import", "source": "x.csv"}, "d": {"run": "distances", "source": "$x"}}
    outputs = hk.run({"output": "out", "steps": steps})
    spoil(f"out/{file}", "truncated")
    hk.run({"output": "out", "steps": steps})
    assert np.array_equal(matrix_store.open_matrix(outputs["d"]), hk.dtw_matrix(outputs["x"]))


def test_a_clustering_mends_the_matrices_that_it_keeps():
    first = hk.cluster("x.csv", 2, out="c.zarr")
    spoil(next(Path("matrices").glob("*.zarr/zarr.json")), "truncated")
    assert hk.cluster("x.csv", 2, out="c.zarr", overwrite=True)["cluster"].equals(first["cluster"])


def test_overwrite_takes_nothing_else_for_a_damaged_store():
    for name in "results/a.zarr", "results/b.zarr", "x.zarr":
        hk.write([[1.0, 2.0]], name)
    spoil("x.zarr/zarr.json", "missing")
    for target, message in ("results", "will not replace"), ("x.zarr", "damaged"):
        with pytest.raises(hk.HpckitError, match=message):
            hk.neighbors("x.csv", out=target, overwrite=True)
    assert Path("results/a.zarr/signal").exists()
    assert Path("x.zarr/signal").exists()


def test_every_kind_of_result_is_mended_by_its_job(cli, cli_error):
    shutil.unpack_archive(Path(__file__).with_name("formats") / "version-1-analyses.zip")
    for name in "neighbors", "compare", "classify", "cluster", "rank", "study":
        chunks = Path(f"out/{name}.zarr").glob("*/c/**/*")
        spoil(min(filter(Path.is_file, chunks)), "truncated")
        assert f"`hpckit {name}`" in cli_error("export", f"out/{name}.zarr", "-o", "table.csv")
    cli("run", "job.yaml")
    for store in Path("out").glob("*.zarr"):
        cli("info", store)
    spoil(min(filter(Path.is_file, Path("classifier.zarr").glob("*/c/0"))), "missing")
    with pytest.raises(hk.HpckitError, match=r"is missing\. Save the classifier again"):
        hk.StageClassifier.load("classifier.zarr")
