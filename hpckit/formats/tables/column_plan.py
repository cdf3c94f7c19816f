"""Give each column of a long table its role: id, time, channel, variable, or none."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from hpckit.errors import HpckitError, listing
from hpckit.formats.files import SourceFile
from hpckit.formats.options import ReadOptions
from hpckit.formats.tables import roles
from hpckit.formats.tables.columns import Chunk, Column
from hpckit.store import names

_RESERVED_NAMES = "time", "obs", "signal", "channel"


def _has_few_values(cells: pd.Series) -> bool:
    return cells.nunique() <= len(cells) / 10


class ColumnPlan:
    """The first rows settle the ids and the time. The other roles wait for the last row."""

    def __init__(
        self,
        first: Chunk,
        files: Sequence[SourceFile],
        options: ReadOptions,
        more_ids: Sequence[str],
    ) -> None:
        self._path, self._header = first.files[0].path, list(first.cells)
        self._stated = first.stated
        self._has_chosen_channels = bool(options.channels)
        self.shadowed = [name for name in first.cells if names.find(name, files[0].fields)]
        """The columns that a field of the path stands in for."""
        self.in_table = [name for name in first.cells if name not in self.shadowed]
        try:
            more_ids = [*more_ids, *first.stated.ids]
            self.ids = roles.id_columns(self.in_table, files, options, more_ids)
            cells = {name: first.cells[name] for name in self.in_table if name not in self.ids}
            self._find_time(cells, first.units, options)
        except HpckitError as error:
            raise type(error)(f"{self._path}: {error}") from None
        self.free = [name for name in cells if name != self.time]
        self._confidences = roles.confidences(cells)
        if options.channels:
            self.spooled = self._asked_for(options.channels)
        else:
            self.spooled = [name for name in self.free if name not in self._counters]

        labels = [name for name in self.free if not (options.channels and name in self.spooled)]
        self._tasks = list(filter(roles.names_a_task, labels))
        self._movers = [n for n in labels if roles.names_a_mover(n) and self._is_id_like(n, cells)]
        self._levels = [name for name in self._tasks if _has_few_values(cells[name])]
        has_trials = any(roles.level(name) in (roles.WHOLE, roles.TRIAL) for name in self.ids)
        self.tasks_within_trials = self._tasks if has_trials and not options.id else []
        """Columns such as `condition` that should not change within the trials that ids name."""
        self.possible_ids = self._movers if has_trials else [*self._movers, *self._tasks]
        """Columns that are ids as well, if they change within a trajectory."""
        if options.id:
            self.possible_ids = []

    def _find_time(
        self, cells: Mapping[str, pd.Series], units: Mapping[str, str], options: ReadOptions
    ) -> None:
        asked = [names.find(request, cells) for request in options.channels or ()]
        clocks = roles.clocks(cells)
        if self._stated.time is not None:
            clocks = [name for name in clocks if name not in self._stated.channels]
        self.time = next((name for name in clocks if name not in asked), None)
        # In a table whose form shows its channels, a series that counts up is one of them.
        unknown = {name: cells[name] for name in cells if name not in self._stated.channels}
        counters = roles.row_counters(unknown)
        rest = {name: unknown[name] for name in unknown if name not in (*clocks, *counters)}
        if not any(map(roles.changes, rest.values())) and not self._stated.channels:
            counters = list(filter(roles.is_row_number, counters))
        guessed = None if clocks or asked else roles.unnamed_clock(rest)

        self.has_clock = bool(clocks or guessed or options.time not in (None, "none"))
        if options.time is None:
            self.time = (self.time or guessed) if self._stated.time is None else self._stated.time
        elif options.time.lower() == "none" and not names.find(options.time, cells):
            self.time, guessed = None, None
        else:
            self.time, guessed = names.require(options.time, cells, "time column"), None
        self._counters = {*clocks, *counters}

        self.seconds_per_time_unit = None
        if self.time and self.time == self._stated.time and self._stated.seconds_per_time_unit:
            self.seconds_per_time_unit = self._stated.seconds_per_time_unit
        elif self.time and (self.time != guessed or self.time in units):
            unit, times = units.get(self.time, ""), cells[self.time]
            self.seconds_per_time_unit = roles.seconds_per_unit(self.time, unit, times)

    def _asked_for(self, requests: Sequence[str]) -> list[str]:
        """The group `nose` stands for its coordinates, and not for its likelihood too."""
        kept = set[str]()
        for request in names.split_lists(requests, self.free):
            matches = set(names.matching(request, self.free))
            kept |= {
                name for name in matches if matches.isdisjoint(self._confidences.get(name, ()))
            }
        return [name for name in names.offered(requests, self.free) if name in kept]

    def _is_id_like(self, name: str, cells: Mapping[str, pd.Series]) -> bool:
        """A `track` in whole degrees is a heading. An id seldom changes, or shares its times."""
        if cells[name].dtype.kind not in "iuf" or names.plain(name).endswith("id"):
            return True
        if self.time and cells[self.time].duplicated().any():
            return True
        return cells[name].nunique() <= 2 or _has_few_values(cells[name])

    def is_label(self, column: Column) -> bool:
        """Whether a column that is named like a task or a track has values to match."""
        return column.holds_labels or column.name in self._levels

    def assign_roles(
        self,
        columns: Mapping[str, Column],
        fields: Mapping[str, Column],
        ids: np.ndarray,
        lengths: np.ndarray,
    ) -> tuple[list[str], dict[str, np.ndarray], list[tuple[str, str]]]:
        """Return the channels, the variables, and the other columns with why they are left out."""
        chosen = self._has_chosen_channels
        channels = self.spooled if chosen else self._channels(columns, lengths.max() == 1)
        is_channel, variables = set(channels), {}
        left_out = [(name, "the path gives it") for name in self.shadowed]
        for name, column in {**{name: columns[name] for name in self.free}, **fields}.items():
            if name in is_channel:
                column.require_numeric()
            elif column.is_empty:
                if not name.startswith("unnamed "):
                    left_out.append((name, "it is empty"))
            elif name in self._counters and (
                column.varies or name in _RESERVED_NAMES or lengths.max() == 1
            ):
                left_out.append((name, "it counts time or rows"))
            elif not column.varies and not self._rates_a_named_point(name):
                variables[roles.variable_name(name)] = column.per_trajectory(len(ids))
            elif chosen:
                left_out.append((name, "it is not among the chosen channels"))
            elif name in self._confidences:
                left_out.append((name, "it is a score or a confidence"))
            elif column.is_numeric:
                left_out.append((name, "it is a label that changes within a trajectory"))
            else:
                column.require_plain_text(ids)
                left_out.append((name, "its text changes within a trajectory"))
        if not channels:
            raise HpckitError(
                f"{self._path}: no column of numbers changes within a trajectory. Name the "
                f"channels with --channels. The columns are: {listing(self._header)}."
            )
        return channels, variables, left_out

    def _rates_a_named_point(self, name: str) -> bool:
        """A constant `score` is the trial's, and a constant `nose.score` is still the tracker's."""
        return name == "instance.score" or any(
            len(axis) > 1 for axis in self._confidences.get(name, ())
        )

    def _channels(self, columns: Mapping[str, Column], single_steps: bool) -> list[str]:
        labels = [name for name in (*self._tasks, *self._movers) if self.is_label(columns[name])]
        numeric = [
            name
            for name in self.spooled
            if columns[name].is_numeric and not columns[name].is_empty and name not in labels
        ]
        confidences = self._confidences.keys() & numeric
        changing = [name for name in numeric if columns[name].varies or single_steps]
        # With nothing else to follow, a score is the signal.
        moving = [name for name in changing if name not in confidences] or changing
        tracked = {
            axis
            for name in confidences
            if columns[name].varies or self._rates_a_named_point(name)
            for axis in self._confidences[name]
        }
        known = {*moving, *tracked, *self._stated.channels}
        if known.issuperset(numeric):
            return numeric
        families = {family for name in moving for family in roles.families(name)}

        def is_coordinate(name: str) -> bool:
            if not name.isdigit():
                return name not in confidences and not families.isdisjoint(roles.families(name))
            # Without a header, whole numbers before the data or after its axes are labels.
            is_axis = bool(moving) and numeric.index(name) - numeric.index(moving[0]) in (1, 2)
            return bool(moving) and (is_axis or not columns[name].holds_labels)

        return [name for name in numeric if name in known or is_coordinate(name)]
