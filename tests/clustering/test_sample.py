import re
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

import hpckit as hk
from benchmarks.robots import POOL
from hpckit.clustering.sampling import places


@given(sizes=st.lists(st.integers(1, 60), min_size=1, max_size=8), share=st.floats(0, 1))
def test_places_cover_every_cluster_and_follow_their_sizes(sizes, share):
    sizes = np.array(sizes)
    n = len(sizes) + round(share * (sizes.sum() - len(sizes)))
    given = places(sizes, n)
    assert given.sum() == n
    assert ((given >= 1) & (given <= sizes)).all()
    assert not (np.greater.outer(sizes, sizes) & np.less.outer(given, given)).any()
    assert places(sizes * 4, sizes.sum()).tolist() == sizes.tolist()


@pytest.fixture(scope="module")
def whole():
    random = np.random.default_rng(0)
    kind = np.r_[0, random.choice([1, 2, 3], 635, p=[0.1, 0.3, 0.6])]
    features = {f"f{k}": random.lognormal(size=636) + kind * (k < 2) for k in range(8)}
    return hk.from_arrays(np.arange(636.0)[:, None], kind=kind.astype(str), **features)


def test_it_matches_the_whole_better_than_uniform_samples_do(whole):
    def distance(sample):
        return np.mean([ks_2samp(sample[f"f{k}"], whole[f"f{k}"]).statistic for k in range(8)])

    random = np.random.default_rng(0)
    uniform = [distance(hk.select(whole, random.choice(636, 30, replace=False))) for _ in range(30)]
    for seed in range(3):
        sample = hk.sample(whole, 30, clusters="kind", seed=seed)
        assert (set(sample["cluster"].values), sample.sizes["trajectory"]) == (set("0123"), 30)
        assert distance(sample) < min(*uniform, 0.6 * np.mean(uniform))
        match = sample.attrs["sample"]["match"].values()
        assert np.mean([own["sample"] for own in match]) == pytest.approx(distance(sample))
        assert np.mean([own["uniform"] for own in match]) == pytest.approx(
            np.mean(uniform), rel=0.1
        )


def test_the_seed_decides_and_the_steps_come_along(whole):
    first = hk.sample(whole, 20)
    xr.testing.assert_identical(first, hk.sample(whole, 20))
    assert not first.equals(hk.sample(whole, 20, seed=1))
    assert first["signal"].values.ravel().tolist() == list(map(float, first["trajectory"].values))
    assert hk.sample(whole, 636).equals(whole)


def test_clusters_are_matched_by_id(whole):
    clusters = hk.cluster(hk.select(whole, slice(None, None, -1)), 3)
    sample = hk.sample(whole, 9, clusters=clusters)
    assert sample["cluster"].equals(clusters["cluster"].sel(trajectory=sample["trajectory"]))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 3, "clusters": "kind"}, "must cover the 4 cluster"),
        ({"n": 637}, "only 636"),
        ({"n": 9, "balance": "kind"}, "no numeric variable 'kind'"),
        ({"n": 9, "clusters": [0, 1]}, "one value for each"),
    ],
)
def test_mistakes(whole, options, message):
    with pytest.raises(hk.HpckitError, match=message):
        hk.sample(whole, **options)


def test_from_episodes_to_a_pool_and_its_report(here, cli, cli_error):
    cli("features", POOL, "-o", "f.zarr")
    cli("cluster", "f.zarr", "-o", "c.zarr")
    assert "--clusters c.zarr" in cli_error("sample", "c.zarr", "-n", 10, "-o", "p.zarr")
    match = cli("sample", "f.zarr", "--clusters", "c.zarr", "-n", 10, "-o", "p.zarr")[
        "mean_ks_distance"
    ]
    assert match["sample"] < match["uniform"]
    cli("report", "c.zarr", "p.zarr", "-o", "r.html")
    assert re.findall(r'data-file="(.*?)"', Path("r.html").read_text()) == [
        *(
            f"c-{name}"
            for name in ("overview", "silhouettes", "profiles", "channel-shares", "medoids")
        ),
        "p-sample",
        "p-channels",
    ]


def test_neither_another_datasets_clusters_nor_the_source_as_output(here, cli_error):
    first, second = np.random.default_rng(0).normal(size=(2, 9, 4))
    with pytest.raises(hk.HpckitError, match="of other data"):
        hk.sample(second, 3, clusters=hk.cluster(first, 2))
    hk.write(first, "x.zarr")
    assert "would be lost" in cli_error("sample", "x.zarr", "-n", 2, "-o", "x.zarr", "--overwrite")
