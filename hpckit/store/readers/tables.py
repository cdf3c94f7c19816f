"""Gather trajectories from long-format tables: one row for each time step."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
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
    blank_rows,
    is_blank,
)
from hpckit.store.readers.files import PARQUET_SUFFIXES, SourceFile
from hpckit.store.readers.identities import Identities
from hpckit.store.spool import Spool
from hpckit.store.trajectories import Trajectories

_RESERVED_FOR_STEPS = "time", "obs", "signal", "channel"


def chunks_of(
    files: Sequence[SourceFile], options: ReadOptions, keep_as_text: Callable[[str], bool]
) -> Iterator[Chunk]:
    for binary, run in itertools.groupby(files, lambda file: file.suffix in PARQUET_SUFFIXES):
        if binary:
            from hpckit.store.readers import parquet

            yield from (
                Chunk.of(file, cells)
                for file in run
                for cells in parquet.chunks(file, options.channels)
            )
        else:
            yield from delimited.chunks(list(run), options, keep_as_text)


def read_tables(
    files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
) -> Trajectories:
    def is_id(name: str) -> bool:
        asked = names.split_lists(options.id or (), [name])
        return roles.level(name) is not None or names.find(name, asked) is not None

    return gather(chunks_of(files, options, is_id), files, options, scratch)


def read_frames(
    frames: Mapping[str, pd.DataFrame], options: ReadOptions, scratch: Path | None, one_each: bool
) -> Trajectories:
    """Read one long-format DataFrame, or with `one_each` a DataFrame for each trajectory."""
    files = [
        SourceFile(Path(f"Table {name}" if one_each else "The table"), name) for name in frames
    ]
    if one_each and not options.id:
        options = options.model_copy(update={"id": [roles.FILE]})

    def chunk(file: SourceFile, frame: pd.DataFrame) -> Chunk:
        levels = [name for name in frame.index.names if name and name not in frame.columns]
        frame = frame.reset_index(levels) if levels else frame
        if frame.empty or not frame.columns.is_unique:
            raise HpckitError(f"{file.path} needs rows, and columns with distinct names.")
        cells = {names.cleaned(name): column for name, column in frame.items()}
        for name, column in cells.items():
            if column.dtype == object:
                cells[name] = column.where(column.notna(), None)
                if not all(map(pd.api.types.is_scalar, column)):
                    raise HpckitError(
                        f"{file.path} has lists in {name!r}. Give each value a column."
                    )
        return Chunk.of(file, cells)

    return gather(map(chunk, files, frames.values()), files, options, scratch)


def gather(
    chunks: Iterable[Chunk], files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
) -> Trajectories:
    table = None
    for chunk in chunks:
        if sum(chunk.counts):
            table = table or _Table(chunk, files, options, scratch)
            table.add(chunk)
    if table is None or not len(table.identities.lengths):
        raise HpckitError(f"{files[0].path} has no rows of data.")
    return table.finish()


class _Table:
    """Spools the rows as they come, and decides what each column is once all have been seen."""

    def __init__(
        self, first: Chunk, files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
    ) -> None:
        self.options, self.header, self.first_file = options, list(first.cells), first.files[0]
        fields = self.first_file.fields
        self.shadowed = [name for name in self.header if names.find(name, fields)]
        columns = [name for name in self.header if name not in self.shadowed]
        try:
            id_names = roles.id_columns(columns, files, options)
            others = [name for name in columns if name not in id_names]
            self.counters = roles.bookkeeping({name: first.cells[name] for name in others})
            self.time_name = roles.time_column(others, self.counters, options)
        except HpckitError as error:
            raise type(error)(f"{self.first_file.path}: {error}") from None
        self.identities = Identities(id_names, columns, chosen=bool(options.id))
        self.clock = Clock(self.time_name or "", options.time_format)
        free = [name for name in others if name != self.time_name]
        self.columns = {name: Column(name) for name in (*free, *self.shadowed)}
        self.fields = {name: Column(name) for name in fields if name not in id_names}
        self.spooled = (
            names.offered(options.channels, free)
            if options.channels
            else [name for name in free if name not in self.counters]
        )
        self.signal = Spool(scratch, max(1, len(self.spooled)))
        self.time, self.owners = Spool(scratch), Spool(scratch, dtype=np.int32)
        self.file, self.rows_read, self.held_blanks = self.first_file, 0, 0
        self.units, self.notes = first.units, dict[str, None]()

    def add(self, chunk: Chunk) -> None:
        if chunk.files[0] is not self.file:
            self.file, self.rows_read, self.held_blanks = chunk.files[0], 0, 0
        self.notes |= dict.fromkeys(chunk.notes)
        for name in chunk.units.keys() & self.units.keys():
            if chunk.units[name] != self.units[name]:
                raise HpckitError(
                    f"{self.file.path} gives {name} in {chunk.units[name]}, and "
                    f"{self.first_file.path} in {self.units[name]}. Convert one of them."
                )
        cells, rows = self._without_blank_rows(self._in_header_order(chunk))
        if not len(rows):
            return
        counts = chunk.counts if len(chunk.files) > 1 else [len(rows)]
        sources, firsts = np.arange(len(counts)).repeat(counts), np.cumsum(counts) - counts

        def place(row: int) -> str:
            number = rows[row] - firsts[sources[row]] + 1
            return f"{chunk.files[sources[row]].path}, data row {number:,}"

        owners = self.identities.owners(cells, chunk.files, sources, place)
        self.owners.append(owners)
        if self.time_name:
            self.time.append(self.clock.read(cells[self.time_name], chunk.decimal, place))
        numbers = {
            name: column.add(cells[name], owners, chunk.decimal, place)
            for name, column in self.columns.items()
        }
        self.signal.append(np.column_stack([numbers[name] for name in self.spooled] or [owners]))
        for name, column in self.fields.items():
            in_paths = pd.Series([file.fields[name] for file in chunk.files])
            column.add(in_paths.take(sources), owners, ".", place)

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
        if not self.time_name and not self.identities.columns:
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

    def finish(self) -> Trajectories:
        ids, lengths = self.identities.labels(), self.identities.lengths
        self._refuse_merged_trials(ids)
        self.identities.check(ids, has_time=bool(self.time_name))
        channels, variables, left_out = self._sort_columns(ids, lengths)

        signal, time = self.signal, self.time if self.time_name else None
        if self.identities.runs > len(lengths):
            signal = signal.grouped(self.owners, lengths)
            time = time and time.grouped(self.owners, lengths)
        unit = 1.0 if self.clock.gave_seconds else roles.seconds_per_unit(self.time_name or "step")
        trajectories = Trajectories.end_to_end(
            ids,
            lengths,
            self.spooled,
            signal,
            time=time,
            variables=self.identities.variables() | variables,
            attrs={
                "id_columns": [roles.variable_name(name) for name in self.identities.names],
                "time_column": self.time_name or "",
                "seconds_per_time_unit": unit or 0.0,
                "units": dict(self.units),
                "notes": [*self.notes, *(f"column {n!r} left out: {why}" for n, why in left_out)],
            },
        )
        order = sorted(range(len(ids)), key=lambda position: names.natural_key(ids[position]))
        return trajectories.with_channels(channels).take(np.array(order))

    def _refuse_merged_trials(self, ids: np.ndarray) -> None:
        """A column that changes only where a trajectory's rows resume tells trials apart."""
        runs, lengths = self.identities.runs, self.identities.lengths
        in_long_pieces = len(lengths) < runs <= lengths.sum() / 3
        for name, column in [*self.columns.items(), *self.fields.items()]:
            is_label = (
                name in self.fields or name in self.shadowed or roles.level(name) == roles.PERSON
            )
            is_chosen = bool(self.options.channels) and name in self.spooled
            tells_apart = in_long_pieces and not (column.changes_in_a_run or is_chosen)
            if column.varies and (is_label or tells_apart):
                owner, first, second = column.clash(ids)
                keys = ",".join(dict.fromkeys([name, *self.identities.names]))
                remedy = "Rename its path field." if name in self.shadowed else f"Use --id {keys}."
                raise HpckitError(
                    f"Trajectory {owner!r} has rows of {name} {first} and of {name} {second}, so "
                    f"it would merge separate trials. {remedy}"
                )

    def _sort_columns(
        self, ids: np.ndarray, lengths: np.ndarray
    ) -> tuple[list[str], dict[str, np.ndarray], list[tuple[str, str]]]:
        channels, variables = [], {}
        left_out = [(name, "the path gives it") for name in self.shadowed]
        chosen = bool(self.options.channels)
        free = {name: column for name, column in self.columns.items() if name not in self.shadowed}
        for name, column in (free | self.fields).items():
            if chosen and name in self.spooled:
                column.require_numeric()
            elif column.is_empty:
                left_out += [(name, "it is empty")] * (not name.startswith("unnamed "))
            elif name in self.counters and (
                column.varies or name in _RESERVED_FOR_STEPS or lengths.max() == 1
            ):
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
