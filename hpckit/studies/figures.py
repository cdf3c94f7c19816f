"""The parts of a page on a Monte Carlo study."""

import json

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hpckit.report.parts import Parts, Picture, Table, evenly, panels, short
from hpckit.studies.conditions import CONFIRMATION, GRID, NULL

_MOST_PANELS, _MOST_LINES, _MOST_BOXES, _MOST_ROWS = 18, 10, 24, 200


def study(result: xr.Dataset) -> Parts:
    attrs, has_tests = result.attrs, bool(result.sizes["test"])
    fixed = [[name, json.dumps(value)] for name, value in attrs["fixed"].items()]
    yield Table(
        "Assumptions",
        attrs["assumptions"] or "The design has no docstring to say them.",
        ["parameter", "fixed at"],
        fixed,
    )
    if has_tests:
        caption = (
            f"Of the {result.sizes['replicate']:,} simulated studies, less any that failed, the "
            f"share with p at most {attrs['alpha']:g}, with 95% Monte Carlo intervals. The dotted "
            f"line is the target, {attrs['target_power']:.0%}."
        )
        yield Picture("power", "Power", caption, _curves(result, "power", "test"))
    if "smallest" in result and has_tests:
        yield _smallest(result)
    if has_tests:
        yield from _null(result)
        yield Picture(
            "effects",
            "Effects",
            "Their means, with 95% Monte Carlo intervals.",
            _curves(result, "effect", "test"),
        )
    if attrs["maximize"]:
        yield _confirmation(result)
    if result.sizes["outcome"]:
        yield Picture(
            "outcomes",
            "Outcomes",
            "Their means, with 95% Monte Carlo intervals.",
            _curves(result, "mean", "outcome"),
        )
    yield _distributions(result)
    if has_tests:
        yield _conditions(result)


def _across(result: xr.Dataset) -> str | None:
    """The horizontal axis: the group size, or else the first number that varies."""
    names = filter(None, [result.attrs["size"], *result.attrs["grid"]])
    return next(
        (n for n in names if result[n].dtype.kind in "iuf" and len(set(result[n].values)) > 1), None
    )


def _draw_lines(axes: Axes, table: pd.DataFrame, name: str, across: str, others: list[str]) -> None:
    grid, null = (table[table["role"] == role].sort_values(across) for role in (GRID, NULL))
    families = list(grid.groupby(others, sort=False)) if others else [((), grid)]
    for values, family in (families[k] for k in evenly(len(families), _MOST_LINES)):
        label = ", ".join(
            f"{short(key.removeprefix('grid_'))}={short(value)}"
            for key, value in zip(others, values, strict=True)
        )
        axes.plot(family[across], family[name], ".-", label=label or "as set")
        axes.fill_between(family[across], family[f"{name}_low"], family[f"{name}_high"], alpha=0.18)
    axes.plot(null[across], null[name], "x--", color="0.45", label="null")
    axes.set_xlabel(short(across))


def _draw_rows(axes: Axes, table: pd.DataFrame, name: str) -> None:
    table = table.iloc[evenly(len(table), _MOST_BOXES)]
    colours, rows = (
        ["0.45" if role == NULL else "C0" for role in table["role"]],
        -np.arange(len(table)),
    )
    axes.hlines(rows, table[f"{name}_low"], table[f"{name}_high"], colors=colours)
    axes.scatter(table[name], rows, c=colours, s=16)
    axes.set_yticks(rows, [label[-60:] for label in table.index], fontsize="small")


def _curves(result: xr.Dataset, name: str, dimension: str) -> Figure:
    across, shown = _across(result), result[dimension].values[:_MOST_PANELS]
    height = 2.7 if across else 0.9 + 0.2 * min(result.sizes["condition"], _MOST_BOXES)
    figure, axes = panels(
        len(shown),
        3,
        (4.2 if len(shown) > 1 else 7.5, height),
        sharey=not across or name == "power",
    )
    columns = ["role", *result.attrs["grid"], name, f"{name}_low", f"{name}_high"]
    for panel, measure in zip(axes, shown, strict=True):
        table = result[columns].sel({dimension: measure}).to_dataframe()
        if across:
            _draw_lines(
                panel, table, name, across, [n for n in result.attrs["grid"] if n != across]
            )
        else:
            _draw_rows(panel, table, name)
        panel.set_title(short(measure).replace("_", " "))
        if name == "power":
            (panel.axhline if across else panel.axvline)(
                result.attrs["target_power"], color="0.5", linestyle=":"
            )
            (panel.set_ylim if across else panel.set_xlim)(-0.02, 1.02)
    if across:
        figure.legend(
            *axes[0].get_legend_handles_labels(),
            loc="outside lower center",
            ncols=2,
            fontsize="small",
        )
    return figure


