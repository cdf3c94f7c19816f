"""Gather trajectories from long-format tables: one row for each time step."""

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError, listing
from hpckit.formats.base import TableFormat
from hpckit.formats.dialects import Dialect, all_dialects
from hpckit.formats.files import SourceFile
from hpckit.formats.options import ReadOptions
from hpckit.formats.sources import all_formats, first_to_recognise
from hpckit.formats.spool import Spool
from hpckit.formats.tables import roles
from hpckit.formats.tables.absent_frames import with_absent_frames
from hpckit.formats.tables.column_plan import ColumnPlan
from hpckit.formats.tables.columns import Chunk, Column, blank_rows, is_blank
from hpckit.formats.tables.identities import Identities
from hpckit.formats.tables.reshaping import in_long_format
from hpckit.formats.tables.times import Clock
from hpckit.formats.text import Text
from hpckit.store import names, shapes
from hpckit.store.trajectories import Trajectories


def chunks_of(
    files: Sequence[SourceFile], options: ReadOptions, keep_as_text: Callable[[str], bool]
) -> Iterator[Chunk]:
    """A side table or a table of labels may have any name, and is then taken for text."""
    formats, text = [f for f in all_formats() if isinstance(f, TableFormat)], Text()
    for format, run in itertools.groupby(files, lambda f: first_to_recognise(f, formats) or text):
        yield from format.chunks(list(run), options, keep_as_text)


def read_tables(
    files: Sequence[SourceFile], options: ReadOptions, scratch: Path | None
) -> Trajectories:
    def is_id(name: str) -> bool:
        asked = names.split_lists(options.id or (), [name])
        return roles.level(name) is not None or names.find(name, asked) is not None

    def chunks() -> Iterator[Chunk]:
        return in_long_format(chunks_of(files, options, is_id), options)

    return gather(chunks, files, options, scratch)


def read_frames(
    frames: Mapping[str, pd.DataFrame], options: ReadOptions, scratch: Path | None, one_each: bool
) -> Trajectories:
    """Read one long-format DataFrame, or with `one_each` a DataFrame for each trajectory."""
    files = [
        SourceFile(Path(f"Table {name}" if one_each else "The table"), name) for name in frames
    ]
    if one_each and not options.id:
        options = options.model_copy(update={"id": [roles.FILE]})

    def chunks() -> Iterator[Chunk]:
        as_chunk = functools.partial(_frame_as_chunk, all_dialects())
        return in_long_format(map(as_chunk, files, frames.values()), options)

    return gather(chunks, files, options, scratch)


def _frame_as_chunk(dialects: list[Dialect], file: SourceFile, frame: pd.DataFrame) -> Chunk:
    if frame.empty or not frame.columns.is_unique:
        raise HpckitError(f"{file.path} needs rows, and columns with distinct names.")
    for dialect in dialects:
        if chunk := dialect.from_frame(file, frame):
            return chunk
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    cells = {}
    for key, column in frame.items():
        parts = key if isinstance(key, tuple) else [key]
        name = ".".join(filter(None, map(names.cleaned, parts)))
        cells[name] = column.where(column.notna(), None) if column.dtype == object else column
    return Chunk.of(file, cells)


def gather(
    chunks: Callable[[], Iterable[Chunk]],
    files: Sequence[SourceFile],
    options: ReadOptions,
    scratch: Path | None,
    more_ids: Sequence[str] = (),
) -> Trajectories:
    """`chunks` is called again if a column such as `track` turns out to be one more id."""
    table = None
    for chunk in chunks():
        if sum(chunk.counts):
            table = table or _Table(chunk, files, options, scratch, more_ids)
            table.add(chunk)
            if found := table.overlooked_id():
                del table
                return gather(chunks, files, options, scratch, [*more_ids, found])
    if table is None or not len(table.identities.lengths):
        raise HpckitError(f"{files[0].path} has no rows of data.")
    return table.finish()


