"""A Gram matrix that computes each value whenever it is needed."""

import numpy as np

from widemargin.gram.rows import multiply_both_ways
from widemargin.kernels.points import Columns, Points, new_block, ns_per_value
from widemargin.runtime.arrays import Array, Floats, Indices, Precision, spans
from widemargin.runtime.lanes import padded
from widemargin.runtime.scratch import Scratch
from widemargin.runtime.threads import Workers

TINY = 128  # a problem of so few variables gains nothing from float32
_MOST_COLUMN_BYTES = 2**22
_MOST_COLUMNS = 2048
_MIRRORED_ROWS, _MIRRORED_COLUMNS = 128, 384
_LEAST_MIRRORED_NS = 2e6  # of the float32 values among points that are both targets and sources


class Gram:
    """Points are addressed by their numbers."""

    n_held = 0  # a block of so many points is at hand

    def __init__(self, points: Points, workers: Workers) -> None:
        self.points, self.workers = points, workers
        self.size, self.growth = points.rounding()
        self.error_rate = self.size * self.growth
        self._blocks, self._tiles = Scratch(), Scratch()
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
        if not len(targets):
            return
        if precision is np.float64 and self._is_worth_mirroring(min(len(targets), len(sources))):
            places = np.searchsorted(targets[:-1], sources)
            is_both = targets[places] == sources
            if self._is_worth_mirroring(int(is_both.sum())):
                both, own_weights, places = sources[is_both], weights[is_both], places[is_both]
                others = np.delete(np.arange(len(targets)), places)
                other_sums = np.zeros(len(others))
                self.add_sums(targets[others], both, own_weights, precision, other_sums)
                sums[others] += other_sums
                sums[places] += self._mirrored_sums(both, own_weights)
                sources, weights = sources[~is_both], weights[~is_both]
        for run in spans(len(sources), self._n_columns):
            self._add_columns(targets, sources[run], weights[run], precision, sums)

    def _is_worth_mirroring(self, n_points: int) -> bool:
        is_long = n_points**2 * self.points.cost_ns > _LEAST_MIRRORED_NS
        return (
            is_long
            and n_points > 1.5 * _MIRRORED_COLUMNS
            and self.points.cost_ns > self.points.column_cost / _MIRRORED_ROWS
        )

    def _mirrored_sums(self, index: Indices, weights: Floats) -> Floats:
        """K(index, index) @ weights in float64, from the values on one side of the diagonal."""
        sums = np.zeros(len(index))

        def add(tile: slice) -> Floats:
            block = self._tiles.matrix(tile.stop - tile.start, columns.n_columns, np.float64)
            self.points.fill(index[tile], columns, block)
            mirrored = weights[tile] * (tile.start >= run.stop)
            return multiply_both_ways(block, mirrored, weights[run], sums[tile])

        for run in spans(len(index), _MIRRORED_COLUMNS):
            columns = self.points.columns(index[run], np.float64)
            totals = self.workers.map(add, spans(len(index), _MIRRORED_ROWS, run.start))
            sums[run] += sum(totals)
        return sums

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
