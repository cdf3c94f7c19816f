"""Turn the episodes of a format into a set of trajectories, and back."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.formats.base import Episode
from hpckit.formats.files import SourceFile, unreadable
from hpckit.formats.spool import Spool
from hpckit.formats.tables import roles
from hpckit.formats.tables.columns import typed
from hpckit.store import shapes
from hpckit.store.in_memory import as_steps, as_variable, real_numbers
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import Steps


def gather(
    files: Sequence[SourceFile],
    read: Callable[[SourceFile], Iterator[Episode]],
    scratch: Path | None,
) -> Trajectories:
    fields = list(files[0].fields)
    by_fields = fields and len({tuple(file.fields.values()) for file in files}) == len(files)
    by_name = len(files) > 1 and not by_fields
    id_columns = fields if by_fields else [roles.FILE] if by_name else []
    ids: list[str] = []
    lengths, origins, rows, first = [], [], [], None
    for file in files:
        prefix = list(file.fields.values()) if by_fields else [file.name] if by_name else []
        count = len(ids)
        for episode in _checked(file, read):
            if first is None:
                first, signal, time = episode, Spool(scratch, len(episode.channels)), Spool(scratch)
            ids.append("/".join(filter(None, [*prefix, episode.id])) or file.name)
            if episode.channels != first.channels:
                raise HpckitError(
                    f"{file.path}: trajectory {ids[-1]!r} has the channels "
                    f"{listing(episode.channels)}, and {ids[0]!r} has {listing(first.channels)}."
                    + (shapes.TIME_LAST_HINT if len(episode.values) == len(first.values) else "")
                )
            if (episode.time is None) != (first.time is None):
                raise HpckitError(f"{file.path}: only one of {ids[-1]!r} and {ids[0]!r} has times.")
            signal.append(episode.values)
            if episode.time is not None:
                time.append(episode.time)
            lengths.append(len(episode.values))
            origins.append(file)
            rows.append(episode.variables)
        if len(ids) == count:
            raise HpckitError(f"{file.path} holds no trajectories.")
    assert first is not None

    variables = {
        roles.variable_name(name): typed(
            [f.fields[name] for f in origins], roles.level(name) == roles.TRIAL
        )
        for name in fields
    }
    if by_name and first.id:
        variables[roles.FILE] = np.array([file.name for file in origins], object)
    for name in dict.fromkeys(name for row in rows for name in row):
        values = [row.get(name) for row in rows]
        if all(value is None or isinstance(value, bool) for value in values):
            values = list(map(bool, values))
        variables[roles.variable_name(name)] = as_variable(values)
    attrs = {
        "id_columns": [roles.variable_name(name) for name in id_columns],
        "seconds_per_time_unit": float(first.time is not None),
        **first.attrs,
    }
    trajectories = Trajectories.end_to_end(
        ids, lengths, first.channels, signal, time=time, variables=variables, attrs=attrs
    )
    if first.time is None:
        # The steps are numbered now, so that they keep their numbers if padding is dropped.
        for batch in trajectories.replace(time=None).batches():
            time.append(batch.times())
    # A recording on its own has nothing to be padded to, and its NaN are gaps.
    return shapes.without_padding(trajectories) if len(ids) > 1 or first.id else trajectories


def _checked(
    file: SourceFile, read: Callable[[SourceFile], Iterator[Episode]]
) -> Iterator[Episode]:
    """A file's episodes as arrays that fit their labels, though a format may give lists."""
    with unreadable(file.path):
        for name, values, channels, time, variables, attrs in read(file):
            what = f"{file.path}: trajectory {name!r}"
            values = as_steps(values, what)
            time = None if time is None else real_numbers(time, what)
            if values.shape[1] != len(channels):
                raise HpckitError(
                    f"{what} has {values.shape[1]} channels, and {len(channels)} names."
                )
            if time is not None and time.shape != values.shape[:1]:
                raise HpckitError(f"{what} has {len(values):,} steps, and {time.size:,} times.")
            yield Episode(str(name), values, tuple(channels), time, variables, attrs)


def episodes_of(labels: Trajectories, steps: Steps) -> Iterator[Episode]:
    """One trajectory after another, with plain Python values for its variables."""
    seconds = labels.attrs.get("seconds_per_time_unit")
    # As Python values, times in nanoseconds would become whole numbers.
    variables = {
        name: (values.astype(str) if values.dtype.kind in "mM" else values).tolist()
        for name, values in labels.variables.items()
    }
    attrs = {"units": labels.attrs.get("units", {})}
    position = 0
    for values, times in steps:
        while len(values):
            length = labels.lengths[position]
            yield Episode(
                labels.ids[position],
                values[:length],
                labels.channels,
                times[:length] * seconds if seconds else None,
                {name: column[position] for name, column in variables.items()},
                attrs,
            )
            values, times, position = values[length:], times[length:], position + 1
