"""The record that a run keeps beside its output, for later runs and for other shells."""

import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from hpckit.engine.progress import Progress
from hpckit.engine.slurm.commands import chosen_cluster
from hpckit.engine.slurm.jobs import Jobs
from hpckit.engine.slurm.scripts import DRIVER
from hpckit.errors import HpckitError, explained_os_errors
from hpckit.store import folders, locking

FORMAT_VERSION = 1
QUEUED, RUNNING, COMPLETE, FAILED, CANCELLED = (
    "queued",
    "running",
    "complete",
    "failed",
    "cancelled",
)
_SAVE_SECONDS = 1
_PATIENCE_SECONDS = 120
"""How long a command at the terminal waits for a busy controller."""


class Requeued(BaseException):
    """The run stops at its time limit, and will start again."""


class Preempted(Requeued):
    """SLURM takes the driver's node away. Only the queue can tell whether it will start again."""


class Record:
    """`data` holds the state, the progress, the last error, and what each output was made from."""

    def __init__(self, output: Path, folder: Path) -> None:
        self.output, self.folder, self._saved = output, folder, 0.0
        self._file, self._cancel_request = folder / "run.json", folder / "cancel"
        self.data: dict[str, Any] = {}
        self.reload()

    @classmethod
    def of_job(cls, output: Path) -> Self:
        return cls(output, output / ".hpckit")

    @classmethod
    def of_verb(cls, output: Path) -> Self:
        output = output.resolve()
        return cls(output, output.with_name(f".{output.name}.hpckit"))

    def exists(self) -> bool:
        return self._file.exists()

    def reload(self) -> None:
        self.data = {"format_version": FORMAT_VERSION, "outputs": {}, "outcomes": {}}
        try:
            self.data |= json.loads(self._file.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return
        except ValueError:
            raise HpckitError(f"{self._file} is damaged. Delete it, and use --overwrite.") from None
        if self.data["format_version"] > FORMAT_VERSION:
            raise HpckitError(f"{self._file} is from a later hpckit. Upgrade hpckit.")

    def save(self, **changes: Any) -> None:
        self.data |= changes | {"updated": time.time()}
        self._saved = time.monotonic()
        with folders.replaced(self._file) as draft:
            draft.write_text(json.dumps(self.data, indent=2), encoding="utf-8")

    @contextmanager
    def claimed(self, as_driver: bool = False) -> Iterator[None]:
        """Be the only run on this output. A driver waits for its submitter to let go."""
        with folders.locked(self._file, wait=as_driver, name=self.output):
            self.reload()
            if not as_driver:
                self._refuse_if_queued()
                self._cancel_request.unlink(missing_ok=True)
                self.data.pop("submitted_from", None)
                self.data["cluster"] = chosen_cluster()
            yield

    def _refuse_if_queued(self) -> None:
        may_be_queued = self.data.get("submitted") and self.data["state"] in (QUEUED, RUNNING)
        if may_be_queued and (jobs := self.jobs().queued(DRIVER)):
            raise HpckitError(
                f"SLURM job {jobs[0].id} is already working on {self.output}. See `hpckit status`, "
                "or stop it with `hpckit cancel`."
            )

    def jobs(self) -> Jobs:
        """The run's SLURM jobs. They keep their name if the output is moved while they wait."""
        submitted_from = Path(self.data.get("submitted_from", self.folder))
        folder = self.folder if submitted_from.exists() else submitted_from
        return Jobs(folder, self.data.get("cluster"), _PATIENCE_SECONDS)

    def is_claimed(self) -> bool:
        return locking.is_locked(self._file)

    @contextmanager
    def running(self, **facts: Any) -> Iterator[None]:
        """Record how the block ends."""
        process = f"{os.getpid()} on {socket.gethostname()}"
        self.data["preempted"] = False
        self.save(state=RUNNING, process=process, error=None, progress=None, **facts)
        try:
            with explained_os_errors():
                yield
        except Requeued as stop:
            self.save(state=QUEUED, preempted=isinstance(stop, Preempted))
            raise
        except KeyboardInterrupt:
            self.save(state=CANCELLED)
            raise
        except Exception as error:
            known = isinstance(error, HpckitError)
            # On a full disk the error itself matters more than the record of it.
            with suppress(OSError):
                self.save(
                    state=FAILED, error=str(error) if known else f"{type(error).__name__}: {error}"
                )
            raise
        self.save(state=COMPLETE, progress=None)

    def request_cancel(self) -> None:
        self._cancel_request.touch()

    def stop_if_cancelled(self) -> None:
        if self._cancel_request.exists():
            raise KeyboardInterrupt

    def watch(self, progress: Progress) -> None:
        if time.monotonic() - self._saved > _SAVE_SECONDS:
            self.stop_if_cancelled()
            self.save(
                progress={
                    "text": f"{progress.label}: {progress}",
                    "done": progress.done,
                    "tasks": progress.tasks,
                    "tasks_per_second": progress.rate,
                    "seconds_left": progress.seconds_left,
                }
            )
