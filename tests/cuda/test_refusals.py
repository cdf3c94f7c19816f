"""What holds with no cuda extra and no GPU."""

import os
import sys
from pathlib import Path

import psutil
import pytest

import hpckit as hk
from hpckit.engine.processes import LocalProcesses
from hpckit.kernels.cuda import card
from tests import references


@pytest.mark.parametrize("verb", ["distances", "neighbors", "cluster"])
def test_without_the_extra_nothing_falls_back_and_nothing_is_lost(
    here, monkeypatch, cli, cli_error, verb
):
    monkeypatch.setattr(card, "_opened", card._opened.__wrapped__)
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    hk.write(hk.from_arrays(references.walks(6, 3, 9, 2)), "trials.zarr")
    cli(verb, "trials.zarr", "-o", "out.zarr")
    assert "cuda extra" in cli_error(
        verb, "trials.zarr", "-o", "out.zarr", "--device", "cuda", "--overwrite"
    )
    assert cli(verb, "trials.zarr", "-o", "out.zarr")["tasks"]["computed"] == 0


def test_the_path_mmd_has_no_gpu_kernel():
    with pytest.raises(hk.HpckitError, match="embedding states"):
        hk.mmd_matrix([[1.0], [2.0]], device="cuda")


def test_a_replacement_worker_takes_over_the_gpu_of_the_dead_one(tmp_path, monkeypatch):
    idle = tmp_path / "idle"
    idle.write_text("#!/bin/sh\nread line\n")
    idle.chmod(0o700)
    monkeypatch.setattr(sys, "executable", os.fspath(idle))
    workers = LocalProcesses(3)
    try:
        workers.start(3, "unused")
        workers._processes[1].kill()
        workers._processes[1].wait()
        workers.start(1, "unused")
        alive = (psutil.Process(own.pid) for own in workers._processes if own.poll() is None)
        assert [own.environ()[card.WORKER_NUMBER] for own in alive] == ["0", "2", "1"]
    finally:
        workers.stop()
        Path(workers.folder, "workers.log").unlink()
        workers.folder.rmdir()
