"""The people in a study, and its settings, as tables beside its labels or trials."""

import hashlib
import json
import secrets
import sqlite3
from collections.abc import Mapping
from typing import Any, NamedTuple

from hpckit.errors import HpckitError
from hpckit.store.database import Database

_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE study (key TEXT NOT NULL, settings TEXT NOT NULL);
CREATE TABLE people (
    id TEXT PRIMARY KEY,
    token_digest TEXT NOT NULL UNIQUE,
    "group" TEXT NOT NULL,
    code TEXT NOT NULL,
    joined TEXT NOT NULL,
    progress TEXT NOT NULL,
    answers TEXT NOT NULL
);
"""


class Person(NamedTuple):
    id: str
    token_digest: str
    group: str
    code: str
    joined: str
    progress: dict[str, Any]
    """Where they are in the task, beyond what their labels or trials say."""
    answers: dict[str, str] | None
    """To the questionnaire. Once there are any, even to no questions, they have finished."""


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _has_study(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA table_info(study)").fetchall())


def begin(store: Database, settings: Mapping[str, Any], has_results: bool) -> str:
    """Begin a study, or check that this is the one that began. Return the key of its link."""
    with store.opened() as connection:
        if not _has_study(connection):
            if has_results:
                raise HpckitError(
                    f"{store.path} was not filled in a browser. Choose another output."
                )
            connection.executescript(_SCHEMA)
            connection.execute("INSERT INTO study VALUES (?, '{}')", [secrets.token_hex(8)])
        if not connection.execute("SELECT 1 FROM people").fetchone():
            connection.execute("UPDATE study SET settings = ?", [json.dumps(settings)])
        key, before = connection.execute("SELECT * FROM study").fetchone()
    for name, value in json.loads(before).items():
        if value != settings.get(name):
            was = "" if isinstance(value, dict) else f", which was {value}"
            raise HpckitError(
                f"People began the study in {store.path} with another setting of {name!r}{was}. "
                "Use the same as then, or choose another output."
            )
    return key


def people_in(store: Database) -> list[Person]:
    with store.opened() as connection:
        if not _has_study(connection):
            return []
        rows = connection.execute("SELECT * FROM people ORDER BY rowid")
        return [Person._make([*row[:5], *map(json.loads, row[5:])]) for row in rows]


def save(person: Person, connection: sqlite3.Connection) -> None:
    connection.execute(
        "INSERT INTO people VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET "
        "token_digest = excluded.token_digest, progress = excluded.progress, "
        "answers = excluded.answers",
        (*person[:5], *map(json.dumps, person[5:])),
    )
