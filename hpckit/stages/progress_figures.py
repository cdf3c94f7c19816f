"""How participants progress, by group: the analyses of Figs. 8 to 13 of Yuh et al.

Every figure weighs participants equally. One whose variables the data lacks is left out.
"""

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.artist import setp
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from hpckit.quadrotor.options import LATE_TRIALS, LEAST_LANDED
from hpckit.report.parts import Parts, Picture, Table, evenly, ordered_colours, panels, short
from hpckit.stages.labels import stage_numbers
from hpckit.store import names

_MOST_GROUPS, _MOST_TIMELINES, _MOST_POINTS = 8, 48, 200
_PERSON, _CLOCKS = ["group", "participant"], ("day", "session", "block")
_SHARED = {"shared", "shared_control", "assisted", "m2"}


def trial_table(result: xr.Dataset) -> pd.DataFrame:
    """A row for each trial, with `stage` as a position, and the columns that there are."""
    variables = [
        str(name) for name, variable in result.data_vars.items() if variable.dims == ("trajectory",)
    ]
    found = {
        name: names.find(name, variables)
        for name in ("group", "score", "landing", "mode", *_CLOCKS)
    }
    found["participant"] = names.person_variable(variables, result.attrs["id_columns"])
    found["trial"] = names.find("order", variables) or names.trial_variable(variables)
    table = pd.DataFrame(
        {name: result[variable].values for name, variable in found.items() if variable}
    )
    table["stage"] = result.indexes["candidate"].get_indexer(result["stage"].values)
    if "group" not in table or table["group"].nunique() > _MOST_GROUPS:
        table["group"] = "everyone"
    groups = table["group"].astype(str).fillna("").replace("", "no group")
    # "Control" and "control" are one group, but "a" and "A" may be two.
    table["group"] = groups.groupby(
        groups.map(names.folded).where(groups.str.len() > 2, groups)
    ).transform("first")
    if "score" in table and table["score"].dtype.kind not in "iuf":
        del table["score"]
    if "participant" not in table or "trial" not in table or (order := _order(table)) is None:
        return table.drop(columns="trial", errors="ignore")
    table["trial"] = order
    return table.assign(from_end=table.groupby(_PERSON)["trial"].rank(ascending=False))


def _numbers(column: pd.Series) -> pd.Series:
    """The column as numbers, also if it is spelled like day1, day2. Else it is all NaN."""
    if column.dtype.kind != "O":
        return column
    parts = column.str.extract(r"^(\D*)(\d+)$")
    return parts[1].astype(float) * (1 if parts[0].str.lower().nunique() == 1 else np.nan)


def _order(table: pd.DataFrame) -> pd.Series | None:
    """Each trial's place in its person's sequence, or None if the data does not say."""
    keys = table[_PERSON].assign(trial=_numbers(table["trial"]))
    if keys.duplicated().any():
        keys = keys.assign(**{name: _numbers(table[name]) for name in _CLOCKS if name in table})
    elif keys["trial"].dtype.kind in "iu":
        return keys["trial"]
    if keys.duplicated().any() or keys.isna().any(axis=None):
        return None
    return (
        keys.sort_values([*(name for name in _CLOCKS if name in keys), "trial"])
        .groupby(_PERSON)
        .cumcount()
        + 1
    )


def late_scores(table: pd.DataFrame) -> pd.DataFrame:
    """Each participant's mean and variance over their last trials, by (group, participant).

    As in the paper, the variance is only for those who landed on the pad in most of them.
    """
    late = table[table["from_end"] <= LATE_TRIALS]
    scores = late.groupby(_PERSON)["score"].agg(["mean", "var"])
    if "landing" in late:
        on_pad = late["landing"].map(lambda landing: names.plain(str(landing)) != "unsuccessful")
        landed = on_pad.groupby([late["group"], late["participant"]]).sum()
        scores["var"] = scores["var"].where(landed >= LEAST_LANDED)
    return scores


def analyses(result: xr.Dataset) -> Parts:
    table, stages = trial_table(result), list(map(short, result["candidate"].values))
    if "trial" in table and "score" in table:
        yield _late_scores(table)
    if "participant" in table:
        yield _trials_per_stage(table, stages)
    if "trial" in table:
        yield _shares(table, stages)
        if (numbers := stage_numbers(result["candidate"].values)) is not None:
            yield _mean_stage(table, numbers)
        yield _timelines(table, stages)
    else:
        counts = pd.crosstab(table["group"], table["stage"]).reindex(
            columns=range(len(stages)), fill_value=0
        )
        caption = (
            "Progress over trials is not shown. It needs a participant for each trial and their "
            "order: a numbered trial, in any numbered day, session or block, or a variable order."
        )
        rows = [[group, *counted.tolist()] for group, counted in counts.iterrows()]
        yield Table("Trials at each stage", caption, ["group", *stages], rows)


def _draw_spread(axes: Axes, values: pd.Series, groups: pd.Index) -> None:
    for place, group in enumerate(groups):
        known = values[group].dropna().to_numpy()
        if len(known) > 2 and np.ptp(known):
            violin = axes.violinplot([known], [place], showextrema=False)
            setp(violin["bodies"], facecolor=f"C{place}", alpha=0.2)
        if len(known):
            axes.boxplot(
                [known],
                positions=[place],
                widths=0.12,
                showfliers=False,
                medianprops={"color": "k"},
            )
        dots = known[evenly(len(known), _MOST_POINTS)]
        axes.plot(place + np.linspace(0.1, 0.22, len(dots)), dots, ".", color=f"C{place}")
    counts = values.groupby("group").count()
    axes.set_xticks(range(len(groups)), [f"{short(g)}\nn = {counts[g]:,}" for g in groups])


