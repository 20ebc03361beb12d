"""The coefficients of class pairs, in LIBSVM's packing and with a row for each pair.

Packed, a support vector has a coefficient for each other class, in the order of those classes.
Support vectors stand class by class.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Array, Floats, Indices, dense, read_only


@lru_cache(4)
def pairs_of(n_classes: int) -> tuple[Indices, ...]:
    """Each pair's first class, and each one's second."""
    return tuple(map(read_only, np.triu_indices(n_classes, 1)))


def pair_number(first: Indices, second: Indices, n_classes: int) -> Indices:
    """Among (0, 1), (0, 2), ..., whichever class is named first."""
    low, high = np.minimum(first, second), np.maximum(first, second)
    return low * (2 * n_classes - low - 3) // 2 + high - 1


class Entries(NamedTuple):
    """Coefficients, with a row for each problem. SciPy's matrices are slow to make."""

    row: Indices
    col: Indices
    data: Floats
    shape: tuple[int, int]

    def dense(self) -> Floats:
        result = np.zeros(self.shape)
        result[self.row, self.col] = self.data
        return result


def packed(entries: Any, n_support: Array) -> Floats:
    """From `Entries`, or a COO matrix."""
    n_classes = len(n_support)
    own = np.repeat(np.arange(n_classes), n_support)[entries.col]
    first, second = (side[entries.row] for side in pairs_of(n_classes))
    lines = np.where(own == first, second - 1, first)
    return Entries(lines, entries.col, entries.data, (n_classes - 1, entries.shape[1])).dense()


def by_vector(dual_coef: Any, n_support: Array | None = None) -> Any:
    """A CSC matrix with a row for each function. Given `n_support`, the input is packed."""
    lines = dense(dual_coef)
    (vectors, rows), (n_functions, n_vectors) = np.nonzero(lines.T), lines.shape
    values, starts = lines[rows, vectors], np.searchsorted(vectors, np.arange(n_vectors + 1))
    if n_support is not None:
        own = np.repeat(np.arange(n_classes := len(n_support)), n_support)[vectors]
        rows = pair_number(own, rows + (rows >= own), n_classes)
        n_functions = n_classes * (n_classes - 1) // 2
    return sparse.csc_array((values, np.ascontiguousarray(rows), starts), (n_functions, n_vectors))
