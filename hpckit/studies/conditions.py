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
        return ", ".join([*[self.role] * (self.role != GRID), *values]) or "as set"


def _label(value: Any) -> Any:
    return value if isinstance(value, int | float | str) else json.dumps(value)


def conditions_of(design: Design, options: StudyOptions) -> list[Condition]:
    axes = {
        name: list(own.items())
        if isinstance(own, dict)
        else [(_label(value), value) for value in own]
        for name, own in options.grid.items()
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
        values, labels = ({name: own[k] for name, own in choice.items()} for k in (1, 0))
        if role == NULL:
            labels |= {name: _label(value) for name, value in null.items() if name in labels}
        return Condition(role, options.fixed | values | (null if role == NULL else {}), labels)

    grid = [
        condition(GRID, dict(zip(axes, own, strict=True)))
        for own in itertools.product(*axes.values())
    ]
    firsts = {name: own[0] for name, own in axes.items()}
    sizes = [{options.size: own} for own in axes.get(options.size, ())] or [{}]
    found = list(
        {own.name: own for own in grid + [condition(NULL, firsts | own) for own in sizes]}.values()
    )
    for own in found:
        design.check(own.parameters)
    return found
