"""A closed Dask cluster that replaces the workers it loses."""

import logging
import math
import os
import shutil
import tempfile
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, Unpack

import dask
from distributed import Client, Scheduler, SpecCluster

from hpckit.documents import read_document
from hpckit.engine import keys
from hpckit.engine.attendance import Attendance
from hpckit.engine.profile import Profile
from hpckit.engine.slurm.allocation import WorkerStep, usable_here
from hpckit.engine.slurm.workers import WorkerJobs
from hpckit.errors import HpckitError, explained_os_errors
from hpckit.signatures import keywords_of

if TYPE_CHECKING:
    from hpckit.keywords import SlurmClusterKeywords

_CONNECT_SECONDS = 10


class Launcher(Protocol):
    """Starts and stops the workers of a cluster."""

    workers: int
    replacements: int
    tick_seconds: float
    """How often lost workers are replaced."""
    closing: threading.Event
    """The cluster sets it first thing when it closes, which ends any waiting."""
    host: str
    """The address for the scheduler to listen on."""
    folder: Path
    """A private folder that the workers can read. It goes when the cluster closes."""

    def start(self, count: int, address: str) -> int:
        """Start up to `count` workers, and return how many that was."""

    def stop(self, count: int | None = None) -> None: ...
    def last_words(self) -> str: ...
    def alive(self, attendance: Attendance) -> int:
        """How many are running or waiting to. Raises if it knows that none ever will."""


class Cluster(SpecCluster):
    """A scheduler in this process, and workers that a launcher starts."""

    def __init__(self, launcher: Launcher) -> None:
        self._launcher, self._wanted = launcher, 0
        self._starts_left, self._attendance = launcher.replacements, Attendance()
        self._failure: Exception | None = None
        self._closing, self._adjusting = launcher.closing, threading.Lock()
        security = keys.create_keys(launcher.folder)
        options = {
            "host": launcher.host,
            "protocol": "tls",
            "security": security,
            "plugins": [self._attendance],
            "dashboard": False,
            "dashboard_address": keys.HTTP_ADDRESS,
        }
        with dask.config.set(keys.CLOSED_CLUSTER):
            super().__init__(
                scheduler={"cls": Scheduler, "options": options},
                security=security,
                silence_logs=logging.CRITICAL,
            )
        try:
            self.scale(launcher.workers)
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._supervise, daemon=True).start()

    def scale(self, n: int) -> None:
        """Keep `n` workers from now on."""
        if self._closing.is_set():
            return  # Dask scales to 0 as it closes, and the workers are gone by then.
        with self._adjusting:
            if n > self._wanted:
                # Those that the site has no room for now are started later.
                added = n - self._wanted
                self._starts_left += added - self._launcher.start(added, self.scheduler_address)
            else:
                self._launcher.stop(self._wanted - n)
            self._wanted = n

    def adapt(self, *_: Any, **__: Any) -> None:
        raise HpckitError("This cluster does not adapt. Set its size with scale(n).")

    def _supervise(self) -> None:
        try:
            while not self._closing.wait(self._launcher.tick_seconds):
                with self._adjusting:
                    if self._wanted and not self._closing.is_set():
                        self._replace_lost_workers()
        except Exception as error:
            self._failure = error

    def _replace_lost_workers(self) -> None:
        alive = self._launcher.alive(self._attendance)
        if (count := min(self._wanted - alive, self._starts_left)) > 0:
            self._starts_left -= self._launcher.start(count, self.scheduler_address)
        elif not alive:
            raise HpckitError(
                f"All workers died or timed out, and the cap of {self._launcher.replacements} "
                f"replacements is used up. Run again to resume.\n{self._launcher.last_words()}"
            )

    def raise_if_failed(self) -> None:
        """Raise the reason why there will be no more workers, if there is one."""
        if self._failure:
            raise self._failure

    def wait_for_workers(self, n_workers: int, timeout: float | None = None) -> None:
        deadline = time.monotonic() + (timeout or math.inf)
        while len(self.scheduler.workers) < n_workers:
            self.raise_if_failed()
            if time.monotonic() > deadline:
                raise TimeoutError(f"Fewer than {n_workers} workers came in {timeout} s.")
            time.sleep(0.1)

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self, timeout: float | None = None) -> None:
        if self._closing.is_set():
            return
        self._closing.set()
        try:
            with self._adjusting:
                self._launcher.stop()
        finally:
            super().close(timeout)
            shutil.rmtree(self._launcher.folder, ignore_errors=True)


@explained_os_errors()
@keywords_of(Profile)
def slurm_cluster(
    profile: str | os.PathLike | None = None,
    *,
    folder: str | os.PathLike = "hpckit-slurm",
    **settings: Unpack["SlurmClusterKeywords"],
) -> Cluster:
    """Start a Dask cluster whose scheduler is in this process and whose workers are SLURM jobs.

    Pass it to `distributed.Client`. Closing it, or leaving Python, cancels its jobs.

    Args:
        profile: A site profile, in YAML. The other keywords take precedence over its keys.
        folder: Where its keys and logs go. The nodes must share it.

    Examples:
        >>> from distributed import Client
        >>> with hk.slurm_cluster("site.yaml", workers=8) as cluster:  # doctest: +SKIP
        ...     hk.dtw_matrix("trials.zarr", out="dtw.zarr", client=Client(cluster))
    """
    stored = read_document(Path(profile), Profile).given() if profile else {}
    checked = usable_here(Profile.checked(**stored | settings))
    Path(folder).mkdir(parents=True, exist_ok=True)
    return on_slurm(checked, Path(tempfile.mkdtemp(prefix="cluster-", dir=folder)))


def on_slurm(profile: Profile, folder: Path) -> Cluster:
    return Cluster((WorkerStep if profile.one_job else WorkerJobs)(profile, folder))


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
