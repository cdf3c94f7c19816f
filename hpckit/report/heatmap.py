"""Draw a distance matrix."""

from pathlib import Path

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpckit.report.parts import short

_MAX_CELLS = 1000
_MAX_LABELS = 24


def draw_matrix(axes: Axes, matrix: xr.DataArray) -> None:
    """A large matrix is thinned to evenly spaced rows and columns."""
    row_step, column_step = (-(-size // _MAX_CELLS) for size in matrix.shape)
    shown = matrix[::row_step, ::column_step]
    image = axes.imshow(
        shown.values, cmap="viridis", vmin=0, aspect="auto", interpolation="nearest"
    )
    axes.figure.colorbar(image, ax=axes, label=f"{matrix.attrs['metric'].upper()} distance")
    for axis, name, turn in (axes.yaxis, "row", 0), (axes.xaxis, "col", 90):
        ticks = np.arange(0, shown.sizes[name], -(-shown.sizes[name] // _MAX_LABELS))
        labels = [short(label) for label in shown[name].values[ticks]]
        axis.set_ticks(ticks, labels, rotation=turn, fontsize="small", parse_math=False)


def save_matrix(matrix: xr.DataArray, path: Path, image_format: str) -> None:
    figure = Figure(figsize=(8, 7), layout="constrained")
    draw_matrix(figure.subplots(), matrix)
    figure.savefig(path, format=image_format, dpi=150)
