"""Some of a problem's variables, and the compiled passes over them that steer the solver."""

from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import brief, inlined

_GATES = np.array([-np.inf, 0.0])  # added to a residual, the first hides it


class Variables(NamedTuple):
    rows: Indices
    beta: Floats
    residual: Floats
    lower: Floats
    upper: Floats
    edges: Indices

    def subset(self, index: Indices) -> Variables:
        """A copy of the variables at the given positions, which rise."""
        return take(self, index)


@brief
def take(variables: Variables, index: Indices) -> Variables:
    rows, numbers = np.empty(len(index), np.intp), np.empty((4, len(index)))
    edges = np.zeros(len(variables.edges), np.intp)
    for place, i in enumerate(index):
        rows[place] = variables.rows[i]
        numbers[0, place], numbers[1, place] = variables.beta[i], variables.residual[i]
        numbers[2, place], numbers[3, place] = variables.lower[i], variables.upper[i]
        for edge in range(1, len(edges)):
            edges[edge] += i < variables.edges[edge]
    return Variables(rows, numbers[0], numbers[1], numbers[2], numbers[3], edges)


class Moves(NamedTuple):
    """Which variables changed, their points, and by how much. Travel is change times size."""

    moved: Indices
    rows: Indices
    change: Floats
    travel: float
    squared_travel: float


@brief
def adopt(variables: Variables, index: Indices, beta: Floats, size: Floats) -> Moves:
    """Give the variables at `index` new coefficients."""
    places, change = np.empty((2, len(index)), np.intp), np.empty(len(index))
    count, travel, squared_travel = 0, 0.0, 0.0
    for place, i in enumerate(index):
        places[0, count], places[1, count] = i, variables.rows[i]
        change[count] = beta[place] - variables.beta[i]
        variables.beta[i] = beta[place]
        distance = abs(change[count]) * size[variables.rows[i]]
        travel, squared_travel = travel + distance, squared_travel + distance * distance
        count += change[count] != 0
    return Moves(places[0, :count], places[1, :count], change[:count], travel, squared_travel)


@brief
def extremes(variables: Variables) -> Floats:
    """For each group: the highest residual that can rise, and the lowest that can fall."""
    _, beta, residual, lower, upper, edges = variables
    result = np.empty((len(edges) - 1, 2))
    for group in range(len(result)):
        top, bottom = -np.inf, np.inf
        for i in range(np.uintp(edges[group]), np.uintp(edges[group + 1])):
            # A variable at a bound is often the more extreme, so a test of that would mispredict.
            rising = residual[i] + _GATES[np.uintp(beta[i] < upper[i])]
            falling = residual[i] - _GATES[np.uintp(beta[i] > lower[i])]
            if rising > top:
                top = rising
            if falling < bottom:
                bottom = falling
        result[group, 0], result[group, 1] = top, bottom
    return result


@brief
def beyond(variables: Variables, thresholds: Floats) -> Indices:
    """Who can rise from its group's first threshold or above, or fall from its second or below."""
    _, beta, residual, lower, upper, edges = variables
    found = np.empty(len(beta) + 1, np.intp)
    count = np.uintp(0)
    for group in range(len(thresholds)):
        above, below = thresholds[group, 0], thresholds[group, 1]
        for i in range(np.uintp(edges[group]), np.uintp(edges[group + 1])):
            rises = (beta[i] < upper[i]) & (residual[i] >= above)
            falls = (beta[i] > lower[i]) & (residual[i] <= below)
            found[count] = i
            count += np.uintp(rises | falls)
    return found[:count]


@inlined
def _replace_least(keys: Floats, items: Indices, key: float, item: int) -> None:
    """Put an item in place of the root of a min-heap."""
    parent = 0
    while 2 * parent + 1 < len(keys):
        child = 2 * parent + 1
        if child + 1 < len(keys):
            child += keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        keys[parent], items[parent] = keys[child], items[child]
        parent = child
    keys[parent], items[parent] = key, item


@brief
def _mark_worst(
    variables: Variables, group: int, sign: float, bound: float, count: int, chosen: Array
) -> int:
    """Choose up to `count` more variables that can move in the direction `sign`, worst first."""
    _, beta, residual, lower, upper, edges = variables
    limit = upper if sign > 0 else lower
    keys, items = np.empty(count), np.empty(count, np.intp)
    for slot in range(count):
        keys[slot], items[slot] = sign * bound, -1
    for i in range(np.uintp(edges[group]), np.uintp(edges[group + 1])):
        key = sign * residual[i] + _GATES[np.uintp(beta[i] != limit[i])]
        if key > keys[0] and not chosen[i]:
            _replace_least(keys, items, key, i)
    n_marked = 0
    for item in items:
        if item >= 0:
            chosen[item] = True
            n_marked += 1
    return n_marked


@brief
def working_set(
    variables: Variables, ends: Floats, last_moved: Indices, size: int, most_kept: int
) -> Indices:
    """Up to `most_kept` that last moved and are still free, and then the worst violators.

    `ends` is the result of `extremes`.
    """
    _, beta, _, lower, upper, edges = variables
    chosen = np.zeros(len(beta), np.bool_)
    room = size
    for i in last_moved:
        if room > size - most_kept and lower[i] < beta[i] < upper[i]:
            chosen[i] = True
            room -= 1
    for turn in range(2 * len(ends)):
        group, falls = turn // 2, turn % 2
        count = room // (2 * len(ends) - turn)
        room -= _mark_worst(
            variables, group, 1.0 - 2 * falls, ends[group, 1 - falls], count, chosen
        )
    members = np.empty(size - room + 1, np.intp)
    count = 0
    for i in range(edges[-1]):
        members[count] = i
        count += chosen[i]
    return members[:count]
