"""Workers as processes on this machine."""

import os
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

from hpckit.engine.threads import ONE_BLAS_THREAD
from hpckit.kernels.cuda.card import WORKER_NUMBER


class LocalProcesses:
    """Not multiprocessing, which would run the user's script again in each worker."""

    host, tick_seconds = "127.0.0.1", 0.2

    def __init__(self, workers: int, threads: int = 1) -> None:
        self.workers, self.replacements, self._threads = workers, 3 * workers, threads
        self.folder = Path(tempfile.mkdtemp(prefix="hpckit-"))
        self.closing = threading.Event()
        self._log = self.folder / "workers.log"
        self._processes: list[subprocess.Popen] = []
        self._numbers: dict[int, subprocess.Popen] = {}

    def start(self, count: int, address: str) -> int:
        command = [sys.executable, "-uP", "-m", "hpckit.engine.worker", address, str(self.folder)]
        environment = os.environ | ONE_BLAS_THREAD
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        environment["DASK_TEMPORARY_DIRECTORY"] = str(self.folder)
        with self._log.open("ab") as log:
            for _ in range(count):
                # A replacement takes the number, and so the GPU, of the worker that died.
                taken = {n for n, process in self._numbers.items() if process.poll() is None}
                number = min({*range(len(taken) + 1)} - taken)
                self._processes.append(
                    subprocess.Popen(
                        [*command, str(self._threads)],
                        stdin=subprocess.PIPE,
                        stdout=log,
                        stderr=log,
                        env=environment | {WORKER_NUMBER: str(number)},
                        # Ctrl-C is for the driver, which then stops its workers in good order.
                        start_new_session=True,
                    )
                )
                self._numbers[number] = self._processes[-1]
        return count

    def alive(self, _: object) -> int:
        return sum(process.poll() is None for process in self._processes)

    def last_words(self) -> str:
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])

    def stop(self, count: int | None = None) -> None:
        for process in sorted(self._processes, key=lambda p: p.poll() is not None)[:count]:
            process.kill()
            process.communicate()
            self._processes.remove(process)
