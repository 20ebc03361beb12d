"""Compiled products with a `Matrix`. Arrays with a number for each row and output are flat."""

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compiler import compiled, compiled_sum, inlined
from widemargin.runtime.lanes import HOLDS_FOUR, fma, load, store, width
from widemargin.runtime.matrix import Matrix, add_row, dot_row, entries

_COMPACTED_RUN = 1024


@compiled_sum
def dot(a: Floats, b: Floats) -> float:
    """Unlike that of BLAS, this sum does not depend on a number of threads."""
    result = 0.0
    for k in range(len(a)):
        result += a[k] * b[k]
    return result


@compiled
def multiply(X: Matrix, weights: Floats, start: int, stop: int, scores: Floats) -> None:
    n_outputs = len(weights) // (X.n_features + 1)
    if n_outputs == 1:
        for row in range(start, stop):
            scores[np.uintp(row)] = dot_row(X, row, weights, 0)
        return
    for row in range(start, stop):
        for output in range(n_outputs):
            scores[np.uintp(row * n_outputs + output)] = dot_row(X, row, weights, output)


@compiled
def combine(X: Matrix, factors: Floats, start: int, stop: int, n_outputs: int) -> Floats:
    """The sum of the rows, each times its factor. Zeros are weeded out without a branch."""
    weights = np.zeros(n_outputs * (X.n_features + 1))
    rows = np.empty(_COMPACTED_RUN + 1, np.intp)
    for first in range(start, stop, _COMPACTED_RUN):
        for output in range(n_outputs):
            count = np.uintp(0)
            for row in range(first, min(first + _COMPACTED_RUN, stop)):
                rows[count] = row
                count += np.uintp(factors[np.uintp(row * n_outputs + output)] != 0)
            for place in range(count):
                row = rows[place]
                add_row(X, row, factors[np.uintp(row * n_outputs + output)], weights, output)
    return weights


@compiled_sum
def squared_norms(X: Matrix, start: int, stop: int, norms: Floats) -> None:
    for row in range(start, stop):
        begin, end = entries(X, row)
        norm = 0.0
        for at in range(begin, end):
            norm += np.float64(X.values[at]) ** 2
        norms[row] = norm


@compiled
def column_squares(X: Matrix, factors: Floats, start: int, stop: int) -> Floats:
    """The diagonal of X' diag(factors) X."""
    squares = np.zeros(X.n_features + 1)
    for row in range(start, stop):
        if factors[row]:
            begin, end = entries(X, row)
            squares[-1] += factors[row] * X.constant**2
            for at in range(begin, end):
                feature = X.features[at] if len(X.starts) else at - begin
                squares[feature] += factors[row] * np.float64(X.values[at]) ** 2
    return squares


@compiled
def add_sparse_outer(X: Matrix, factors: Floats, start: int, stop: int, total: Floats) -> None:
    """The lower triangle of `total` += X' diag(factors) X."""
    values, features, last = X.values, X.features, np.uintp(X.n_features)
    for row in range(start, stop):
        begin, end = entries(X, row)
        total[last, last] += factors[row] * X.constant**2
        for at in range(begin, end):
            feature, scaled = features[at], factors[row] * values[at]
            total[last, feature] += scaled * X.constant
            for other in range(begin, at + np.uintp(1)):
                total[max(feature, features[other]), min(feature, features[other])] += (
                    scaled * values[other]
                )


@inlined
def _add_batch(batch: Floats, count: int, side: int, total: Floats) -> None:
    """`batch` holds rows, and then the same rows times their factors."""
    lanes, line, half = width(total), total.shape[1], len(batch) // 2
    for column in range(0, side, lanes):
        for first in range(column, side, 4 if HOLDS_FOUR else 2):
            at = first * line + column
            a, b = load(total, at), load(total, at + line)
            c, d = load(total, at + 2 * line), load(total, at + 3 * line)
            for place in range(count):
                z, scaled = load(batch, place * batch.shape[1] + column), np.uintp(half + place)
                a = fma(z, batch[scaled, np.uintp(first)], a)
                b = fma(z, batch[scaled, np.uintp(first + 1)], b)
                c = fma(z, batch[scaled, np.uintp(first + 2)], c)
                d = fma(z, batch[scaled, np.uintp(first + 3)], d)
            store(total, at, a)
            store(total, at + line, b)
            if HOLDS_FOUR:
                store(total, at + 2 * line, c)
                store(total, at + 3 * line, d)


@compiled
def add_dense_outer(
    X: Matrix, factors: Floats, start: int, stop: int, total: Floats, batch: Floats
) -> None:
    """As `add_sparse_outer`, a batch of rows at a time. `batch` starts as zeros."""
    half, last = len(batch) // 2, X.n_features
    for first in range(start, stop, half):
        count = min(half, stop - first)
        for place in range(count):
            factor, (begin, end) = factors[first + place], entries(X, first + place)
            batch[place, last], batch[half + place, last] = X.constant, factor * X.constant
            if len(X.starts):
                for feature in range(last):
                    batch[place, feature] = 0.0
                for at in range(begin, end):
                    batch[place, X.features[at]] = X.values[at]
            else:
                for feature in range(end - begin):
                    batch[place, feature] = X.values[begin + feature]
            for feature in range(last):
                batch[half + place, feature] = factor * batch[place, feature]
        _add_batch(batch, count, last + 1, total)


@compiled
def non_zeros(values: Floats) -> Indices:
    count = np.uintp(0)
    for place in range(len(values)):
        count += np.uintp(values[place] != 0)
    found, count = np.empty(count + np.uintp(1), np.intp), np.uintp(0)
    for place in range(len(values)):
        found[count] = place
        count += np.uintp(values[place] != 0)
    return found[:count]


@compiled
def take_news(values: Floats, known: Floats, share: float) -> tuple[Indices, Floats, bool]:
    """Copy values into `known`, and return the places that changed, and by how much.

    If there are over `share` times as many of those as of non-zeros, return the non-zeros instead.
    The last result says whether these are changes.
    """
    n_changed = n_used = 0
    for place in range(len(values)):
        n_changed += values[place] != known[place]
        n_used += values[place] != 0
    are_changes = n_changed < share * n_used
    room = 1 + (n_changed if are_changes else n_used)
    places, amounts, count = np.empty(room, np.intp), np.empty(room), np.uintp(0)
    for place in range(len(values)):
        amount = values[place] - known[place] * are_changes
        places[count], amounts[count], known[place] = place, amount, values[place]
        count += np.uintp(amount != 0)
    return places[:count], amounts[:count], are_changes
