"""Input that scikit-learn's checks would pass unchanged. They take longer than a small fit."""

from typing import Any

import numpy as np
from scipy import sparse

_ARRAYS = (np.ndarray, np.memmap)


def is_plain(values: Any, n_axes: int) -> bool:
    """A C-ordered array of finite floats, or a CSR matrix of them, that is not empty."""
    is_matrix = n_axes == 2 and type(values) in (sparse.csr_array, sparse.csr_matrix)
    if not (is_matrix or (type(values) in _ARRAYS and values.flags.c_contiguous)):
        return False
    if (
        values.ndim != n_axes
        or not all(values.shape)
        or values.dtype not in (np.float64, np.float32)
    ):
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.isfinite((values.data if is_matrix else values).sum()))


def are_plain_labels(y: Any) -> bool:
    return type(y) in _ARRAYS and y.ndim == 1 and y.dtype.kind in "biuU"
