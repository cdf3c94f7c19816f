"""The parts of a page on trajectories, a matrix, neighbours or a group test."""

import numpy as np
import xarray as xr

from hpckit.report.heatmap import draw_matrix
from hpckit.report.parts import Parts, Picture, Table, evenly, panels, short
from hpckit.store.trajectories import Trajectories

_MOST_GROUPS = 100
_MOST_CURVES, _MOST_CHANNELS, _MOST_POINTS, _MOST_ROWS = 30, 12, 1000, 15


def trajectories(trials: Trajectories) -> Parts:
    channels, rows = trials.channels[:_MOST_CHANNELS], evenly(len(trials), _MOST_CURVES)
    figure, axes = panels(
        len(channels), 4, (3.0, 2.2) if len(channels) > 2 else (5, 3), sharex=True
    )
    for row in rows:
        trial = trials.take([row]).with_channels(channels)
        shown, times = evenly(trial.lengths[0], _MOST_POINTS), trial.times()
        for own, values in zip(axes, trial.values()[shown].T, strict=True):
            own.plot(times[shown] - times[0], values, color="C0", linewidth=0.7, alpha=0.45)
    for own, name in zip(axes, channels, strict=True):
        own.set_title(short(name))
    figure.supxlabel("time from the start", fontsize="medium")
    caption = (
        f"{len(rows):,} of {len(trials):,} trajectories, and {len(channels)} of "
        f"{len(trials.channels):,} channels."
    )
    yield Picture("channels", "The channels", caption, figure)


def matrix(distances: xr.DataArray) -> Parts:
    figure, (axes,) = panels(1, 1, (7.5, 6.2))
    draw_matrix(axes, distances)
    caption = "In the stored order. Past 1,000 rows or columns, evenly spaced ones are shown."
    yield Picture("matrix", f"{distances.attrs['metric'].upper()} distances", caption, figure)


def neighbors(result: xr.Dataset) -> Parts:
    distances, found = result["distance"].values, result["neighbor"].values
    figure, (axes,) = panels(1, 1, (6.5, 3))
    axes.hist(distances[:, 0], 40, color="C0")
    axes.set(xlabel="DTW distance to the nearest", ylabel="trajectories")
    caption = "A trajectory far to the right is like no other. One at zero has a twin."
    yield Picture("nearest", "How near the nearest is", caption, figure)

    loneliest = np.argsort(-distances[:, 0], kind="stable")[:_MOST_ROWS]
    rows = [(result["row"].values[k], found[k, 0], float(distances[k, 0])) for k in loneliest]
    caption = "The command hpckit export saves the whole table."
    yield Table("The farthest from any other", caption, ["trajectory", "nearest", "distance"], rows)


def comparison(result: xr.Dataset) -> Parts:
    statistic, attrs = result["statistic"].item(), result.attrs
    is_trend, null = attrs.get("tested") == "trend", result["null"].values
    figure, (axes,) = panels(1, 1, (6.5, 3))
    axes.hist(
        null, 60, range=(0, 1.05 * max(null.max(), statistic) or 1), color="0.7", label="permuted"
    )
    axes.axvline(statistic, color="C3", label="observed")
    measure = f"MMD for each standard deviation of {short(attrs['by'])}" if is_trend else "MMD"
    axes.set(xlabel=measure, ylabel="permutations")
    axes.legend()
    caption = (
        f"{_verdict(result)} The figure shows the shapes' MMD, {statistic:.3g}, among "
        f"{attrs['permutations']:,} permutations of {attrs['permuted']}."
    )
    yield Picture("null", f"Does the {attrs['by']} matter?", caption, figure)

    header = {
        "group": attrs["by"],
        "trajectories": "trajectories",
        "units": f"units ({attrs['unit']})",
    }
    if "duration" in result:
        header["duration"] = f"mean duration ({result['duration'].attrs['units']})"
    shown = result.isel(group=evenly(result.sizes["group"], _MOST_GROUPS))
    rows = zip(*(shown[name].values.tolist() for name in header), strict=True)
    caption = "The units, not the trajectories, set the test's power."
    yield Table("The values" if is_trend else "The groups", caption, [*header.values()], list(rows))


def _verdict(result: xr.Dataset) -> str:
    by, pvalue = result.attrs["by"], result["pvalue"].item()
    if "differs" not in result.attrs or result["duration_pvalue"].isnull():
        return f"For the shape of the movements, p = {pvalue:.3g}."
    shape, duration = result["shape_pvalue"].item(), result["duration_pvalue"].item()
    found = f"the {result.attrs['differs']} of the movements"
    if result.attrs["differs"] == "nothing":
        found = "neither the shape nor the duration of the movements"
    return (
        f"At the 5% level, {found} can be said to depend on the {by} (p = {pvalue:.3g}; "
        f"{shape:.3g} for the shape and {duration:.3g} for the duration)."
    )
