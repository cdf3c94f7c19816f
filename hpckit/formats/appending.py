"""Add trajectories to the end of a stored set."""

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.store import names
from hpckit.store.in_memory import as_variable
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import Steps, steps_of

_NOTE_PREFIX = "on appending, "


class AppendConflictError(HpckitError):
    """The new trajectories contradict the store."""

    def __init__(self, message: str, old: Trajectories, new: Trajectories) -> None:
        self.only_stored = sorted(set(old.ids) - set(new.ids), key=names.natural_key)
        """The ids that importing everything again would lose."""
        loss = f", which would drop {listing(self.only_stored, 4)}" if self.only_stored else ""
        super().__init__(f"{message} Or import everything again with --overwrite{loss}.")


def appended(old: Trajectories, new: Trajectories, steps: Steps) -> tuple[Trajectories, Steps]:
    """A stored id keeps its place. Its steps must be the same, and its variables are updated."""
    order = _channel_order(old, new)
    position_of = {name: position for position, name in enumerate(old.ids)}
    stored_at = np.array([position_of.get(name, -1) for name in new.ids])
    is_added = stored_at < 0
    places = np.where(is_added, len(old) + is_added.cumsum() - 1, stored_at)
    variables, notes = _merged_variables(old, new, places)
    if absent := len(old) - np.count_nonzero(~is_added):
        notes.append(f"{absent:,} stored trajectories that this source lacks were kept")

    def conflict(name: str) -> AppendConflictError:
        message = (
            f"The store has a trajectory {name!r} with other steps. Give the new one another id."
        )
        return AppendConflictError(message, old, new)

    def all_steps() -> Steps:
        yield from steps_of(old)
        offsets, first = new.offsets, 0
        for values, times in steps:
            stop = int(np.searchsorted(offsets, offsets[first] + len(times)))
            values, rows = values.take(order, axis=1), slice(first, stop)
            is_new_step = is_added[rows].repeat(new.lengths[rows])
            if not is_new_step.all():
                known = new.take(rows).take(~is_added[rows])
                stored = old.take(stored_at[rows][~is_added[rows]])
                if (differs := stored.lengths != known.lengths).any():
                    raise conflict(known.ids[differs.argmax()])
                differs = (stored.values() != values[~is_new_step]).any(axis=1)
                if (differs := differs | (stored.times() != times[~is_new_step])).any():
                    raise conflict(known.locate(int(differs.argmax()))[0])
            yield values[is_new_step], times[is_new_step]
            first = stop

    earlier = [note for note in old.attrs.get("notes", ()) if not note.startswith(_NOTE_PREFIX)]
    notes = [*earlier, *new.attrs.get("notes", ()), *(_NOTE_PREFIX + note for note in notes)]
    labels = old.replace(
        ids=np.concatenate([old.ids, new.ids[is_added]]),
        lengths=np.concatenate([old.lengths, new.lengths[is_added]]),
        variables=variables,
        attrs={**old.attrs, "notes": list(dict.fromkeys(notes))},
    )
    return labels, all_steps()


def _channel_order(old: Trajectories, new: Trajectories) -> list[int]:
    """Where each stored channel is among the new ones, which must be in the same units."""
    found = [match for name in old.channels if (match := names.find(name, new.channels))]
    if not len(found) == len(old.channels) == len(new.channels):
        message = (
            f"The store has the channels {listing(old.channels)}, and the new trajectories have "
            f"{listing(new.channels)}. Name the store's with --channels."
        )
        raise AppendConflictError(message, old, new)
    before, now = (
        {
            **dataset.attrs.get("units", {}),
            "seconds for each unit of time": dataset.attrs.get("seconds_per_time_unit"),
        }
        for dataset in (old, new)
    )
    for name in before.keys() & now.keys():
        if before[name] and now[name] and before[name] != now[name]:
            message = f"The units differ ({name}: {before[name]}, now {now[name]}). Convert them."
            raise AppendConflictError(message, old, new)
    return [new.channels.index(name) for name in found]


def _merged_variables(
    old: Trajectories, new: Trajectories, places: np.ndarray
) -> tuple[dict[str, np.ndarray], list[str]]:
    """A variable that one set lacks is missing there. A missing value replaces no stored one."""
    total, notes = max(len(old), int(places.max()) + 1), []
    given = {names.find(name, old.variables) or name: v for name, v in new.variables.items()}
    variables = {}
    for name in {**old.variables, **given}:
        merged = np.full(total, None, object)
        if name in old.variables:
            merged[: len(old)] = list(old.variables[name])
        if name in given:
            values = np.array(list(given[name]), object)
            known = (values == values) & (values != "")
            before = merged[places[known]]
            was_known = np.not_equal(before, np.array(None)) & (before == before) & (before != "")
            if changed := np.count_nonzero(was_known & (before != values[known])):
                notes.append(f"the {name} of {changed:,} stored trajectories was changed")
            merged[places[known]] = values[known]
        variables[name] = as_variable(
            [v.item() if isinstance(v, np.number | np.bool) else v for v in merged]
        )
    return variables, notes
