"""The parts of a report on a matrix, or on neighbours."""

import numpy as np
import xarray as xr

from hpckit.report.parts import Parts, Picture, Table, panels, short

_MOST_CELLS, _MOST_LABELS, _MOST_ROWS = 1000, 24, 15


def matrix(distances: xr.DataArray) -> Parts:
    figure, (axes,) = panels(1, 1, (7.5, 6.2))
    metric = distances.attrs["metric"].upper()
    row_step, column_step = (-(-size // _MOST_CELLS) for size in distances.shape)
    shown = distances[::row_step, ::column_step]
    image = axes.imshow(
        shown.values, cmap="viridis", vmin=0, aspect="auto", interpolation="nearest"
    )
    figure.colorbar(image, ax=axes, label=f"{metric} distance")
    for axis, name, turn in (axes.yaxis, "row", 0), (axes.xaxis, "col", 90):
        ticks = np.arange(0, shown.sizes[name], -(-shown.sizes[name] // _MOST_LABELS))
        labels = [short(label) for label in shown[name].values[ticks]]
        axis.set_ticks(ticks, labels, rotation=turn, fontsize="small", parse_math=False)
    caption = "In the stored order. Past 1,000 rows or columns, evenly spaced ones are shown."
    yield Picture("matrix", f"{metric} distances", caption, figure)


def neighbors(result: xr.Dataset) -> Parts:
    distances, found = result["distance"].values, result["neighbor"].values
    figure, (axes,) = panels(1, 1, (6.5, 3))
    axes.hist(distances[:, 0], 40, color="C0")
    axes.set(
        xlabel=f"{result.attrs['metric'].upper()} distance to the nearest", ylabel="trajectories"
    )
    caption = "A trajectory far to the right is like no other. One at zero has a twin."
    yield Picture("nearest", "How near the nearest is", caption, figure)

    loneliest = np.argsort(-distances[:, 0], kind="stable")[:_MOST_ROWS]
    rows = [(result["row"].values[k], found[k, 0], float(distances[k, 0])) for k in loneliest]
    caption = "The command hpckit export saves the whole table."
    yield Table("The farthest from any other", caption, ["trajectory", "nearest", "distance"], rows)
