"""The benchmarks of neighbours, the group test, the simulator and the classifier."""

import itertools

import numpy as np

import hpckit as hk
from benchmarks.flights import MEASURES, REAL, exemplars, manual_flights, measured, shares_in_range
from benchmarks.harness import PUBLIC_DATA, heading, memory, ratio, row, seconds, series_of, walks
from benchmarks.shifts import NO_GAZE, SHIFTS, fitted, outcome, shifted


def _archive(name):
    return [hk.read(PUBLIC_DATA / f"uea/{name}_{part}.ts") for part in ("TEST", "TRAIN")]


def _searches(bench):
    count, random = bench.count, np.random.default_rng(2)
    even = list(random.normal(size=(count(4200), 160, 1)).cumsum(axis=1))
    yield "Walks, 200 in 4,000 x 160 x 1", even[: count(200)], even[count(200) :], 16
    yield (
        "Walks, 100 in 2,000 x 160 x 8",
        walks(count(100), 160, 8, 1),
        walks(count(2000), 160, 8),
        16,
    )
    if bench.shrink > 1:
        return
    yield "Walks, 100 in 2,000 x 160 x 1", even[:100], even[200:2200], None
    yield "Walks, 1 in 20,000 x 160 x 8", walks(1, 160, 8, 1), walks(20_000, 160, 8), 16
    yield "Noise, within 600 x 160 x 1", list(random.normal(size=(600, 160, 1))), None, 16
    yield "Simulated flights, within 200 x 530 x 8", series_of(manual_flights(10)), None, 50
    if PUBLIC_DATA.is_dir():
        yield "GunPoint, 150 in 50 x 150 x 1", *map(series_of, _archive("GunPoint")), 15
        yield "JapaneseVowels, 370 in 270 x 16 x 12", *map(series_of, _archive("JapaneseVowels")), 2
        episodes = series_of(hk.read(PUBLIC_DATA / "lerobot"))
        yield "LeRobot, within 100 x 360 x 26", episodes, None, 36
        clips = [steps[k : k + 100] for steps in episodes for k in range(0, len(steps) - 99, 20)]
        yield f"LeRobot clips, 200 in {len(clips) - 200:,} x 100 x 26", clips[:200], clips[200:], 10
        joint = [clip[:, :1] for clip in clips]
        yield "The same, one joint", joint[:200], joint[200:], 10


def neighbors(bench):
    columns = (
        "Window",
        "hpckit",
        "Fastest peer",
        "Ratio",
        "Against our matrix",
        "Peak MB, ours / peer",
    )
    heading("Nearest neighbour", "Series x steps x channels", *columns)
    for label, x, y, window in _searches(bench):
        bench.use_series(x, y)
        ours, matrix = (
            bench.time(f"hpckit_{n}", window=window) for n in ("neighbors", "matrix_search")
        )
        plain = x[0].shape[1] == 1 and len(set(map(len, x + (y or [])))) == 1
        others = ["dtaidistance_search", "aeon_search"]
        if plain:
            others.append("wildboar")
        peers = bench.peers(["dtaidistance_matrix_search"], others, window=window)
        np.testing.assert_array_equal(ours.values, matrix.values)
        for peer in peers[:1] + peers[3:]:
            np.testing.assert_allclose(ours.values, peer.values, rtol=1e-9)
        best = min(peers, key=lambda peer: peer.seconds)
        peer = f"{best.name.removesuffix('_search').replace('_', ', ')}, {seconds(best)}"
        ratios = ratio(best, ours), ratio(matrix, ours)
        row(label, window or "none", seconds(ours), peer, *ratios, memory(ours, best))


def test(bench):
    columns = "hpckit", "hyppo", "Ratio", "p, ours / hyppo's"
    heading("The group test", "Trajectories x steps x channels", "Permutations", *columns)
    for count, permutations in (50, 9999), (230, 999):
        noise = np.random.default_rng(0).normal(size=(2, bench.count(count), 100, 8)).cumsum(axis=2)
        bench.use_series(list(noise[0]), list(noise[1] + 0.4))
        ours = bench.time("hpckit_test", permutations=permutations)
        peer = bench.peers([], ["hyppo"], permutations=permutations)
        against = peer and (
            seconds(peer[0]),
            ratio(peer[0], ours),
            f"{ours.values:.2f} / {peer[0].values:.2f}",
        )
        row(f"{2 * count} x 100 x 8", f"{permutations:,}", seconds(ours), *against)


