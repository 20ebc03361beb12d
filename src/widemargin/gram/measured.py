"""A Gram matrix that reads its distances or dot products from a table, which all gammas share."""

from collections.abc import Hashable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from widemargin.gram.recomputed import Gram
from widemargin.gram.rows import add_rows
from widemargin.kernels.loops import POWER, Formula, profile_rows
from widemargin.kernels.vectors import VectorPoints
from widemargin.runtime.arrays import Array, Floats, Indices, Precision, spans
from widemargin.runtime.threads import Workers

_VALUE_NS = 1.0
_TILE_ROWS, _TILE_COLUMNS = 32, 4096


class Sharing(NamedTuple):
    """Among the Gram matrices of a search."""

    memo: dict[Hashable, Any]
    n_grams: int  # that exist at once


def measure_table(
    points: VectorPoints, workers: Workers, memo: dict[Hashable, Any], room: int
) -> Array | None:
    """The points' measures at gamma = 1 in float32, if the memo has them or has room for them."""
    formula, n_points = points.formula, len(points.store.norms)
    if not formula.gamma or points.precision is not np.float32:
        return None
    scales = (formula.scale, formula.row_norm_scale, formula.column_norm_scale)
    scale, *norm_scales = (each / formula.gamma for each in scales)
    unit = Formula(formula.measure, POWER, scale, 0.0, 1, *norm_scales)
    tables, key = memo.setdefault("measures", {}), (id(points.store), unit)
    if key not in tables and (len(tables) + 1) * 4 * n_points**2 <= room:
        tables[key] = Gram(VectorPoints(unit, points.store), workers).own_block(np.arange(n_points))
    return tables.get(key)


class MeasuredGram(Gram):
    """Float64 values are still computed from the points."""

    points: VectorPoints

    def __init__(self, points: VectorPoints, workers: Workers, table: Array) -> None:
        super().__init__(points, workers)
        self._read = partial(profile_rows, points.formula, points.formula.gamma, table)

    def _fill(self, targets: Indices, sources: Indices, precision: Precision, block: Array) -> None:
        if precision is not np.float32:
            super()._fill(targets, sources, precision, block)
            return
        self.workers.spread(
            lambda tile: self._read(targets[tile], sources, block[tile]),
            len(targets),
            2 * _VALUE_NS * len(sources),
        )

    def _add_columns(
        self,
        targets: Indices,
        sources: Indices,
        weights: Floats,
        precision: Precision,
        sums: Floats,
    ) -> None:
        if precision is not np.float32:
            super()._add_columns(targets, sources, weights, precision, sums)
            return

        def add(share: slice) -> None:
            for tile in spans(share.stop, _TILE_COLUMNS, share.start):
                places = np.arange(tile.stop - tile.start)
                block = self._tiles.matrix(_TILE_ROWS, len(places), precision)
                flat, offsets = block.ravel(), np.arange(len(block)) * block.shape[1]
                for run in spans(len(sources), len(block)):
                    self._read(sources[run], targets[tile], block)
                    add_rows(
                        flat,
                        flat,
                        offsets[: run.stop - run.start],
                        weights[run],
                        places,
                        sums[tile],
                    )

        self.workers.spread(add, len(targets), _VALUE_NS * len(sources))
