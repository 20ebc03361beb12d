"""A Gram matrix that holds all values among a few thousand points, for many problems on them.

Folds and values of C then need no working sets: SMO runs on the whole block.
"""

import numpy as np

from widemargin.gram.factored import FactoredGram
from widemargin.gram.recomputed import TINY, Gram
from widemargin.gram.rows import add_rows
from widemargin.runtime.arrays import Array, Floats, Indices, Precision

MOST_HELD = 4096


def is_worth_holding(gram: Gram, n_points: int) -> bool:
    has_rows = gram.points.precision is np.float32 and not isinstance(gram, FactoredGram)
    return has_rows and TINY < n_points <= MOST_HELD


class HeldGram(Gram):
    """Other points, and float64, are left to the whole Gram matrix."""

    def __init__(self, whole: Gram, members: Indices, matrix: Array) -> None:
        """`matrix` is the members' block. They rise."""
        self.points, self.workers = whole.points, whole.workers
        self.size, self.growth, self.n_held = whole.size, whole.growth, len(members)
        self.error_rate = whole.error_rate
        self._whole, self._members, self._matrix = whole, members, matrix
        self._places = np.arange(len(members))

    def block(self, index: Indices, precision: Precision) -> Array:
        if precision is np.float32 and len(index) == self.n_held:
            return self._matrix
        return self._whole.block(index, precision)

    def add_sums(
        self,
        targets: Indices,
        sources: Indices,
        weights: Floats,
        precision: Precision,
        sums: Floats,
    ) -> None:
        if precision is not np.float32 or 2 * len(targets) < self.n_held:
            self._whole.add_sums(targets, sources, weights, precision, sums)
            return
        is_all, rows = len(targets) == self.n_held, self._matrix.ravel()
        places = self._places if is_all else np.searchsorted(self._members, targets)
        offsets = np.searchsorted(self._members, sources) * self._matrix.shape[1]
        add_rows(rows, rows, offsets, weights, places, sums)
