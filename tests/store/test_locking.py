"""The lock on an output holds between machines, and needs no `flock`."""

import contextlib
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import hpckit as hk
from hpckit.store import folders, locking

HOLDER = """
import pathlib, socket, sys
from hpckit.store import folders, locking
if sys.argv[1] == "elsewhere":
    socket.gethostname = lambda: "node-7"
locking._LEASE_SECONDS, locking._HEARTBEAT_SECONDS = float(sys.argv[2]), 0.1
with folders.locked(pathlib.Path("out")):
    print(flush=True)
    input()
    with folders.staged(pathlib.Path("out")) as draft:
        (draft / "holder").touch()
"""
OUT = Path("out")


@pytest.fixture(params=["local", "network"])
def holder(request, here, monkeypatch):
    """Starts a process that holds the lock. A network file system lacks two system calls."""
    monkeypatch.setattr(locking, "_HEARTBEAT_SECONDS", 0.1)
    if request.param == "network":
        monkeypatch.delattr("fcntl.flock")
        for module in list(sys.modules.values()):
            if module.__name__.startswith("filelock") and "exchange_names" in vars(module):
                monkeypatch.setattr(module, "exchange_names", lambda *_: False)

    with contextlib.ExitStack() as processes:

        def start(where, lease_seconds=30):
            monkeypatch.setattr(locking, "_LEASE_SECONDS", lease_seconds)
            command = [sys.executable, "-c", HOLDER, where, str(lease_seconds)]
            pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
            process = processes.enter_context(subprocess.Popen(command, text=True, **pipes))
            processes.callback(process.kill)
            assert process.stdout.readline()
            return process

        yield start


@pytest.mark.parametrize("where", ["here", "elsewhere"])
def test_a_living_holder_keeps_others_out(holder, where):
    process = holder(where)
    assert locking.is_locked(OUT)
    with pytest.raises(hk.HpckitError, match=f"writing out .process {process.pid} on"):
        folders.locked(OUT).__enter__()
    process.communicate("\n")
    assert not locking.is_locked(OUT)
    with folders.locked(OUT):
        assert locking.is_locked(OUT)
    assert list(Path().iterdir()) == [OUT]


@pytest.mark.parametrize(("where", "lease_seconds"), [("here", 3600), ("elsewhere", 1)])
def test_a_dead_holder_is_replaced(holder, where, lease_seconds):
    process = holder(where, lease_seconds)
    process.kill()
    process.wait()
    with folders.locked(OUT):
        locking.require_held(OUT)
    assert not list(Path().iterdir())


def test_a_lock_that_a_crash_left_empty(here, monkeypatch):
    monkeypatch.setattr(locking, "_LEASE_SECONDS", 1)
    monkeypatch.setattr(locking, "_HEARTBEAT_SECONDS", 0.1)
    Path(".out.lease").touch()
    with folders.locked(OUT):
        assert Path(".out.lease").read_text()


def test_a_holder_that_stood_still_writes_nothing_after_a_takeover(holder):
    process = holder("elsewhere", 1)
    process.send_signal(signal.SIGSTOP)
    with folders.locked(OUT):
        process.send_signal(signal.SIGCONT)
        assert "lost its lock" in process.communicate("\n")[1]
        locking.require_held(OUT)
    assert not OUT.exists()


def test_a_holder_that_is_suspended_on_this_machine_keeps_its_lock(holder):
    holder("here").send_signal(signal.SIGSTOP)
    with pytest.raises(hk.HpckitError, match="Another run"):
        folders.locked(OUT).__enter__()