class _Table:
    """Spools the rows as they come, and decides what each column is once all have been seen."""

    def __init__(
        self,
        first: Chunk,
        files: Sequence[SourceFile],
        options: ReadOptions,
        scratch: Path | None,
        more_ids: Sequence[str],
    ) -> None:
        self.options, self.header, self.first_file = options, list(first.cells), first.files[0]
        self.plan = plan = ColumnPlan(first, files, options, more_ids)
        self.is_one_table, self.more_ids = len(files) == 1, more_ids
        self.identities = Identities(list(plan.ids), plan.in_table, chosen=bool(options.id))
        self.clock = Clock(plan.time or "", options.time_format)
        self.columns = {name: Column(name) for name in (*plan.free, *plan.shadowed)}
        self.fields = {n: Column(n) for n in self.first_file.fields if n not in plan.ids}
        self.signal = Spool(scratch, max(1, len(plan.spooled)))
        self.time, self.owners = Spool(scratch), Spool(scratch, dtype=np.int32)
        self.file, self.pending_blank_rows = self.first_file, 0
        self.units, self.notes = first.units, dict[str, None]()

    def add(self, chunk: Chunk) -> None:
        if chunk.files[0] is not self.file:
            self.file, self.pending_blank_rows = chunk.files[0], 0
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
        # Blank rows that an earlier chunk held back count as its first row.
        rows = np.maximum(rows, 0)
        sources = chunk.sources()[rows]

        def place(row: int) -> str:
            return chunk.place(rows[row])

        owners = self.identities.owners(cells, chunk.files, sources, place)
        self.owners.append(owners)
        if self.plan.time:
            self.time.append(self.clock.read(cells[self.plan.time], chunk.decimal, place))
        numbers = {
            name: column.add(cells[name], owners, chunk.decimal, place)
            for name, column in self.columns.items()
        }
        spooled = [numbers[name] for name in self.plan.spooled]
        self.signal.append(np.column_stack(spooled or [owners]))
        for name, column in self.fields.items():
            in_paths = pd.Series([file.fields[name] for file in chunk.files])
            column.add(in_paths.take(sources), owners, ".", place)

    def overlooked_id(self) -> str | None:
        """A column such as `track` or `task` that has shown two values within one trajectory."""
        return next(filter(self._has_two_labels, self.plan.possible_ids), None)

    def _has_two_labels(self, name: str) -> bool:
        return self.columns[name].varies and self.plan.is_label(self.columns[name])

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
        needed = [name for name in absent if name not in self.columns or name in self.plan.spooled]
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
        """Drop rows of bare separators. Returns the rest with their positions in the chunk."""
        blank = blank_rows(cells)
        if not self.plan.time and not self.identities.columns:
            # Nothing else would show that a step is missing, so only those at the end may go.
            held, kept = self.pending_blank_rows, np.flatnonzero(~blank)
            if not len(kept):
                self.pending_blank_rows += len(blank)
                return cells, kept
            self.pending_blank_rows = len(blank) - 1 - kept[-1]
            positions = np.arange(-held, kept[-1] + 1)
            if held or self.pending_blank_rows:
                cells = {n: c.reset_index(drop=True).reindex(positions) for n, c in cells.items()}
            return cells, positions
        if blank.any():
            cells = {name: column[~blank] for name, column in cells.items()}
        return cells, np.flatnonzero(~blank)

    def finish(self) -> Trajectories:
        plan = self.plan
        self.identities.drop_if_needless(roles.ROW)
        ids, lengths = self.identities.labels(), self.identities.lengths
        self._refuse_merged_trials(ids)
        self.identities.check(ids, has_time=bool(plan.time))
        channels, variables, left_out = plan.assign_roles(self.columns, self.fields, ids, lengths)

        signal, time = self.signal, self.time if plan.time else None
        if self.identities.runs > len(lengths):
            signal = signal.grouped(self.owners, lengths)
            time = time and time.grouped(self.owners, lengths)
        unit = 1.0 if self.clock.gave_seconds else plan.seconds_per_time_unit
        id_columns = [name for name in self.identities.names if name != roles.ROW]
        attrs = {
            "id_columns": [roles.variable_name(name) for name in id_columns],
            "time_column": plan.time or "",
            "seconds_per_time_unit": unit or 0.0,
            "units": dict(self.units),
            "notes": [*self.notes, *(f"column {n!r} left out: {why}" for n, why in left_out)],
        }
        trajectories = Trajectories.end_to_end(
            ids,
            lengths,
            plan.spooled,
            signal,
            time=time,
            variables=self.identities.variables() | variables,
            attrs=attrs,
        ).with_channels(channels)
        self._refuse_series_in_rows(trajectories)
        # Trials of one length in one table may be an array that was padded, and then melted.
        if self.is_one_table and len(trajectories) > 1:
            trajectories = shapes.without_padding(trajectories, fewest_steps=2)
        if plan.time and roles.counts_frames(plan.time):
            trajectories = with_absent_frames(trajectories)
        order = sorted(range(len(ids)), key=lambda position: names.natural_key(ids[position]))
        return trajectories.take(np.array(order))

    def _refuse_series_in_rows(self, trajectories: Trajectories) -> None:
        """Numbered columns with no clock beside them may be the time steps of a wide table."""
        if self.plan.has_clock or self.options.time_axis or self.options.channels:
            return
        numbered = [name for name in trajectories.channels if re.search(r"\d%?$", name)]
        if numbered and shapes.rows_look_like_series(trajectories.with_channels(numbered)):
            raise HpckitError(
                f"{self.first_file.path}: the columns {listing(numbered, 3)} look like the time "
                "steps of one series. If each row is a trajectory, use --time-axis last. If they "
                "are channels, use --time-axis first."
            )

    def _refuse_merged_trials(self, ids: np.ndarray) -> None:
        """A column that changes only where a trajectory's rows resume tells trials apart."""
        runs, lengths = self.identities.runs, self.identities.lengths
        in_long_pieces = len(lengths) < runs <= lengths.sum() / 3
        id_names = self.identities.names
        for name, column in [*self.columns.items(), *self.fields.items()]:
            is_shadowed = name in self.plan.shadowed
            is_label = name in self.fields or is_shadowed or roles.level(name) == roles.PERSON
            is_chosen = bool(self.options.channels) and name in self.plan.spooled
            tells_apart = in_long_pieces and not (column.changes_in_a_run or is_chosen)
            changes_task = name in self.plan.tasks_within_trials and self._has_two_labels(name)
            if column.varies and (is_label or tells_apart or changes_task):
                owner, first, second = column.clash(ids)
                keys = ",".join(dict.fromkeys([name, *id_names]))
                remedy = "Rename its path field." if is_shadowed else f"Use --id {keys}."
                if not (is_label or tells_apart):
                    remedy += f" If it is one trial, use --id {','.join(id_names)}."
                raise HpckitError(
                    f"Trajectory {owner!r} has rows of {name} {first} and of {name} {second}, so "
                    f"it would merge separate trials. {remedy}"
                )
        if in_long_pieces and (task := next(filter(roles.names_a_task, self.more_ids), None)):
            whole = [name for name in id_names if name != task] or [roles.FILE]
            raise HpckitError(
                f"{self.first_file.path}: a {task} comes back after another, and no column numbers "
                f"the trials. Add one named trial. Or use --id {','.join(id_names)} to join each "
                f"{task}'s rows, or --id {','.join(whole)} to keep the recording whole."
            )
