"""Match trajectories to the rows of a side table, or to the trajectories of a second stream."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError, listing
from hpckit.formats.files import SourceFile
from hpckit.formats.filtering import new_names
from hpckit.formats.options import ReadOptions
from hpckit.formats.tables import roles
from hpckit.formats.tables.columns import Column, blank_rows, number_in, number_text, spellings
from hpckit.formats.tables.gathering import chunks_of
from hpckit.store import names
from hpckit.store.trajectories import Trajectories

_NUMBERED = re.compile(r"([a-z]+[ _-]?)[0-9]+")


def match_rows(
    trajectories: Trajectories,
    others: Mapping[str, np.ndarray],
    source: object,
    partial: bool = False,
) -> tuple[np.ndarray, list[str]]:
    """Return each trajectory's position in `others`, and the names of the keys that matched.

    A `partial` list gives -1 for the trajectories that it lacks, but must have no stray entry.
    """
    variables = trajectories.variables
    shared = {name: found for name in variables if (found := names.find(name, others))}
    id_columns = [name for name in trajectories.attrs.get("id_columns", ()) if name in variables]
    for name in id_columns:
        # "subject" stands for "participant". Unmatched, it would give one person another's values.
        alike = [
            n
            for n in others
            if n not in variables and roles.level(n) == roles.level(name) is not None
        ]
        if name not in shared and alike:
            shared[name] = alike[0]
    ids = [name for name in id_columns if name in shared]
    whole = [n for n in others if roles.names_whole_trajectory(n) or names.folded(n) == roles.FILE]
    if ids or not whole:
        keys = {shared[name]: variables[name] for name in ids or shared}
    else:
        keys = {whole[0]: trajectories.ids}
    if not keys:
        raise HpckitError(
            f"{source} has no column to match trajectories by. It needs one of: "
            f"{listing([*trajectories.attrs.get('id_columns', ()), 'id'])}."
        )

    pairs = [_comparable(values, others[name]) for name, values in keys.items()]
    wanted, offered = (list(zip(*side, strict=True)) for side in zip(*pairs, strict=True))
    if partial and len(set(wanted)) < len(wanted):
        lacking = [name for name in id_columns if name not in shared] or ["trajectory"]
        raise HpckitError(
            f"{source} must name single trials, and its {listing(keys)} does not. Add or rename a "
            f"column for the {listing(lacking)}. It has: {listing(others)}."
        )
    position_of: dict[tuple, int] = {}
    for position, key in enumerate(offered):
        if position_of.setdefault(key, position) != position:
            raise HpckitError(f"{source} has more than one entry for {_spelled(keys, key)}.")
    for name, key in zip(trajectories.ids, wanted, strict=True):
        if key not in position_of and not partial:
            raise HpckitError(
                f"{source} has no entry for {_spelled(keys, key)} (trajectory {name!r})."
            )
    if partial and (strays := position_of.keys() - set(wanted)):
        stray = _spelled(keys, min(strays, key=position_of.__getitem__))
        raise HpckitError(
            f"{source} has an entry for {stray}, and the data has no such trial. Its first is "
            f"{_spelled(keys, wanted[0])}."
        )
    return np.array([position_of.get(key, -1) for key in wanted]), list(keys)


def _spelled(keys: Mapping[str, object], values: Sequence[str]) -> str:
    return ", ".join(
        f"{name} {value or '(empty)'}" for name, value in zip(keys, values, strict=True)
    )


def _texts(values: np.ndarray) -> list[str]:
    return [number_text(v) if isinstance(v, float) else str(v) for v in values.tolist()]


def _comparable(first: np.ndarray, second: np.ndarray) -> tuple[list[str], list[str]]:
    """Respell `second` like `first`: 7 for 007, p1 or 1 for P1, if no two keys get confused."""

    def loose(text: str) -> object:
        plain = names.folded(text).removesuffix(".csv")
        number = number_in(plain.removeprefix(prefix))
        return plain if number is None else number

    wanted, offered = _texts(first), _texts(second)
    prefixes = {
        found[1]
        for text in {*wanted, *offered}
        if (found := _NUMBERED.fullmatch(names.folded(text)))
    }
    prefix = prefixes.pop() if len(prefixes) == 1 else ""
    spelling = {loose(text): text for text in set(wanted)}
    if len(spelling) < len(set(wanted)) or set(wanted) <= set(offered):
        return wanted, offered
    return wanted, [spelling.get(loose(text), text) for text in offered]


def with_side_table(
    trajectories: Trajectories, path: Path, options: ReadOptions, partial: bool = False
) -> Trajectories:
    """With `partial`, the table lists only some trajectories, and the others get gaps."""
    chunks = list(chunks_of([SourceFile(path)], options, lambda _: True))
    cells = {
        # A side table's "time" is how long a trial took. The store's is the time of a step.
        "trial_time" if name == "time" else roles.variable_name(name): pd.concat(
            [chunk.cells[name].astype(object) for chunk in chunks]
        )
        for name in chunks[0].cells
    }
    cells = {new: cells[old] for old, new in new_names(options.rename, cells).items()}
    filled = np.flatnonzero(~blank_rows(cells))
    spelled = {name: spellings(column) for name, column in cells.items()}
    as_text = {
        name: np.array(texts, object)[codes[filled]] for name, (codes, texts) in spelled.items()
    }
    matched, keys = match_rows(trajectories, as_text, path, partial)
    # Rows that match nothing, such as totals, do not affect a column's type.
    owners = np.flatnonzero(matched >= 0)
    rows = filled[matched[owners]]

    variables, notes = dict(trajectories.variables), []
    for name in (name for name in cells if name not in keys):
        column = Column(name)
        column.add(
            _without_markers(cells[name].iloc[rows], options.na or ()),
            np.arange(len(rows)),
            chunks[0].decimal,
            lambda row: f"{path}, data row {rows[row] + 1:,}",
        )
        if column.is_empty:
            continue
        values, respelled = _spelled_alike(column.per_trajectory(len(rows)))
        notes += [f"in {path.name}, {name} {a!r} read as {b!r}" for a, b in respelled.items()]
        known = variables.setdefault(names.find(name, variables) or name, _spread(values, matched))
        pairs = _comparable(known[owners], values)
        for owner, a, b in zip(trajectories.ids[owners], *pairs, strict=True):
            if a != b:
                raise HpckitError(
                    f"{path} gives {name} {b!r} for trajectory {owner!r}, and the data gives "
                    f"{a!r}. Correct one, or rename the column."
                )
    joined = trajectories.replace(variables=variables).checked()
    return joined.with_notes(*notes) if notes else joined


def _without_markers(cells: pd.Series, markers: Sequence[str]) -> pd.Series:
    codes, texts = spellings(cells)
    numbers = {number_in(marker) for marker in markers} - {None}
    is_marker = np.array([text in markers or number_in(text) in numbers for text in texts])
    return cells.mask(is_marker[codes])


def _spelled_alike(values: np.ndarray) -> tuple[np.ndarray, dict[str, str]]:
    """A table that is typed by hand has `Control` beside `control`. They are one group.

    Codes such as `a` and `A` may differ by their case alone, and stay apart.
    """
    if values.dtype != object:
        return values, {}
    usual, respelled = dict[str, str](), {}
    counts = Counter(values.tolist())
    for text in sorted(counts, key=lambda text: (-counts[text], len(text.encode()))):
        word = names.folded(text).rstrip(".")
        if (len(word) > 2 or word == "no") and usual.setdefault(word, text) != text:
            respelled[text] = usual[word]
    return np.array([respelled.get(text, text) for text in values], object), respelled


def _spread(values: np.ndarray, matched: np.ndarray) -> np.ndarray:
    """The matched trajectories' values, with gaps for the others."""
    if len(values) == len(matched):
        return values
    numeric = values.dtype.kind in "iuf"
    spread = np.full(len(matched), np.nan) if numeric else np.full(len(matched), "", object)
    spread[matched >= 0] = values if numeric else _texts(values)
    return spread
