"""Decide from their names which columns identify a trajectory and which one is the time."""

import re
from collections.abc import Sequence

from hpckit.store import names
from hpckit.store.options import ReadOptions
from hpckit.store.readers.files import SourceFile

FILE = "file"
"""The field that every file has: its own name."""

_SUFFIX = r"(_?(id|index|idx|no|nr|num|number))?"
_WHOLE = "trajectory|traj|series"
_PERSON = "participant|subject|subj|pid"
_TRIAL = "episode|demo|trial|run|rep|repetition"
# From the outermost to the innermost, which is their order in an id.
_LEVELS = [
    re.compile(f"({words}){_SUFFIX}")
    for words in (_WHOLE, _PERSON, "id", "session", "block", _TRIAL)
]
_UNITS = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
_TIME = re.compile(
    r"(?:time|t|time_?stamp|stamp|ts|date_?time|elapsed(?:_?time)?|seconds|millis(?:econds)?)"
    rf"(?:_?({'|'.join(_UNITS)}))?"
)
_COUNTER = re.compile(rf"(time_?step|step|frame|sample|tick){_SUFFIX}")
_ROW_NUMBER = re.compile(r"index|idx|row|unnamed_[01]|index_level_\d")
_KNOWN_VARIABLES = "participant", "group", "trial", "mode", "landing", "score", "label", "session"


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "_", names.folded(name)).strip("_")


def level(name: str) -> int | None:
    """The rank of a usual id column, such as participant or trial."""
    return next((k for k, usual in enumerate(_LEVELS) if usual.fullmatch(_plain(name))), None)


def names_whole_trajectory(name: str) -> bool:
    return level(name) == 0 or _plain(name) == "id"


def is_bookkeeping(name: str) -> bool:
    """Whether a column counts time or rows. As a channel it would swamp the real ones."""
    return any(pattern.fullmatch(_plain(name)) for pattern in (_TIME, _COUNTER, _ROW_NUMBER))


def variable_name(column: str) -> str:
    known = names.find(column, _KNOWN_VARIABLES)
    return known or re.sub(r"[/\\]", "_", column)


def time_column(columns: Sequence[str], options: ReadOptions) -> str | None:
    if options.time is not None:
        if options.time.lower() == "none" and not names.find(options.time, columns):
            return None
        return names.require(options.time, columns, "time column")
    channels = [names.find(request, columns) for request in options.channels or ()]
    free = [name for name in columns if name not in channels]
    usual = [
        name for pattern in (_TIME, _COUNTER) for name in free if pattern.fullmatch(_plain(name))
    ]
    return names.find("time", usual) or next(iter(usual), None)


def seconds_per_unit(time: str) -> float | None:
    """What a time column's name says about its unit. A counter has none."""
    if _COUNTER.fullmatch(_plain(time)):
        return None
    unit = "ms" if "millis" in _plain(time) else _plain(time).split("_")[-1]
    return _UNITS.get(unit, 1.0)


def id_columns(
    columns: Sequence[str], files: Sequence[SourceFile], options: ReadOptions
) -> list[str]:
    """The columns and path fields that tell trajectories apart."""
    fields = list(files[0].fields)
    known = [*fields, *columns]
    if options.id:
        known += [FILE] * (names.find(FILE, known) is None)
        return [names.require(n, known, "id column") for n in names.split_lists(options.id, known)]

    usual = sorted(
        (name for name in columns if level(name) is not None), key=lambda n: level(n) or 0
    )
    keys = [*fields, *([name for name in usual if level(name) == 0] or usual)]
    levels = {level(name) for name in keys}
    # A table with full ids may be split over files. Otherwise each file holds its own trials.
    full = 0 in levels or {1, 5} <= levels
    named_by_fields = len({tuple(file.fields.values()) for file in files}) == len(files)
    if not keys or not (named_by_fields or (full and not fields)):
        keys.insert(len(fields), FILE)
    return keys