def _smallest(result: xr.Dataset) -> Table:
    size, grid = result.attrs["size"], result.isel(condition=result["role"].values == GRID)
    others = [name for name in result.attrs["grid"] if name != size]
    table = (
        grid[[*others, "smallest", "smallest_sure"]]
        .to_dataframe(["condition", "test"])
        .reset_index()
    )
    table = table.drop_duplicates([*others, "test"])[[*others, "test", "smallest", "smallest_sure"]]
    rows = table.astype(object).fillna(f"over {grid[size].values.max()}").to_numpy().tolist()
    caption = (
        f"The least {size} in the grid whose power reaches {result.attrs['target_power']:.0%}."
    )
    return Table(
        "How many participants",
        caption,
        [*others, "test", "by the estimate", "by its lower limit"],
        rows[:_MOST_ROWS],
    )


def _interval(row: pd.Series, name: str, form: str) -> str:
    return (
        ""
        if np.isnan(row[name])
        else "{} ({} to {})".format(
            *(format(row[name + end], form) for end in ("", "_low", "_high"))
        )
    )


def _by_test(result: xr.Dataset) -> pd.DataFrame:
    names = [
        name
        for name, variable in result.data_vars.items()
        if variable.dims in (("condition", "test"), ("condition",))
    ]
    return result[names].to_dataframe(["condition", "test"])


def _null(result: xr.Dataset) -> Parts:
    null, alpha = result.isel(condition=result["role"].values == NULL), result.attrs["alpha"]
    rows = [
        [*key, _interval(row, "power", ".1%"), "too high" if row["power_low"] > alpha else ""]
        for key, row in _by_test(null).iterrows()
    ]
    caption = (
        f"With no true effect, at most {alpha:.0%} should be significant. One row in 40 is too "
        "high by chance."
    )
    yield Table("The null check", caption, ["condition", "test", "false positives", ""], rows)


def _confirmation(result: xr.Dataset) -> Table:
    name = result.attrs["maximize"]
    kind, dimension = ("effect", "test") if name in result["test"].values else ("mean", "outcome")
    table = (
        result[["role", kind, f"{kind}_low", f"{kind}_high"]].sel({dimension: name}).to_dataframe()
    )
    best = table[table["role"] == GRID].nlargest(5, kind)
    rows = [
        [key, _interval(row, kind, ".4g")]
        for key, row in pd.concat([table[table["role"] == CONFIRMATION], best]).iterrows()
    ]
    caption = (
        "The best of many is partly lucky, so it was run again on fresh seeds. Quote the "
        "confirmation."
    )
    return Table(f"The best {name}", caption, ["condition", name], rows)


def _distributions(result: xr.Dataset) -> Picture:
    shown = result.isel(condition=evenly(result.sizes["condition"], _MOST_BOXES))
    values = shown["estimate"] if result.sizes["test"] else shown["value"]
    measures = values[values.dims[2]].values[:_MOST_PANELS]
    figure, axes = panels(
        len(measures), 3, (4.2 if len(measures) > 1 else 7.5, 0.9 + 0.2 * len(values)), sharey=True
    )
    for panel, measure, table in zip(
        axes, measures, values.values.transpose(2, 0, 1), strict=False
    ):
        rows = -np.arange(len(table))
        panel.boxplot(
            [row[np.isfinite(row)] for row in table],
            positions=rows,
            orientation="horizontal",
            whis=(2.5, 97.5),
            showfliers=False,
            widths=0.6,
            manage_ticks=False,
        )
        panel.set_yticks(rows, [name[-60:] for name in shown["condition"].values], fontsize="small")
        panel.set_title(short(measure).replace("_", " "))
    caption = (
        "What one study would find: the median, the middle half and the middle 95% of the "
        "replicates."
    )
    return Picture("distributions", "The spread between studies", caption, figure)


def _conditions(result: xr.Dataset) -> Table:
    rows = [
        [
            *key,
            _interval(row, "power", ".1%"),
            _interval(row, "effect", ".3g"),
            _interval(row, "wrong_sign", ".1%"),
            row["failed"] + row["undefined"],
        ]
        for key, row in _by_test(result).head(_MOST_ROWS).iterrows()
    ]
    caption = (
        "A wrong sign is a significant finding against the mean effect. It says little where that "
        "is near 0."
    )
    return Table(
        "Every condition",
        caption,
        ["condition", "test", "power", "effect", "wrong sign", "failed or undefined"],
        rows,
    )