def _late_scores(table: pd.DataFrame) -> Picture:
    scores, (figure, axes) = late_scores(table), panels(2, 2, (5.2, 3.4))
    for panel, column, title in zip(
        axes, scores, ("mean score", "variance of scores"), strict=True
    ):
        _draw_spread(panel, scores[column], scores.index.unique("group"))
        panel.set_ylabel(title)
    caption = f"A dot is one participant's last {LATE_TRIALS} trials."
    if "landing" in table:
        caption += (
            f" The variance leaves out those with fewer than {LEAST_LANDED} of them on the pad."
        )
    return Picture("late-scores", "Late scores", caption, figure)


def _trials_per_stage(table: pd.DataFrame, stages: list[str]) -> Picture:
    counts = pd.crosstab([table["group"], table["participant"]], table["stage"])
    groups = counts.reindex(columns=range(len(stages)), fill_value=0).groupby("group")
    figure, (axes,) = panels(1, 1, (7, 3.2))
    width = 0.8 / len(groups)
    for place, (group, people) in enumerate(groups):
        middles = np.arange(len(stages)) - 0.4 + (place + 0.5) * width
        axes.bar(
            middles,
            people.mean(),
            width,
            yerr=people.sem().fillna(0),
            capsize=3,
            label=short(group),
        )
    axes.set(xticks=range(len(stages)), xticklabels=stages, xlabel="stage", ylabel="trials")
    figure.legend(loc="outside right upper")
    caption = "The mean over participants, with its standard error."
    return Picture("trials-per-stage", "Trials at each stage", caption, figure)


def _shares(table: pd.DataFrame, stages: list[str]) -> Picture:
    groups = table.groupby("group")
    figure, axes = panels(len(groups), 2, (5.6, 3), sharex=True, sharey=True)
    for panel, (group, trials) in zip(axes, groups, strict=True):
        shares = 100 * pd.crosstab(trials["trial"], trials["stage"], normalize="index")
        shares = shares.reindex(columns=range(len(stages)), fill_value=0)
        colours = ordered_colours(len(stages))
        panel.stackplot(
            shares.index, shares.to_numpy().T, colors=colours, labels=stages, step="mid"
        )
        panel.set(title=short(group), xlabel="trial", ylabel="% of participants", ylim=(0, 100))
        panel.margins(x=0)
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(
        *axes[0].get_legend_handles_labels(), title="stage", loc="outside right upper", reverse=True
    )
    return Picture(
        "stage-shares", "Stages by trial", "The share of each group at each stage.", figure
    )


def _mean_stage(table: pd.DataFrame, numbers: np.ndarray) -> Picture:
    figure, (axes,) = panels(1, 1, (8, 3.2))
    for group, trials in table.assign(stage=numbers[table["stage"]]).groupby("group"):
        mean, error = trials.groupby("trial")["stage"].agg(["mean", "sem"]).fillna(0).T.to_numpy()
        numbered = np.unique(trials["trial"])
        axes.plot(numbered, mean, marker=".", label=short(group))
        axes.fill_between(numbered, mean - error, mean + error, alpha=0.2)
    axes.set(xlabel="trial", ylabel="mean stage")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="outside right upper")
    caption = "The band is one standard error over participants."
    return Picture("mean-stage", "Mean stage by trial", caption, figure)


def _timelines(table: pd.DataFrame, stages: list[str]) -> Picture:
    people = table[_PERSON].drop_duplicates().sort_values("group", kind="stable")
    shown = people.iloc[evenly(len(people), _MOST_TIMELINES)]
    groups, trials_of = sorted(set(people["group"])), table.merge(shown).groupby(list(shown))
    figure, axes = panels(len(shown), 6, (2.0, 1.3), sharex=True, sharey=True)
    for panel, (group, person) in zip(axes, shown.itertuples(index=False), strict=True):
        trials = trials_of.get_group((group, person)).sort_values("trial")
        panel.plot(
            trials["trial"], trials["stage"], ".-", color=f"C{groups.index(group)}", markersize=3
        )
        panel.set_title(
            f"{short(person)}, {short(group)}" if len(groups) > 1 else short(person),
            fontsize="small",
        )
        if "mode" in trials:
            shared = trials["trial"][[names.plain(str(mode)) in _SHARED for mode in trials["mode"]]]
            spans = [(trial - 0.5, 1) for trial in shared]
            panel.broken_barh(spans, (-0.4, len(stages) - 0.2), color="0.87", linewidth=0, zorder=0)
    ticks = evenly(len(stages), 5)
    axes[0].set(
        yticks=ticks, yticklabels=[stages[k] for k in ticks], ylim=(-0.4, len(stages) - 0.6)
    )
    axes[0].xaxis.set_major_locator(MaxNLocator(4, integer=True))
    figure.supxlabel("trial", fontsize="medium")
    figure.supylabel("stage", fontsize="medium")
    caption = f"{len(shown):,} of {len(people):,} participants." + (
        " Grey marks shared control, under which a trial can look more skilled than its pilot is."
    ) * ("mode" in table)
    return Picture("timelines", "Each participant's stages", caption, figure)
