"""Kernel values over one training set. They are unsigned, so all its problems share them."""

from widemargin.gram.cached import CachedGram
from widemargin.gram.factored import FactoredGram
from widemargin.gram.recomputed import TINY, Gram
from widemargin.kernels.loops import LINEAR
from widemargin.kernels.points import Points
from widemargin.kernels.vectors import VectorPoints
from widemargin.runtime.arrays import Indices
from widemargin.runtime.memory import cache_bytes
from widemargin.runtime.threads import Workers

__all__ = ["TINY", "Gram", "gram_for"]

# Storing a value in fresh memory and reading it back takes about this long.
_WORTH_CACHING_NS = 1.9


def gram_for(points: Points, workers: Workers, segments: Indices, cache_size: float | str) -> Gram:
    """`segments` are the edges of the runs of points, such as classes, that make up problems."""
    if isinstance(points, VectorPoints) and points.formula == LINEAR:
        return FactoredGram(points, workers)
    if points.cost_ns < _WORTH_CACHING_NS:
        return Gram(points, workers)
    return CachedGram(points, workers, segments, cache_bytes(cache_size, workers.count))
