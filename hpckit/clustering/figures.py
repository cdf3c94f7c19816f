"""The parts of a page on a clustering."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib import colormaps

from hpckit.report.parts import Parts, Picture, Table, evenly, panels, short
from hpckit.store.trajectories import FEATURES

_MOST_LABELLED, _MOST_CHANNELS, _MOST_BARS, _MOST_POINTS = 20, 12, 30, 600


def _colours(labels: np.ndarray) -> np.ndarray:
    """The strong colours first, and then their pale twins."""
    return colormaps["tab20"](labels % 10 * 2 + labels // 10 % 2)


def clustering(result: xr.Dataset) -> Parts:
    yield _table(result)
    yield _overview(result)
    if "mean_silhouette" in result:
        yield _choice(result)
    if any(name in result for name in result.attrs.get(FEATURES, ())):
        yield _profiles(result)
    if "channel_share" in result:
        yield _shares(result)
    if "medoid_signal" in result:
        yield _medoids(result)


def _table(result: xr.Dataset) -> Table:
    columns = {"members": result["members"].values, "medoid": result["medoid_id"].values}
    table = pd.DataFrame(columns).assign(
        silhouette=result["silhouette"].to_series().groupby(result["cluster"].values).mean()
    )
    caption = "A silhouette near 1 is a cluster well apart, and one near 0 is no gap at all."
    if "stability" in result:
        table["stability"] = result["stability"].values
        caption += " Stability is the overlap with its match in a resample. Below 0.6, doubt it."
    rows = table.round(2).head(100).astype(object).to_records().tolist()
    return Table("The clusters", caption, ["cluster", *table], rows)


def _overview(result: xr.Dataset) -> Picture:
    positions, points = result["shown_position"].values, result["shown_map"].values
    labels, (figure, (matrix, plane)) = result["cluster"].values[positions], panels(2, 2, (6, 4.8))
    image = matrix.imshow(result["shown_distance"].values, vmin=0, interpolation="nearest")
    figure.colorbar(image, ax=matrix, label="distance", shrink=0.8)
    clusters, starts, counts = np.unique(labels, return_index=True, return_counts=True)
    if len(clusters) <= _MOST_LABELLED:
        for start in starts[1:]:
            matrix.axhline(start - 0.5, color="white", linewidth=0.5)
            matrix.axvline(start - 0.5, color="white", linewidth=0.5)
        for axis in matrix.xaxis, matrix.yaxis:
            axis.set_ticks(starts + counts / 2 - 0.5, list(map(str, clusters)))
        for cluster, start in zip(clusters, starts, strict=True):
            box = {"boxstyle": "circle", "facecolor": "white", "edgecolor": _colours(cluster)}
            plane.text(*points[start], str(cluster), ha="center", va="center", bbox=box)
    plane.scatter(*points.T, c=_colours(labels), s=14, alpha=0.7, linewidths=0)
    for point, name in (
        zip(points, result["trajectory"].values[positions], strict=True)
        if len(points) <= _MOST_BARS
        else ()
    ):
        plane.annotate(short(name), point, (6, 6), textcoords="offset points", size="x-small")
    plane.set_aspect("equal", "datalim")
    caption = (
        f"{len(positions):,} of {result.sizes['trajectory']:,} trajectories. Left: in order of "
        "cluster, and then of nearness to the medoid. Right: classical scaling of those distances, "
        "with each number at its cluster's most central point. The map is only a sketch."
    )
    return Picture("overview", "The matrix by cluster, and a map", caption, figure)


def _choice(result: xr.Dataset) -> Picture:
    figure, (axes,) = panels(1, 1, (5.5, 2.6))
    tried, means = result["tried_k"].values[1:], result["mean_silhouette"].values[1:]
    axes.plot(tried, means, "o-")
    axes.axvline(result.sizes["clusters"], color="0.6", linestyle=":")
    axes.set(xlabel="clusters", ylabel="mean silhouette", xticks=tried[evenly(len(tried), 12)])
    caption = (
        "The highest was chosen. Where the line is low or flat, the data has no one right number."
    )
    return Picture("silhouettes", "How many clusters", caption, figure)


def _profiles(result: xr.Dataset) -> Picture:
    table = result[[name for name in result.attrs[FEATURES] if name in result]].to_dataframe()
    spreads = table.std(ddof=0)
    scores = (table - table.mean()) / spreads.where(spreads > 1e-6 * table.abs().max(), np.inf)
    means = scores.groupby(result["cluster"].values).mean().head(_MOST_LABELLED).T
    figure, (axes,) = panels(1, 1, (3.6 + 0.55 * means.shape[1], 1 + 0.24 * len(means)))
    image = axes.imshow(
        means, cmap=colormaps["RdBu_r"].with_extremes(bad="0.6"), vmin=-2, vmax=2, aspect="auto"
    )
    figure.colorbar(image, ax=axes, label="standard deviations from the mean", extend="both")
    axes.set(xticks=range(means.shape[1]), xlabel="cluster")
    axes.set_yticks(range(len(means)), [name.replace("_", " ") for name in means.index])
    for row, column in np.argwhere(abs(means.to_numpy()) >= 0.5):
        value = means.iat[row, column]
        colour = "white" if abs(value) > 1.3 else "black"
        axes.text(
            column, row, f"{value:+.1f}", ha="center", va="center", size="small", color=colour
        )
    caption = "Each cluster's mean of each feature, as a z-score over the dataset. Grey is missing."
    return Picture("profiles", "What sets each cluster apart", caption, figure)


def _shares(result: xr.Dataset) -> Picture:
    shares = 100 * result["channel_share"].to_series().nlargest(_MOST_BARS)[::-1]
    figure, (axes,) = panels(1, 1, (7, 0.8 + 0.2 * len(shares)))
    axes.barh(range(len(shares)), shares, tick_label=list(map(short, shares.index)))
    axes.set_xlabel("% of the distance")
    axes.margins(y=0.01)
    caption = "From the warping paths of up to 200 random pairs, with the criteria's weights."
    return Picture("channel-shares", "Each channel's share of the distance", caption, figure)


def _medoids(result: xr.Dataset) -> Picture:
    shares = (
        result["channel_share"].values
        if "channel_share" in result
        else np.zeros(result.sizes["channel"])
    )
    columns = np.sort(np.argsort(-shares, kind="stable")[:_MOST_CHANNELS])
    curves = np.split(result["medoid_signal"].values, result["medoid_steps"].values.cumsum()[:-1])
    figure, axes = panels(len(columns), 4, (2.9, 2.1) if len(columns) > 2 else (5, 3), sharex=True)
    for panel, column in zip(axes, columns, strict=True):
        for cluster, curve in enumerate(curves):
            steps = evenly(len(curve), _MOST_POINTS)
            panel.plot(
                steps,
                curve[steps, column],
                color=_colours(np.array(cluster)),
                linewidth=1.1,
                label=cluster,
            )
        panel.set_title(short(result["channel"].values[column]))
    figure.supxlabel("step", fontsize="medium")
    figure.legend(*axes[0].get_legend_handles_labels(), title="cluster", loc="outside right upper")
    caption = "Each cluster's most central trajectory, on the channels with the largest shares."
    return Picture("medoids", "The medoids", caption, figure)
