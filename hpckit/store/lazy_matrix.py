"""A stored matrix as xarray data that is read, and checked, as it is indexed."""

import numpy as np
import xarray as xr
from xarray.core import indexing

from hpckit.store.arrays import StoredArray

_BOOKKEEPING = "row_digest", "col_digest"
"""These stay in the store, so that a matrix is the same with and without one."""


class _Tiles(xr.backends.BackendArray):
    """xarray's own zarr backend would read a lost tile as NaN, and a replaced store as this one."""

    def __init__(self, array: StoredArray) -> None:
        self.array, self.shape, self.dtype = array, array.zarr.shape, array.zarr.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self.array.__getitem__)


def lazy_variable(array: StoredArray) -> xr.Variable:
    data = indexing.CopyOnWriteArray(indexing.LazilyIndexedArray(_Tiles(array)))  # type: ignore[arg-type]
    attrs = {name: value for name, value in array.zarr.attrs.items() if name not in _BOOKKEEPING}
    return xr.Variable(array.dimensions, data, attrs)
