"""The benchmarks of prompting and ranking, on simulated labelers."""

import time

import numpy as np
import pandas as pd
import psutil
from scipy.stats import kendalltau

import hpckit as hk
from benchmarks.crowds import comparisons, diverse, held_out_slope, in_order, judges, label, pool
from benchmarks.harness import PUBLIC_DATA, heading, memory, ratio, row, seconds


def use_labels(bench, table):
    codes = table["winner"].map({"left": 0, "tie": 1, "right": 2})
    np.savez(
        bench.folder / "labels.npz",
        **{name: column.to_numpy() for name, column in table.assign(winner=codes).items()},
    )
    bench.use_files([bench.folder / "labels.npz"])


def _truth(count, seed=0):
    return np.random.default_rng(1000 + seed).normal(size=count)


def rank(bench):
    columns = "hpckit", "evalica", "Ratio", "With intervals", "Peak MB, ours / peer"
    heading("Bradley-Terry from a DataFrame of names", "Items", "Comparisons", "Labelers", *columns)
    for items, count, labelers in (
        (100, 5000, 0),
        (5000, 500_000, 0),
        (5000, 500_000, 1000),
        (10**6, 10**7, 0),
        (10**6, 10**7, 10_000),
    ):
        sizes = (
            bench.count(bench.count(size)) if items > 5000 else size // min(bench.shrink, 10)
            for size in (items, count)
        )
        use_labels(bench, comparisons(_truth(next(sizes)), next(sizes), labelers, tie_odds=0.3))
        ours, whole = (
            bench.time("hpckit_rank", once=items > 5000, intervals=intervals)
            for intervals in (False, True)
        )
        cells = "", "", seconds(whole), memory(ours)
        for peer in bench.peers([], ["evalica"] if items <= 5000 else []):
            textbook = bench.time(
                "hpckit_rank", once=True, ties="half", prior=None, intervals=False
            )
            np.testing.assert_allclose(textbook.values, peer.values - peer.values.mean(), atol=1e-3)
            cells = seconds(peer), ratio(peer, ours), seconds(whole), memory(ours, peer)
        row(f"{items:,}", f"{count:,}", f"{labelers:,}", seconds(ours), *cells)


def careless(bench):
    columns = (
        "hpckit",
        "Plain",
        "Only the careful",
        "NoisyBradleyTerry",
        "Careless flagged",
        "Careful flagged",
    )
    heading("Kendall's τ with 30% careless labelers, 4 seeds", "Items, labels, labelers", *columns)
    for items, count, labelers in [(30, 2205, 21), (100, 3000, 300), (1000, 20_000, 1000)][
        : bench.count(3) - (bench.shrink > 1)
    ]:
        rows = []
        for seed in range(4):
            truth = _truth(items, seed)
            table = comparisons(truth, count, labelers, tie_odds=0.3, careless=0.3, seed=seed)
            ours, plain = (
                hk.fit_preferences(table, intervals=False, weigh_labelers=weigh)
                for weigh in (None, False)
            )
            best = hk.fit_preferences(
                table[table["labeler"] >= 0.3 * labelers], intervals=False, weigh_labelers=False
            )
            use_labels(bench, table)
            peer = [run.values for run in bench.peers([], ["noisy_bradley_terry"], once=True)] or [
                truth * np.nan
            ]
            flagged = ours["flag"].values != ""
            is_careless = ours["labeler"].values < 0.3 * labelers
            taus = [
                kendalltau(scores, truth)[0]
                for scores in [*map(in_order, (ours, plain, best)), *peer]
            ]
            rows.append([*taus, flagged[is_careless].mean(), flagged[~is_careless].mean()])
        *taus, found, wrong = np.mean(rows, axis=0)
        row(
            f"{items:,}, {count:,}, {labelers:,}",
            *(f"{tau:.3f}" for tau in taus),
            f"{found:.0%}",
            f"{wrong:.1%}",
        )


def calibration(bench):
    columns = "Spread over maximum likelihood's", "Held-out slope", "The same, not weighed"
    heading("The scale of the scores", "Labels", *columns)
    tables = {
        "303 judges with strong tastes, 15 pairs each": judges(),
        "30 items, 6,000 labels, 30% of 40 careless": comparisons(
            _truth(30), 6000, 40, tie_odds=0.3, careless=0.3
        ),
        "100 items, 3,000 labels, 30% of 300 careless": comparisons(
            _truth(100), 3000, 300, tie_odds=0.3, careless=0.3
        ),
    }
    if (path := PUBLIC_DATA / "crowd/crowd-comparisons.csv").exists():
        tables["LLMFAO: 8,931 labels by 124 real people"] = pd.read_csv(path)
    for name, table in tables.items():
        ours, likeliest = (
            hk.fit_preferences(table, intervals=False, prior=prior)["score"].std().item()
            for prior in ("auto", None)
        )
        slopes = (held_out_slope(table, weigh_labelers=weigh) for weigh in (None, False))
        row(name, f"{ours / likeliest:.3f}", *(f"{slope:.2f}" for slope in slopes))


