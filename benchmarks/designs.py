"""The group test's false positives and power on simulated studies of many designs."""

import numpy as np

import hpckit as hk
from benchmarks.harness import heading, row

_PHASE = np.linspace(0, 1, 200)
_WAVES = np.sin(np.pi * np.outer(np.arange(1, 5), _PHASE)) / np.arange(1, 5)[:, None]


def study(visits, seed, shape=0.0, duration=0.0, practice=0.0, rate_of=None, **variables):
    """Simulate reaches. People, their sessions and their trials all add noise of the same size.

    A visit is (participant, session, condition, trials). A participant given as (name, id) is known
    to the data by the id alone. The condition times `shape` is added to the first wave of one
    channel, and times `duration` to the logarithm of the duration. The session times `practice` is
    added to the same two.
    """
    random, people, sessions = np.random.default_rng(seed), {}, {}
    series, times, columns = [], [], {"participant": [], "session": [], "condition": []}
    for person, session, condition, trials in visits:
        level = people.setdefault(person, random.normal(size=9))
        level = level + sessions.setdefault((person, session), random.normal(size=9))
        for traits in level + random.normal(size=(trials, 9)):
            traits[[0, 8]] += condition * np.array([shape, duration]) + session * practice
            seconds, rate = np.exp(0.1 * traits[8]), rate_of(condition) if rate_of else 30
            times.append(np.arange(int(seconds * rate) + 1) / rate)
            paths = traits[:8].reshape(2, 4) @ _WAVES
            steps = np.column_stack([np.interp(times[-1] / seconds, _PHASE, p) for p in paths])
            series.append(steps + random.normal(0, 0.3, steps.shape))
        label = person[1] if isinstance(person, tuple) else person
        for name, value in zip(columns, (label, session, condition), strict=True):
            columns[name] += [value] * trials
    if isinstance(visits[0][0], tuple):
        columns["group"] = [name[0] for (name, _), *_, trials in visits for _ in range(trials)]
    columns[variables.get("by", "condition")] = columns.pop("condition")
    return hk.from_arrays(series, time=times, **columns)


def between(*groups):
    """Each group is (people, trials for each)."""
    return [
        (f"{group}-{person}", 0, group, trials)
        for group, (people, trials) in enumerate(groups)
        for person in range(people)
    ]


def within(*orders, trials=(5, 5, 5)):
    """Each order is (people, the condition in each of their sessions)."""
    return [
        (f"{order}-{person}", session, condition, trials[condition])
        for order, (people, conditions) in enumerate(orders)
        for person in range(people)
        for session, condition in enumerate(conditions)
        if condition is not None
    ]


def numbered_anew(visits):
    return [((person, person.split("-")[1]), *rest) for person, *rest in visits]


DESIGNS = {
    "Between, 12 and 12 people": (between((12, 5), (12, 5)), {}),
    "Between, three groups of 8": (between((8, 5), (8, 5), (8, 5)), {"scale": 0.5}),
    "Between, each group numbered from 1": (
        numbered_anew(between((12, 5), (12, 5))),
        {"by": "group"},
    ),
    "Between, one group at 30 Hz and one at 100 Hz": (
        between((12, 5), (12, 5)),
        {"rate_of": lambda condition: (30, 100)[condition]},
    ),
    "Within, 12 people before and after": (within((12, [0, 1]), trials=(10, 10)), {}),
    "Within, three sessions": (within((12, [0, 1, 2])), {"scale": 0.5}),
    "Crossover, 6 and 6, with practice": (within((6, [0, 1]), (6, [1, 0])), {"practice": 3}),
    "Crossover, 9 and 3, with practice": (within((9, [0, 1]), (3, [1, 0])), {"practice": 3}),
    "Mixed, by group": (within((12, [0, 0]), (12, [1, 1])), {"practice": 3}),
    "Mixed, by session, each group numbered from 1": (
        numbered_anew(within((6, [0, 1]), (6, [0, 1]))),
        {},
    ),
    "Unbalanced, 6 people of 1 trial and 20 of 10": (between((6, 1), (20, 10)), {}),
    "Unbalanced, 6 people of 10 trials and 20 of 1": (between((6, 10), (20, 1)), {}),
    "Unbalanced, 1 trial before and 10 after": (within((12, [0, 1]), trials=(1, 10)), {}),
    "Unbalanced, sessions of 1, 10 and 10 trials": (
        within((12, [0, 1, 2]), trials=(1, 10, 10)),
        {"scale": 0.5},
    ),
    "Incomplete, 6 of 16 drop out": (within((10, [0, 1]), (6, [0])), {}),
    "Incomplete, half in one condition only": (
        within((8, [0, 1]), (4, [0]), (4, [None, 1])),
        {},
    ),
    "Incomplete, two of three conditions each": (
        within((4, [0, 1]), (4, [1, 2]), (4, [2, 0])),
        {"scale": 0.5, "practice": 3},
    ),
    "Trend in age, 24 people": (
        [(person, 0, 20 + 2 * person, 5) for person in range(24)],
        {"by": "age", "scale": 1 / 28},
    ),
    "Trend over 5 sessions, 12 people": (
        within((12, range(5)), trials=[2] * 5),
        {"by": "dose", "scale": 1 / 3},
    ),
}


def rejections(design, runs, shape=0.0, duration=0.0, first_seed=0):
    """The share of studies that are significant at 0.05."""
    visits, settings = DESIGNS[design]
    scale, by = settings.get("scale", 1), settings.get("by", "condition")
    effects = {"shape": scale * shape, "duration": scale * duration}
    tests = (
        hk.mmd_test(study(visits, seed, **settings, **effects), by=by, permutations=199, length=20)
        for seed in range(first_seed, first_seed + runs)
    )
    return np.mean([test["pvalue"] <= 0.05 for test in tests])


def designs(bench):
    heading("The group test", "Design", "False positives", "Power, shape", "Power, duration")
    for number, design in enumerate(DESIGNS, 1):
        runs, seed = bench.count(2000), 10_000 * number
        shares = [rejections(design, runs, first_seed=seed)]
        for effect in {"shape": 2}, {"duration": 2}:
            shares.append(rejections(design, max(1, runs // 10), first_seed=seed, **effect))
        row(design, f"{shares[0]:.1%}", *(f"{share:.0%}" for share in shares[1:]))


SUITES = (designs,)
