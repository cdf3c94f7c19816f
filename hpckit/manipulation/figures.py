"""The parts of a page on trajectories that are features, or a sample."""

from collections import Counter

import numpy as np

from hpckit.manipulation.tables import statistics_table
from hpckit.report.parts import Parts, Picture, Table, panels
from hpckit.store.trajectories import FEATURES, SAMPLE, Trajectories


def distributions(trials: Trajectories) -> Parts:
    shown = [name for name in trials.attrs.get(FEATURES, ()) if name in trials.variables]
    if not shown or trials.attrs.get(SAMPLE, {}).get("n") == len(trials):
        return
    figure, axes = panels(len(shown), 5, (2.4, 1.6))
    for panel, name in zip(axes, shown, strict=True):
        values, unit = trials.variables[name], trials.attrs[FEATURES][name]["unit"]
        panel.hist(values[~np.isnan(values)].astype(np.float32).astype(np.float64), 25)
        panel.locator_params("x", nbins=3)
        panel.set(title=name.replace("_", " ") + (f" ({unit})" if unit else ""), yticks=[])
    yield Picture("features", "The features", f"Over {len(trials):,} episodes.", figure)

    table = statistics_table(trials).to_dataframe()
    outlying = Counter(trials.variables.get("outlying_feature", ()))
    rows = [
        [
            name,
            facts["meaning"],
            *(float(f"{facts[key]:.3g}") for key in ("mean", "sd", "min", "max")),
            outlying[name],
        ]
        for name, facts in table.iterrows()
    ]
    caption = "An episode's outlying feature is the most standard deviations from its mean."
    yield Table(
        "Statistics",
        caption,
        ["feature", "meaning", "mean", "SD", "least", "most", "outlying in"],
        rows,
    )