def coverage(bench):
    columns = "How labelers differ", "hpckit", "Ignoring labelers"
    heading("Coverage of 95% intervals for 30 items", "Labels, labelers", *columns)
    truth = _truth(30)
    for count, labelers, name, crowd in [
        (2205, 21, "Not at all", {}),
        (2205, 21, "Tastes", {"taste": 0.7}),
        (6000, 8, "Tastes", {"taste": 0.7}),
        (2205, 21, "30% careless", {"careless": 0.3}),
        (6000, 100, "A camp of 25%", {"camp": 0.25}),
        (6000, 8, "A camp of 25%", {"camp": 0.25}),
        (6000, 30, "Tastes, workloads", {"taste": 0.7, "workload": 1.5}),
        (6000, 30, "30% careless, workloads", {"careless": 0.3, "workload": 1.5}),
    ][: 1 if bench.shrink > 1 else None]:
        endless = diverse(truth, bench.count(10**6), 10**5, **crowd | {"workload": 0})
        target = in_order(hk.fit_preferences(endless, labeler="none", intervals=False))
        covered = []
        for seed in range(bench.count(100)):
            table = diverse(truth, count, labelers, seed=seed, **crowd)
            fits = (hk.fit_preferences(table, labeler=column) for column in (None, "none"))
            covered.append([(fit["low"] < target) & (target < fit["high"]) for fit in fits])
        shares = np.mean(covered, axis=(0, 2))
        row(f"{count:,}, {labelers}", name, *(f"{share:.1%}" for share in shares))


def active(bench):
    heading(
        "Active prompting",
        "Items, labels",
        "Spread of scores",
        "τ, baseline",
        "τ, active",
        "Labels saved",
    )
    shares = np.linspace(0.3, 1, 8)
    for size, labelers, repeats in [(30, 21, 60), (300, 60, 8), (3000, 600, 2)][
        : 1 if bench.shrink > 1 else None
    ]:
        for spread in 1, 2, 3:
            taus = {"baseline": [], "active": []}
            for seed in range(max(1, repeats // bench.shrink)):
                for strategy, found in taus.items():
                    study = hk.Labeling(pool(size), strategy=strategy, check_every=0, seed=seed)
                    table = (
                        label(study, truth := spread * _truth(size, seed), labelers, seed)
                        .table()
                        .drop(columns="labeler")
                    )
                    fits = (
                        hk.fit_preferences(table[: round(share * len(table))], intervals=False)
                        for share in shares
                    )
                    found.append([kendalltau(in_order(fit), truth)[0] for fit in fits])
            random, chosen = (np.mean(found, axis=0) for found in taus.values())
            saved = 1 - np.interp(random[-1], np.maximum.accumulate(chosen), shares)
            row(
                f"{size:,}, {len(table):,}",
                spread,
                f"{random[-1]:.3f}",
                f"{chosen[-1]:.3f}",
                f"{saved:.0%}",
            )


class _Timed(hk.Labeling):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.times, self._answering = [], 0

    def answer(self, *arguments):
        start = time.perf_counter()
        super().answer(*arguments)
        self._answering = time.perf_counter() - start

    def prompt(self, *arguments):
        start = time.perf_counter()
        prompt = super().prompt(*arguments)
        self.times.append(time.perf_counter() - start + self._answering)
        return prompt


def prompts(bench):
    columns = "Time", "Median ms", "99.9% ms", "Worst ms", "Bytes a label"
    heading("An answer and the next prompt", "Pool, labelers, labels", "Strategy", *columns)
    for size, labelers, pairs in (30, 21, 105), (bench.count(100_000), bench.count(10_000), 25):
        for strategy in "farpls", "baseline", "active":
            trials, truth = pool(size, 10), _truth(size)
            label(hk.Labeling(trials, strategy=strategy, pairs=2), truth, 1)
            study = _Timed(trials, strategy=strategy, pairs=pairs)
            before = psutil.Process().memory_info().rss
            times = np.array(label(study, truth, labelers).times)
            grown = (psutil.Process().memory_info().rss - before) / len(study.labels)
            spread = (f"{1e3 * wait:.2g}" for wait in np.percentile(times, [50, 99.9, 100]))
            first = size > 30 and strategy == "farpls"  # Later ones reuse its memory.
            row(
                f"{size:,}, {labelers:,}, {len(study.labels):,}",
                strategy,
                f"{times.sum():.3g} s",
                *spread,
                f"{grown:.0f}" if first else "",
            )


SUITES = rank, careless, calibration, coverage, active, prompts
