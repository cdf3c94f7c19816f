"""The main job from start to end, on simulated reaching movements."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

from hpckit.distances.public import dtw_matrix, mmd_matrix
from hpckit.report.heatmap import draw_matrix
from hpckit.store.datasets import read, write
from hpckit.store.in_memory import loaded
from hpckit.store.trajectories import Trajectories
from hpckit.workflow.reaching import STYLES, simulated_reaches


def _as_table(reaches: Trajectories) -> pd.DataFrame:
    """One row for each step, as a lab would log it."""
    labels = {name: values.repeat(reaches.lengths) for name, values in reaches.variables.items()}
    channels = dict(zip(reaches.channels, reaches.values().T, strict=True))
    return pd.DataFrame({**labels, "time": reaches.times(), **channels}).round(5)


def run_demo(folder: Path) -> dict[str, Any]:
    table, store = folder / "simulated-reaches.csv", folder / "simulated-reaches.zarr"
    picture = folder / "demo.png"
    folder.mkdir(parents=True, exist_ok=True)
    _as_table(loaded(*simulated_reaches(participants=12, trials=20, seed=0))).to_csv(
        table, index=False
    )
    reaches = read(table)
    write(reaches, store, overwrite=True)
    dtw = dtw_matrix(store, out=folder / "dtw.zarr", overwrite=True)
    mmd = mmd_matrix(store, by="participant", out=folder / "mmd.zarr", overwrite=True)
    _draw(reaches, dtw, mmd).savefig(picture, dpi=110)
    return {
        "data": f"{table} (simulated)",
        "store": str(store),
        "dtw": f"{folder / 'dtw.zarr'} ({len(dtw)} x {len(dtw)} trials)",
        "mmd": f"{folder / 'mmd.zarr'} ({len(mmd)} x {len(mmd)} participants)",
        "picture": str(picture),
    }


def _draw(reaches: xr.Dataset, dtw: xr.DataArray, mmd: xr.DataArray) -> Figure:
    figure = Figure(figsize=(14, 4.4), layout="constrained")
    paths, trials, people = figure.subplots(1, 3)
    curves = np.split(reaches["signal"].values, reaches["first_obs"].values[1:])
    for position, style in enumerate(STYLES):
        for k in np.flatnonzero(reaches["style"].values == style):
            paths.plot(*curves[k].T, color=f"C{position}", linewidth=0.6, alpha=0.35)
        paths.plot([], [], color=f"C{position}", label=style)
    paths.set(title=f"{len(curves)} simulated reaches", xlabel="x (m)", ylabel="y (m)")
    paths.legend(frameon=False)
    draw_matrix(trials, dtw)
    trials.set_title("DTW between trials")
    draw_matrix(people, mmd)
    people.set_title("MMD between participants")
    return figure
