"""The logs of mousetrap, the mouse tracker for OpenSesame: a row for each trial, with lists."""

from hpckit.formats.dialects import Dialect
from hpckit.formats.tables.columns import Chunk
from hpckit.store import names


class Mousetrap(Dialect):
    def amended(self, chunk: Chunk) -> Chunk:
        """Its lists are `timestamps_ITEM`, `xpos_ITEM` and `ypos_ITEM`. The times are in ms."""
        clock, columns = (
            names.plain(chunk.stated.time or ""),
            map(names.plain, chunk.stated.channels),
        )
        if not (clock.startswith("timestamps") and clock.replace("timestamps", "xpos") in columns):
            return chunk
        return chunk._replace(stated=chunk.stated._replace(seconds_per_time_unit=1e-3))
