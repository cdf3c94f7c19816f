"""A driver on NFS sees its workers' files late."""

import os
import time
from pathlib import Path

import numpy as np
import pytest

import hpckit as hk
from hpckit.distances import tiling
from hpckit.store import visibility
from tests.references import walks

COMMANDS = {
    "distance/c/*/*": ["distances", "x.zarr", "-o", "d.zarr"],
    "between/c/*/*": ["distances", "x.zarr", "-o", "d.zarr", "--metric", "mmd", "--by", "group"],
    "*.npz": ["neighbors", "x.zarr", "-o", "d.zarr", "-k", 2],
}
"""By the files that their workers write."""


@pytest.fixture
def stale_cache(here, monkeypatch):
    """New tiles and parts appear only after `delay` seconds of waiting, on a pretended clock."""
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", 256)
    hk.write(hk.from_arrays(walks(48, 5, 20, 2), group=np.arange(48) % 3), "x.zarr")
    hidden, waited = {}, []

    def start(files, delay):
        def sleep(seconds):
            waited.append(seconds)
            if sum(waited) >= delay:
                waited.clear()
                while hidden:
                    replace(*hidden.popitem())

        def replace_unseen(source, target):
            if Path(target).match(files):
                hiding_place = here / f"hidden-{time.monotonic_ns()}"
                hidden[hiding_place], target = target, hiding_place
            replace(source, target)

        replace = os.replace
        monkeypatch.setattr(os, "replace", replace_unseen)
        monkeypatch.setattr(visibility, "time", type("Clock", (), {"sleep": sleep}))
        return hidden

    return start


@pytest.mark.parametrize(("files", "command"), COMMANDS.items())
def test_late_files_cause_no_error_and_no_more_work(stale_cache, cli, files, command):
    expected = cli(*command)["tasks"]
    cli("export", "d.zarr", "-o", "expected.csv")
    stale_cache(files, 60)
    assert cli(*command, "--overwrite")["tasks"] == expected
    cli("export", "d.zarr", "-o", "found.csv")
    assert Path("found.csv").read_text() == Path("expected.csv").read_text()


@pytest.mark.parametrize(("files", "command"), COMMANDS.items())
def test_files_that_never_show(stale_cache, cli_error, files, command):
    hidden = stale_cache(files, np.inf)
    assert "did not arrive" in cli_error(*command)
    assert hidden
