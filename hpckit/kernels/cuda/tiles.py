"""Send a tile's series to the GPU and fetch its values, as twins of the CPU's kernels."""

import functools
import threading
from collections.abc import Callable

import numpy as np

from hpckit.errors import HpckitError
from hpckit.kernels import dtw, mmd
from hpckit.kernels.cuda.card import require_gpu, taken_stream
from hpckit.kernels.packing import Series, pack_blocks, pack_lanes
from hpckit.kernels.vector import empty_vectors, lane_count

TOLERANCES = {"float64": 1e-12, "float32": 1e-5}
_ALL, _TRIANGLE, _EACH_ITSELF = range(3)
_BLOCK, _MOST_THREADS = 128, 1 << 20
_CHECKED_SERIES, _CHECKED_STEPS = 2, 70

_checking, _checked = threading.Lock(), set[tuple]()


def _interleaved(series: Series, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The flat values, and where each series of `order` starts in them."""
    (values, offsets), lanes = series, lane_count(series[0].dtype)
    groups = np.pad(order, (0, -len(order) % lanes), "edge").reshape(-1, lanes)
    starts, sizes = (steps[groups] * values.shape[1] for steps in (offsets, np.diff(offsets)))
    bounds = np.append(0, sizes.max(axis=1).cumsum())
    packed = empty_vectors(int(bounds[-1]), values.dtype)
    for group in range(len(groups)):
        pack_lanes(values, starts[group], sizes[group], packed[bounds[group] : bounds[group + 1]])
    return packed.ravel(), (bounds[:-1, None] * lanes + np.arange(lanes)).ravel()[: len(order)]


def _swept(measure: str, window: int | None, x: Series, y: Series, pairing: int) -> np.ndarray:
    require_gpu()
    from numba import cuda

    from hpckit.kernels.cuda.sweeps import WARP, Form, sweep_kernel

    (dtype, channels), is_gaps = (x[0].dtype, x[0].shape[1]), measure == "gaps"
    form = Form.of(measure, window is not None, dtype, channels, lane_count(dtype))
    x_lengths, y_lengths = np.diff(x[1]), np.diff(y[1])
    x_order, y_order = (np.argsort(lengths, kind="stable") for lengths in (x_lengths, y_lengths))
    if is_gaps and pairing == _TRIANGLE:
        # A sum rounds by which series is the query, and that must be the same in any tiling.
        x_order = y_order = np.arange(len(x_lengths))
    blocks, block_offsets = pack_blocks(*x, form.rows)
    lanes, lane_starts = _interleaved(y, y_order)
    queries = np.column_stack(
        [block_offsets[x_order] * blocks[0].size, x_lengths[x_order], x_order]
    )
    others = np.column_stack([lane_starts, y_lengths[y_order], y_order])

    shape = len(queries), 1 if pairing == _EACH_ITSELF else len(others)
    pairs = -(-len(others) // WARP) * WARP * (1 if pairing == _EACH_ITSELF else len(queries))
    longest = 0 if is_gaps else int(y_lengths.max())
    radius = min(window or 0, int(max(x_lengths.max(), longest)))
    with taken_stream() as stream:
        room = stream.scratch_limit // (max(1, longest) * dtype.itemsize) // WARP * WARP
        threads = max(WARP, min(pairs, _MOST_THREADS, room))
        block = min(threads, _BLOCK)
        grid, handle = -(-threads // block), stream.handle
        last_rows = stream.scratch(max(1, grid * block * longest), dtype)
        out = cuda.device_array(shape, np.float64 if is_gaps else dtype, stream=handle)
        sent = [cuda.to_device(array, handle) for array in (blocks.ravel(), queries, lanes, others)]
        sweep_kernel(form)[grid, block, handle](
            *sent, channels, radius, pairing, last_rows, longest, out
        )
        values = out.copy_to_host(stream=handle)
        handle.synchronize()
    return values


def _costs(x: Series, y: Series | None, *, window: int | None, squared: bool) -> np.ndarray:
    # A warp has one query, so the larger side fills its threads.
    if y and len(y[1]) < len(x[1]):
        return _costs(y, x, window=window, squared=squared).T
    return _swept(
        "sqeuclidean" if squared else "euclidean", window, x, y or x, _ALL if y else _TRIANGLE
    )


def _mean_gaps(x: Series, y: Series | None) -> mmd.Gaps:
    within = [_swept("gaps", None, side, side, _EACH_ITSELF) for side in ([x, y] if y else [x])]
    return _swept("gaps", None, x, y or x, _ALL if y else _TRIANGLE), within[0], within[-1]


def _first_few(series: Series) -> Series:
    """Series of unequal lengths, long enough to span several strips."""
    values, offsets = series
    count = min(_CHECKED_SERIES, len(offsets) - 1)
    parts = [values[offsets[k] : offsets[k + 1]][: _CHECKED_STEPS - 9 * k] for k in range(count)]
    return np.concatenate(parts), np.cumsum([0, *map(len, parts)])


def _require_agreement(
    kind: tuple,
    on_gpu: Callable[..., np.ndarray],
    on_cpu: Callable[..., np.ndarray],
    x: Series,
    y: Series | None,
) -> None:
    """Compare the GPU with the CPU, before this process's first tile of each kind."""
    dtype = x[0].dtype.name
    with _checking:
        if (key := (*kind, dtype, x[0].shape[1])) in _checked:
            return
        few = _first_few(x), _first_few(y or x)
        found, expected = on_gpu(*few), on_cpu(*few)
        if not np.allclose(found, expected, TOLERANCES[dtype], np.finfo(dtype).tiny):
            raise HpckitError(
                f"The GPU gives {found.ravel().tolist()} where the CPU gives "
                f"{expected.ravel().tolist()}, so nothing of it is used. Use the device cpu, and "
                "report this with the output of nvidia-smi."
            )
        _checked.add(key)


def accumulated_costs(
    x: Series, y: Series | None, *, window: int | None, squared: bool
) -> np.ndarray:
    on_gpu, on_cpu = (
        functools.partial(costs, window=window, squared=squared)
        for costs in (_costs, dtw.accumulated_costs)
    )
    _require_agreement((window is None, squared), on_gpu, on_cpu, x, y)
    return on_gpu(x, y)


def mean_gaps(x: Series, y: Series | None) -> mmd.Gaps:
    _require_agreement(
        (), lambda *few: _mean_gaps(*few)[0], lambda *few: mmd.mean_gaps(*few)[0], x, y
    )
    return _mean_gaps(x, y)
