"""Variables of a result that are costly and seldom wanted, so are computed when first read."""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr
from xarray.core import indexing


class _Deferred(xr.backends.BackendArray):
    """Follows xarray's guide "How to add a new backend", under "How to support lazy loading"."""

    def __init__(self, compute: Callable[[], np.ndarray], shape: tuple[int, ...]) -> None:
        self._values: np.ndarray | Callable[[], np.ndarray] = compute
        self.shape = shape
        self.dtype = np.dtype(np.float64)

    def _computed(self) -> np.ndarray:
        if callable(values := self._values):
            values = self._values = values()
        return values

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(
            key, self.shape, support, self._computed().__getitem__
        )


def deferred(sizes: Mapping[str, int], compute: Callable[[], np.ndarray]) -> xr.Variable:
    """A float64 variable. `compute` must pickle, and hold its inputs, which no one may change."""
    array = _Deferred(compute, tuple(sizes.values()))
    return xr.Variable(tuple(sizes), indexing.LazilyIndexedArray(array))
