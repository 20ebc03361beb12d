"""Cholesky's factorisation. Unlike LAPACK's, it gives the same bits on any number of threads."""

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.runtime.compiler import compiled_sum


@compiled_sum
def factorise(matrix: Floats, scale: float, diagonal: Floats, block: Floats) -> bool:
    """Write L into a block's lower triangle, and return whether there is one. L L' is to have the
    given diagonal, and below it the matrix times the scale.

    Four rows by two columns advance together, so that a loaded value serves several sums.
    """
    n = len(diagonal)
    for first in range(0, n, 4):
        for row in range(first, min(first + 4, n)):
            for column in range(row):
                block[row, column] = scale * matrix[row, column]
            block[row, row] = diagonal[row]
        n_blocked = first if first + 4 <= n else 0
        p, q, r, s = first, first + 1, first + 2, first + 3
        for left in range(0, n_blocked, 2):
            right = left + 1
            a = b = c = d = e = f = g = h = 0.0
            for k in range(left):
                x, z = block[left, k], block[right, k]
                a, b = a + block[p, k] * x, b + block[p, k] * z
                c, d = c + block[q, k] * x, d + block[q, k] * z
                e, f = e + block[r, k] * x, f + block[r, k] * z
                g, h = g + block[s, k] * x, h + block[s, k] * z
            left_scale, right_scale = 1 / block[left, left], 1 / block[right, right]
            for row, on_left, on_right in ((p, a, b), (q, c, d), (r, e, f), (s, g, h)):
                block[row, left] = value = (block[row, left] - on_left) * left_scale
                on_right += value * block[right, left]
                block[row, right] = (block[row, right] - on_right) * right_scale
        for row in range(first, min(first + 4, n)):
            for column in range(n_blocked, row + 1):
                value = block[row, column]
                for k in range(column):
                    value -= block[row, k] * block[column, k]
                if column < row:
                    block[row, column] = value / block[column, column]
                elif value > 0:
                    block[row, row] = np.sqrt(value)
                else:
                    return False
    return True


def factorise_nearly(matrix: Floats) -> Floats:
    """L for a semidefinite matrix, whose diagonal is raised by as little as rounding asks."""
    factor, diagonal = np.empty_like(matrix), np.maximum(matrix.diagonal(), 1e-300)
    for power in range(-16, 5, 2):
        if factorise(matrix, 1.0, diagonal * (1 + 10.0**power), factor):
            break
    return factor


@compiled_sum
def substitute(factor: Floats, right_side: Floats) -> Floats:
    """The x for which L L' x is the right side."""
    x = np.empty(len(right_side))
    for row in range(len(x)):
        value = right_side[row]
        for k in range(row):
            value -= factor[row, k] * x[k]
        x[row] = value / factor[row, row]
    for row in range(len(x) - 1, -1, -1):
        x[row] = value = x[row] / factor[row, row]
        for k in range(row):
            x[k] -= value * factor[row, k]
    return x
