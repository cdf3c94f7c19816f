"""The benchmarks of prompting and ranking, on simulated labelers."""

import time

import numpy as np
import psutil
from scipy.stats import kendalltau

import hpckit as hk
from benchmarks.crowds import comparisons, in_order, label, pool
from benchmarks.harness import heading, memory, ratio, row, seconds


def use_labels(bench, table):
    codes = table["winner"].map({"left": 0, "tie": 1, "right": 2})
    np.savez(
        bench.folder / "labels.npz",
        **{name: own.to_numpy() for name, own in table.assign(winner=codes).items()},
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
            bench.count(bench.count(own)) if items > 5000 else own // min(bench.shrink, 10)
            for own in (items, count)
        )
        use_labels(bench, comparisons(_truth(next(sizes)), next(sizes), labelers, tie_odds=0.3))
        ours, whole = (
            bench.time("hpckit_rank", once=items > 5000, intervals=own) for own in (False, True)
        )
        cells = "", "", seconds(whole), memory(ours)
        for peer in bench.peers([], ["evalica"] * (items <= 5000)):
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
                hk.fit_preferences(table, intervals=False, weigh_labelers=own)
                for own in (None, False)
            )
            best = hk.fit_preferences(
                table[table["labeler"] >= 0.3 * labelers], intervals=False, weigh_labelers=False
            )
            use_labels(bench, table)
            peer = [own.values for own in bench.peers([], ["noisy_bradley_terry"], once=True)] or [
                truth * np.nan
            ]
            flagged, is_careless = (
                ours["flag"].values != "",
                ours["labeler"].values < 0.3 * labelers,
            )
            taus = [
                kendalltau(own, truth)[0] for own in [*map(in_order, (ours, plain, best)), *peer]
            ]
            rows.append([*taus, flagged[is_careless].mean(), flagged[~is_careless].mean()])
        *taus, found, wrong = np.mean(rows, axis=0)
        row(
            f"{items:,}, {count:,}, {labelers:,}",
            *(f"{own:.3f}" for own in taus),
            f"{found:.0%}",
            f"{wrong:.1%}",
        )


def coverage(bench):
    heading(
        "Coverage of 95% intervals",
        "Items, labels, labelers",
        "Taste",
        "hpckit",
        "Ignoring labelers",
    )
    for items, count, labelers, taste, repeats in [
        (30, 2205, 21, 0, 200),
        (30, 2205, 21, 0.7, 200),
        (30, 6000, 8, 0.5, 200),
        (1000, 20_000, 20, 0.5, 10),
    ]:
        truth, covered = _truth(items), []
        # An endless crowd's scores, since tastes pull them towards each other.
        slope = np.polyfit(
            truth[:30],
            in_order(
                hk.fit_preferences(
                    comparisons(truth[:30], bench.count(2 * 10**6), 10**5, taste=taste).drop(
                        columns="labeler"
                    ),
                    intervals=False,
                )
            ),
            1,
        )[0]
        target = slope * (truth - truth.mean())
        for seed in range(bench.count(repeats)):
            table = comparisons(truth, count, labelers, taste=taste, seed=seed)
            fits = (hk.fit_preferences(table, labeler=own) for own in (None, "none"))
            covered.append(
                [((fit["low"] < target) & (target < fit["high"])).mean() for fit in fits]
            )
        row(
            f"{items:,}, {count:,}, {labelers}",
            taste,
            *(f"{own:.1%}" for own in np.mean(covered, axis=0)),
        )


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
                for strategy, own in taus.items():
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
                    own.append([kendalltau(in_order(fit), truth)[0] for fit in fits])
            random, chosen = (np.mean(own, axis=0) for own in taus.values())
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
            study, before = (
                _Timed(trials, strategy=strategy, pairs=pairs),
                psutil.Process().memory_info().rss,
            )
            times = np.array(label(study, truth, labelers).times)
            grown = (psutil.Process().memory_info().rss - before) / len(study.labels)
            spread = (f"{1e3 * own:.2g}" for own in np.percentile(times, [50, 99.9, 100]))
            first = size > 30 and strategy == "farpls"  # Later ones reuse its memory.
            row(
                f"{size:,}, {labelers:,}, {len(study.labels):,}",
                strategy,
                f"{times.sum():.3g} s",
                *spread,
                f"{grown:.0f}" * first,
            )


SUITES = rank, careless, coverage, active, prompts
