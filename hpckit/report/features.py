"""The parts of a page on trajectories that are features, or a sample."""

from collections import Counter

import numpy as np

from hpckit.manipulation.tables import statistics_table
from hpckit.report.parts import Parts, Picture, Table, panels, short
from hpckit.store.trajectories import FEATURES, SAMPLE, Trajectories

_MOST_PANELS = 30


def _record(trials: Trajectories) -> dict:
    """Nothing, for a selection from a sample."""
    record = trials.attrs.get(SAMPLE, {})
    return record if record.get("n") == len(trials) else {}


def distributions(trials: Trajectories) -> Parts:
    shown = [name for name in trials.attrs.get(FEATURES, ()) if name in trials.variables]
    if not shown or _record(trials):
        return
    figure, axes = panels(len(shown), 5, (2.4, 1.6))
    for own, name in zip(axes, shown, strict=True):
        values, unit = trials.variables[name], trials.attrs[FEATURES][name]["unit"]
        own.hist(values[~np.isnan(values)].astype(np.float32).astype(np.float64), 25)
        own.locator_params("x", nbins=3)
        own.set(title=name.replace("_", " ") + f" ({unit})" * bool(unit), yticks=[])
    yield Picture("features", "The features", f"Over {len(trials):,} episodes.", figure)

    table = statistics_table(trials).to_dataframe()
    outlying = Counter(trials.variables.get("outlying_feature", ()))
    rows = [
        [
            name,
            own["meaning"],
            *(float(f"{own[key]:.3g}") for key in ("mean", "sd", "min", "max")),
            outlying[name],
        ]
        for name, own in table.iterrows()
    ]
    caption = "An episode's outlying feature is the most standard deviations from its mean."
    yield Table(
        "Statistics",
        caption,
        ["feature", "meaning", "mean", "SD", "least", "most", "outlying in"],
        rows,
    )


def sample(trials: Trajectories) -> Parts:
    record = _record(trials)
    if record.get("clusters") and "cluster" in trials.variables:
        drawn, whole = Counter(map(str, trials.variables["cluster"])), record["of"]
        rows = [
            [name, size, f"{size / whole:.0%}", drawn[name], f"{drawn[name] / len(trials):.0%}"]
            for name, size in record["clusters"].items()
        ]
        header = ["cluster", "in the whole", "share", "in the sample", "share"]
        yield Table("The clusters in the sample", "Each has at least one place.", header, rows)

    match = {
        n: own
        for n, own in record.get("match", {}).items()
        if own["quantiles"] and n in trials.variables
    }
    if not match:
        return
    figure, axes = panels(min(len(match), _MOST_PANELS), 5, (2.4, 1.8), sharey=True)
    for own, (name, found) in zip(axes, match.items(), strict=False):
        values = trials.variables[name].astype(np.float64)
        own.ecdf(found["quantiles"], color="0.65", linewidth=3, label="whole")
        if len(known := values[np.isfinite(values)]):
            own.ecdf(known, color="C0", linewidth=1.2, label="sample")
        own.set_title(
            f"{short(name).replace('_', ' ')}\n{found['sample']:.2f} against {found['uniform']:.2f}"
        )
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    caption = (
        f"Cumulative distributions, for {len(trials):,} of {record['of']:,} trajectories. The "
        "figures are the widest gap between the two (the Kolmogorov-Smirnov distance), for this "
        "sample and on average for uniform ones."
    )
    yield Picture("sample", "The sample against the whole", caption, figure)
