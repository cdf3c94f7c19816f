"""The label store: a SQLite file of answers, each committed before it is acknowledged."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from hpckit.errors import HpckitError
from hpckit.preferences.protocol import Label

FORMAT_VERSION = 1
_APPLICATION = int.from_bytes(b"hpck", "big")
_SELECT = 'SELECT labeler, number, "left", "right", winner, "check" FROM labels'
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS labels (
    labeler TEXT NOT NULL,
    number INTEGER NOT NULL,
    "left" TEXT NOT NULL,
    "right" TEXT NOT NULL,
    winner TEXT NOT NULL CHECK (winner IN ('left', 'tie', 'right')),
    "check" INTEGER NOT NULL,
    seconds REAL,
    UNIQUE (labeler, number)
);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def is_sqlite(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"


class LabelStore:
    """Keeps a `Labeling`'s answers. The file is made by the first of them."""

    def __init__(self, path: str | os.PathLike) -> None:
        self.path = Path(path).expanduser()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection]:
        is_new = not self.path.exists() or not self.path.stat().st_size
        try:
            with contextlib.closing(sqlite3.connect(self.path)) as database:
                if is_new:
                    database.executescript(_SCHEMA)
                mark, version = (
                    database.execute(f"PRAGMA {name}").fetchone()[0]
                    for name in ("application_id", "user_version")
                )
                if mark != _APPLICATION:
                    raise HpckitError(f"{self.path} is not a label store of hpckit's.")
                if version > FORMAT_VERSION:
                    raise HpckitError(f"{self.path} has format version {version}. Upgrade hpckit.")
                with database:
                    yield database
        except sqlite3.Error as error:
            raise HpckitError(f"{self.path}: {error}.") from error

    def add(self, label: Label, seconds: float | None = None) -> None:
        """Storing a label twice changes nothing."""
        with self._opened() as database:
            database.execute(
                "INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
                (*label[:6], seconds),
            )
            if (
                database.execute(
                    f"{_SELECT} WHERE labeler = ? AND number = ?", label[:2]
                ).fetchone()
                != label[:6]
            ):
                raise HpckitError(
                    f"{self.path} has another label {label.number} of {label.labeler!r}. Restore "
                    "the study from it before prompting."
                )

    def labels(self) -> list[Label]:
        """In the order in which they came. `consistent` is not kept, since `restore` finds it."""
        if not self.path.exists():
            return []
        with self._opened() as database:
            rows = database.execute(f"{_SELECT} ORDER BY rowid")
            return [Label._make([*row[:5], bool(row[5]), None]) for row in rows]
