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

_PARTICIPANTS, _TRIALS, _RATE = 12, 20, 100
# Each style's sideways bulge and wobble, in metres.
_STYLES = {"direct": (0.0, 0.003), "curved": (0.07, 0.003), "wavering": (0.01, 0.03)}


def simulated_reaches(seed: int = 0) -> pd.DataFrame:
    """Minimum-jerk reaches of 30 cm in three styles and at many speeds, as a long-format table."""
    random, trials = np.random.default_rng(seed), []
    for person in range(_PARTICIPANTS):
        style = list(_STYLES)[person * len(_STYLES) // _PARTICIPANTS]
        habit, pace = random.normal(0, 0.005), random.uniform(1.2, 2.0)
        for trial in range(_TRIALS):
            time = np.arange(int(pace * random.uniform(0.8, 1.25) * _RATE)) / _RATE
            phase = time / time[-1]
            along = phase**3 * (10 - 15 * phase + 6 * phase**2)
            bulge, wobble = _STYLES[style]
            sideways = (bulge + habit + random.normal(0, 0.005)) * np.sin(np.pi * along)
            sideways += wobble * random.uniform(0.6, 1.4) * np.sin(4 * np.pi * along)
            x, y = np.array([0.3 * along, sideways]) + random.normal(0, 3e-4, (2, len(time)))
            labels = {"participant": f"P{person + 1}", "trial": trial + 1, "style": style}
            trials.append(pd.DataFrame({**labels, "time": time, "x": x, "y": y}))
    return pd.concat(trials, ignore_index=True).round(5)


def run_demo(folder: Path) -> dict[str, Any]:
    table, store = folder / "simulated-reaches.csv", folder / "simulated-reaches.zarr"
    picture = folder / "demo.png"
    folder.mkdir(parents=True, exist_ok=True)
    simulated_reaches().to_csv(table, index=False)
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
    for position, style in enumerate(_STYLES):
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
