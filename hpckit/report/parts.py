"""What a page is made of."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

_MAX_LABEL_LENGTH = 32


@dataclasses.dataclass(frozen=True)
class Picture:
    name: str
    """Part of its file's name."""
    title: str
    caption: str
    figure: Figure


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: Sequence[Any]
    rows: Sequence[Sequence[Any]]


Parts = Iterator[Picture | Table]


def panels(
    count: int, columns: int, size: tuple[float, float], **shared: Any
) -> tuple[Figure, Any]:
    """A figure with `count` axes of this size in inches, as a flat array."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(size[0] * columns, size[1] * rows + 0.3), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **shared).ravel()
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def ordered_colours(count: int) -> np.ndarray:
    return colormaps["viridis"](np.linspace(0.05, 0.85, count))


def short(label: object) -> str:
    """Long names differ at their starts or at their ends."""
    text, half = str(label), _MAX_LABEL_LENGTH // 2
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[:half]}\u2026{text[1 - half :]}"


def evenly(count: int, most: int) -> np.ndarray:
    """At most `most` positions, spread over `count`."""
    return np.unique(np.linspace(0, count - 1, min(count, most)).round().astype(np.int64))
