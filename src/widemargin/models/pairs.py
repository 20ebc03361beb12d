"""The coefficients of class pairs, in LIBSVM's packing and with a row for each pair.

Packed, a support vector has a coefficient for each other class, in the order of those classes.
Support vectors stand class by class.
"""

from typing import Any

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Array, Floats, Indices


def pair_number(first: Indices, second: Indices, n_classes: int) -> Indices:
    """Among (0, 1), (0, 2), ..., whichever class is named first."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * n_classes - low - 3) // 2 + high - 1


def packed(coefficients: Any, n_support: Array) -> Floats:
    n_classes, entries = len(n_support), coefficients.tocoo()
    own = np.repeat(np.arange(n_classes), n_support)[entries.col]
    first, second = (side[entries.row] for side in np.triu_indices(n_classes, 1))
    result = np.zeros((n_classes - 1, coefficients.shape[1]))
    result[np.where(own == first, second - 1, first), entries.col] = entries.data
    return result


def unpacked(dual_coef: Any, n_support: Array) -> Any:
    """A CSC matrix."""
    n_classes, entries = len(n_support), sparse.coo_array(dual_coef)
    own = np.repeat(np.arange(n_classes), n_support)[entries.col]
    pairs = pair_number(own, entries.row + (entries.row >= own), n_classes)
    shape = (n_classes * (n_classes - 1) // 2, entries.shape[1])
    return sparse.csc_array((entries.data, (pairs, entries.col)), shape=shape)