def rollouts(bench):
    heading("Rollouts", "Work", "Time", "Million steps a second", "Against the NumPy loop")
    bench.use_series(walks(1, 3, 1))
    people = bench.count(1000)
    runs = {
        "NumPy, one flight at a time": bench.time("numpy_flights", participants=20, together=1),
        "NumPy, 1,000 flights in step": bench.time(
            "numpy_flights", participants=1000, together=1000
        ),
        "hpckit, outcomes only": bench.time("hpckit_flights", participants=people, recorded=False),
        "hpckit, with steps and gaze": bench.time(
            "hpckit_flights", participants=people, recorded=True
        ),
    }
    rates = [run.values / run.seconds for run in runs.values()]
    for (label, run), rate in zip(runs.items(), rates, strict=True):
        row(label, seconds(run), f"{rate / 1e6:.3g}", f"{rate / rates[0]:.0f}x")


def classify(bench):
    columns = "Time", "Trials a second", "Against NumPy", "One trial, ms"
    heading("Classifying simulated flights of 530 x 8, with 28 exemplars", "Rule", *columns)
    flights, known = series_of(manual_flights(bench.count(400))), series_of(exemplars(0))
    bench.use_series(flights, known)
    peer, rules = bench.time("numpy_classify"), {}
    for label, options in {
        'preset="paper"': {"preset": "paper"},
        "Default": {},
        'embedding="path"': {"embedding": "path"},
        'embedding="states"': {"embedding": "states"},
    }.items():
        rules[label] = options, bench.time("hpckit_classify", **options)
    np.testing.assert_array_equal(rules['preset="paper"'][1].values, peer.values)
    bench.use_series(few := flights[:100], known)
    for label, (options, ours) in rules.items():
        one = bench.time("hpckit_classify", singly=True, **options).seconds / len(few)
        row(
            label,
            seconds(ours),
            f"{len(flights) / ours.seconds:,.0f}",
            ratio(peer, ours),
            f"{one * 1e3:.1f}",
        )


def accuracy(bench):
    rules = {
        "Default": {},
        'preset="paper"': {"preset": "paper"},
        "Centroid": {"method": "centroid"},
        "Centroid, preset": {"preset": "paper", "method": "centroid"},
    }
    heading("Accuracy", "Data", *rules, "Draws in which the default is beaten")
    study = hk.simulate("quadrotor", participants=bench.count(46), seed=200)
    draws = [(exemplars(seed), study) for seed in range(201, 201 + bench.count(20))]
    cases = {
        "Simulated, with gaze": (draws, "stage", None),
        "Simulated, no gaze": (draws, "stage", NO_GAZE),
    }
    for name in ("GunPoint", "BasicMotions", "JapaneseVowels") * PUBLIC_DATA.is_dir():
        cases[name] = [_archive(name)[::-1]], "label", None
    for name, (pairs, label, channels) in cases.items():
        classifiers = [hk.StageClassifier(channels=channels, **rule) for rule in rules.values()]
        scores = np.array(
            [[c.fit(a, label).score(b, label) for c in classifiers] for a, b in pairs]
        )
        beaten = np.count_nonzero(scores[:, 0] < scores.max(axis=1))
        row(name, *(f"{mean:.1%}" for mean in scores.mean(axis=0)), f"{beaten} of {len(pairs)}")


def shifts(bench):
    columns = "Default", 'preset="paper"', "Least lead, points", "Sets behind", "Flagged unlike"
    heading("Accuracy when the flights differ from the exemplars", "Shift", *columns)
    study = hk.simulate("quadrotor", participants=bench.count(15), seed=300)
    draws = [exemplars(seed) for seed in range(301, 301 + bench.count(4))]
    rules = fitted(draws), fitted(draws, preset="paper")
    channel_sets = [names for size in (1, 2, 3) for names in itertools.combinations(NO_GAZE, size)]
    cases = {"None": [()]} | dict.fromkeys(SHIFTS, channel_sets[:: bench.shrink])
    for shift, sets in cases.items():
        changed = (shifted(study, shift, names) for names in sets)
        outcomes = np.array([[outcome(rule, flown) for rule in rules] for flown in changed])
        (default, flagged), (preset, _) = outcomes.transpose(1, 2, 0)
        row(
            shift,
            f"{default.mean():.1%}",
            f"{preset.mean():.1%}",
            f"{100 * (default - preset).min():+.1f}",
            f"{np.count_nonzero(default < preset)} of {len(sets)}",
            f"{flagged.mean():.0%}",
        )


def flights(bench):
    columns = "Real: least / median / most", "Simulated: 10% / median / 90%", "In the real range"
    heading("Simulated flights beside real ones", "Stage", "Measure", *columns)
    flown = manual_flights(max(20, bench.count(500)))
    for stage, real in REAL.items():
        values = measured(flown)[flown["stage"] == stage]
        simulated = np.percentile(values, [10, 50, 90], axis=0).T.round(1)
        for name, *ranges, share in zip(
            MEASURES, real, simulated, shares_in_range(values, stage), strict=True
        ):
            row(
                stage,
                name,
                *(" / ".join(f"{v:g}" for v in span) for span in ranges),
                f"{share:.0%}",
            )


SUITES = neighbors, test, rollouts, classify, accuracy, shifts, flights
