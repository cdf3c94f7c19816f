"""Decide from names and first rows which columns are ids, clocks, counters and confidences."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hpckit.formats.files import SourceFile
from hpckit.formats.options import ReadOptions
from hpckit.store import names

FILE = "file"
"""The field that every file has: its own name."""
ROW = "table row"
"""The id that tells trajectories apart where each is one row of a table."""

_WHOLE = "trajectory|traj|series"
_TRIALS = f"{names.TRIAL_WORDS}|count_trial"
# From the outermost to the innermost, which is their order in an id.
_LEVELS = [
    re.compile(f"({words}){names.ID_SUFFIX}")
    for words in (_WHOLE, names.PERSON_WORDS, "id", "session", "block", _TRIALS)
]
WHOLE, PERSON, TRIAL = 0, 1, 5
_LABEL_SUFFIX = f"({names.ID_SUFFIX}|_?(name|label|code|type|n|count|counter))"
_MOVER = re.compile(
    "(track|tracklet|individual|animal|identity|particle|agent|object|body|ped|pedestrian|vehicle"
    f"|robot|person|user|patient|player|athlete){_LABEL_SUFFIX}"
)
_TASK = re.compile(
    f"(task|condition|cond|activity|exercise|gesture|policy|attempt|take|recording){_LABEL_SUFFIX}"
    "|trial_?(n|count|counter|name)|(n|num)_?trial|trials_this_?n"
)
_UNITS = {
    **dict.fromkeys(["s", "sec", "secs", "second", "seconds"], 1.0),
    **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds"], 1e-3),
    **dict.fromkeys(["us", "\u03bcs", "usec", "micros", "microseconds"], 1e-6),
    **dict.fromkeys(["ns", "nsec", "nanos", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
}
_TIME = re.compile(
    r"(?:times?|t|time_?stamps?|stamp|ts|date_?time|elapsed(?:_?time)?|seconds|millis(?:econds)?)"
    rf"(?:_?({'|'.join(_UNITS)}))?"
)
_CLOCK_WORD = re.compile(
    r"time|stamp|clock|elapsed|zeit|tiempo|tijd|время|时间|時間|時刻|시간|^t_|^(ms|msec|sec|secs)$"
    r"|(^|_)(temps|tempo|tid|aika|czas|utc|unix|micros|nanos)(_|$)"
)
_IN_SECONDS = re.compile(r"[(\[](ms|s|sec)[)\]]\s*$")
_COUNTER_SUFFIX = f"({names.ID_SUFFIX}|_?(n|count|counter))"
_FRAME = re.compile(rf"(frame|sample){_COUNTER_SUFFIX}")
_COUNTER = re.compile(rf"(time_?step|step|tick){names.ID_SUFFIX}|{_FRAME.pattern}")
_ROW_NUMBER = re.compile(
    r"index|idx|row|sub_?frame|unnamed_(0(_\d+)?|1)|(index_)?level_0|index_level_\d"
)
_COUNTER_WORD = re.compile(
    r"frames?|samples?|packet|seq(uence)?|scan|record|line|row|counter|index|idx|iter(ation)?"
    r"|nr|no|num(ber)?"
)
_SHORT_COUNTERS = "", "n", "i", "k", "count"
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_]+")
_AXES = (
    ("x", "y", "z", "w"),
    ("roll", "pitch", "yaw"),
    ("lat", "lon", "lng", "long", "alt", "latitude", "longitude", "altitude", "elevation"),
)
_QUANTITY = re.compile(
    r"(^|_)([a-z]?[xyz]|[xyz]pos|pos|position|dist|distance|displacement|angle|theta|phi|heading"
    r"|roll|pitch|yaw|height|depth|speed|velocity|force|lat|lon|m|cm|mm|px|deg|rad)(_|$)"
)
_CONFIDENCE = re.compile("likelihood|confidence|score|visibility|validity")
_CONFIDENCE_OF_A_POINT = re.compile("conf|vis|prob|probability|presence|quality|valid|residual")
_SHORT_CONFIDENCE = re.compile("c|conf")
_ROWS_TO_JUDGE, _ROWS_TO_SUSPECT = 2000, 10
_KNOWN_VARIABLES = "participant", "group", "trial", "mode", "landing", "score", "label", "session"


def level(name: str) -> int | None:
    """The rank of a usual id column, such as participant or trial."""
    return next((k for k, usual in enumerate(_LEVELS) if usual.fullmatch(names.plain(name))), None)


def names_whole_trajectory(name: str) -> bool:
    return level(name) == WHOLE or names.plain(name) == "id"


def names_a_mover(name: str) -> bool:
    """Whether a column such as `track` may say who or what moves."""
    return _MOVER.fullmatch(names.plain(name)) is not None


def names_a_task(name: str) -> bool:
    """Whether a column such as `condition` may say what is being done."""
    return _TASK.fullmatch(names.plain(name)) is not None


def _words(name: str) -> tuple[str, ...]:
    """`leftHand_X1` has the words left, hand, x and 1."""
    return tuple(word.casefold() for word in _WORD.findall(name))


def has_clock_word(name: str) -> bool:
    return is_time(name) or bool(_CLOCK_WORD.search(names.plain(name)) or _IN_SECONDS.search(name))


def _numbers(column: pd.Series) -> np.ndarray:
    """Its finite numbers. Nanoseconds since 1970 come as text, as they are too long for a float."""
    if column.dtype.kind == "O" and len(column) and str(column.iloc[0]).isdigit():
        column = pd.to_numeric(column, errors="coerce")
    if column.dtype.kind not in "iuf":
        return np.empty(0)
    values = column.to_numpy(np.float64, na_value=np.nan)
    return values[np.isfinite(values)]


def rises(column: pd.Series) -> bool:
    if column.dtype.kind in "mM":
        return True
    steps = np.diff(_numbers(column))
    return len(steps) > 0 and (steps > 0).mean() >= 2 / 3 and (steps < 0).mean() <= 1 / 3


def _first_values(column: pd.Series) -> np.ndarray:
    return _numbers(column.iloc[:_ROWS_TO_JUDGE])


def _first_steps(column: pd.Series) -> np.ndarray:
    return np.diff(_first_values(column))


def changes(column: pd.Series) -> bool:
    """Whether it holds numbers that change within its first rows."""
    return bool((np.abs(_first_steps(column)) > 0).any())


def _counts_rows(name: str, column: pd.Series) -> bool:
    """Whether it goes up by one in each row. A name that does not say so takes more rows."""
    is_named = names.plain(name) in _SHORT_COUNTERS or any(
        map(_COUNTER_WORD.fullmatch, _words(name))
    )
    is_clock = has_clock_word(name)
    if not (is_named or is_clock or column.dtype.kind in "iu"):
        return False
    steps = _first_steps(column)
    if (is_named or is_clock) and _only_climbs(steps):
        return True
    if is_named:
        return len(steps) > 1 and (steps == 1).mean() >= 2 / 3
    is_suspect = len(steps) + 1 >= _ROWS_TO_SUSPECT and not _names_a_quantity(name)
    return is_suspect and (steps == 1).mean() >= 0.9


def _only_climbs(steps: np.ndarray) -> bool:
    """A slower device's clock or frame number stays level for some rows, and seldom restarts."""
    return int((steps > 0).sum()) > 4 * max(1, int((steps < 0).sum()))


