"""Add trajectories to the end of a stored set."""

import numpy as np

from hpckit.errors import HpckitError, listing
from hpckit.store import names
from hpckit.store.trajectories import Trajectories
from hpckit.store.trajectory_store import Steps, steps_of


def appended(old: Trajectories, new: Trajectories, steps: Steps) -> tuple[Trajectories, Steps]:
    """An id that is already stored is skipped if all of it is the same, and refused if not."""
    channels = _matched("channels", old.channels, new.channels)
    variables = _matched("variables", tuple(old.variables), tuple(new.variables))
    position_of = {name: position for position, name in enumerate(old.ids)}
    stored_at = np.array([position_of.get(name, -1) for name in new.ids])
    fresh = stored_at < 0

    def refusal(name: str, what: str) -> HpckitError:
        return HpckitError(
            f"The store already has a trajectory {name!r}, with other {what}. Give the new one "
            "another id, or import everything again with --overwrite."
        )

    joined = {}
    for (name, kept), own in zip(old.variables.items(), variables, strict=True):
        added = new.variables[own]
        if (kept.dtype == object) != (added.dtype == object):
            kept, added = (np.array(list(map(str, values)), object) for values in (kept, added))
        before, now = kept[stored_at[~fresh]], added[~fresh]
        if (differs := (before != now) & ((before == before) | (now == now))).any():
            raise refusal(new.ids[~fresh][differs.argmax()], name)
        joined[name] = np.concatenate([kept, added[fresh]])

    def all_steps() -> Steps:
        yield from steps_of(old)
        order, first = [new.channels.index(name) for name in channels], 0
        offsets = new.offsets
        for values, times in steps:
            stop = int(np.searchsorted(offsets, offsets[first] + len(times)))
            values, rows = values.take(order, axis=1), slice(first, stop)
            is_new = fresh[rows].repeat(new.lengths[rows])
            if not is_new.all():
                known = new.take(rows).take(~fresh[rows])
                stored = old.take(stored_at[rows][~fresh[rows]])
                if (differs := stored.lengths != known.lengths).any():
                    raise refusal(known.ids[differs.argmax()], "steps")
                differs = (stored.values() != values[~is_new]).any(axis=1)
                if (differs := differs | (stored.times() != times[~is_new])).any():
                    raise refusal(known.locate(int(differs.argmax()))[0], "steps")
            yield values[is_new], times[is_new]
            first = stop

    labels = old.replace(
        ids=np.concatenate([old.ids, new.ids[fresh]]),
        lengths=np.concatenate([old.lengths, new.lengths[fresh]]),
        variables=joined,
    )
    return labels, all_steps()


def _matched(what: str, stored: tuple[str, ...], offered: tuple[str, ...]) -> list[str]:
    """`offered`, in the order of `stored`."""
    found = [match for name in stored if (match := names.find(name, offered))]
    if not len(found) == len(stored) == len(offered):
        raise HpckitError(
            f"The store has the {what} {listing(stored) or 'none'}, and the new trajectories have "
            f"{listing(offered) or 'none'}. They must be the same."
        )
    return found
