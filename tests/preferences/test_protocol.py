import itertools
import statistics
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from scipy.sparse import coo_array, csgraph
from scipy.stats import kendalltau, rankdata

import hpckit as hk
from benchmarks.crowds import in_order, label, pool

OUTCOMES = ["left", "tie", "right"]


def pair_of(prompt):
    return tuple(sorted([int(prompt.left), int(prompt.right)]))


def best_by_the_paper(trials, labels, labeler, on_screen):
    """The pairs that may come next, by Table 3 and Section 4.2.1 in exact arithmetic."""
    cluster, size = trials["cluster"].values.tolist(), Counter(trials["cluster"].values.tolist())
    table = trials[[f"f{k}" for k in range(5)]].to_dataframe()
    features = ((table - table.min()) / (table.max() - table.min())).to_numpy()
    pairs = list(itertools.combinations(range(len(cluster)), 2))
    kind = {pair: tuple(sorted(cluster[item] for item in pair)) for pair in pairs}
    scores = {pair: [] for pair in pairs}
    for own in (own for own in labels if not own.check):
        first = min(pair_of(own), key=lambda item: (cluster[item], item))
        score = Fraction(OUTCOMES.index(own.winner), 2)
        scores[pair_of(own)].append(1 - score if int(own.left) == first else score)
    mine = {pair_of(own) for own in labels if own.labeler == labeler}
    seen = Counter(cluster[item] for item in set(itertools.chain(*mine)))
    alike = {own: [pair for pair in pairs if kind[pair] == own] for own in set(kind.values())}

    def variance(values):
        return float(statistics.pvariance(values)) if values else np.inf

    taken = {pair: len(scores[pair]) + on_screen.count(pair) for pair in pairs}
    discord = {own: variance([s for pair in alike[own] for s in scores[pair]]) for own in alike}
    metrics = [
        [-float(sum(Fraction(seen[c], size[c]) for c in kind[pair])) for pair in pairs],
        [-len(mine.intersection(alike[kind[pair]])) / len(alike[kind[pair]]) for pair in pairs],
        [
            sum(np.linalg.norm(features[a] - features[b], order) for order in (1, 2)) / 2
            for a, b in pairs
        ],
        [variance(scores[pair]) for pair in pairs],
        [discord[kind[pair]] for pair in pairs],
        [-taken[pair] for pair in pairs],
    ]
    rank = dict(zip(pairs, rankdata(metrics, "max", axis=1).sum(axis=0), strict=True))

    def least(candidates, key, slack=0):
        return [pair for pair in candidates if key(pair) <= min(map(key, candidates)) + slack]

    candidates, introducing = [pair for pair in pairs if pair not in mine], len(seen) < len(size)
    if introducing:
        candidates = least(candidates, lambda pair: sum(c in seen for c in kind[pair]))
    return least(least(candidates, taken.get, introducing), lambda pair: -rank[pair])


@pytest.mark.parametrize("seed", range(3))
def test_the_ranking_over_all_pairs_is_the_plain_one(seed):
    trials, random = pool(13, 5, seed), np.random.default_rng(seed)
    study, shown = hk.Labeling(trials, pairs=70, seed=seed), {}
    # With this many at work no pair is scarce, which the plain ranking knows nothing of.
    for idle in range(20):
        study._labeler(f"idle {idle}")
    for who in map(str, random.integers(9, size=260)):
        if who in shown:
            study.answer(who, shown.pop(who), random.choice(OUTCOMES))
        on_screen = [pair_of(own) for own in shown.values() if not own.check]
        shown[who] = study.prompt(who)
        assert shown[who].check or pair_of(shown[who]) in best_by_the_paper(
            trials, study.labels, who, on_screen
        )


