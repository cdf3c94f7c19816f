"""The one GPU that this process works on, and the streams that its threads take turns on."""

import contextlib
import dataclasses
import functools
import importlib.util
import os
import queue
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Any

from hpckit.errors import HpckitError, missing_extra

WORKER_NUMBER = "HPCKIT_WORKER_NUMBER"
"""Local workers are numbered in this variable, so that each takes another GPU."""
# While one stream computes, one can send the next tile and one fetch the last.
_STREAMS = 3
_SCRATCH_SHARE, _MOST_SCRATCH_BYTES = 1 / 12, 8 << 30
_opening, _per_thread = threading.Lock(), threading.local()


@dataclasses.dataclass
class Stream:
    handle: Any
    scratch_limit: int
    """In bytes."""
    _scratch: Any = None

    def scratch(self, size: int, dtype: Any) -> Any:
        """Kept from tile to tile, since freeing memory stops all streams."""
        from numba import cuda

        if self._scratch is None or self._scratch.size < size or self._scratch.dtype != dtype:
            self._scratch = None
            self._scratch = cuda.device_array(size, dtype, stream=self.handle)
        return self._scratch


@functools.cache
def _opened() -> tuple[Callable[[], Any], "queue.LifoQueue[Stream]"]:
    if not importlib.util.find_spec("numba_cuda"):
        raise missing_extra("The device cuda", "cuda")
    from numba import cuda

    if not cuda.is_available():
        raise HpckitError(
            f"The device is cuda, and {socket.gethostname()} has no NVIDIA GPU that this process "
            "can use. Check that nvidia-smi shows CUDA 13 or later, and CUDA_VISIBLE_DEVICES, or "
            "on SLURM, set `gpus: 1` in the profile. To work without one, use the device cpu."
        )
    # Numba warns of launches with few blocks, which small tiles and the first check need.
    cuda.config.CUDA_LOW_OCCUPANCY_WARNINGS = 0
    number = int(os.environ.get(WORKER_NUMBER, 0)) % len(cuda.gpus)
    cuda.select_device(number)
    room = min(cuda.current_context().get_memory_info().free * _SCRATCH_SHARE, _MOST_SCRATCH_BYTES)
    streams: queue.LifoQueue[Stream] = queue.LifoQueue()
    # The simulator keeps a launch's state in globals.
    for _ in range(1 if cuda.config.ENABLE_CUDASIM else _STREAMS):
        streams.put(Stream(cuda.stream(), int(room)))
    return functools.partial(cuda.select_device, number), streams


@contextlib.contextmanager
def taken_stream() -> Iterator[Stream]:
    with _opening:
        select, streams = _opened()
    if not hasattr(_per_thread, "gpu"):
        _per_thread.gpu = select()
    stream = streams.get()
    try:
        yield stream
    finally:
        streams.put(stream)


def require_gpu(_task: int = 0) -> None:
    with taken_stream():
        pass
