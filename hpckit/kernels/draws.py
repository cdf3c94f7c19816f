"""Random numbers that are a function of a key and a counter.

Each participant and flight has a stream of its own that costs nothing to start, so a draw cannot
depend on what else is simulated. The mixing is SplitMix64's (Steele, Lea and Flood 2014).
"""

import math

import numpy as np

from hpckit.kernels.compiler import inlined, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_FIRST, _SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_FIELD = np.uint64(0x3FF)


@inlined
def bits(key: int, counter: int) -> np.uint64:
    z = np.uint64(key) + np.uint64(counter + 1) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * _FIRST
    z = (z ^ (z >> np.uint64(27))) * _SECOND
    return z ^ (z >> np.uint64(31))


@inlined
def uniform(key: int, counter: int) -> float:
    """A uniform number strictly between 0 and 1."""
    return (np.int64(bits(key, counter) >> np.uint64(12)) + 0.5) * 2.0**-52


@inlined
def bell(word: np.uint64, half: int) -> float:
    """Mean 0 and variance 1, from either half of a word: the sum of three uniform numbers."""
    word >>= np.uint64(32 * half)
    total = (word & _FIELD) + (word >> np.uint64(10) & _FIELD) + (word >> np.uint64(20) & _FIELD)
    return (np.int64(total) - 1534.5) / 512


def child_keys(keys: np.ndarray, numbers: np.ndarray | int) -> np.ndarray:
    """The key of each numbered stream under each key. The two broadcast to one dimension."""
    keys, numbers = (np.array(a) for a in np.broadcast_arrays(keys, numbers))
    _derive(keys, numbers)
    return keys


@kernel
def _derive(keys: np.ndarray, numbers: np.ndarray) -> None:
    for k in range(len(keys)):
        keys[k] = bits(keys[k], numbers[k])


def normals(keys: np.ndarray, count: int) -> np.ndarray:
    """Return standard normal numbers (key, count)."""
    out = np.empty((len(keys), count + count % 2))
    _fill_normals(keys, out)
    return out[:, :count]


@kernel
def _fill_normals(keys: np.ndarray, out: np.ndarray) -> None:
    for k in range(len(keys)):
        for j in range(0, out.shape[1], 2):
            radius = math.sqrt(-2 * math.log(uniform(keys[k], j)))
            angle = 2 * math.pi * uniform(keys[k], j + 1)
            out[k, j], out[k, j + 1] = radius * math.cos(angle), radius * math.sin(angle)
