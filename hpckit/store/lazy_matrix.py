"""A stored matrix as xarray data that is read, and checked, as it is indexed."""

from typing import Any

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


class _Backend(xr.backends.BackendEntrypoint):
    """Through a backend, xarray copies the values into memory before anyone writes to them."""

    def open_dataset(self, array: Any, *, drop_variables: Any = None) -> xr.Dataset:
        attrs = {key: value for key, value in array.zarr.attrs.items() if key not in _BOOKKEEPING}
        data = indexing.LazilyIndexedArray(_Tiles(array))
        return xr.Dataset({"values": (array.dimensions, data, attrs)})


def lazy_variable(array: StoredArray) -> xr.Variable:
    return xr.open_dataset(array, engine=_Backend, cache=False).variables["values"]  # type: ignore[arg-type]
