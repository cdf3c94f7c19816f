"""What a page is made of."""

import dataclasses
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from hpckit.store.trajectories import SIMULATED

_MAX_LABEL_LENGTH = 32
_STYLE: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "hpckit",
}


@dataclasses.dataclass(frozen=True)
class Picture:
    name: str
    """Part of its file's name."""
    title: str
    caption: str
    figure: Figure

    def marked(self, notes: Collection[str]) -> Figure:
        """The figure, which says so if its data is simulated."""
        if SIMULATED in notes:
            strip = 0.14 / self.figure.get_figheight()
            self.figure.set_layout_engine("constrained", rect=(0, strip, 1, 1 - strip))
            self.figure.text(0.997, 0.005, SIMULATED, ha="right", va="bottom", size=7, c="0.45")
        return self.figure


@dataclasses.dataclass(frozen=True)
class Table:
    title: str
    caption: str
    header: Sequence[Any]
    rows: Sequence[Sequence[Any]]


Parts = Iterator[Picture | Table]


def pictures(parts: Parts) -> Iterator[Picture]:
    return (part for part in parts if isinstance(part, Picture))


def styled() -> AbstractContextManager:
    """Figures are drawn inside this. It also keeps users' text from being read as a formula."""
    return rc_context(_STYLE)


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
