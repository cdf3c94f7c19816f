"""The set of trajectories that every layer passes around."""

import dataclasses
import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import xxhash

from hpckit.errors import HpckitError
from hpckit.store import names

BATCH_VALUES = 1 << 20
SIMULATED = "simulated data"
FEATURES = "features"
"""The attribute that marks a store of features, and describes each of them."""
SAMPLE = "sample"
"""The attribute that says what a sample was drawn from, and how well it matches."""
FILLED = "filled_steps"
"""The variable that counts each trajectory's interpolated steps, if a set has any."""
LENGTH, START, SIGNAL = "n_steps", "first_obs", "signal"
_RESERVED = {"trajectory", "obs", "channel", "time", LENGTH, START, SIGNAL, "zarr.json", ".", ".."}


def numbered(count: int) -> tuple[str, ...]:
    """The names of channels, and the ids of trajectories, that come with none."""
    return tuple(map(str, range(count)))


@dataclasses.dataclass(frozen=True, eq=False)
class Trajectories:
    """Ragged trajectories whose steps may be in memory or still on disk.

    `signal` (row, column) and `time` (row,) need only take a slice or an array of rows as an
    index. Trajectory `k` owns `lengths[k]` rows from `starts[k]`, and channel `c` is the column
    `columns[c]`. Choosing trajectories or channels therefore reads nothing.
    """

    ids: np.ndarray
    lengths: np.ndarray
    starts: np.ndarray
    channels: tuple[str, ...]
    columns: tuple[int, ...]
    signal: Any
    time: Any = None
    variables: Mapping[str, np.ndarray] = dataclasses.field(default_factory=dict)
    attrs: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    variable_attrs: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)

    @classmethod
    def end_to_end(
        cls, ids: Iterable, lengths: Any, channels: Sequence[str], signal: Any, **rest: Any
    ) -> Self:
        """Wrap rows that hold one trajectory after another, and check their labels."""
        lengths = np.asarray(lengths, np.int64)
        labels = np.array([str(name) for name in ids], object)
        columns = tuple(range(len(channels)))
        starts = lengths.cumsum() - lengths
        return cls(labels, lengths, starts, tuple(channels), columns, signal, **rest).checked()

    def checked(self) -> Self:
        if len(self.ids) != len(self):
            raise HpckitError(f"There are {len(self.ids):,} ids for {len(self):,} trajectories.")
        if not len(self) or not self.channels:
            raise HpckitError(f"There are no {'channels' if len(self) else 'trajectories'}.")
        if self.lengths.min() < 1:
            raise HpckitError(f"Trajectory {self.ids[self.lengths.argmin()]!r} has no steps.")
        for what, labels in ("id", self.ids), ("channel name", self.channels):
            if len(set(labels)) < len(labels):
                name = Counter(labels).most_common(1)[0][0]
                raise HpckitError(f"The {what} {name!r} is used twice. Each must be unique.")
        for name, values in self.variables.items():
            if name in _RESERVED or not name or "/" in name or "\\" in name:
                raise HpckitError(f"A variable cannot be named {name!r} in a store. Rename it.")
            if values.shape != self.lengths.shape:
                raise HpckitError(
                    f"The variable {name!r} has shape {values.shape}, but needs one value for "
                    f"each of the {len(self):,} trajectories."
                )
        return self

    def __len__(self) -> int:
        return len(self.lengths)

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    @property
    def offsets(self) -> np.ndarray:
        """Where each trajectory starts in `values()`, and where the last one ends."""
        return np.concatenate([[0], self.lengths.cumsum()])

    def take(self, which: slice | np.ndarray | list[int]) -> Self:
        return self.replace(
            ids=self.ids[which],
            lengths=self.lengths[which],
            starts=self.starts[which],
            variables={name: values[which] for name, values in self.variables.items()},
        )

    def with_channels(self, chosen: Sequence[str]) -> Self:
        column_of = dict(zip(self.channels, self.columns, strict=True))
        return self.replace(
            channels=tuple(chosen), columns=tuple(column_of[name] for name in chosen)
        )

    def with_steps(self, values: np.ndarray, times: np.ndarray | None) -> Self:
        """The same trajectories over arrays that hold them end to end."""
        columns = tuple(range(values.shape[1]))
        return self.replace(starts=self.offsets[:-1], columns=columns, signal=values, time=times)

    def with_notes(self, *notes: str) -> Self:
        """Add to the remarks on how the data was read."""
        return self.replace(attrs={**self.attrs, "notes": [*self.attrs.get("notes", ()), *notes]})

    @property
    def is_simulated(self) -> bool:
        return SIMULATED in self.attrs.get("notes", ())

    def numbers(self, asked: Sequence[str] | None = None) -> dict[str, np.ndarray]:
        """These numeric variables. By default the features, or else all but ids and clusters."""
        numeric = [name for name, values in self.variables.items() if values.dtype.kind in "iufb"]
        if asked:
            chosen = [
                names.require(n, numeric, "numeric variable")
                for n in names.split_lists(asked, numeric)
            ]
        elif FEATURES in self.attrs:
            chosen = [name for name in self.attrs[FEATURES] if name in numeric]
        else:
            labels = *self.attrs.get("id_columns", ()), "cluster", FILLED
            chosen = [name for name in numeric if name not in labels]
        return {name: self.variables[name].astype(np.float64) for name in chosen}

    def bare(self) -> Self:
        """Only what a distance depends on."""
        return self.replace(time=None, variables={}, attrs={}, variable_attrs={})

    def values(self) -> np.ndarray:
        """Read the steps as one C-contiguous float64 array (step, channel). Do not write to it."""
        values = np.asarray(self.signal[self._rows()])
        if self.columns != tuple(range(values.shape[1])):
            values = values.take(self.columns, axis=1)
        return np.ascontiguousarray(values, np.float64)

    def times(self) -> np.ndarray:
        """Read the time of each step: its number, where the source gave no time."""
        if self.time is None:
            return self._step_numbers().astype(np.float64)
        return np.ascontiguousarray(self.time[self._rows()], np.float64)

    def _step_numbers(self) -> np.ndarray:
        return np.arange(self.lengths.sum()) - self.offsets[:-1].repeat(self.lengths)

    def _rows(self) -> slice | np.ndarray:
        stops = self.starts + self.lengths
        if np.array_equal(self.starts[1:], stops[:-1]):
            return slice(int(self.starts[0]), int(stops[-1]))
        return self.starts.repeat(self.lengths) + self._step_numbers()

    def runs(self, steps: int) -> np.ndarray:
        """The bounds of runs of whole trajectories, of about this many steps each."""
        return np.append(np.flatnonzero(np.diff(self.offsets[:-1] // steps, prepend=-1)), len(self))

    def batches(self, steps: int | None = None) -> Iterator[Self]:
        """Such runs, in order and unread. By default, of about `BATCH_VALUES` values."""
        bounds = self.runs(steps or max(1, BATCH_VALUES // len(self.channels)))
        for start, stop in itertools.pairwise(bounds.tolist()):
            yield self.take(slice(start, stop))

    def locate(self, row: int) -> tuple[str, int]:
        """The id and step number of a row of `values()`."""
        offsets = self.offsets
        position = int(np.searchsorted(offsets, row, side="right")) - 1
        return self.ids[position], int(row - offsets[position])

    def require_finite(self, values: np.ndarray) -> None:
        if np.isfinite(values).all():
            return
        row, column = np.argwhere(~np.isfinite(values))[0]
        name, step = self.locate(row)
        found = "missing (NaN)" if np.isnan(values[row, column]) else "infinite"
        raise HpckitError(
            f"Trajectory {name!r}, channel {self.channels[column]!r}, step {step}: the value is "
            f'{found}. To fill such gaps, use --missing interpolate (missing="interpolate").'
        )


def simulated_trials(
    lengths: np.ndarray, channels: Sequence[str], variables: Mapping[str, np.ndarray]
) -> Trajectories:
    """The labels of a simulated study, from its `lengths` (participant, trial)."""
    participants, trials = lengths.shape
    people = np.array([f"P{person + 1}" for person in range(participants)], object).repeat(trials)
    numbers = np.tile(np.arange(1, trials + 1), participants)
    return Trajectories.end_to_end(
        (f"{person}/{number}" for person, number in zip(people, numbers.tolist(), strict=True)),
        lengths.ravel(),
        channels,
        None,
        variables={"participant": people, "trial": numbers, **variables},
        attrs={
            "id_columns": ["participant", "trial"],
            "seconds_per_time_unit": 1.0,
            "notes": [SIMULATED],
        },
    )


class Digest:
    """A digest of trajectories' content, the same however their steps are batched."""

    def __init__(self, trajectories: Trajectories) -> None:
        variables = {name: list(map(str, v)) for name, v in sorted(trajectories.variables.items())}
        labels = json.dumps([trajectories.ids.tolist(), trajectories.channels, variables])
        self._values, self._times = xxhash.xxh3_128(labels.encode()), xxhash.xxh3_128()
        self._values.update(trajectories.lengths.astype("<i8").data)

    def add(self, values: np.ndarray, times: np.ndarray | None = None) -> None:
        self._values.update(values.data)
        if times is not None:
            self._times.update(times.data)

    def __str__(self) -> str:
        return "xxh3-" + xxhash.xxh3_128_hexdigest(self._values.digest() + self._times.digest())


def digest_of(trajectories: Trajectories) -> str:
    """Read and check every step, and return a digest of the labels and values."""
    digest = Digest(trajectories)
    for batch in trajectories.batches():
        digest.add(values := batch.values())
        batch.require_finite(values)
    return str(digest)
