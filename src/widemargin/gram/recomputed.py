"""A Gram matrix that computes each value whenever it is needed."""

import numpy as np

from widemargin.kernels.points import Columns, Points, new_block, ns_per_value
from widemargin.runtime.arrays import Array, Floats, Indices, Precision, spans
from widemargin.runtime.lanes import padded
from widemargin.runtime.scratch import Scratch
from widemargin.runtime.threads import Workers

TINY = 128  # a problem of so few variables gains nothing from float32
_MOST_COLUMN_BYTES = 2**22
_MOST_COLUMNS = 2048


class Gram:
    """Points are addressed by their numbers."""

    n_held = 0  # a block of so many points is at hand

    def __init__(self, points: Points, workers: Workers) -> None:
        self.points, self.workers = points, workers
        self.size, self.growth = points.rounding()
        self.error_rate = self.size * self.growth
        self._blocks = Scratch()
        self._n_columns = min(_MOST_COLUMNS, padded(1 + _MOST_COLUMN_BYTES // points.point_bytes))

    def _row_ns(self, columns: Columns) -> float:
        return ns_per_value(self.points, columns.precision) * padded(columns.n_columns)

    def sum_ns(self, n_targets: int, n_sources: int) -> float:
        """About how long `add_sums` takes."""
        return n_targets * n_sources * self.points.cost_ns

    def _fill(self, targets: Indices, sources: Indices, precision: Precision, block: Array) -> None:
        columns = self.points.columns(sources, precision)
        self.workers.spread(
            lambda tile: self.points.fill(targets[tile], columns, block[tile]),
            len(targets),
            self._row_ns(columns),
            multiple=4,
        )

    def own_block(self, index: Indices, precision: Precision = np.float32) -> Array:
        """K(index, index), to keep."""
        block = new_block(len(index), len(index), precision)
        self._fill(index, index, precision, block)
        return block

    def block(self, index: Indices, precision: Precision) -> Array:
        """K(index, index), with rows padded to whole lanes. A thread's next block overwrites it."""
        block = self._blocks.matrix(len(index), len(index), precision)
        self._fill(index, index, precision, block)
        return block

    def add_sums(
        self,
        targets: Indices,
        sources: Indices,
        weights: Floats,
        precision: Precision,
        sums: Floats,
    ) -> None:
        """sums += K(targets, sources) @ weights. The targets rise."""
        for run in spans(len(sources), self._n_columns):
            self._add_columns(targets, sources[run], weights[run], precision, sums)

    def _add_columns(
        self,
        targets: Indices,
        sources: Indices,
        weights: Floats,
        precision: Precision,
        sums: Floats,
    ) -> None:
        columns = self.points.columns(sources, precision)
        self.workers.spread(
            lambda tile: self.points.add_sums(targets[tile], columns, weights, sums[tile]),
            len(targets),
            self._row_ns(columns),
            multiple=4,
        )

    def precision_for(self, n_points: int) -> Precision:
        return np.float64 if n_points <= TINY else self.points.precision