def _names_a_quantity(name: str) -> bool:
    return _QUANTITY.search("_".join(_words(name))) is not None


def _ticks_evenly(column: pd.Series) -> bool:
    """Whether it rises in even steps, apart from starting again with each trial."""
    steps = _first_steps(column)
    if len(steps) + 1 < _ROWS_TO_SUSPECT or not steps.all():
        return False
    runs = [run[run > 0] for run in np.split(steps, np.flatnonzero(steps < 0))]
    if len(runs) * _ROWS_TO_SUSPECT > len(steps) + _ROWS_TO_SUSPECT:
        return False
    # Times that were rounded to a millisecond differ by an eighth of a step at 120 Hz.
    is_even = [np.abs(run / np.median(run) - 1) <= 0.15 for run in runs if len(run)]
    return bool(is_even) and bool(np.concatenate(is_even).mean() >= 0.9)


def clocks(cells: Mapping[str, pd.Series]) -> list[str]:
    """The columns that are named as clocks, likeliest first. They must not be channels.

    One such as `trial_time` must also rise, unlike `reaction_time`.
    """
    exact = [name for name in cells if names.plain(name) == "time"]
    rising = [name for name in cells if has_clock_word(name) and rises(cells[name])]
    return list(
        dict.fromkeys([*exact, *filter(is_time, cells), *rising, *filter(is_counter, cells)])
    )


def row_counters(cells: Mapping[str, pd.Series]) -> list[str]:
    """The columns that number rows or packets. They may wrap or skip, and so are never the time."""
    return [name for name in cells if is_row_number(name) or _counts_rows(name, cells[name])]


def unnamed_clock(cells: Mapping[str, pd.Series]) -> str | None:
    """A clock that only its values and its place show: the first column that changes."""
    changing = (name for name, column in cells.items() if changes(column))
    first, second = next(changing, None), next(changing, None)
    if first is None or second is None or _names_a_quantity(first):
        return None
    # `joint_0` beside `joint_1` is a channel, however evenly it moves.
    has_siblings = not first.isdigit() and families(first) & families(second)
    return first if _ticks_evenly(cells[first]) and not has_siblings else None


