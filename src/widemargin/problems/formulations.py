"""Each formulation is a `DualProblem`. See Chang and Lin, "LIBSVM", ACM TIST 2 (2011), section 2.

`bounds` is C times each point's weight. `signs` is +1 or -1 for each point's class.
"""

from dataclasses import replace

import numpy as np

from widemargin.problems.dual import DualProblem
from widemargin.runtime.arrays import Floats, Indices


def _filled(bounds: Floats, amount: float) -> Floats:
    """Values that sum to `amount`, each at its bound until the amount runs out."""
    slack = 1e-13 * amount
    left = amount - (np.cumsum(bounds) - bounds)
    return np.where(left > bounds - slack, bounds, np.where(left > slack, left, 0.0))


def classification(rows: Indices, signs: Floats, bounds: Floats) -> DualProblem:
    lower, upper = np.minimum(signs * bounds, 0.0), np.maximum(signs * bounds, 0.0)
    return DualProblem(rows, signs, lower, upper, np.zeros(len(rows)), np.array([0, len(rows)]))


def _class_by_class(rows: Indices, signs: Floats, bounds: Floats, amount: float) -> DualProblem:
    """The shortest w whose coefficients sum to `amount` in each class."""
    order = np.argsort(-signs, kind="stable")
    rows, signs, bounds = rows[order], signs[order], bounds[order]
    split = np.count_nonzero(signs > 0)
    limits = np.minimum(bounds, amount)
    start = np.concatenate([_filled(limits[:split], amount), -_filled(limits[split:], amount)])
    problem = classification(rows, signs, bounds)
    edges = np.array([0, split, len(rows)])
    return replace(problem, targets=np.zeros(len(rows)), start=start, edges=edges)


def nu_classification(rows: Indices, signs: Floats, weights: Floats, nu: float) -> DualProblem:
    problem = _class_by_class(rows, signs, weights, nu * weights.sum() / 2)
    return replace(problem, least_margin=1e-9)


def hard_margin(rows: Indices, signs: Floats) -> DualProblem:
    """The nearest points of the two classes' convex hulls. Unlike C = inf, it is bounded."""
    problem = _class_by_class(rows, signs, np.full(len(rows), np.inf), 1.0)
    return replace(problem, least_margin=1e-12)


def regression(rows: Indices, y: Floats, bounds: Floats, epsilon: float) -> DualProblem:
    """Each point has a variable for the tube's upper edge, and a twin for its lower edge."""
    signs = np.repeat([1.0, -1.0], len(rows))
    problem = classification(np.tile(rows, 2), signs, np.tile(bounds, 2))
    return replace(problem, targets=np.tile(y, 2) - epsilon * signs, has_twins=True)


def nu_regression(rows: Indices, y: Floats, bounds: Floats, nu: float) -> DualProblem:
    half = _filled(bounds, nu * bounds.sum() / 2)
    start, edges = np.concatenate([half, -half]), len(rows) * np.arange(3)
    return replace(regression(rows, y, bounds, 0.0), start=start, edges=edges)


def one_class(rows: Indices, weights: Floats, nu: float) -> DualProblem:
    amount = nu * weights.sum()
    problem = classification(rows, np.ones(len(rows)), weights)
    start = _filled(weights, amount)
    return replace(problem, targets=np.zeros(len(rows)), start=start, unit=min(1.0, amount))
