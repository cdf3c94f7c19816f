"""The conditions of a study: its grid, a null for each group size, and perhaps a confirmation."""

import dataclasses
import functools
import itertools
import json
import math
from typing import Any

import xxhash

from hpckit.errors import HpckitError
from hpckit.studies.designs import Design
from hpckit.studies.options import StudyOptions

GRID, NULL, CONFIRMATION = "grid", "null", "confirmation"
MAX_CONDITIONS = 10_000


@dataclasses.dataclass(frozen=True)
class Condition:
    role: str
    parameters: dict[str, Any]
    labels: dict[str, Any]
    """What each parameter of the grid is called in tables."""

    @property
    def stream(self) -> int:
        """All others share their random numbers, so that differences between them are tight."""
        return int(self.role == CONFIRMATION)

    @functools.cached_property
    def key(self) -> str:
        """All that its replicates depend on, beside the design and the seed."""
        return xxhash.xxh3_64_hexdigest(
            json.dumps([self.parameters, self.stream], sort_keys=True).encode()
        )

    @property
    def name(self) -> str:
        values = [f"{name}={label}" for name, label in self.labels.items()]
        return ", ".join(values if self.role == GRID else [self.role, *values]) or "as set"


def _label(value: Any) -> Any:
    return value if isinstance(value, int | float | str) else json.dumps(value)


def conditions_of(design: Design, options: StudyOptions) -> list[Condition]:
    axes = {
        name: list(axis.items())
        if isinstance(axis, dict)
        else [(_label(value), value) for value in axis]
        for name, axis in options.grid.items()
    }
    if (count := math.prod(map(len, axes.values()))) > MAX_CONDITIONS:
        raise HpckitError(
            f"The grid has {count:,} conditions, and the limit is {MAX_CONDITIONS:,}."
        )
    null = options.null_with or getattr(design.function, "null", None)
    if not null:
        raise HpckitError(
            "A study needs a null condition, for its false-positive rate. Give the parameters "
            "under which there is no effect, such as --null-with effect=0 (null_with=)."
        )

    def condition(role: str, choice: dict[str, tuple[Any, Any]]) -> Condition:
        labels = {name: label for name, (label, _) in choice.items()}
        values = {name: value for name, (_, value) in choice.items()}
        if role == NULL:
            labels |= {name: _label(value) for name, value in null.items() if name in labels}
        return Condition(role, options.fixed | values | (null if role == NULL else {}), labels)

    grid = [
        condition(GRID, dict(zip(axes, choice, strict=True)))
        for choice in itertools.product(*axes.values())
    ]
    firsts = {name: axis[0] for name, axis in axes.items()}
    sizes = [{options.size: size} for size in axes.get(options.size, ())] or [{}]
    nulls = [condition(NULL, firsts | size) for size in sizes]
    found = list({each.name: each for each in grid + nulls}.values())
    for each in found:
        design.check(each.parameters)
    return found
