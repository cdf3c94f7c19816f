"""Commit many people's writes at once, so that nobody waits in line for the disk."""

import asyncio
import sqlite3
from collections.abc import Callable

from hpckit.errors import HpckitError

Write = Callable[[sqlite3.Connection], None]


class Writer:
    """For one event loop. Writes that are queued with no `await` between them commit together."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection, self._queue = connection, list[Write]()
        self._last: asyncio.Task[None] | None = None
        self.failure: Exception | None = None
        """Set when writes were lost. None are made until it is cleared."""

    def queue(self, write: Write) -> None:
        if not self._queue:
            self._last = asyncio.create_task(self._commit(self._last))
        self._queue.append(write)

    async def flushed(self) -> bool:
        """Wait for all that is queued, and say whether it is on the disk."""
        if self._last:
            await asyncio.shield(self._last)
        return self.failure is None

    @property
    def is_idle(self) -> bool:
        return self._last is None or self._last.done()

    async def _commit(self, before: "asyncio.Task[None] | None") -> None:
        if before:
            await before
        writes, self._queue = self._queue, []
        if self.failure:
            return
        try:
            for write in writes:
                write(self._connection)
            await asyncio.to_thread(self._connection.commit)
        except (sqlite3.Error, HpckitError) as error:
            self.failure = error
            self._connection.rollback()

    def close(self) -> None:
        self._connection.close()
