"""The people in a study, and its settings, as tables beside its labels or trials."""

import hashlib
import json
import secrets
import sqlite3
from collections.abc import Mapping
from typing import Any, NamedTuple

from hpckit.errors import HpckitError
from hpckit.store.database import FORMAT_VERSION, Database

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
_ADDED_IN_VERSION_2 = (
    "ALTER TABLE people ADD COLUMN referral TEXT NOT NULL DEFAULT '{}'",
    "ALTER TABLE people ADD COLUMN finished_at TEXT",
)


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
    referral: dict[str, str]
    """What their platform put in their link."""
    finished_at: str | None


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _has_study(connection: sqlite3.Connection) -> bool:
    return bool(connection.execute("PRAGMA table_info(study)").fetchall())


def settings_in(store: Database) -> dict[str, Any]:
    """Those that people have worked under. There are none until someone has entered."""
    if not store.path.exists():
        return {}
    with store.opened() as connection:
        if not _has_study(connection) or not connection.execute("SELECT 1 FROM people").fetchone():
            return {}
        return json.loads(connection.execute("SELECT settings FROM study").fetchone()[0])


def begin(store: Database, settings: Mapping[str, Any], has_results: bool) -> str:
    """Begin a study, or bring one up to this format and these settings. Return its link's key."""
    with store.opened() as connection:
        if _has_study(connection):
            connection.execute("BEGIN IMMEDIATE")
        elif has_results:
            raise HpckitError(f"{store.path} was not filled in a browser. Choose another output.")
        else:
            connection.executescript(_SCHEMA)
            connection.execute("INSERT INTO study VALUES (?, '{}')", [secrets.token_hex(8)])
        if len(connection.execute("PRAGMA table_info(people)").fetchall()) < len(Person._fields):
            for statement in _ADDED_IN_VERSION_2:
                connection.execute(statement)
            connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        connection.execute("UPDATE study SET settings = ?", [json.dumps(settings)])
        return connection.execute("SELECT key FROM study").fetchone()[0]


def people_in(store: Database) -> list[Person]:
    """Reading never migrates, so a store of version 1 may be read-only."""
    with store.opened() as connection:
        if not _has_study(connection):
            return []
        return [_person(row) for row in connection.execute("SELECT * FROM people ORDER BY rowid")]


def _person(row: tuple) -> Person:
    referral, finished_at = row[7:] or ("{}", None)
    return Person._make([*row[:5], *map(json.loads, (*row[5:7], referral)), finished_at])


def save(person: Person, connection: sqlite3.Connection) -> None:
    connection.execute(
        "INSERT INTO people VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET "
        "token_digest = excluded.token_digest, progress = excluded.progress, "
        "answers = excluded.answers, referral = excluded.referral, "
        "finished_at = excluded.finished_at",
        (*person[:5], *map(json.dumps, person[5:8]), person.finished_at),
    )
