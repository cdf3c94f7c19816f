"""Whether a design still gives the replicates that it gave.

A design can read any module or file, so no digest covers it. Running it again does.
"""

from collections.abc import Iterable, Mapping

import numpy as np

from hpckit.engine.engine import Engine
from hpckit.store.result_store import Arrays
from hpckit.studies.blocks import Block, Blocks
from hpckit.studies.conditions import Condition

Samples = dict[str, dict[int, dict[str, float]]]
"""Some replicates' values, by their condition's key and their number."""

_ROUNDING = 1e-7
"""Another machine's arithmetic may differ by this share."""


def samples_of(parts: Iterable[Arrays]) -> Samples:
    """The first and the last replicate that went well in each condition."""
    samples: Samples = {}
    for part in parts:
        if not len(rows := np.flatnonzero(part["errors"] == "")):
            continue
        found = samples.get(key := part["key"].item(), {})
        for row in rows[0], rows[-1]:
            values = zip(part["names"].tolist(), part["values"][row].tolist(), strict=True)
            found[int(part["numbers"][row])] = dict(values)
        samples[key] = {number: found[number] for number in (min(found), max(found))}
    return samples


def blocks_for(samples: Samples, conditions: Iterable[Condition]) -> list[Block]:
    by_key = {condition.key: condition for condition in conditions}
    return [(by_key[key], np.array(list(samples[key]))) for key in by_key if key in samples]


def recomputed(task: Blocks, engine: Engine) -> list[Arrays]:
    parts: dict[int, Arrays] = {}
    indices = np.arange(len(task.blocks))
    engine.run(task, indices, "Checking replicates", receive=parts.__setitem__)
    return [parts[index] for index in range(len(indices))]


def first_difference(samples: Samples, blocks: list[Block], parts: list[Arrays]) -> str | None:
    """Where the `parts` of these `blocks` differ from the samples, in words."""
    for (condition, _), part in zip(blocks, parts, strict=True):
        for row, number in enumerate(part["numbers"].tolist()):
            values = dict(zip(part["names"].tolist(), part["values"][row].tolist(), strict=True))
            change = _change(samples[condition.key][number], values)
            if error := part["errors"][row]:
                change = f"fails with {error}"
            if change:
                return f"replicate {number} ({condition.name}) now {change}"
    return None


def _change(before: Mapping[str, float], now: Mapping[str, float]) -> str | None:
    for name in {**before, **now}:
        old, new = before.get(name, np.nan), now.get(name, np.nan)
        if not np.isclose(old, new, rtol=_ROUNDING, atol=0, equal_nan=True):
            return f"gives {name} = {new:.8g}, not {old:.8g}"
    return None
