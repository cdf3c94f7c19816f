"""The parts of a report on a group test."""

import xarray as xr

from hpckit.report.parts import Parts, Picture, Table, evenly, panels, short

_MOST_GROUPS = 100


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
