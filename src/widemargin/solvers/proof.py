"""The compiled passes over a problem's variables that a certificate is made from."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compiler import brief
from widemargin.solvers.variables import Variables


@brief
def suspects(variables: Variables, error: Floats, of_violating: bool) -> Indices:
    """Who could, within its error, be a group's extreme, or be part of any violating pair."""
    _, beta, residual, lower, upper, edges = variables
    found, count = np.empty(len(beta) + 1, np.intp), np.uintp(0)
    for group in range(len(edges) - 1):
        least_top = most_top = -np.inf
        least_bottom = most_bottom = np.inf
        for i in range(np.uintp(edges[group]), np.uintp(edges[group + 1])):
            low, high = residual[i] - error[i], residual[i] + error[i]
            if high > least_top and beta[i] < upper[i]:
                least_top, most_top = max(least_top, low), max(most_top, high)
            if low < most_bottom and beta[i] > lower[i]:
                least_bottom, most_bottom = min(least_bottom, low), min(most_bottom, high)
        if of_violating:
            least_top, most_bottom = min(least_top, least_bottom), max(most_top, most_bottom)
        for i in range(np.uintp(edges[group]), np.uintp(edges[group + 1])):
            rises = (beta[i] < upper[i]) & (residual[i] + error[i] >= least_top)
            falls = (beta[i] > lower[i]) & (residual[i] - error[i] <= most_bottom)
            found[count] = i
            count += np.uintp(rises | falls)
    return found[:count]


@brief
def support(variables: Variables, has_twins: bool) -> tuple[Indices, Floats]:
    """The points whose coefficients are not zero, and those coefficients."""
    beta, n_points, count = variables.beta, len(variables.beta) >> has_twins, 0
    for i in range(len(beta)):
        count += beta[i] != 0
    rows, coefficients, count = np.empty(count + 1, np.intp), np.empty(count + 1), 0
    for i in range(n_points):
        rows[count] = variables.rows[i]
        coefficients[count] = beta[i] + (beta[i + n_points] if has_twins else 0.0)
        count += coefficients[count] != 0
    return rows[:count], coefficients[:count]


class Sums(NamedTuple):
    """A variable's *excess* is its residual less its group's level."""

    squared_norm: float  # beta' K beta
    length: float  # the sum of |beta|
    pull: float  # beta' targets
    gap: float  # the sum of excess times the room towards it, where that is finite
    worst_excess: float  # in the direction in which a variable has no bound


@brief
def sums(variables: Variables, targets: Floats, levels: Floats) -> Sums:
    _, beta, residual, lower, upper, edges = variables
    squared_norm = length = pull = gap = 0.0
    worst_excess = -np.inf
    for group, level in enumerate(levels):
        for i in range(np.uintp(edges[group]), np.uintp(edges[group + 1])):
            excess = residual[i] - level
            squared_norm += beta[i] * (targets[i] - residual[i])
            length, pull = length + abs(beta[i]), pull + beta[i] * targets[i]
            if upper[i] - lower[i] < np.inf:
                gap += excess * ((upper[i] if excess > 0 else lower[i]) - beta[i])
            else:
                worst_excess = max(worst_excess, excess if upper[i] > 0 else -excess)
    return Sums(squared_norm, length, pull, gap, worst_excess)


@brief
def extent(rows: Indices, beta: Floats, size: Floats) -> tuple[float, float, float]:
    """Over |beta| times each point's size: the sum and the sum of squares; the largest size."""
    total = squares = largest = 0.0
    for i, row in enumerate(rows):
        distance = abs(beta[i]) * size[row]
        total, squares = total + distance, squares + distance * distance
        largest = max(largest, size[row] * (distance > 0))
    return total, squares, largest
