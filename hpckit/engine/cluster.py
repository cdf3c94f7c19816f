"""A closed Dask cluster that replaces the workers it loses."""

import logging
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any, Protocol

import dask
from distributed import Client, Scheduler, SpecCluster

from hpckit.engine import keys
from hpckit.errors import HpckitError

_CONNECT_SECONDS = 10


class Launcher(Protocol):
    def start(self, count: int, address: str, folder: Path) -> None: ...
    def alive(self) -> int: ...
    def last_words(self) -> str: ...
    def stop(self) -> None: ...


class Cluster(SpecCluster):
    """A scheduler in this process, and workers that a launcher starts."""

    def __init__(self, launcher: Launcher, workers: int) -> None:
        self._launcher, self._wanted = launcher, workers
        self._replacements_left = 3 * workers
        self._failure: Exception | None = None
        self._closing = threading.Event()
        self._folder = Path(tempfile.mkdtemp(prefix="hpckit-"))
        security = keys.create_keys(self._folder)
        options = {
            "host": "127.0.0.1",
            "protocol": "tls",
            "security": security,
            "dashboard": False,
            "dashboard_address": keys.HTTP_ADDRESS,
        }
        with dask.config.set(keys.CLOSED_CLUSTER):
            super().__init__(
                scheduler={"cls": Scheduler, "options": options},
                security=security,
                silence_logs=logging.CRITICAL,
            )
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()

    def _supervise(self) -> None:
        try:
            self._launcher.start(self._wanted, self.scheduler_address, self._folder)
            while not self._closing.wait(0.2):
                self._replace_lost_workers()
        except Exception as error:
            self._failure = error

    def _replace_lost_workers(self) -> None:
        alive = self._launcher.alive()
        if count := min(self._wanted - alive, self._replacements_left):
            self._replacements_left -= count
            self._launcher.start(count, self.scheduler_address, self._folder)
        elif not alive:
            raise HpckitError(
                "All workers died, and so did their replacements. Their last output:\n"
                + self._launcher.last_words()
            )

    def raise_if_failed(self) -> None:
        if self._failure:
            raise self._failure

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self, timeout: float | None = None) -> None:
        self._closing.set()
        self._supervisor.join()
        self._launcher.stop()
        super().close(timeout)
        shutil.rmtree(self._folder, ignore_errors=True)


def connect(target: Any) -> Client:
    """Connect to a cluster object, a scheduler's address or a scheduler file."""
    is_file = isinstance(target, str) and Path(target).is_file()
    if isinstance(target, str) and not is_file and ":" not in target:
        raise HpckitError(f"{target} is neither a scheduler file nor an address with a port.")
    try:
        where = {"scheduler_file" if is_file else "address": target}
        return Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise HpckitError(f"No Dask scheduler answers at {target}: {error}") from None
