"""The trial store: a SQLite file of trials, which are added one at a time as they are flown."""

import itertools
import json
import sqlite3
from typing import Any, NamedTuple

import numpy as np

from hpckit.errors import HpckitError
from hpckit.store.database import Database
from hpckit.store.in_memory import as_variable
from hpckit.store.trajectories import Trajectories


class Trial(NamedTuple):
    participant: str
    number: int
    variables: dict[str, Any]


class TrialStore(Database):
    KIND, MARK = "trial store", b"hpct"
    SCHEMA = """
        CREATE TABLE IF NOT EXISTS trials (
            participant TEXT NOT NULL,
            trial INTEGER NOT NULL,
            variables TEXT NOT NULL,
            columns TEXT NOT NULL,
            steps BLOB NOT NULL,
            UNIQUE (participant, trial)
        )"""

    def insert(
        self, trial: Trial, columns: dict[str, np.ndarray], connection: sqlite3.Connection
    ) -> None:
        """The first column is the time in seconds, and the rest are channels."""
        steps = np.column_stack([*columns.values()]).astype("<f8").tobytes()
        row = *trial[:2], json.dumps(trial.variables), json.dumps([*columns]), steps
        connection.execute("INSERT INTO trials VALUES (?, ?, ?, ?, ?)", row)

    def revise(self, trial: Trial, connection: sqlite3.Connection) -> None:
        connection.execute(
            "UPDATE trials SET variables = ? WHERE participant = ? AND trial = ?",
            (json.dumps(trial.variables), *trial[:2]),
        )

    def trials(self) -> list[Trial]:
        """In the order in which they were flown."""
        with self.opened() as connection:
            rows = connection.execute(
                "SELECT participant, trial, variables FROM trials ORDER BY rowid"
            )
            return [Trial(name, number, json.loads(text)) for name, number, text in rows]

    def trajectories(self, start: int = 0) -> Trajectories:
        """The trials from this one on, in that order too."""
        with self.opened() as connection:
            query = "SELECT * FROM trials ORDER BY rowid LIMIT -1 OFFSET ?"
            rows = connection.execute(query, [start]).fetchall()
        if not rows:
            raise HpckitError(f"{self.path} has no trials yet.")
        people, numbers, variables, columns, steps = zip(*rows, strict=True)
        names, described = json.loads(columns[0]), list(map(json.loads, variables))
        values = np.frombuffer(b"".join(steps), "<f8").reshape(-1, len(names))
        by_name: dict[str, Any] = {"participant": people, "trial": numbers}
        # The trials of a study that began in format version 1 lack the newer variables.
        for name in dict.fromkeys(itertools.chain(*described)):
            by_name[name] = [
                np.nan if trial.get(name) is None else trial[name] for trial in described
            ]
        return Trajectories.end_to_end(
            (f"{person}/{number}" for person, number in zip(people, numbers, strict=True)),
            [len(blob) // values[0].nbytes for blob in steps],
            names[1:],
            values[:, 1:],
            time=values[:, 0],
            variables={name: as_variable(list(column)) for name, column in by_name.items()},
            attrs={"id_columns": ["participant", "trial"], "seconds_per_time_unit": 1.0},
        )
