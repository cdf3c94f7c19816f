"""Gather trajectories from long-format tables: one row for each time step."""

import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError, listing
from hpckit.store import names
from hpckit.store.options import ReadOptions
from hpckit.store.readers import delimited, roles
from hpckit.store.readers.clock import Clock
from hpckit.store.readers.columns import (
    Chunk,
    Column,
    Place,
    blank_rows,
    is_blank,
    spellings,
    typed,
)
from hpckit.store.readers.files import PARQUET_SUFFIXES, SourceFile
from hpckit.store.spool import Spool
from hpckit.store.trajectories import Trajectories

_WHOLE_NUMBER = re.compile(r"^(-?\d+)[.,]0+$")
_SUMMARY_WORDS = {"total", "totals", "sum", "mean", "average", "grand total"}
_ID_HINT = "Name the columns that identify a trajectory with --id, such as --id participant,trial."


def chunks_of(
    files: Sequence[SourceFile], options: ReadOptions, keep_as_text: Callable[[str], bool]
) -> Iterator[Chunk]:
    for binary, run in itertools.groupby(files, lambda file: file.suffix in PARQUET_SUFFIXES):
        if binary:
            from hpckit.store.readers import parquet

            yield from (Chunk.of(file, cells) for file in run for cells in parquet.chunks(file))
        else:
            yield from delimited.chunks(list(run), options, keep_as_text)


def read_tables(
    files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
) -> Trajectories:
    def is_id(name: str) -> bool:
        asked = names.split_lists(options.id or (), [name])
        return roles.level(name) is not None or names.find(name, asked) is not None

    return gather(chunks_of(files, options, is_id), files, options, scratch)


def read_frame(frame: pd.DataFrame, options: ReadOptions) -> Trajectories:
    frame = frame.reset_index(drop=not any(frame.index.names))
    if frame.empty or not frame.columns.is_unique:
        raise HpckitError("The table needs rows, and columns with distinct names.")
    file = SourceFile(Path("The table"), "0")
    cells = {names.cleaned(name): column for name, column in frame.items()}
    return gather([Chunk.of(file, cells)], [file], options, None)


def gather(
    chunks: Iterable[Chunk], files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
) -> Trajectories:
    table = None
    for chunk in chunks:
        if sum(chunk.counts):
            table = table or _Table(chunk, files, options, scratch)
            table.add(chunk)
    if table is None or not table.keys:
        raise HpckitError(f"{files[0].path} has no rows of data.")
    return table.finish()


def _id_spellings(cells: pd.Series) -> tuple[np.ndarray, list[str]]:
    """A spreadsheet saves trial 12 as 12.0."""
    codes, texts = spellings(cells)
    return codes, [_WHOLE_NUMBER.sub(r"\1", text) if text[-1:] == "0" else text for text in texts]


