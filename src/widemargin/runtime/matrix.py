"""Rows of a dense or CSR matrix as compiled code sees them, so that a loop is written once."""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.lanes import prefetch

_inlined = register_jitable(forceinline=True, fastmath={"contract"}, _nrt=False)
_inlined_sum = register_jitable(forceinline=True, fastmath={"reassoc", "contract"}, _nrt=False)
_ONE, _TWO = np.uintp(1), np.uintp(2)


class Matrix(NamedTuple):
    """The rows `chosen`, each followed by one more feature of value `constant`."""

    values: Array  # flat, in either precision
    starts: Indices  # empty if the matrix is dense
    features: Array
    n_features: int  # without the constant
    chosen: Indices
    constant: float


@_inlined
def entries(X: Matrix, row: int) -> tuple[np.uintp, np.uintp]:
    """Where a row's values begin and end. Unsigned indices skip the check for negative ones."""
    row = X.chosen[np.uintp(row)]
    if len(X.starts):
        return np.uintp(X.starts[np.uintp(row)]), np.uintp(X.starts[np.uintp(row + 1)])
    return np.uintp(row * X.n_features), np.uintp((row + 1) * X.n_features)


@_inlined_sum
def _dot_dense(values: Array, begin: Any, weights: Floats, first: Any, length: Any) -> float:
    result = 0.0
    for feature in range(length):
        result += values[begin + feature] * weights[first + feature]
    return result


@_inlined
def dot_row(X: Matrix, row: int, weights: Floats, output: int) -> float:
    """The row times one of the weight vectors that lie end to end in `weights`."""
    (at, end), first = entries(X, row), np.uintp(output * (X.n_features + 1))
    a, b = X.constant * weights[first + np.uintp(X.n_features)], 0.0
    if not len(X.starts):
        return a + _dot_dense(X.values, at, weights, first, end - at)
    values, features = X.values, X.features
    while at + _ONE < end:  # two scalar sums are faster than the vectoriser's gathers
        a += values[at] * weights[first + features[at]]
        b += values[at + _ONE] * weights[first + features[at + _ONE]]
        at += _TWO
    last = end - _ONE
    return a + b + (values[last] * weights[first + features[last]] if at < end else 0.0)


@_inlined
def add_row(X: Matrix, row: int, factor: float, weights: Floats, output: int) -> None:
    """Add a multiple of the row to one of the weight vectors."""
    (begin, end), first = entries(X, row), np.uintp(output * (X.n_features + 1))
    weights[first + np.uintp(X.n_features)] += factor * X.constant
    if len(X.starts):
        for at in range(begin, end):
            weights[first + X.features[at]] += factor * X.values[at]
    else:
        for feature in range(end - begin):
            weights[first + feature] += factor * X.values[begin + feature]


@_inlined
def look_ahead(X: Matrix, order: Indices, place: int, count: int) -> int:
    """Fetch what the coming rows of a shuffled list need, as the processor cannot guess them.

    Returns a far row, for which callers can fetch their own numbers.
    """
    begin, end = entries(X, order[min(place + 3, count - 1)])
    for at in range(np.intp(begin), min(np.intp(end), np.intp(begin) + 128), 8):
        prefetch(X.values, at)
        prefetch(X.features, at * (len(X.starts) > 0))
    prefetch(X.starts, X.chosen[order[min(place + 8, count - 1)]] * (len(X.starts) > 0))
    far = order[min(place + 14, count - 1)]
    prefetch(X.chosen, far)
    return far


@register_jitable
def shuffle(order: Indices, count: int, seed: int) -> int:
    """Shuffle the first rows of a list, and return the next seed. A seed fixes the result."""
    for place in range(count - 1, 0, -1):
        seed = seed * 6364136223846793005 + 1442695040888963407  # Knuth's generator
        other = np.uintp((((seed >> 33) & 0x7FFFFFFF) * (place + 1)) >> 31)
        order[place], order[other] = order[other], order[place]
    return seed
