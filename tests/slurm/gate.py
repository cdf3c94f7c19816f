"""Workers load this, and then store only as many tiles as a test lets through.

So a small job lasts exactly as long as the test needs it to, however fast or busy the machine.
"""

import time
from pathlib import Path

from hpckit.store.matrix_store import StoredTiles


def _is_closed(store):
    try:
        allowed = int(Path("gate").read_text() or 0)
    except FileNotFoundError:
        return False
    return len(list(store.glob("distance/c/*/[0-9]*"))) >= allowed


def _gated_write(self, tiles, write=StoredTiles.write):
    while _is_closed(self.root):
        time.sleep(0.1)
    write(self, tiles)


StoredTiles.write = _gated_write
