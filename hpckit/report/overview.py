"""The parts of a page that suit any trajectories, and any table."""

from typing import TYPE_CHECKING

import numpy as np

from hpckit.report.parts import Parts, Picture, Table, evenly, panels, short
from hpckit.store.trajectories import Trajectories

if TYPE_CHECKING:
    import pandas as pd

_MOST_CURVES, _MOST_CHANNELS, _MOST_POINTS, _MOST_ROWS = 30, 12, 1000, 30


def channels(trials: Trajectories) -> Parts:
    names, rows = trials.channels[:_MOST_CHANNELS], evenly(len(trials), _MOST_CURVES)
    figure, axes = panels(len(names), 4, (3.0, 2.2) if len(names) > 2 else (5, 3), sharex=True)
    for row in rows:
        trial = trials.take([row]).with_channels(names)
        shown, times = evenly(trial.lengths[0], _MOST_POINTS), trial.times()
        for panel, values in zip(axes, trial.values()[shown].T, strict=True):
            panel.plot(times[shown] - times[0], values, color="C0", linewidth=0.7, alpha=0.45)
    for panel, name in zip(axes, names, strict=True):
        panel.set_title(short(name))
    figure.supxlabel("time from the start", fontsize="medium")
    caption = (
        f"{len(rows):,} of {len(trials):,} trajectories, and {len(names)} of "
        f"{len(trials.channels):,} channels."
    )
    yield Picture("channels", "The channels", caption, figure)


def overview(table: "pd.DataFrame") -> Parts:
    numbers = table.select_dtypes("number").iloc[:, :_MOST_CHANNELS]
    if numbers.size:
        figure, axes = panels(numbers.shape[1], 4, (3.0, 2.2))
        for panel, (name, column) in zip(axes, numbers.items(), strict=True):
            values = column.to_numpy(np.float64, na_value=np.nan)
            panel.hist(values[np.isfinite(values)].astype(np.float32).astype(np.float64), 25)
            panel.set_title(short(name))
        yield Picture("values", "The values", f"Over {len(table):,} rows.", figure)
    caption = "The first rows. The command hpckit export saves them all."
    rows = table.head(_MOST_ROWS).astype(object).to_numpy().tolist()
    yield Table("The table", caption, list(table.columns), rows)
