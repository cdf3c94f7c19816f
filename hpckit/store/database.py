"""The base of the SQLite files that record labels and trials as people give them."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from hpckit.errors import HpckitError
from hpckit.store.suffixes import require_honest_suffix

FORMAT_VERSION = 2
"""Version 1 differs only in what a study in the browser keeps, which migrates when it resumes."""


def mark_of(path: Path) -> bytes | None:
    """A SQLite file's application id, or None for any other path.

    Not for a process that is writing the file: closing it here would drop that process's locks.
    """
    if not path.is_file():
        return None
    with path.open("rb") as file:
        header = file.read(72)
    return header[68:] if header.startswith(b"SQLite format 3\0") else None


class Database:
    """It keeps SQLite's rollback journal, so that every commit is in the one file."""

    KIND: ClassVar[str]
    MARK: ClassVar[bytes]
    SCHEMA: ClassVar[str]

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path).expanduser()

    def connect(self) -> sqlite3.Connection:
        """Make the file if there is none, for its owner alone to read: it names people."""
        if not self.path.exists():
            require_honest_suffix(self.path, "a SQLite file", [".db", ".sqlite", ".sqlite3"])
            self.path.touch(0o600)
        with self.explained(), contextlib.ExitStack() as on_failure:
            connection = sqlite3.connect(self.path, check_same_thread=False)
            on_failure.callback(connection.close)
            mark = int.from_bytes(self.MARK, "big")
            if not connection.execute("PRAGMA page_count").fetchone()[0]:
                connection.executescript(
                    f"BEGIN IMMEDIATE; {self.SCHEMA}; PRAGMA application_id = {mark}; "
                    f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
                )
            if connection.execute("PRAGMA application_id").fetchone()[0] != mark:
                raise HpckitError(f"{self.path} is not a {self.KIND} of hpckit's.")
            if (
                version := connection.execute("PRAGMA user_version").fetchone()[0]
            ) > FORMAT_VERSION:
                raise HpckitError(f"{self.path} has format version {version}. Upgrade hpckit.")
            on_failure.pop_all()
        return connection

    @contextlib.contextmanager
    def explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise HpckitError(f"{self.path}: {error}.") from error

    @contextlib.contextmanager
    def opened(self) -> Iterator[sqlite3.Connection]:
        """What the block writes is committed when it ends."""
        with self.explained(), contextlib.closing(self.connect()) as connection, connection:
            yield connection
