"""Decide which columns identify a trajectory and which one is the time."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hpckit.store import names
from hpckit.store.options import ReadOptions
from hpckit.store.readers.files import SourceFile

FILE = "file"
"""The field that every file has: its own name."""

_WHOLE = "trajectory|traj|series"
# From the outermost to the innermost, which is their order in an id.
_LEVELS = [
    re.compile(f"({words}){names.ID_SUFFIX}")
    for words in (_WHOLE, names.PERSON_WORDS, "id", "session", "block", names.TRIAL_WORDS)
]
WHOLE, PERSON, TRIAL = 0, 1, 5
_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "\u03bcs", "usec", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
}
_TIME = re.compile(
    r"(?:times?|t|time_?stamps?|stamp|ts|date_?time|elapsed(?:_?time)?|seconds|millis(?:econds)?)"
    rf"(?:_?({'|'.join(_UNITS)}))?"
)
_CLOCK_WORD = re.compile(r"time|stamp|clock|^(ms|msec|sec|secs)$|^t_")
_IN_SECONDS = re.compile(r"[(\[](ms|s|sec)[)\]]\s*$")
_COUNTER = re.compile(rf"(time_?step|step|frame|sample|tick){names.ID_SUFFIX}")
_ROW_NUMBER = re.compile(r"index|idx|row|unnamed_(0(_\d+)?|1)|(index_)?level_0|index_level_\d")
_KNOWN_VARIABLES = "participant", "group", "trial", "mode", "landing", "score", "label", "session"


def level(name: str) -> int | None:
    """The rank of a usual id column, such as participant or trial."""
    return next((k for k, usual in enumerate(_LEVELS) if usual.fullmatch(names.plain(name))), None)


def names_whole_trajectory(name: str) -> bool:
    return level(name) == WHOLE or names.plain(name) == "id"


def bookkeeping(cells: Mapping[str, pd.Series]) -> list[str]:
    """The columns that count time or rows, likeliest clock first. As channels they swamp the rest.

    Most are known by name. One such as `trial_time` must also rise, unlike `reaction_time`.
    """

    def rises(column: pd.Series) -> bool:
        if column.dtype.kind not in "iuf":
            return column.dtype.kind in "mM"
        steps = np.diff(column.to_numpy(np.float64))
        return len(steps) > 0 and (steps > 0).mean() >= 2 / 3 and (steps < 0).mean() <= 1 / 3

    def matching(pattern: re.Pattern) -> list[str]:
        return [name for name in cells if pattern.fullmatch(names.plain(name))]

    rising = [
        name
        for name in cells
        if (_CLOCK_WORD.search(names.plain(name)) or _IN_SECONDS.search(name))
        and rises(cells[name])
    ]
    exact = [name for name in cells if names.plain(name) == "time"]
    found = *exact, *matching(_TIME), *rising, *matching(_COUNTER), *matching(_ROW_NUMBER)
    return list(dict.fromkeys(found))


def variable_name(column: str) -> str:
    known = names.find(column, _KNOWN_VARIABLES)
    return known or re.sub(r"[/\\]", "_", column)


def time_column(
    columns: Sequence[str], counters: Sequence[str], options: ReadOptions
) -> str | None:
    if options.time is not None:
        if options.time.lower() == "none" and not names.find(options.time, columns):
            return None
        return names.require(options.time, columns, "time column")
    channels = [names.find(request, columns) for request in options.channels or ()]
    clocks = (name for name in counters if not _ROW_NUMBER.fullmatch(names.plain(name)))
    return next((name for name in clocks if name not in channels), None)


def is_time(name: str) -> bool:
    return _TIME.fullmatch(names.plain(name)) is not None


def seconds_per_unit(time: str) -> float | None:
    """What a time column's name says about its unit. A counter has none."""
    if _COUNTER.fullmatch(names.plain(time)):
        return None
    last = names.plain(time).split("_")[-1]
    return _UNITS.get(last) or _UNITS.get(last.removeprefix("time").removeprefix("stamp"), 1.0)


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
    keys = [*fields, *([name for name in usual if level(name) == WHOLE] or usual)]
    levels = {level(name) for name in keys}
    # Short of full ids, the file's name is needed to tell its trials from another file's.
    full = WHOLE in levels or {PERSON, TRIAL} <= levels
    named_by_fields = len({tuple(file.fields.values()) for file in files}) == len(files)
    if not keys or not (named_by_fields or (full and not fields)):
        keys.insert(len(fields), FILE)
    return keys