@pytest.mark.parametrize("strategy", ["farpls", "baseline"])
@pytest.mark.parametrize(
    ("pace", "arrivals", "late"),
    [(0, 0, 0), (0.35, 0, 0), (1, 0, 0), (0.35, 3000, 0), (0.35, 1e7, 0), (0.35, 0, 0.3)],
)
def test_21_labelers_give_every_pair_five_labels(strategy, pace, arrivals, late):
    for seed in range(8):
        study = hk.Labeling(pool(30, seed=seed), strategy=strategy, seed=seed)
        labels = label(study, np.linspace(-2, 2, 30), 21, seed, pace, arrivals, late).labels
        counts = Counter(pair_of(own) for own in labels if not own.check)
        assert (len(labels), len(counts), min(counts.values())) == (21 * 115, 435, 5)
        assert len({(own.labeler, pair_of(own)) for own in labels}) == 21 * 105


@pytest.mark.parametrize("size", [30, 500])
@pytest.mark.parametrize("strategy", ["farpls", "baseline", "active"])
def test_checks_feedback_steps_and_sides(strategy, size):
    trials = pool(size)
    study, prompts, verdicts = hk.Labeling(trials, strategy=strategy), [], []
    while prompt := study.prompt("a"):
        prompts.append(prompt)
        lower_wins = "left" if int(prompt.left) < int(prompt.right) else "right"
        verdicts.append(
            study.answer("a", prompt, "tie" if prompt.number == 26 else lower_wins).consistent
        )
    checks = [own for own in prompts if own.check]
    assert [own.number - k for k, own in enumerate(checks)] == list(range(15, 106, 10))
    assert [verdicts[own.number] for own in checks] == [True, False] + [True] * 8
    assert [own.step for own in prompts[14:17]] + [prompts[-1].step, prompts[-1].steps] == [
        0,
        1,
        1,
        10,
        11,
    ]
    assert len(set(map(pair_of, checks))) == 10
    assert len(set(map(pair_of, prompts))) == 105
    for own in checks:
        assert (own.right, own.left) in [(p.left, p.right) for p in prompts[: own.number]]
    assert 35 < sum(int(own.left) < int(own.right) for own in prompts) < 80
    if strategy == "farpls":
        firsts = [item for own in prompts[: 5 if size == 30 else 6] for item in pair_of(own)]
        assert len(set(trials["cluster"].values[firsts])) == 6


def test_a_pair_on_a_screen_is_taken_until_its_lease_runs_out():
    study = hk.Labeling(pool(3, 1), strategy="baseline", lease_seconds=10)
    first, second, third = (study.prompt(who, 0) for who in "abc")
    assert len({pair_of(own) for own in (first, second, third)}) == 3
    assert (study.prompt("a", 9), study.prompt("c", 9)) == (first, third)
    assert pair_of(study.prompt("d", 11)) == pair_of(second)

    assert study.answer("b", second, "left") == study.answer("b", list(second[:3]), "right")
    assert [own.winner for own in study.labels] == ["left"]
    for who, prompt, winner in ("a", third, "left"), ("z", first, "left"), ("a", first, "both"):
        with pytest.raises(hk.HpckitError):
            study.answer(who, prompt, winner)


def test_a_study_is_taken_up_from_its_store(here):
    options, store = {"pairs": 6, "first_check": 2, "check_every": 2}, hk.LabelStore("labels.db")
    for _ in range(9):
        study = hk.Labeling(pool(4, 2), **options)
        study.restore(store.labels())
        prompts = {who: study.prompt(who) for who in ("a", 7)}
        for who, winner in ("a", "left"), (7, "left"), ("a", "tie"):
            store.add(study.answer(who, prompts[who], winner))
    assert study.prompt("a") is None
    assert store.labels() == [own._replace(consistent=None) for own in study.labels]
    with pytest.raises(hk.HpckitError, match="has another label"):
        store.add(study.labels[0]._replace(winner="tie"))
    assert Counter(pair_of(own) for own in study.labels if not own.check) == dict.fromkeys(
        itertools.combinations(range(4), 2), 2
    )
    result = hk.fit_preferences("labels.db")
    assert (result["comparisons"].sum(), result["consistency"].max()) == (24, 0)
    with pytest.raises(hk.HpckitError, match="does not follow this protocol"):
        hk.Labeling(pool(4, 2), pairs=3).restore(store.labels())


