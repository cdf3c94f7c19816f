import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hpckit as hk
from hpckit.distances.dtw import Dtw
from hpckit.distances.metrics.dtw import DtwMetric
from hpckit.distances.tiling import Tiling
from hpckit.store import capacity
from hpckit.store.trajectories import Trajectories


def unread(lengths, channels=8):
    return Trajectories.end_to_end(range(len(lengths)), lengths, range(channels), None)


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 12), st.booleans())
def test_tasks_cover_every_tile_once(rows, columns, edge, symmetric):
    tiling = Tiling((rows, rows if symmetric else columns), (edge, edge), symmetric)
    grid = np.arange(np.prod(tiling.grid)).reshape(tiling.grid)
    blocks = [tiling.block(index) for index in range(len(tiling))]
    assert [grid[block] for block in blocks] == tiling.by_task(grid).tolist()
    covered = np.zeros(tiling.shape, int)
    for block in blocks:
        covered[tiling.slices(block)] += 1
    assert (covered[np.tri(*tiling.shape, dtype=bool)] == 1).all()
    assert symmetric or covered.all()


@pytest.mark.parametrize("count", [65_537, 1_000_000])
def test_indices_do_not_overflow(count):
    pairs = Tiling((count, count), (1, 1), True)
    assert len(pairs) == count * (count + 1) // 2
    assert pairs.block(len(pairs) - 1) == (count - 1, count - 1)
    assert pairs.block(len(pairs) - count - 1) == (count - 2, count - 2)

    side, measure = unread(np.full(count, 160)), Dtw(DtwMetric(), None)
    tiling = Tiling.plan(measure, side, None, 1000)
    assert len(tiling) <= 260_000
    rows, _ = tiling.slices(tiling.block(len(tiling) - 1))
    assert side.take(rows).ids[-1] == str(count - 1)
    costs = tiling.costs(measure, side, None)
    assert costs.sum() == pytest.approx(measure.workloads(side).sum() ** 2 / 2)


def test_a_run_of_long_trajectories_shrinks_the_tiles_to_fit_in_memory():
    side = unread([10] * 5000 + [100_000] * 20)
    measure = Dtw(DtwMetric(window=1), None)
    edge = Tiling.plan(measure, side, None, 1).tile[0]
    assert np.add.reduceat(measure.footprints(side), np.arange(0, len(side), edge)).max() < 150e6


def test_a_matrix_that_cannot_fit_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(capacity, "free_disk", lambda path: 10**12)
    unreadable = np.full((1_000_000, 1), np.nan)
    with pytest.raises(hk.HpckitError, match=r"8\.0 TB of memory.*sample.*neighbors"):
        hk.dtw_matrix(unreadable)
    with pytest.raises(hk.HpckitError, match=r"8\.0 TB on disk.*sample.*neighbors"):
        hk.dtw_matrix(unreadable, out=tmp_path / "d.zarr")
    assert not list(tmp_path.iterdir())
