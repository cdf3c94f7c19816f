"""Bring a table into long format, where a row holds a whole trajectory or a cell holds a vector."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError, listing
from hpckit.formats.dialects import all_dialects
from hpckit.formats.options import ReadOptions
from hpckit.formats.tables import roles
from hpckit.formats.tables.columns import (
    MISSING_WORDS,
    Chunk,
    Stated,
    blank_rows,
    number_in,
    spellings,
)

_NUMBER_LIST = re.compile(r"[\[(]\s*([-+.\d]|nan|None|np\.)[-+\w\s.,;()]*[\])]")
_NOT_PART_OF_A_NUMBER = re.compile(r"np\.\w+|[\[\](),;]")
_STEP_NAME = re.compile(r"(.*?)[ _.-]??((?:^-)?\d+(?:\.\d+)?)%?")
_LONGEST_VECTOR = 7
"""A position with a quaternion. With no clock to tell, a longer list may be a series."""
_FEWEST_STEPS = 3

Series = tuple[np.ndarray, np.ndarray]
"""One quantity's values for all rows end to end, and how many belong to each row."""


def in_long_format(chunks: Iterable[Chunk], options: ReadOptions) -> Iterator[Chunk]:
    """The first rows decide how all are reshaped, so that every chunk gets the same columns."""
    dialects, reshape = all_dialects(), None
    for written in chunks:
        chunk = written.reshape(written) if written.reshape else written
        if not sum(chunk.counts):
            continue
        if reshape is None:
            known = (dialect.reshaping(chunk, options) for dialect in dialects)
            reshape = next(filter(None, known), None) or _reshaping(chunk, options)
        chunk = reshape(chunk)
        for dialect in dialects:
            chunk = dialect.amended(chunk)
        yield chunk


def _reshaping(first: Chunk, options: ReadOptions) -> Callable[[Chunk], Chunk]:
    lists = {name: _lists(first, name) for name in first.cells if _holds_lists(first.cells[name])}
    if not lists:
        has_clock = options.time_axis is None and _has_numbered_clock(first)
        return from_columns if options.time_axis == "last" or has_clock else lambda chunk: chunk
    if series := _series_among(lists, first, options):
        return lambda chunk: _from_lists(chunk, series, lists.keys() - series)
    widths = {name: int(lengths.max()) for name, (_, lengths) in lists.items()}
    vectors = {name: widths[name] for name in lists if _is_vector(first, name, lists[name][1])}
    return lambda chunk: _with_vectors_spread(chunk, vectors)


def _is_list(cell: object) -> bool:
    if isinstance(cell, str):
        return _NUMBER_LIST.fullmatch(cell.strip()) is not None
    return isinstance(cell, list | tuple | np.ndarray)


def _holds_lists(cells: pd.Series) -> bool:
    if cells.dtype.kind != "O":
        return False
    given = [cell for cell in cells.iloc[:100].dropna() if str(cell) not in ("", "[]")]
    return 2 * sum(map(_is_list, given)) > len(given)


def _lists(chunk: Chunk, name: str) -> Series:
    if name not in chunk.cells:
        raise HpckitError(f"{chunk.files[0].path} lacks {name}, unlike the files before it.")
    lists = []
    for row, cell in enumerate(chunk.cells[name].tolist()):
        if isinstance(cell, str):
            words = _NOT_PART_OF_A_NUMBER.sub(" ", cell).split()
            cell = ["nan" if word in MISSING_WORDS else word for word in words]
        try:
            lists.append(np.array(cell if _is_list(cell) else [], np.float64).reshape(len(cell)))
        except TypeError:
            lists.append(np.empty(0))
        except ValueError as error:
            raise HpckitError(
                f"{chunk.place(row)}, column {name!r}: this is not a list of numbers: {error}."
            ) from None
    return np.concatenate(lists), np.array([len(values) for values in lists])