class _Table:
    """Spools the rows as they come, and decides what each column is once all have been seen."""

    def __init__(
        self, first: Chunk, files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
    ) -> None:
        self.options, self.header, self.first_file = options, list(first.cells), first.files[0]
        self.shadowed = [name for name in self.header if names.find(name, first.files[0].fields)]
        columns = [name for name in self.header if name not in self.shadowed]
        try:
            self.id_names = roles.id_columns(columns, files, options)
            others = [name for name in columns if name not in self.id_names]
            self.time_name = roles.time_column(others, options)
        except HpckitError as error:
            raise HpckitError(f"{first.files[0].path}: {error}") from None
        self.id_cells = [name for name in self.id_names if name in columns]
        self.clock = Clock(self.time_name or "", options.time_format)
        self.columns = {name: Column(name) for name in others if name != self.time_name}
        self.fields = {
            name: Column(name) for name in first.files[0].fields if name not in self.id_names
        }
        self.spooled = (
            names.offered(options.channels, list(self.columns))
            if options.channels
            else [name for name in self.columns if not roles.is_bookkeeping(name)]
        )
        self.signal = Spool(scratch, max(1, len(self.spooled)))
        self.time, self.owners = Spool(scratch), Spool(scratch, dtype=np.int32)
        self.keys: dict[tuple[str, ...], int] = {}
        self.lengths = np.zeros(0, np.int64)
        self.runs, self.last_owner = 0, -1
        self.file, self.rows_read, self.held_blanks = first.files[0], 0, 0
        self.notes: dict[str, None] = {}

    def add(self, chunk: Chunk) -> None:
        if chunk.files[0] is not self.file:
            self.file, self.rows_read, self.held_blanks = chunk.files[0], 0, 0
        self.notes |= dict.fromkeys(chunk.notes)
        cells, rows = self._without_blank_rows(self._in_header_order(chunk))
        if not len(rows):
            return
        counts = chunk.counts if len(chunk.files) > 1 else [len(rows)]
        sources, firsts = np.arange(len(counts)).repeat(counts), np.cumsum(counts) - counts

        def place(row: int) -> str:
            number = rows[row] - firsts[sources[row]] + 1
            return f"{chunk.files[sources[row]].path}, data row {number:,}"

        def in_paths(field: str) -> list[str]:
            return [file.fields.get(field, file.name) for file in chunk.files]

        owners = self._owners(
            [
                _id_spellings(cells[name]) if name in self.id_cells else (sources, in_paths(name))
                for name in self.id_names
            ],
            place,
        )
        self.owners.append(owners)
        if self.time_name:
            self.time.append(self.clock.read(cells[self.time_name], chunk.decimal, place))
        numbers = {
            name: column.add(cells[name], owners, chunk.decimal, place)
            for name, column in self.columns.items()
        }
        self.signal.append(np.column_stack([numbers[name] for name in self.spooled] or [owners]))
        for name, column in self.fields.items():
            column.add(pd.Series(in_paths(name)).take(sources), owners, ".", place)

    def _in_header_order(self, chunk: Chunk) -> dict[str, pd.Series]:
        if list(chunk.cells) == self.header:
            return chunk.cells
        found = {name: names.find(name, chunk.cells) for name in self.header}
        extra = [
            name
            for name, cells in chunk.cells.items()
            if name not in found.values() and not is_blank(cells).all()
        ]
        absent = [name for name, match in found.items() if match is None]
        needed = [name for name in absent if name not in self.columns or name in self.spooled]
        needed = [name for name in needed if not name.startswith("unnamed ")]
        if needed or (extra and not self.options.channels):
            difference = f"lacks {listing(needed)}" if needed else f"also has {listing(extra)}"
            raise HpckitError(
                f"{chunk.files[0].path} {difference}, unlike {self.first_file.path}. Choose "
                "the files with a pattern, or the columns with --channels."
            )
        self.notes |= {f"column {name!r} left out: only some files have it": None for name in extra}
        empty = pd.Series(np.full(len(next(iter(chunk.cells.values()))), np.nan))
        return {
            name: empty if match is None else chunk.cells[match] for name, match in found.items()
        }

    def _without_blank_rows(
        self, cells: dict[str, pd.Series]
    ) -> tuple[dict[str, pd.Series], np.ndarray]:
        """Drop rows of bare separators. Returns the rest with their numbers in the file."""
        blank = blank_rows(cells)
        rows = self.rows_read + np.arange(len(blank))
        self.rows_read += len(blank)
        if not self.time_name and not self.id_cells:
            # Nothing else would show that a step is missing, so only those at the end may go.
            held, kept = self.held_blanks, np.flatnonzero(~blank)
            if not len(kept):
                self.held_blanks += len(blank)
                return cells, kept
            self.held_blanks = len(blank) - 1 - kept[-1]
            positions = np.arange(-held, kept[-1] + 1)
            if held or self.held_blanks:
                cells = {n: c.reset_index(drop=True).reindex(positions) for n, c in cells.items()}
            return cells, rows[0] + positions
        if blank.any():
            cells = {name: column[~blank] for name, column in cells.items()}
        return cells, rows[~blank]

    def _owners(self, spelled: list[tuple[np.ndarray, list[str]]], place: Place) -> np.ndarray:
        """Number each row's trajectory in order of first appearance, from each id's spellings."""
        count = len(spelled[0][0])
        changes = np.zeros(count, bool)
        changes[0] = True
        for codes, _ in spelled:
            changes[1:] |= codes[1:] != codes[:-1]
        run_starts = np.flatnonzero(changes)
        combination = np.zeros(len(run_starts), np.int64)
        for codes, texts in spelled:
            combination = pd.factorize(combination * len(texts) + codes[run_starts])[0]
        examples = run_starts[np.unique(combination, return_index=True)[1]]

        parts = [[texts[code] for code in codes[examples].tolist()] for codes, texts in spelled]
        for name, part in zip(self.id_names, parts, strict=True):
            if "" in part:
                raise HpckitError(
                    f"{place(examples[part.index('')])}: the id column {name!r} is empty."
                )
        numbers = [self.keys.setdefault(key, len(self.keys)) for key in zip(*parts, strict=True)]

        run_owners = np.array(numbers, np.int32)[combination]
        run_lengths = np.diff(run_starts, append=count)
        if len(self.keys) > len(self.lengths):
            self.lengths = np.concatenate([self.lengths, np.zeros(len(self.keys), np.int64)])
        np.add.at(self.lengths, run_owners, run_lengths)
        self.runs += int(np.count_nonzero(np.diff(run_owners, prepend=self.last_owner)))
        self.last_owner = run_owners[-1]
        return run_owners.repeat(run_lengths)

    def finish(self) -> Trajectories:
        lengths = self.lengths[: len(self.keys)]
        parts = dict(zip(self.id_names, zip(*self.keys, strict=True), strict=True))
        ids = self._labels(parts)
        self._check_ids(ids, lengths)
        channels, variables, left_out = self._sort_columns(ids, lengths)
        id_variables = {
            roles.variable_name(name): typed(texts, counts=roles.level(name) == 5)
            for name, texts in parts.items()
            if names.folded(name) != "trajectory" and parts.keys() != {roles.FILE}
        }

        signal, time = self.signal, self.time if self.time_name else None
        if self.runs > len(lengths):
            signal = signal.grouped(self.owners, lengths)
            time = time and time.grouped(self.owners, lengths)
        unit = 1.0 if self.clock.gave_seconds else roles.seconds_per_unit(self.time_name or "step")
        trajectories = Trajectories.end_to_end(
            ids,
            lengths,
            self.spooled,
            signal,
            time=time,
            variables=id_variables | variables,
            attrs={
                "id_columns": [roles.variable_name(name) for name in self.id_names],
                "time_column": self.time_name or "",
                "seconds_per_time_unit": unit or 0.0,
                "notes": [*self.notes, *(f"column {n!r} left out: {why}" for n, why in left_out)],
            },
        )
        order = sorted(range(len(ids)), key=lambda position: names.natural_key(ids[position]))
        return trajectories.with_channels(channels).take(np.array(order))

    def _labels(self, parts: dict[str, tuple[str, ...]]) -> np.ndarray:
        if not self.options.id:
            for name, texts in parts.items():
                if roles.names_whole_trajectory(name) and len(set(texts)) == len(texts):
                    return np.array(texts, object)
        return np.array(["/".join(key) for key in self.keys], object)

    def _check_ids(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        source = self.first_file.path
        if not self.options.id and self.id_cells and len(ids) > 1 and lengths.max() == 1:
            raise HpckitError(
                f"{source}: each row has its own {listing(self.id_cells)}. {_ID_HINT}"
            )
        keys, spelled = list(self.keys), dict[str, int]()
        for position in range(len(ids) if self.id_cells else 0):
            if lengths[position] == 1 and _SUMMARY_WORDS & set(map(names.folded, keys[position])):
                raise HpckitError(f"{source} has a summary row ({ids[position]}). Delete it.")
            twin = spelled.setdefault(names.folded(ids[position]).replace("./", "/"), position)
            # "a" and "A" may be two letters. A stray row or two under one of them is a slip.
            if twin != position and min(lengths[twin], lengths[position]) <= 2:
                raise HpckitError(
                    f"{source} has both {ids[twin]!r} and {ids[position]!r} as ids. Spell them "
                    "alike if they are one trajectory, and rename one if not."
                )

    def _sort_columns(
        self, ids: np.ndarray, lengths: np.ndarray
    ) -> tuple[list[str], dict[str, np.ndarray], list[tuple[str, str]]]:
        channels, variables = [], {}
        left_out = [(name, "the path gives it") for name in self.shadowed]
        chosen = bool(self.options.channels)
        for name, column in (self.columns | self.fields).items():
            if column.varies and (name in self.fields or roles.level(name) == 1):
                owner, first, second = column.clash(ids)
                raise HpckitError(
                    f"Trajectory {owner!r} has rows of {name} {first} and of {name} {second}, "
                    f"so it would merge separate trials. {_ID_HINT}"
                )
            if chosen and name in self.spooled:
                column.require_numeric()
            elif column.is_empty:
                left_out += [(name, "it is empty")] * (not name.startswith("unnamed "))
            elif roles.is_bookkeeping(name):
                left_out.append((name, "it counts time or rows"))
            elif not column.varies and (chosen or lengths.max() > 1 or not column.is_numeric):
                variables[roles.variable_name(name)] = column.per_trajectory(len(ids))
            elif chosen:
                left_out.append((name, "it is not among the chosen channels"))
            elif column.is_numeric:
                channels.append(name)
            else:
                column.require_plain_text(ids)
                left_out.append((name, "its text changes within a trajectory"))
        if not (channels := self.spooled if chosen else channels):
            raise HpckitError(
                f"{self.first_file.path}: no column of numbers changes within a trajectory. Name "
                f"the channels with --channels. The columns are: {listing(self.header)}."
            )
        return channels, variables, left_out
