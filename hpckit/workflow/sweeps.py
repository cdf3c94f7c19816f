"""Turn a step that sweeps its options into one step for each combination of their values."""

import itertools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

MAX_RUNS, _LONGEST_LABEL = 1000, 24
Choices = dict[tuple[str, str], str]
"""The label of a run's value for each swept option, by the option's step and key."""


def _labels(values: list[Any]) -> list[str]:
    """Each value as a part of a name, or else each one's number."""
    spelled = [re.sub(r"[^\w-]+", "_", str(value)).strip("_") for value in values]
    is_plain = not any(isinstance(value, Mapping) for value in values)
    is_short = all(0 < len(label) <= _LONGEST_LABEL for label in spelled)
    if is_plain and is_short and len(set(map(str.casefold, spelled))) == len(values):
        return spelled
    return [str(number + 1) for number in range(len(values))]


class Sweeps:
    """Goes through a job's steps in order."""

    def __init__(self) -> None:
        self._runs: dict[str, dict[str, Choices]] = {}
        """The runs of each step that has several, by their names."""

    def runs_of(
        self, name: str, keys: Mapping[str, Any], gathers: Callable[[str], bool | None]
    ) -> dict[str, dict[str, Any]]:
        """The keys of each run of a step, by the run's name.

        `gathers` says whether an input takes all the runs of an earlier step at once, and is None
        for a key that is no input. Otherwise this step is repeated for each of those runs.
        """
        keys = dict(keys)
        # An axis lists its values, each as its choices and the keys that it sets.
        axes = [self._swept(name, key, v, keys) for key, v in _grid(keys.pop("sweep", {})).items()]
        for key, value in keys.items():
            sources = value if isinstance(value, list) else [value]
            if gathers(key):
                keys[key] = [run for source in sources for run in self._references(source)]
            elif gathers(key) is not None:
                axes += [self._following(key, k, s) for k, s in enumerate(sources) if self._of(s)]

        runs: list[tuple[Choices, dict[str, Any]]] = [({}, keys)]
        for axis in axes:
            runs = [
                (chosen | choices, change(run))
                for (chosen, run), (choices, change) in itertools.product(runs, axis)
                # Two inputs that stem from one sweep are taken from the same run of it.
                if all(chosen.get(option, label) == label for option, label in choices.items())
            ]
            if len(runs) > MAX_RUNS:
                raise ValueError(f"steps.{name}: a sweep has at most {MAX_RUNS:,} runs.")
        named = {
            "-".join([name, *(f"{key}-{label}" for (_, key), label in chosen.items())]): (
                chosen,
                run,
            )
            for chosen, run in runs
        }
        if axes:
            self._runs[name] = {run_name: chosen for run_name, (chosen, _) in named.items()}
        return {run_name: run for run_name, (_, run) in named.items()}

    def _of(self, source: Any) -> dict[str, Choices]:
        is_reference = isinstance(source, str) and source.startswith("$")
        return self._runs.get(source[1:], {}) if is_reference else {}

    def _references(self, source: Any) -> list[Any]:
        return [f"${run}" for run in self._of(source)] or [source]

    def _swept(self, name: str, key: str, values: list[Any], keys: Mapping[str, Any]) -> list[Any]:
        if key in keys:
            raise ValueError(f"steps.{name}: {key!r} is both set and swept.")
        return [
            ({(name, key): label}, lambda run, value=value: run | {key: value})
            for label, value in zip(_labels(values), values, strict=True)
        ]

    def _following(self, key: str, position: int, source: str) -> list[Any]:
        def reading(run: dict[str, Any], earlier: str) -> dict[str, Any]:
            sources = list(run[key]) if isinstance(run[key], list) else [run[key]]
            sources[position] = f"${earlier}"
            return run | {key: sources}

        return [
            (choices, lambda run, earlier=earlier: reading(run, earlier))
            for earlier, choices in self._of(source).items()
        ]


def _grid(sweep: Any) -> dict[str, list[Any]]:
    is_grid = isinstance(sweep, Mapping) and "run" not in sweep
    if not is_grid or not all(isinstance(v, list | tuple | range) and v for v in sweep.values()):
        raise ValueError("A sweep lists the values of each option, as in {window: [5, 10]}.")
    if math.prod(map(len, sweep.values())) > MAX_RUNS:
        raise ValueError(f"A sweep has at most {MAX_RUNS:,} runs.")
    return {key: list(values) for key, values in sweep.items()}
