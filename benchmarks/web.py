"""The benchmark of the labelling app: simulated labelers at once, over loopback."""

import asyncio
import contextlib
import json
import random
import secrets
import subprocess
import sys
import time
from urllib.parse import urlsplit

import numpy as np

import hpckit as hk
from benchmarks.harness import heading, row
from hpckit.example_pool import VIDEOS, example_pool
from hpckit.store.in_memory import to_dataset


class Server:
    """An `hpckit label` or `hpckit fly` process on 127.0.0.1."""

    def __init__(self, *arguments, port=0, **popen):
        command = [
            sys.executable,
            "-m",
            "hpckit",
            *map(str, arguments),
            "--port",
            str(port),
            "--json",
        ]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen)
        self.summary = json.loads(self.process.stdout.readline())
        self.link, self.owner_link = self.summary["study_link"], self.summary["owner_link"]
        self.root, self.key = self.link.split("/?study=")
        self.port, self.secret = urlsplit(self.root).port, urlsplit(self.owner_link).fragment

    def close(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


class Connection:
    """Plain HTTP/1.1, since a full client would take more of the two cores than the server does."""

    def __init__(self, port, token):
        self.port, self.token, self.streams = port, token, None

    async def call(self, path, body=None, token=None):
        if not self.streams or self.streams[0].at_eof():
            self.streams = await asyncio.open_connection("127.0.0.1", self.port)
        (reader, writer), content = self.streams, json.dumps(body) if body else ""
        writer.write(
            f"{'POST' if body else 'GET'} /api/{path} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
            f"Authorization: Bearer {token or self.token}\r\nContent-Type: application/json\r\n"
            f"Content-Length: {len(content)}\r\n\r\n{content}".encode()
        )
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        assert head.startswith("HTTP/1.1 200"), head
        return await reader.readexactly(int(head.partition("content-length:")[2].split()[0]))


async def _labeler(server, name, thinking, with_media, waits, acknowledged):
    connection, chance = Connection(server.port, secrets.token_hex(16)), random.Random(name)
    await asyncio.sleep(chance.random() * max(thinking, 0.2))
    state = json.loads(
        await connection.call("join", {"worker": name, "token": connection.token}, server.key)
    )
    while state["page"] == "task":
        for side in state["sides"] if with_media else ():
            await connection.call(f"media/{side['position']}")
        await asyncio.sleep(thinking * chance.uniform(0.5, 1.5))
        answer = {"number": state["number"], "winner": chance.choice(["left", "tie", "right"])}
        start = time.perf_counter()
        state = json.loads(await connection.call("answer", answer | {"seconds": thinking}))
        waits.append(time.perf_counter() - start)
        acknowledged.add((name, *answer.values()))


async def _owner(server):
    """As the owner's page does."""
    while True:
        start = time.perf_counter()
        await Connection(server.port, server.secret).call("owner/overview")
        await asyncio.sleep(max(3, 30 * (time.perf_counter() - start)))


async def _crowd(server, count, thinking, with_media):
    await Connection(server.port, server.secret).call("owner/overview")
    waits, acknowledged, start = [], set(), time.perf_counter()
    watching = asyncio.create_task(_owner(server))
    await asyncio.gather(
        *(
            _labeler(server, f"w{k}", thinking, with_media, waits, acknowledged)
            for k in range(count)
        )
    )
    watching.cancel()
    return np.array(waits), acknowledged, time.perf_counter() - start


def _write_pool(path, count):
    """The example episodes over and over, with noise on their features."""
    random, example = np.random.default_rng(0), example_pool()
    pool = example.take(random.integers(len(example), size=count))
    noisy = {
        name: values * random.normal(1, 0.05, count) for name, values in pool.numbers().items()
    }
    ids = np.array([f"episode_{k}" for k in range(count)], object)
    pool = pool.replace(ids=ids, variables={**pool.variables, **noisy})
    hk.write(to_dataset(pool.with_steps(pool.values(), pool.times())), path)


def web(bench):
    labelers, count = bench.count(200), bench.count(10_000)
    heading(
        f"{labelers} labelers at once, on {count:,} trajectories",
        *(
            "Each thinks for",
            "Shown",
            "Answers a second",
            "Median ms",
            "95% ms",
            "99% ms",
            "Worst ms",
            "Lost",
        ),
    )
    _write_pool(bench.folder / "pool.zarr", count)
    (bench.folder / "videos").mkdir()
    for k in range(count):
        (bench.folder / f"videos/episode_{k}.mp4").symlink_to(VIDEOS / f"demo_{k % 30}.mp4")
    cases = (2, "animations"), (2, "videos"), (0, "nothing")
    for thinking, shown in cases[: 3 if bench.shrink == 1 else 2]:
        store = bench.folder / f"{shown}.db"
        flags = (
            "-o",
            store,
            "--pairs",
            bench.count(25),
            *(["--videos", "videos"] if shown == "videos" else []),
        )
        with contextlib.closing(Server("label", "pool.zarr", *flags, cwd=bench.folder)) as server:
            crowd = _crowd(server, labelers, thinking / bench.shrink, shown != "nothing")
            waits, acknowledged, seconds = asyncio.run(crowd)
        # The server has just been killed, with no chance to tidy up.
        stored = {
            (label.labeler, label.number, label.winner) for label in hk.LabelStore(store).labels()
        }
        assert stored == acknowledged
        milliseconds = (f"{1000 * wait:.3g}" for wait in np.quantile(waits, [0.5, 0.95, 0.99, 1]))
        row(
            f"{thinking} s",
            shown,
            f"{len(waits) / seconds:,.0f}",
            *milliseconds,
            len(acknowledged - stored),
        )


SUITES = (web,)
