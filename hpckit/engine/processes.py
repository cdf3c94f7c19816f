"""Workers as processes on this machine."""

import os
import subprocess
import sys
from pathlib import Path

_THREAD_LIMITS = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"


class LocalProcesses:
    """Not multiprocessing, which would run the user's script again in each worker."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._processes: list[subprocess.Popen] = []

    def start(self, count: int, address: str, folder: Path) -> None:
        command = [sys.executable, "-P", "-m", "hpckit.engine.worker", address, str(folder)]
        environment = os.environ | dict.fromkeys(_THREAD_LIMITS, "1")
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        with (folder / "workers.log").open("ab") as log:
            self._log = Path(log.name)
            for _ in range(count):
                self._processes.append(
                    subprocess.Popen(
                        [*command, str(self._threads)],
                        stdin=subprocess.PIPE,
                        stdout=log,
                        stderr=log,
                        env=environment,
                        # Ctrl-C is for the driver, which then stops its workers in good order.
                        start_new_session=True,
                    )
                )

    def alive(self) -> int:
        return sum(process.poll() is None for process in self._processes)

    def last_words(self) -> str:
        return "\n".join(self._log.read_text(errors="replace").splitlines()[-5:])

    def stop(self) -> None:
        for process in self._processes:
            process.kill()
            process.communicate()
