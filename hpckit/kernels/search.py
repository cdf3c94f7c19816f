"""The exact nearest series under DTW, without most of the work of a matrix.

A query is first compared with the series that have the least lower bounds, which sets a limit on
the cost. The others whose bounds are within that limit follow in batches, and may be abandoned.
"""

import functools
from collections.abc import Callable

import numpy as np

from hpckit.kernels import bounds
from hpckit.kernels.compiler import kernel
from hpckit.kernels.dtw import band, block_rows, widest_strip
from hpckit.kernels.packing import pack_blocks
from hpckit.kernels.race import Batch, Rule, Set, limit, race_kernel
from hpckit.kernels.shortlist import NOBODY, no_neighbors, offer
from hpckit.kernels.vector import (
    empty_vectors,
    lane_count,
    vectors,
)

_BATCH_GROUPS = 8
_STRIPS = 10
# The work, counted in cells, of bounding a segment and of testing a series against the limit.
_BOUNDING_WORK, _SIFTING_WORK = 3, 4


def nearest(
    x: tuple[np.ndarray, np.ndarray],
    y: tuple[np.ndarray, np.ndarray],
    numbers: tuple[np.ndarray, np.ndarray],
    k: int,
    *,
    window: int | None,
    squared: bool,
    normalize: bool,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the distances and numbers (query, rank), and the work as a share of a matrix's.

    `x` and `y` are (values, offsets) of one dtype, and `numbers` names the series of each.
    """
    channels, dtype, lanes = y[0].shape[1], y[0].dtype, lane_count(y[0].dtype)
    x_lengths, y_lengths = np.diff(x[1]), np.diff(y[1])
    longest, typical = int(max(x_lengths.max(), y_lengths.max())), int(y_lengths.mean())
    radius = longest if window is None else min(window, longest)
    rows = block_rows(x_lengths, y_lengths, radius)
    segment = max(2, min(radius // 4, typical // 16, 64))
    strip = -(-min(max(16, typical // _STRIPS), widest_strip(channels)) // segment) * segment
    rounding = 4 * (longest + channels + segment) * float(np.finfo(dtype).eps)

    order = np.argsort(y_lengths, kind="stable")
    others = Set(y[0], y[1][order], y_lengths[order], numbers[1][order])
    means, firsts = bounds.segment_means(y[0], others.starts, others.lengths, segment)
    height = int(x_lengths.max()) + rows
    batch = Batch(
        np.empty(_BATCH_GROUPS * lanes, np.int64),
        np.empty((2, lanes), np.int64),
        empty_vectors(2, dtype),
        empty_vectors(strip * channels, dtype),
        empty_vectors(strip, dtype),
        empty_vectors(_BATCH_GROUPS * height, dtype).reshape(_BATCH_GROUPS, height, lanes),
        empty_vectors(0 if window is None else 2 * (longest + rows), dtype),
    )
    distances, indices = no_neighbors(len(x_lengths), k, dtype)
    work = _search_kernel(rows, lanes, channels == 1, squared, window is not None)(
        Set(x[0], x[1][:-1], x_lengths, numbers[0]),
        *pack_blocks(*x, rows),
        others,
        Rule(radius, normalize, segment, strip, rounding),
        batch,
        means,
        firsts,
        empty_vectors(int(firsts[-1]), dtype),
        np.empty((2, longest // segment + 1, 2 * channels), dtype),
        np.empty(len(order) + len(batch.members)),
        distances,
        indices,
    )
    return distances, indices, work


@functools.cache
def _search_kernel(
    rows: int, lanes: int, univariate: bool, squared: bool, banded: bool
) -> Callable[..., float]:
    race = race_kernel(rows, lanes, univariate, squared, banded)

    @kernel
    def search(
        x: Set,
        x_blocks: np.ndarray,
        block_starts: np.ndarray,
        y: Set,
        rule: Rule,
        batch: Batch,
        means: np.ndarray,
        firsts: np.ndarray,
        tails: np.ndarray,
        boxes: np.ndarray,
        scratch: np.ndarray,
        distances: np.ndarray,
        indices: np.ndarray,
    ) -> float:
        count, members = len(y.lengths), batch.members
        seeds = min(len(members), -(-distances.shape[1] // lanes) * lanes)
        least, seed_bounds = scratch[:count], scratch[count : count + seeds]
        work = matrix_work = 0.0
        for query in range(len(x.lengths)):
            n, best, found = x.lengths[query], distances[query], indices[query]
            steps = x.values[x.starts[query] : x.starts[query] + n]
            cells = _bound_all(steps, y, rule, means, firsts, boxes, batch, squared, tails, least)
            work += _BOUNDING_WORK * firsts[-1] + _SIFTING_WORK * count
            matrix_work += cells

            for k in range(seeds):
                seed_bounds[k], members[k] = np.inf, NOBODY
            for b in range(count):
                if y.numbers[b] == x.numbers[query]:
                    least[b] = np.nan
                elif least[b] <= seed_bounds[-1]:
                    offer(seed_bounds, members[:seeds], least[b], b)
            size = 0
            while size < seeds and members[size] != NOBODY:
                least[members[size]], size = np.nan, size + 1

            # Series whose bounds are below half the limit go first, as they may lower it.
            scanned = 0
            while size:
                blocks = x_blocks[block_starts[query] :]
                work += race(blocks, n, y, size, rule, batch, firsts, tails, best, found)
                size = 0
                while size < len(members) and scanned < 2 * count:
                    b, share = (scanned, 0.5) if scanned < count else (scanned - count, 1.0)
                    if least[b] <= share * limit(best[-1], max(n, y.lengths[b]), rule, squared):
                        members[size], least[b], size = b, np.nan, size + 1
                    scanned += 1
        return work / matrix_work

    return search


@kernel
def _bound_all(
    query: np.ndarray,
    y: Set,
    rule: Rule,
    means: np.ndarray,
    firsts: np.ndarray,
    boxes: np.ndarray,
    batch: Batch,
    squared: bool,
    tails: np.ndarray,
    least: np.ndarray,
) -> float:
    """Fill the `tails` and the `least` cost of every series. Return a matrix row's vector cells."""
    n, size, lanes = len(query), rule.segment, tails.shape[1]
    query_boxes, joined = boxes[0, : -(-n // size)], boxes[1]
    reach, covered, cells = (-1, -1), 0, 0.0
    bounds.segment_boxes(query, size, rule.rounding, query_boxes)
    for group in range(len(firsts) - 1):
        first, stop = group * lanes, min(len(least), (group + 1) * lanes)
        m = y.lengths[stop - 1]
        below = min(n, band(n, y.lengths[first], rule.window)[0])
        above = min(y.lengths[-1], band(n, m, rule.window)[1])
        if reach != (-(-below // size), -(-above // size)) or m > covered:
            reach, covered = (-(-below // size), -(-above // size)), min(2 * m, y.lengths[-1])
            bounds.band_boxes(query_boxes, reach[0], reach[1], joined[: covered // size + 1])
        for b in range(first, stop):
            batch.lanes[0, b - first] = y.lengths[b]
        lengths, span = vectors(batch.lanes)[0], (firsts[group], firsts[group + 1])
        bounds.fill_tails(means, span[0], span[1], lengths, size, query[-1], joined, squared, tails)
        for b in range(first, stop):
            least[b] = tails[span[0], b - first]
        outside = max(0, n - below - 4) ** 2 + max(0, m - above - 4) ** 2
        cells += n * m - outside / 2
    return cells
