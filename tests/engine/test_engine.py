import functools
import os
import threading
import time
import urllib.error
import urllib.request

import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, Security

import hpckit as hk
from hpckit.distances import tiling
from hpckit.engine import progress
from hpckit.engine.cluster import Cluster, connect
from hpckit.engine.engine import Engine
from hpckit.engine.options import ComputeOptions
from hpckit.engine.processes import LocalProcesses
from tests.processes import python
from tests.references import walks


def run(task, count, client=None, **options):
    results = {}
    with Engine(ComputeOptions(**options), client) as engine:
        engine.run(task, np.arange(count), "Testing", receive=results.__setitem__)
    return results


@pytest.fixture(scope="module")
def own_cluster():
    with Cluster(LocalProcesses(2)) as cluster, connect(cluster) as client:
        client.wait_for_workers(2)
        yield cluster, client


@pytest.fixture
def client(own_cluster):
    return own_cluster[1]


def test_threads_run_every_task_once_and_at_the_same_time():
    meeting = threading.Barrier(3, timeout=30)
    results = run(lambda index: (meeting.wait(), index * 2)[1], 30, threads=3)
    assert results == {index: index * 2 for index in range(30)}


@pytest.mark.parametrize("where", ["threads", "client"])
def test_a_failing_task_ends_the_run_with_its_own_error(client, where):
    options = {"threads": 2} if where == "threads" else {"client": client}
    with pytest.raises(ZeroDivisionError):
        run(lambda index: 1 / (index - 3), 10_000, **options)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_threads_follow_cpu_affinity():
    code = """
import os
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
from hpckit.engine.engine import ComputeOptions, Engine
print(Engine(ComputeOptions()).slots)
"""
    assert python(code) == "1"


def test_small_calls_start_no_cluster():
    code = "import sys, hpckit; hpckit.dtw_matrix([[1], [2]]); print('distributed' in sys.modules)"
    assert python(code) == "False"


@pytest.mark.parametrize(
    "matrix",
    [
        hk.dtw_matrix,
        hk.mmd_matrix,
        functools.partial(hk.mmd_matrix, embedding="states"),
        functools.partial(hk.mmd_matrix, embedding="states", by="group"),
    ],
)
def test_a_cluster_gives_the_same_bits(client, tmp_path, monkeypatch, matrix):
    monkeypatch.setattr(tiling, "_MAX_TILE_VALUES", 256)
    dataset = hk.from_arrays(walks(40, 5, 30, 2), group=np.arange(40) % 3)
    expected = matrix(dataset, threads=1)
    assert np.array_equal(matrix(dataset, client=client), expected)
    assert np.array_equal(matrix(dataset, client=client, out=tmp_path / "d"), expected)
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if "hpckit" in name]


def test_an_existing_scheduler(here, cli):
    x = walks(20, 5, 30, 2)
    hk.write(x, "x.zarr")
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    with LocalCluster(n_workers=1, processes=False, **loopback) as cluster:
        cli("distances", "x.zarr", "-o", "d.zarr", "--scheduler", cluster.scheduler_address)
        assert any(worker.state.executed_count for worker in cluster.workers.values())
    assert np.array_equal(hk.dtw_matrix(x, out="d.zarr"), hk.dtw_matrix(x))


def test_a_dead_worker_is_replaced(tmp_path):
    def die_once(index):
        if index == 2 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return os.getpid()

    results = run(die_once, 6, workers=1)
    assert sorted(results) == list(range(6))
    assert (tmp_path / "died").exists()
    assert not any(map(psutil.pid_exists, results.values()))


def test_a_task_that_kills_every_worker_ends_the_run():
    with pytest.raises(hk.HpckitError, match=r"keep dying|All workers died"):
        run(lambda index: os._exit(1), 1, workers=1)


def test_our_cluster_is_closed_to_strangers(own_cluster):
    cluster, client = own_cluster
    address = cluster.scheduler_address
    for target, security in (
        (address.replace("tls:", "tcp:"), None),
        (address, Security.temporary()),
    ):
        with pytest.raises((OSError, RuntimeError)):
            Client(target, security=security, timeout=1, set_as_default=False)

    processes = [psutil.Process(pid) for pid in (os.getpid(), *client.run(os.getpid).values())]
    listening = [c for p in processes for c in p.net_connections() if c.status == "LISTEN"]
    assert {connection.laddr.ip for connection in listening} == {"127.0.0.1"}
    ports = [cluster.scheduler.http_server.port]
    ports += client.run(lambda dask_worker: dask_worker.http_server.port).values()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for port in ports:
        for route in "health", "metrics", "info/main/logs.html", "json/identity.json":
            with pytest.raises(urllib.error.HTTPError, match="404"):
                direct.open(f"http://127.0.0.1:{port}/{route}")
    assert os.stat(cluster.security.tls_client_key).st_mode & 0o077 == 0


def test_progress_weighs_tasks_by_cost(monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    with progress.Progress("Tiles", tasks=3, cost=10, shown=True) as shown:
        now[0] = 30
        shown.advance(2)
    assert capsys.readouterr().err == "Tiles: 20%, 1 of 3 tasks, 0:02:00 left\n"


def test_endless_recursion_on_a_worker_is_an_error():
    def endless(index):
        return endless(index)

    with pytest.raises(RecursionError):
        run(endless, 1, workers=1)
