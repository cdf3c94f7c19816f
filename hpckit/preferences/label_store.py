"""The label store: a SQLite file of answers, each committed before it is acknowledged."""

import sqlite3

from hpckit.errors import HpckitError
from hpckit.preferences.protocol import Label
from hpckit.store.database import Database

_COLUMNS = 'labeler, number, "left", "right", winner, "check"'


class LabelStore(Database):
    """Keeps a `Labeling`'s answers.

    Args:
        path: A SQLite file, such as "labels.db". The first answer makes it.

    Examples:
        >>> import tempfile
        >>> import hpckit as hk
        >>> study = hk.Labeling(hk.from_arrays([[0, 1], [0, 2]], speed=[1.0, 2.0]))
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     store = hk.LabelStore(f"{folder}/labels.db")
        ...     store.add(study.answer("first labeler", study.prompt("first labeler"), "tie"))
        ...     [label.winner for label in store.labels()]
        ['tie']
    """

    KIND, MARK = "label store", b"hpck"
    SCHEMA = """
        CREATE TABLE IF NOT EXISTS labels (
            labeler TEXT NOT NULL,
            number INTEGER NOT NULL,
            "left" TEXT NOT NULL,
            "right" TEXT NOT NULL,
            winner TEXT NOT NULL CHECK (winner IN ('left', 'tie', 'right')),
            "check" INTEGER NOT NULL,
            seconds REAL,
            UNIQUE (labeler, number)
        )"""

    def add(self, label: Label, seconds: float | None = None) -> None:
        """Storing a label twice changes nothing."""
        with self.opened() as connection:
            self.insert(label, seconds, connection)

    def insert(self, label: Label, seconds: float | None, connection: sqlite3.Connection) -> None:
        """Like `add`, within the caller's transaction."""
        adding = "INSERT INTO labels VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
        finding = f"SELECT {_COLUMNS} FROM labels WHERE labeler = ? AND number = ?"
        is_new = connection.execute(adding, (*label[:6], seconds)).rowcount
        if not is_new and connection.execute(finding, label[:2]).fetchone() != label[:6]:
            raise HpckitError(
                f"{self.path} has another label {label.number} of {label.labeler!r}. Restore the "
                "study from it before prompting."
            )

    def remove(self, label: Label) -> None:
        """Delete a label that was taken back."""
        with self.opened() as connection:
            self.delete(label, connection)

    def delete(self, label: Label, connection: sqlite3.Connection) -> None:
        """Like `remove`, within the caller's transaction."""
        connection.execute("DELETE FROM labels WHERE labeler = ? AND number = ?", label[:2])

    def timed_labels(self) -> list[tuple[Label, float | None]]:
        """In the order in which they came. `consistent` is not kept, since `restore` finds it."""
        if not self.path.exists():
            return []
        with self.opened() as connection:
            rows = connection.execute(f"SELECT {_COLUMNS}, seconds FROM labels ORDER BY rowid")
            return [(Label._make([*row[:5], bool(row[5]), None]), row[6]) for row in rows]

    def labels(self) -> list[Label]:
        return [label for label, _ in self.timed_labels()]
