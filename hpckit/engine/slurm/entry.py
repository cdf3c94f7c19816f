"""What every job of hpckit's runs: `python -m hpckit.engine.slurm.entry TASK.pkl`."""

import contextlib
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path

import cloudpickle

from hpckit.errors import HpckitError, explained_os_errors
from hpckit.store import visibility


def write_task(path: Path, function: Callable[[], object]) -> None:
    # Jobs unpickle what is in this folder, so it is no one else's to write.
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.write_bytes(cloudpickle.dumps(function))


def _is_first_submission(task: Path) -> bool:
    """A busy controller can queue a job after hpckit has looked for it, and submitted it again."""
    job = os.environ.get("SLURM_ARRAY_JOB_ID") or os.environ["SLURM_JOB_ID"]
    claim = task.with_suffix(".job")
    with contextlib.suppress(FileExistsError):
        claim.symlink_to(job)
    visibility.refresh(task.parent)
    return str(claim.readlink()) == job


def main(task: Path) -> int:
    try:
        with explained_os_errors():
            visibility.refresh(task.parent)
            if _is_first_submission(task):
                pickle.loads(task.read_bytes())()
            else:
                print("SLURM queued this job twice, and the other one does the work.")
    except HpckitError as error:
        print(f"hpckit: {error}")
        return 1
    return 0


if __name__ == "__main__":
    # Not sys.exit, which would wait for a task's thread and keep the job running.
    os._exit(main(Path(sys.argv[1])))
