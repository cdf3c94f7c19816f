"""The parts of a page on a ranking."""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from hpckit.report.parts import Parts, Picture, Table, evenly, panels, short

_MOST_ROWS, _MOST_POINTS, _MOST_LISTED = 60, 5000, 30
_MARKERS = {
    "": ("o", "0.55"),
    "random": ("s", "C0"),
    "one side": ("^", "C1"),
    "always ties": ("D", "C2"),
    "reversed": ("v", "C3"),
}


def ranking(result: xr.Dataset) -> Parts:
    yield _scores(result)
    if "weight" in result:
        yield _weights(result)
    if "labeler" in result.dims:
        yield from _labelers(result)
    yield _coverage(result)


def _with_intervals(table: pd.DataFrame, label: str) -> Figure:
    """The columns are a value and, if there is one, its interval. The first row goes on top."""
    figure, (axes,) = panels(1, 1, (7.5, 0.7 + 0.19 * len(table)))
    value, *ends = table.to_numpy().T
    rows = np.arange(len(table))
    axes.axvline(0, color="0.8", linewidth=0.8)
    if ends:
        axes.hlines(rows, *ends, color="C0", linewidth=1.2)
    axes.plot(value, rows, "o", color="C0", markersize=4)
    axes.set_yticks(rows, table.index, fontsize="small")
    axes.set(xlabel=label, ylim=(len(table) - 0.3, -0.7))
    return figure


def _scores(result: xr.Dataset) -> Picture:
    order = np.lexsort([result["rank"].values, result["component"].values])
    shown = result.isel(item=order[evenly(len(order), _MOST_ROWS)])
    table = shown[[name for name in ("score", "low", "high") if name in result]].to_dataframe()
    several = result.attrs["components"] > 1
    table.index = [
        (f"component {component}: " if several else "") + f"{rank:,}. {short(item)}"
        for component, rank, item in zip(
            shown["component"].values, shown["rank"].values, table.index, strict=True
        )
    ]
    caption = (
        f"{len(table):,} of {len(order):,} items. A lead of 1 is odds of 2.7 to 1 where there is "
        "no tie."
    )
    if "low" in result:
        caption += f" The lines are {result.attrs['level']:.0%} intervals."
    return Picture("ranking", "The ranking", caption, _with_intervals(table, "score"))


def _weights(result: xr.Dataset) -> Picture:
    table = (
        result[["weight", "weight_low", "weight_high"]]
        .to_dataframe()
        .sort_values("weight", ascending=False)
    )
    table = table.loc[table.index.isin(table["weight"].abs().nlargest(_MOST_ROWS).index)].rename(
        index=short
    )
    caption = (
        "What one standard deviation more of a feature adds to the score, with the others fixed. "
        "On trajectories that it has not seen, this model gets "
        f"{result['held_out_accuracy'].item():.0%} of the decided comparisons right."
    )
    return Picture("weights", "What people value", caption, _with_intervals(table, "weight"))


def _labelers(result: xr.Dataset) -> Parts:
    table = result[
        [name for name, variable in result.data_vars.items() if variable.dims == ("labeler",)]
    ].to_dataframe()
    if "flag" in table:
        figure, (axes,) = panels(1, 1, (7.5, 3.6))
        for flag, flagged in table.iloc[evenly(len(table), _MOST_POINTS)].groupby("flag"):
            marker, colour = _MARKERS[flag]
            label = f"{flag or 'not flagged'} ({(table['flag'] == flag).sum():,})"
            axes.plot(
                flagged["reliability"],
                flagged["left_share"].fillna(0.5),
                marker,
                color=colour,
                alpha=0.7,
                label=label,
            )
        axes.set(xlabel="reliability", ylabel="share of wins given to the left", ylim=(-0.05, 1.05))
        figure.legend(loc="outside right upper")
        caption = (
            "Reliability is 1 for the usual labeler, 0 for one who ignores the items, and below 0 "
            "in reverse."
        )
        yield Picture("labelers", "The labelers", caption, figure)

    worst = (
        table.sort_values("trust" if "trust" in table else "agreement").head(_MOST_LISTED).round(2)
    )
    alpha = result["alpha"].item()
    caption = (
        f"Agreement beyond chance among all {len(table):,} (Krippendorff's alpha) is {alpha:.2f}."
    )
    caption = (
        "Too few pairs have two labelers to measure their agreement."
        if np.isnan(alpha)
        else caption
    )
    header = ["labeler", *(name.replace("_", " ") for name in worst)]
    yield Table(
        "The least trusted labelers",
        caption,
        header,
        worst.astype(object).fillna("").to_records().tolist(),
    )


def _coverage(result: xr.Dataset) -> Picture:
    figure, (pairs, items) = panels(2, 2, (5, 2.8))
    pairs.vlines(result["times_labelled"], 0, result["pairs"], linewidth=4)
    pairs.set(
        xlabel="labels of a pair",
        ylabel="pairs",
        xlim=(0, result["times_labelled"].max() + 1),
        ylim=0,
    )
    counts = result["comparisons"].values
    width = 1 + counts.max() // 60
    items.hist(counts, np.arange(-0.5, counts.max() + width + 1, width))
    items.set(xlabel="labels of an item", ylabel="items")
    for axis in pairs.xaxis, pairs.yaxis, items.xaxis, items.yaxis:
        axis.set_major_locator(MaxNLocator(6, integer=True))
    count = result.sizes["item"]
    caption = (
        f"{int(result['pairs'].sum()):,} of the {count * (count - 1) // 2:,} possible pairs have a "
        "label."
    )
    return Picture("coverage", "Coverage", caption, figure)
