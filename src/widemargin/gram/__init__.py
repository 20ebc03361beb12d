"""Kernel values over one training set. They are unsigned, so all its problems share them."""

import numpy as np

from widemargin.gram.cached import CachedGram
from widemargin.gram.factored import FactoredGram
from widemargin.gram.measured import MeasuredGram, Sharing, measure_table
from widemargin.gram.recomputed import TINY, Gram
from widemargin.gram.stored import StoredGram, all_values, is_worth_storing
from widemargin.kernels.external import MatrixPoints
from widemargin.kernels.loops import LINEAR
from widemargin.kernels.points import Points
from widemargin.kernels.vectors import VectorPoints
from widemargin.runtime.arrays import Indices
from widemargin.runtime.threads import Workers

__all__ = ["TINY", "Gram", "Sharing", "gram_for"]

# Storing a value in fresh memory and reading it back takes about this long.
_WORTH_CACHING_NS = 1.9


def gram_for(
    points: Points, workers: Workers, segments: Indices, room: int, search: Sharing | None = None
) -> Gram:
    """`segments` are the edges of the runs of points, such as classes, that make up problems."""
    if isinstance(points, VectorPoints) and points.formula is LINEAR:
        return FactoredGram(points, workers)
    if isinstance(points, MatrixPoints):
        return StoredGram(points, workers, points.data, points.rows)
    if points.cost_ns < _WORTH_CACHING_NS:
        return Gram(points, workers)
    if search is None and isinstance(points, VectorPoints) and is_worth_storing(points, room):
        n_points = len(points.store.norms)
        return StoredGram(points, workers, all_values(points, workers), np.arange(n_points))
    if search is not None:  # half of the room is for measures
        room //= 2
        if (
            isinstance(points, VectorPoints)
            and (table := measure_table(points, workers, search.memo, room)) is not None
        ):
            return MeasuredGram(points, workers, table)
        room //= search.n_grams
    return CachedGram(points, workers, segments, room)
