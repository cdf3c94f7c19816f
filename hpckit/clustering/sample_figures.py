"""The parts of a report on a sample."""

from collections import Counter

import numpy as np

from hpckit.report.parts import Parts, Picture, Table, panels, short
from hpckit.store.trajectories import SAMPLE, Trajectories

_MOST_PANELS = 30


def sample(trials: Trajectories) -> Parts:
    record = trials.attrs[SAMPLE]
    if record.get("clusters") and "cluster" in trials.variables:
        drawn, whole = Counter(map(str, trials.variables["cluster"])), record["of"]
        rows = [
            [name, size, f"{size / whole:.0%}", drawn[name], f"{drawn[name] / len(trials):.0%}"]
            for name, size in record["clusters"].items()
        ]
        header = ["cluster", "in the whole", "share", "in the sample", "share"]
        yield Table("The clusters in the sample", "Each has at least one place.", header, rows)

    match = {
        n: facts
        for n, facts in record.get("match", {}).items()
        if facts["quantiles"] and n in trials.variables
    }
    if not match:
        return
    figure, axes = panels(min(len(match), _MOST_PANELS), 5, (2.4, 1.8), sharey=True)
    for panel, (name, found) in zip(axes, match.items(), strict=False):
        values = trials.variables[name].astype(np.float64)
        panel.ecdf(found["quantiles"], color="0.65", linewidth=3, label="whole")
        if len(known := values[np.isfinite(values)]):
            panel.ecdf(known, color="C0", linewidth=1.2, label="sample")
        panel.set_title(
            f"{short(name).replace('_', ' ')}\n{found['sample']:.2f} against {found['uniform']:.2f}"
        )
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    caption = (
        f"Cumulative distributions, for {len(trials):,} of {record['of']:,} trajectories. The "
        "figures are the widest gap between the two (the Kolmogorov-Smirnov distance), for this "
        "sample and on average for uniform ones."
    )
    yield Picture("sample", "The sample against the whole", caption, figure)
