"""A study's tasks: each runs some replicates of one condition."""

import dataclasses
import math
import time
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from hpckit.analysis.user_code import BrokenCodeError, explained
from hpckit.store import folders
from hpckit.store.result_store import Arrays
from hpckit.studies.conditions import Condition
from hpckit.studies.designs import Design

Block = tuple[Condition, np.ndarray]
"""A condition, and the numbers of some of its replicates."""


@dataclasses.dataclass(frozen=True)
class Blocks:
    design: Design
    seed: int
    pools: Mapping[Path, str | None]
    """The stores that the conditions name, each with its identity when the study began."""
    blocks: list[Block]

    def __call__(self, index: int) -> Arrays:
        (condition, numbers), rows, errors, seconds = self.blocks[index], [], [], math.inf
        for number in numbers.tolist():
            start, row, error = time.perf_counter(), {}, ""
            try:
                row = self.design.replicate(
                    [self.seed, condition.stream, number], condition.parameters
                )
            except (MemoryError, BrokenCodeError, folders.DamagedError, folders.ReplacedError):
                raise
            except Exception as failure:
                error = explained(failure)
            rows.append(row)
            errors.append(error)
            seconds = min(seconds, time.perf_counter() - start)
        for path, identity in self.pools.items():
            folders.require_unchanged(path, identity)
        names = list(dict.fromkeys(name for row in rows for name in row))
        return {
            "key": np.array(condition.key),
            "numbers": numbers,
            "names": np.array(names, str),
            "values": np.array([[row.get(name, np.nan) for name in names] for row in rows]),
            "errors": np.array(errors, str),
            "seconds": np.array(seconds),
        }


def with_rows(part: Arrays, rows: np.ndarray) -> Arrays:
    """Those replicates of a part."""
    return {**part, **{name: part[name][rows] for name in ("numbers", "values", "errors")}}
