"""Newton steps on the free variables of a working set, for blocks on which SMO crawls.

SMO needs about as many steps as the block's condition number, which is huge for a large C or
unscaled features. This is the active-set method of Nocedal and Wright, "Numerical Optimization",
section 16.5, that only ever adds bounds: SMO is good at releasing them. With K = L L', the step is

    d = inv(L') (I - Q Q') inv(L) residual,

where Q is an orthonormal basis of inv(L) times the constraints' normals. A variable that reaches
its bound adds one vector to Q, so one factorisation serves all steps.
"""

import numpy as np

from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compiler import compiled, compiled_sum
from widemargin.solvers.cholesky import factorise
from widemargin.solvers.variables import Variables

_MOST_WORK = 10**8  # steps times variables squared, which keeps Ctrl-C prompt


@compiled_sum
def _dot(a: Floats, b: Floats, length: int) -> float:
    result = 0.0
    for k in range(length):
        result += a[k] * b[k]
    return result


@compiled
def _add_multiple(a: Floats, factor: float, b: Floats, length: int) -> None:
    for k in range(length):
        a[k] += factor * b[k]


@compiled
def _project(vector: Floats, factor: Floats, basis: Floats, n_constraints: int) -> None:
    """vector = (I - Q Q') inv(L) vector."""
    n = len(vector)
    for i in range(n):
        vector[i] = (vector[i] - _dot(factor[i], vector, i)) / factor[i, i]
    for k in range(n_constraints):
        _add_multiple(vector, -_dot(basis[k], vector, n), basis[k], n)


@compiled
def _constrain(factor: Floats, basis: Floats, n_constraints: int, start: int, stop: int) -> None:
    """Add the constraint that the variables from `start` to `stop` keep their sum."""
    normal = basis[n_constraints]
    for i in range(start, stop):
        normal[i] = 1.0
    _project(normal, factor, basis, n_constraints)
    length = np.sqrt(_dot(normal, normal, len(normal)))
    for i in range(len(normal)):
        normal[i] = normal[i] / length if length > 0 else 0.0


@compiled
def _remove_means(vector: Floats, is_free: Floats, edges: Indices) -> None:
    """Make a vector zero on fixed variables, and make it sum to zero in each group."""
    for i in range(len(vector)):
        vector[i] *= is_free[i]
    for group in range(len(edges) - 1):
        total = count = 0.0
        for i in range(edges[group], edges[group + 1]):
            total += vector[i]
            count += is_free[i]
        for i in range(edges[group], edges[group + 1]):
            vector[i] = vector[i] - total / count if is_free[i] else 0.0


def newton_steps(variables: Variables, block: Floats, ridge: float) -> None:
    """Minimise over variables that are all free, changing `beta` and `residual`.

    Every step ends with an exact line search, so a poor direction cannot do harm.
    """
    factor = np.empty_like(block)
    if factorise(block, 1.0, block.diagonal() + ridge, factor):
        _steps(variables, block, factor, _MOST_WORK // len(block) ** 2)


@compiled
def _steps(variables: Variables, block: Floats, factor: Floats, most_steps: int) -> None:
    _, beta, residual, lower, upper, edges = variables
    n = len(beta)
    basis = np.zeros((min(n, most_steps) + len(edges), n))
    is_free, direction, change = np.empty(n), np.empty(n), np.empty(n)
    for i in range(n):
        is_free[i] = 1.0
    n_constraints = 0
    for group in range(len(edges) - 1):
        if edges[group] < edges[group + 1]:
            _constrain(factor, basis, n_constraints, edges[group], edges[group + 1])
            n_constraints += 1
    while n_constraints < min(n, most_steps):
        for i in range(n):
            direction[i] = change[i] = residual[i]
        _remove_means(change, is_free, edges)
        _remove_means(direction, is_free, edges)
        _project(direction, factor, basis, n_constraints)
        for i in range(n - 1, -1, -1):
            direction[i] /= factor[i, i]
            _add_multiple(direction, -direction[i], factor[i], i)
        _remove_means(direction, is_free, edges)
        slope = _dot(direction, change, n)
        for i in range(n):
            change[i] = _dot(block[i], direction, n)
        curvature = _dot(direction, change, n)
        length, blocker = slope / curvature if curvature > 0 else np.inf, -1
        for i in range(n):
            if direction[i] != 0:
                room = ((upper[i] if direction[i] > 0 else lower[i]) - beta[i]) / direction[i]
                if room < length:
                    length, blocker = room, i
        if not (slope > 0 and length < np.inf):
            return
        for i in range(n):
            beta[i] = min(max(beta[i] + length * direction[i], lower[i]), upper[i])
            residual[i] -= length * change[i]
        if blocker < 0:
            return
        beta[blocker] = upper[blocker] if direction[blocker] > 0 else lower[blocker]
        is_free[blocker] = 0.0
        _constrain(factor, basis, n_constraints, blocker, blocker + 1)
        n_constraints += 1
