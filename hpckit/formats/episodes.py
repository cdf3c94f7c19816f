"""Gather trajectories from formats that hold each one whole."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.formats import roles
from hpckit.formats.columns import typed
from hpckit.formats.files import SourceFile
from hpckit.formats.spool import Spool
from hpckit.store import shapes
from hpckit.store.in_memory import as_variable
from hpckit.store.trajectories import Trajectories


class Episode(NamedTuple):
    id: str
    """Empty where the file holds just this one."""
    values: np.ndarray
    channels: tuple[str, ...]
    time: np.ndarray | None = None
    variables: Mapping[str, Any] = {}
    attrs: Mapping[str, Any] = {}


def gather(
    files: Sequence[SourceFile],
    read: Callable[[SourceFile], Iterator[Episode]],
    scratch: Path | None,
) -> Trajectories:
    fields = list(files[0].fields)
    by_fields = fields and len({tuple(file.fields.values()) for file in files}) == len(files)
    id_columns = fields if by_fields else [roles.FILE] * (len(files) > 1)
    ids: list[str] = []
    lengths, owners, rows, first = [], [], [], None
    for file in files:
        prefix = list(file.fields.values()) if by_fields else [file.name] * len(id_columns)
        count = len(ids)
        for episode in read(file):
            if first is None:
                first, signal, time = episode, Spool(scratch, len(episode.channels)), Spool(scratch)
            ids.append("/".join(filter(None, [*prefix, episode.id])) or file.name)
            if episode.channels != first.channels:
                raise HpckitError(
                    f"{file.path}: trajectory {ids[-1]!r} has the channels "
                    f"{listing(episode.channels)}, and {ids[0]!r} has {listing(first.channels)}."
                    + (shapes.TIME_LAST_HINT if len(episode.values) == len(first.values) else "")
                )
            if episode.values.size:
                signal.append(episode.values)
                steps = len(episode.values)
                time.append(np.arange(steps) if episode.time is None else episode.time)
            lengths.append(len(episode.values))
            owners.append(file)
            rows.append(episode.variables)
        if len(ids) == count:
            raise HpckitError(f"{file.path} holds no trajectories.")
    assert first is not None

    variables = {
        roles.variable_name(name): typed(
            [f.fields[name] for f in owners], roles.level(name) == roles.TRIAL
        )
        for name in fields
    }
    if len(files) > 1 and not by_fields and first.id:
        variables[roles.FILE] = np.array([file.name for file in owners], object)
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
    # A recording on its own has nothing to be padded to, and its NaN are gaps.
    return shapes.without_padding(trajectories) if len(ids) > 1 or first.id else trajectories


def element_names(name: str, array_shape: Sequence[int]) -> list[str]:
    """The channel names of an array (time,) or (time, element)."""
    return [name] if len(array_shape) == 1 else [f"{name}.{k}" for k in range(array_shape[1])]
