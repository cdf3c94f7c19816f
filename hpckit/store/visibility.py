"""See what another node has just written.

An NFS client remembers for up to a minute that a file was absent, and which folder a name led to.
It forgets that when it finds the parent folder changed, and it looks whenever a folder is opened.
"""

import contextlib
import os
import time
from collections.abc import Callable
from pathlib import Path

from hpckit.errors import HpckitError

_PATIENCE_SECONDS = 90
"""For mounts on which opening a folder does not help (nocto). NFS's acdirmax is 60 by default."""
_LONGEST_PAUSE_SECONDS = 5


def refresh(path: Path) -> None:
    """Make this node look up `path` afresh, and what is in it."""
    path = path.absolute()
    for folder in *reversed(path.parents), path:
        with contextlib.suppress(OSError):
            os.scandir(folder).close()


def wait_for_arrival(has_arrived: Callable[[], bool], store: Path) -> None:
    """Wait until this node sees what workers say that they have written to the `store`."""
    waited, pause = 0.0, 0.05
    while not has_arrived():
        if waited > _PATIENCE_SECONDS:
            raise unshared(store)
        time.sleep(pause)
        waited, pause = waited + pause, min(2 * pause, _LONGEST_PAUSE_SECONDS)


def unshared(path: Path) -> HpckitError:
    return HpckitError(
        f"The workers' results did not arrive at {path}. Choose an output on a file system that "
        "they share with this machine."
    )
