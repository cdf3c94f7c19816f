"""Accept and refuse arrays as scikit-learn does, in the words that its users know."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.utils import check_array, column_or_1d

from hpckit.errors import HpckitError


class _ArrayError(HpckitError, TypeError):
    """scikit-learn expects a TypeError for some bad arrays, and a ValueError for others."""


def as_series(data: Any) -> Any:
    """Check a plain array. Datasets, tables, paths and lists are left to hpckit's readers."""
    data = _unwrapped(data)
    if type(data) is np.ndarray:
        is_ragged = data.ndim == 1 and data.dtype == object
        is_ordinary = data.ndim > 1 and data.size and data.dtype.kind in "biuf"
        if is_ragged or is_ordinary:
            return data
    elif not issparse(data):
        return data
    try:
        return check_array(data, allow_nd=True, ensure_all_finite=False, input_name="X")
    except (TypeError, ValueError) as error:
        raise _ArrayError(str(error)) from None


def as_stages(stages: Any) -> Any:
    if stages is None:
        raise HpckitError(
            "The classifier requires y to be passed, but the target y is None. Give a stage for "
            "each trajectory, or the name of a variable."
        )
    stages = _unwrapped(stages)
    is_column = isinstance(stages, np.ndarray) and stages.shape[1:] == (1,)
    return column_or_1d(stages, warn=True) if is_column else stages


def _unwrapped(values: Any) -> Any:
    """The array of an object that offers nothing else."""
    is_wrapper = hasattr(values, "__array__") and not isinstance(values, Iterable)
    return np.asarray(values) if is_wrapper else values