def confidences(cells: Mapping[str, pd.Series]) -> dict[str, list[str]]:
    """The columns that say how sure a tracker is, each with the coordinates that it rates.

    `nose.score` rates `nose.x` and `nose.y`. Its values must fit too: a `z_score` has both signs,
    and a `joint_conf` beyond 1 is a configuration.
    """
    named, found = {_words(name): name for name in cells}, {}
    for words, name in named.items():
        for position, word in enumerate(words):
            is_plain, is_short = _CONFIDENCE.fullmatch(word), _SHORT_CONFIDENCE.fullmatch(word)
            if not (is_plain or is_short or _CONFIDENCE_OF_A_POINT.fullmatch(word)):
                continue
            axes = [(*words[:position], axis, *words[position + 1 :]) for axis in "xyz"]
            point = [named[axis] for axis in axes if axis in named]
            values = _first_values(cells[name])
            # Trackers write -1 for a point that they did not find.
            if (values[values != -1] < 0).any():
                continue
            is_share = bool((values <= 1).all())
            if len(word) == 1:
                is_confidence = is_share and len(point) > 1 and len(words) > 1
            else:
                is_confidence = bool(is_plain or len(point) > 1 or (is_short and is_share))
            if is_confidence:
                found[name] = point
    return found


def families(name: str) -> set[tuple]:
    """The vectors that a column may be in. `hand_x` and `hand_z` share one, as do `q1`, `q2`."""
    words, found = _words(name), set[tuple]()
    for position, word in enumerate(words):
        spellings: list[object] = [axes for axes in _AXES if word in axes]
        if word.isdigit():
            spellings.append("number")
        # The axis may be glued to its quantity, as in `xpos` and `fz`.
        if word[0] in _AXES[0]:
            spellings.append(f"?{word[1:]}")
        if word[-1] in _AXES[0]:
            spellings.append(f"{word[:-1]}?")
        found |= {(*words[:position], blank, *words[position + 1 :]) for blank in spellings}
    return found


def variable_name(column: str) -> str:
    known = names.find(column, _KNOWN_VARIABLES)
    return known or re.sub(r"[/\\]", "_", column)


def is_time(name: str) -> bool:
    return _TIME.fullmatch(names.plain(name)) is not None


def is_counter(name: str) -> bool:
    return _COUNTER.fullmatch(names.plain(name)) is not None


def is_row_number(name: str) -> bool:
    return _ROW_NUMBER.fullmatch(names.plain(name)) is not None


def counts_frames(name: str) -> bool:
    """Whether a clock numbers every frame, so that a number it skips is a frame that is absent."""
    return _FRAME.fullmatch(names.plain(name)) is not None


def seconds_per_unit(time: str, unit: str, column: pd.Series) -> float | None:
    """What a time column's stated unit, its name or its size says. A counter has no unit."""
    if stated := _UNITS.get(names.plain(unit)):
        return stated
    if is_counter(time) or is_counter(unit.removesuffix("s")):
        return None
    last = names.plain(time).split("_")[-1]
    spellings = last, last.removeprefix("time").removeprefix("stamp"), *_words(time)[-1:]
    if named := [_UNITS[word] for word in spellings if word in _UNITS]:
        return named[0]
    # Counted from 1970, the years 2001 to 2096 are between 1 and 4 billion seconds.
    first = next(iter(_first_values(column)), 0)
    return next((size for size in (1e-3, 1e-6, 1e-9) if 1e9 <= first * size < 4e9), 1.0)


def id_columns(
    columns: Sequence[str], files: Sequence[SourceFile], options: ReadOptions, more: Sequence[str]
) -> list[str]:
    """The columns and path fields that tell trajectories apart. `more` are ids by their content."""
    fields = list(files[0].fields)
    known = [*fields, *columns]
    if options.id:
        if names.find(FILE, known) is None:
            known.append(FILE)
        asked = [names.require(n, known, "id column") for n in names.split_lists(options.id, known)]
        return list(dict.fromkeys([*asked, *more]))

    usual = sorted(
        (name for name in columns if level(name) is not None), key=lambda n: level(n) or 0
    )
    keys = [*fields, *([name for name in usual if level(name) == WHOLE] or usual)]
    levels = {level(name) for name in keys}
    # Short of full ids, the file's name is needed to tell its trials from another file's.
    full = WHOLE in levels or {PERSON, TRIAL} <= levels
    named_by_fields = len({tuple(file.fields.values()) for file in files}) == len(files)
    if not (keys or more) or not (named_by_fields or (full and not fields)):
        keys.insert(len(fields), FILE)
    return list(dict.fromkeys([*keys, *more]))