@pytest.mark.parametrize("strategy", ["farpls", "baseline", "active"])
def test_a_crowd_keeps_the_graph_connected_and_covers_the_pool(strategy):
    study = hk.Labeling(pool(2000), strategy=strategy, pairs=30, check_every=0)
    for quitter in range(50):
        study.prompt(f"quitter {quitter}")
    pairs = np.array(list(map(pair_of, label(study, np.zeros(2000), 200).labels)))
    for count in 5, 100, 1500, 6000:
        graph = coo_array((np.ones(count), tuple(pairs[:count].T)), (2000, 2000))
        assert len(set(csgraph.connected_components(graph)[1][pairs[:count].ravel()])) == 1
    degrees = np.bincount(pairs.ravel(), minlength=2000)
    assert degrees.min() >= 1
    assert strategy == "active" or np.percentile(degrees, 95) <= 10


def test_active_prompts_need_fewer_labels():
    def quality(strategy, labelers, seed):
        truth = 2 * np.random.default_rng(seed).normal(size=30)
        study = label(hk.Labeling(pool(30), strategy=strategy, seed=seed), truth, labelers, seed)
        return kendalltau(in_order(hk.fit_preferences(study.table(), intervals=False)), truth)[0]

    assert np.mean([quality("active", 14, s) - quality("baseline", 21, s) for s in range(15)]) > 0


def counts_of(study):
    """What the choice of pairs rests on, for a pool whose pairs are all listed."""
    people = [
        (person.shown.tolist(), person.done.tolist(), person.scores, sorted(person.unchecked))
        for _, person in sorted(study._labelers.items())
    ]
    pairs = [column.tolist() for column in study._pairs._all]
    return people, pairs, study._clusters.tallies.tolist(), study._working


@pytest.mark.parametrize("strategy", ["farpls", "baseline", "active"])
@pytest.mark.parametrize("size", [8, 130])
def test_an_answer_that_is_taken_back_leaves_no_trace(here, strategy, size):
    options = {"strategy": strategy, "pairs": 6, "first_check": 2, "check_every": 2}
    study, store = hk.Labeling(trials := pool(size), **options), hk.LabelStore("labels.db")
    for _, name in itertools.product(range(9), "abc"):
        store.add(study.answer(name, prompt := study.prompt(name), "left"))
        study.prompt(name)
        store.remove(study.take_back(name))
        assert study.prompt(name) == prompt
        store.add(study.answer(name, prompt, "tie"))
    assert [study.prompt(name) for name in "abc"] == [None] * 3
    assert [(given.winner, given.consistent) for given in study.labels if given.check] == [
        ("tie", True)
    ] * 9

    (replayed := hk.Labeling(trials, **options)).restore(store.labels())
    assert replayed.labels == study.labels
    if size == 8:
        assert counts_of(study) == counts_of(replayed)
    if strategy == "active":
        state, scores = study._model._state, []
        for row in state.newest:
            while row >= 0:
                row, _, doubled = state.links[row]
                scores.append(doubled)
        assert scores == [1] * 36, "two links for each tie, and none for an answer taken back"
    with pytest.raises(hk.HpckitError, match="no answer to take back"):
        study.take_back("nobody")


@pytest.mark.parametrize("strategy", ["farpls", "baseline", "active"])
@pytest.mark.parametrize(("size", "playable", "labels"), [(8, 5, 10), (130, 100, 150), (101, 4, 3)])
def test_what_is_passed_over_is_not_shown_again(strategy, size, playable, labels):
    study = hk.Labeling(trials := pool(size), strategy=strategy, pairs=150)
    damaged = set(map(str, range(playable, size)))
    for name in "ab":
        met = []
        while prompt := study.prompt(name):
            if unplayed := damaged & {prompt.left, prompt.right}:
                study.pass_over(name, unplayed)
                met += unplayed
            else:
                study.answer(name, prompt, "left")
        assert len(met) == len(set(met)) > 0
        assert sum(given.labeler == name and not given.check for given in study.labels) >= labels
    hk.Labeling(trials, strategy=strategy, pairs=150).restore(study.labels)
    with pytest.raises(hk.HpckitError, match="has no prompt"):
        study.pass_over("a", ["0"])
