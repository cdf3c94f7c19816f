"""The logs of mousetrap, the mouse tracker for OpenSesame: a row for each trial, with lists."""

from hpckit.formats.columns import Chunk
from hpckit.store import names


def in_milliseconds(chunk: Chunk) -> Chunk:
    """Its lists are `timestamps_ITEM`, `xpos_ITEM` and `ypos_ITEM`, and name no unit."""
    clock, columns = names.plain(chunk.stated.time or ""), map(names.plain, chunk.stated.channels)
    if not (clock.startswith("timestamps") and clock.replace("timestamps", "xpos") in columns):
        return chunk
    return chunk._replace(stated=chunk.stated._replace(seconds_per_time_unit=1e-3))
