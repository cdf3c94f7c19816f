"""The parts of a page on a classifier: its exemplars, and how often it is right."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from hpckit.report.parts import Parts, Picture, Table, evenly, ordered_colours, panels, short
from hpckit.stages import progress_figures
from hpckit.stages.classification import CROSS_VALIDATION
from hpckit.store import names

_MOST_STAGES, _MOST_CURVES, _MOST_POINTS, _MOST_ROWS = 12, 12, 600, 20


def classification(result: xr.Dataset) -> Parts:
    yield from exemplars(result)
    for check in result["check"].values if "check" in result.dims else ():
        yield from _evaluation(result.sel(check=check), check)
    yield from progress_figures.analyses(result)
    yield from _doubtful(result)


def exemplars(result: xr.Dataset) -> Parts:
    channels, classes = result["channel"].values.tolist(), result["candidate"].values[:_MOST_STAGES]
    curves = np.split(
        result["exemplar_signal"].values, result["exemplar_steps"].values.cumsum()[:-1]
    )
    plane = [channels.index(found) for name in "xy" if (found := names.find(name, channels))]
    figure, axes = panels(len(classes), 4, (3.0, 2.4), sharex=True, sharey=True)
    for panel, stage, colour in zip(axes, classes, ordered_colours(len(classes)), strict=True):
        rows = np.flatnonzero(result["exemplar_stage"].values == stage)
        for row in rows[evenly(len(rows), _MOST_CURVES)]:
            steps = evenly(len(curves[row]), _MOST_POINTS)
            x, y = (
                curves[row][steps][:, plane].T
                if len(plane) == 2
                else (steps, curves[row][steps, 0])
            )
            panel.plot(
                x,
                y,
                color=colour,
                linewidth=0.9,
                alpha=0.8,
                marker="o",
                markersize=3,
                markevery=[-1],
            )
        panel.set_title(f"{short(stage)}\nn = {len(rows):,}")
    across, up = [channels[k] for k in plane] if len(plane) == 2 else ("step", channels[0])
    figure.supxlabel(short(across), fontsize="medium")
    figure.supylabel(short(up), fontsize="medium")
    shown = f"{len(classes)} of {result.sizes['candidate']} stages"
    caption = f"Up to {_MOST_CURVES} exemplars each of {shown}. A dot marks the end."
    yield Picture("exemplars", "The exemplars", caption, figure)


def _share(value: float) -> str:
    return "-" if np.isnan(value) else f"{value:.1%}"


def _evaluation(result: xr.Dataset, check: str) -> Parts:
    methods, classes = result["classifier"].values, result["true"].values
    count = int(result["confusion"][0].sum())
    how = f"On {count:,} trials that have a known stage and are not exemplars."
    if check == CROSS_VALIDATION:
        how = (
            f"On {count:,} of the {result.sizes['exemplar']:,} exemplars, in "
            f"{result.attrs['folds']} folds that each keep a "
            f"{result.attrs['unit']} whole."
        )
    overall = {"all": "accuracy", "within one stage": "within_one"}
    overall = {title: name for title, name in overall.items() if name in result}
    shares = np.column_stack(
        [*(result[name] for name in overall.values()), result["stage_accuracy"]]
    )
    rows = [[method, *map(_share, row)] for method, row in zip(methods, shares, strict=True)]
    yield Table(f"Accuracy: {check}", how, ["classifier", *overall, *classes], rows)

    side = min(9, 2.6 + 0.3 * len(classes)) + 0.07 * max(len(short(name)) for name in classes)
    figure, axes = panels(len(methods), 2, (side, side - 0.4))
    for panel, method, counts in zip(axes, methods, result["confusion"].values, strict=True):
        _draw_confusion(panel, counts, classes)
        panel.set_title(method)
    caption = "Counts of trials. The shade is the share of the row."
    yield Picture(f"confusion-{check}", f"Confusion: {check}", caption, figure)

    if "agreement" in result:
        counts = result["agreement"].values
        rows = [[str(stage), *row] for stage, row in zip(classes, counts.tolist(), strict=True)]
        rows.append(["all", *counts.sum(axis=0).tolist()])
        header = ["true stage", *result["right"].values]
        yield Table(f"Agreement: {check}", "The trials that each method gets right.", header, rows)


def _draw_confusion(axes: Axes, counts: np.ndarray, classes: np.ndarray) -> None:
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ticks = evenly(len(classes), 25)
    labels = list(map(short, classes[ticks]))
    axes.set_xticks(ticks, labels, rotation=90 * (max(map(len, labels)) > 3))
    axes.set_yticks(ticks, labels)
    axes.set(xlabel="classified", ylabel="true")
    for row, column in np.argwhere(counts) if len(classes) <= 20 else ():
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, f"{counts[row, column]:,}", ha="center", va="center", color=colour)


def _doubtful(result: xr.Dataset) -> Parts:
    margins, unlike = result["margin"].values, result["unlike"].values
    rows = [
        (
            result["trajectory"].values[k],
            str(result["stage"].values[k]),
            float(margins[k]),
            bool(unlike[k]),
        )
        for k in np.lexsort([margins, ~unlike])[:_MOST_ROWS]
    ]
    caption = (
        f"Those unlike any exemplar ({unlike.sum():,} in all), and then the closest calls. The "
        "margin is how much farther the next feasible stage is."
    )
    yield Table("Trials to look at", caption, ["trajectory", "stage", "margin", "unlike"], rows)
