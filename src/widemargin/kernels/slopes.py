"""The gradient of a `Formula`, by the chain rule: the profile's slope times the measure's."""

import numpy as np
from scipy import sparse

from widemargin.kernels.loops import (
    DECAY,
    DOT,
    L1_DISTANCE,
    MINIMUM,
    SQUARED_DISTANCE,
    TANH,
    Formula,
)
from widemargin.runtime.arrays import Data, Floats, dense, spans

_TILE_VALUES = 2**20


def _term_slopes(measure: int, x: Floats, vectors: Floats) -> Floats:
    """At a kink, the mean of the slopes on its two sides."""
    if measure == L1_DISTANCE:
        return np.sign(x - vectors)
    if measure == MINIMUM:
        return (1 - np.sign(x - vectors)) / 2 * (vectors > 0)
    return np.square(vectors / np.maximum(x + vectors, 1e-300))


def formula_gradient(
    formula: Formula, X: Floats, vectors: Data, values: Floats, weights: Floats
) -> Floats:
    """As `Kernel.gradient`. `values` is K(X, vectors)."""
    if formula.profile == DECAY:
        weights = -values * weights
    elif formula.profile == TANH:
        weights = (1 - values**2) * weights
    elif formula.degree != 1:
        arguments = formula.scale * (X @ vectors.T) + formula.shift
        weights = formula.degree * arguments ** max(formula.degree - 1, 0) * weights
    weights = np.broadcast_to(weights, values.shape)
    totals = weights.sum(axis=1, keepdims=True)
    if formula.measure == DOT:
        return formula.scale * (weights @ vectors)
    if formula.measure == SQUARED_DISTANCE:
        if not sparse.issparse(vectors):  # an offset would cost digits
            X, vectors = X - vectors[0], vectors - vectors[0]
        return 2 * formula.scale * (totals * X - weights @ vectors)
    result, used = np.zeros(X.shape), np.flatnonzero(X.any(axis=0))
    if len(used) < X.shape[1]:  # where all rows are zero, they have the same slopes
        at_zero = sparse.csr_array(vectors, copy=True)
        at_zero.data = _term_slopes(formula.measure, np.zeros(1), at_zero.data)
        result += weights @ at_zero
        result[:, used] = 0
    for tile in spans(vectors.shape[0], 1 + _TILE_VALUES // (len(used) + 1)):
        some = dense(vectors[tile][:, used])
        for row, x in enumerate(X[:, used]):
            result[row, used] += weights[row, tile] @ _term_slopes(formula.measure, x, some)
    return formula.scale * result + formula.row_norm_scale * totals