def _series_among(lists: Mapping[str, Series], first: Chunk, options: ReadOptions) -> list[str]:
    """The columns whose lists run through time. There are none if each row is one time step."""
    if options.time_axis == "first":
        return []
    clocks = [name for name in lists if name == options.time or _is_clock(name, lists[name][0])]
    if len(clocks) > 1 and options.time in clocks:
        clocks = [options.time]
    leader = max(clocks or lists, key=lambda name: lists[name][1].sum())
    lengths = lists[leader][1]
    if not clocks and options.time_axis is None:
        others = (name for name in first.cells if name not in lists)
        has_steps = any(roles.is_time(name) or roles.is_counter(name) for name in others)
        if has_steps or lengths.max() <= _LONGEST_VECTOR or _is_repeated(first, leader):
            return []
        if len(set(lengths[lengths > 0])) == 1:
            raise HpckitError(
                f"{first.files[0].path} has lists of {lengths.max():,} numbers in {leader!r}. If "
                "each row is a trajectory, use --time-axis last. If it is one time step, use "
                "--time-axis first."
            )
    # One row that is cut short is a fault to report, and no reason to drop its column.
    alike = [name for name in lists if (lists[name][1] == lengths).mean() >= 0.5]
    return list(dict.fromkeys([leader, *alike]))


def _is_clock(name: str, values: np.ndarray) -> bool:
    return roles.has_clock_word(name) and roles.rises(pd.Series(values))


def _is_repeated(chunk: Chunk, name: str) -> bool:
    """Whether most rows repeat the list above them, as a trial's settings do."""
    texts = np.array(list(map(str, chunk.cells[name])), object)
    return len(texts) > 1 and (texts[1:] == texts[:-1]).mean() >= 0.5


def _is_vector(chunk: Chunk, name: str, lengths: np.ndarray) -> bool:
    """A list that changes with the trial alone stays a variable, as text."""
    if len(set(lengths[lengths > 0])) != 1 or (lengths > 0).mean() < 0.5:
        return False
    texts = np.array(list(map(str, chunk.cells[name])), object)
    within_a_trial = np.diff(chunk.sources()) == 0
    for other, cells in chunk.cells.items():
        if roles.level(other) is not None:
            within_a_trial &= np.diff(spellings(cells)[0]) == 0
    return bool((texts[1:] != texts[:-1])[within_a_trial].any())


def _with_vectors_spread(chunk: Chunk, widths: Mapping[str, int]) -> Chunk:
    """`pos` becomes `pos.0`, `pos.1` and so on, as in Parquet."""
    cells = {}
    for name, column in chunk.cells.items():
        if name not in widths:
            cells[name] = column.map(str, na_action="ignore") if _holds_lists(column) else column
            continue
        values, lengths = _lists(chunk, name)
        _require_lengths(chunk, name, lengths, np.where(lengths > 0, widths[name], 0))
        table = np.full((len(lengths), widths[name]), np.nan)
        table[lengths > 0] = values.reshape(-1, widths[name])
        cells |= {f"{name}.{k}": pd.Series(element) for k, element in enumerate(table.T)}
    return chunk._replace(cells=cells)


def _require_lengths(chunk: Chunk, name: str, lengths: np.ndarray, expected: np.ndarray) -> None:
    if len(rows := np.flatnonzero(lengths != expected)):
        raise HpckitError(
            f"{chunk.place(rows[0])}: the list in column {name!r} has {lengths[rows[0]]:,} "
            f"numbers, and needs {expected[rows[0]]:,} to match the others."
        )


def _from_lists(chunk: Chunk, names: list[str], others: Collection[str]) -> Chunk:
    series = {name: _lists(chunk, name) for name in names}
    lengths = series[names[0]][1]
    for name in names:
        _require_lengths(chunk, name, series[name][1], lengths)
    notes = [f"column {name!r} left out: its lists have other lengths" for name in sorted(others)]
    if (~blank_rows(_without(chunk.cells, [*names, *others])) & (lengths == 0)).any():
        notes.append("rows with empty lists left out")
    chunk = chunk._replace(notes=(*chunk.notes, *notes))
    steps = {name: values for name, (values, _) in series.items()}
    return _unrolled(chunk, steps, lengths, [*names, *others])


