"""A Gram matrix that has all its values: the user's precomputed ones, or those of wide data.

With about as many features as rows, most rows become support vectors. Computing half of the matrix
once, in float64, then costs less than all of it in float32 and the certificate's share again.
"""

import numpy as np

from widemargin.gram.recomputed import Gram
from widemargin.gram.rows import add_rows, gather_rows
from widemargin.kernels.loops import DOT, profile_rows
from widemargin.kernels.points import Points, new_block
from widemargin.kernels.vectors import VectorPoints
from widemargin.runtime.arrays import Array, Floats, Indices, Precision, read_only, spans
from widemargin.runtime.threads import Workers

_MOST_POINTS, _POINTS_PER_FEATURE = 8000, 4


def is_worth_storing(points: VectorPoints, room: int) -> bool:
    n_points, layout = len(points.store.norms), points.store.layout
    is_product = points.formula.measure == DOT and not layout.is_sparse
    is_wide = n_points <= min(_MOST_POINTS, _POINTS_PER_FEATURE * len(layout.centre))
    return is_product and is_wide and 8 * n_points**2 <= room


def all_values(points: VectorPoints, workers: Workers) -> Floats:
    """BLAS knows that the product is symmetric, and copes better with very long rows."""
    formula, norms = points.formula, points.store.norms
    everyone, matrix = np.arange(len(norms)), new_block(len(norms), len(norms), np.float64)
    values = points.store.rows(everyone, np.float64).values
    np.matmul(values, values.T, out=matrix[:, : len(norms)])

    def finish(tile: slice) -> None:
        for run in spans(tile.stop, 16, tile.start):
            lines = matrix[run, : len(norms)]
            lines *= formula.scale
            lines += formula.row_norm_scale * norms[run, None] + formula.column_norm_scale * norms
            profile_rows(formula, 1.0, matrix, everyone[run], everyone, matrix[run])

    workers.spread(finish, len(norms), 5.0 * len(norms))
    return matrix


class StoredGram(Gram):
    def __init__(self, points: Points, workers: Workers, matrix: Array, places: Indices) -> None:
        """Point p is line `places[p]` of the matrix, which is C-ordered."""
        super().__init__(points, workers)
        self._values, self._places = read_only(matrix.ravel()), places
        self._offsets = places * matrix.shape[1]

    def sum_ns(self, n_targets: int, n_sources: int) -> float:
        return n_targets * n_sources

    def _fill(self, targets: Indices, sources: Indices, precision: Precision, block: Array) -> None:
        offsets, places, columns = (
            self._offsets[targets],
            self._places[sources],
            np.arange(len(sources)),
        )
        block[:, len(sources) :] = 0
        self.workers.spread(
            lambda tile: gather_rows(self._values, offsets[tile], places, block[tile], columns),
            len(targets),
            4.0 * len(sources),
        )

    def add_sums(
        self,
        targets: Indices,
        sources: Indices,
        weights: Floats,
        precision: Precision,
        sums: Floats,
    ) -> None:
        order = np.argsort(self._places[targets], kind="stable")
        places, totals = self._places[targets[order]], np.zeros(len(targets))
        values, offsets = self._values, self._offsets[sources]
        self.workers.spread(
            lambda tile: add_rows(values, values, offsets, weights, places[tile], totals[tile]),
            len(places),
            len(sources),
        )
        sums[order] += totals