def _numbered_groups(chunk: Chunk) -> dict[str, list[str]]:
    """Columns such as `x_0`, `x_1`, ..., in the order of their numbers, under their shared name."""
    groups: dict[str, list[tuple[float, str]]] = {}
    for name in chunk.cells:
        if (match := _STEP_NAME.fullmatch(name)) and not name.startswith("unnamed "):
            groups.setdefault(match[1], []).append((float(match[2]), name))
    longest = max([_FEWEST_STEPS, *map(len, groups.values())])
    return {
        stem: [name for _, name in sorted(columns)]
        for stem, columns in groups.items()
        if len(columns) == longest
    }


def _has_numbered_clock(chunk: Chunk) -> bool:
    """Whether a row has its own series of times, as lists in Parquet do once they are spread."""
    groups = _numbered_groups(chunk)
    if len(groups) < 2 or any(map(roles.is_time, chunk.cells)):
        return False
    return any(
        len(columns) > _LONGEST_VECTOR
        and roles.has_clock_word(stem)
        and roles.rises(pd.Series([chunk.cells[name].iloc[0] for name in columns]))
        for stem, columns in groups.items()
    )


def from_columns(chunk: Chunk) -> Chunk:
    """Take each row for a trajectory, whose steps are in numbered columns."""
    if not (groups := _numbered_groups(chunk)):
        raise HpckitError(
            f"{chunk.files[0].path}: with --time-axis last, a row is a trajectory, in columns "
            f"numbered like x_0, x_1, x_2. The columns are: {listing(chunk.cells)}."
        )
    tables = {
        stem or "0": np.column_stack([_numbers(chunk, name) for name in columns])
        for stem, columns in groups.items()
    }
    # A short series leaves the rest of its row empty.
    is_given = ~np.isnan(np.stack(list(tables.values()))).all(axis=0)
    is_step = np.logical_or.accumulate(is_given[:, ::-1], axis=1)[:, ::-1]
    steps = {name: table[is_step] for name, table in tables.items()}
    used = [name for columns in groups.values() for name in columns]
    return _unrolled(chunk, steps, is_step.sum(axis=1), used)


def _numbers(chunk: Chunk, name: str) -> np.ndarray:
    cells = chunk.cells[name]
    if cells.dtype.kind in "biuf":
        return cells.to_numpy(np.float64, na_value=np.nan)
    codes, texts = spellings(cells)
    parsed = [np.nan if text in MISSING_WORDS else number_in(text, chunk.decimal) for text in texts]
    if None in parsed:
        row = int(np.argmax(codes == parsed.index(None)))
        raise HpckitError(
            f"{chunk.place(row)}, column {name!r}: {texts[codes[row]]!r} is not a number."
        )
    return np.array(parsed)[codes]


def _without(cells: Mapping[str, pd.Series], names: Iterable[str]) -> dict[str, pd.Series]:
    unwanted = set(names)
    return {name: column for name, column in cells.items() if name not in unwanted}


def _unrolled(
    chunk: Chunk, steps: Mapping[str, np.ndarray], lengths: np.ndarray, used: Iterable[str]
) -> Chunk:
    """Repeat each row for each of its steps. Its number in the file tells it from the others."""
    rows = np.arange(len(lengths)).repeat(lengths)
    scalars = {roles.ROW: pd.Series(chunk.row_numbers()), **_without(chunk.cells, used)}
    cells = {name: column.iloc[rows].reset_index(drop=True) for name, column in scalars.items()}
    cells |= {name: pd.Series(values) for name, values in steps.items()}
    # A lone series in columns t1, t2, ... is the signal, even if it rises.
    clocks = (name for name in steps if len(steps) > 1 and _is_clock(name, steps[name]))
    clock = next(clocks, "")
    stated = Stated(ids=(roles.ROW,), time=clock, channels=frozenset(steps))
    return chunk.from_rows(rows, cells)._replace(stated=stated)
