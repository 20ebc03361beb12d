"""Linear models: one hyperplane, one for each class against the rest, or all classes at once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram.design import Design
from widemargin.gram.products import dot
from widemargin.kernels.storage import (
    compressed,
    less_centre,
    narrowed,
    sample_centre,
    used_features,
)
from widemargin.runtime.arrays import Array, Data, Floats, Indices, dense, spaced
from widemargin.runtime.memory import available_bytes
from widemargin.runtime.run import Run
from widemargin.solvers import Certificate
from widemargin.solvers.linear import LinearProblem, LinearSolution, solve_linear
from widemargin.solvers.linear.crammer_singer import CrammerSingerLoss, Labels
from widemargin.solvers.linear.loss import Loss
from widemargin.solvers.linear.margins import MarginLoss, Terms
from widemargin.training.calibration import Sigmoid
from widemargin.training.examples import Examples, class_totals
from widemargin.training.task import Task

_SAMPLE_ROWS = 64
_SPARSE_BELOW = 0.2
_WIDE_BELOW = 10  # rows for each feature
_FAR_OFF = 1e3  # times a column's spread: an offset beyond this costs digits


@dataclass(frozen=True)
class LinearRule:
    C: float
    is_squared: bool
    # The constant feature whose penalised weight makes the intercept. None leaves it free.
    intercept_scaling: float | None
    l1: bool = False


@dataclass(frozen=True)
class LinearFit:
    weights: Floats  # a row for each decision function
    intercepts: Floats
    certificates: list[Certificate]
    sigmoids: list[Sigmoid] = field(default_factory=list)


def _far_offsets(sample: Data, n_rows: int) -> Floats:
    """The centre of each column that lies far from zero, as a time stamp does, and else 0.

    The solvers of wide data are slowed by far smaller offsets.
    """
    centre = sample_centre(sample)
    moved = np.flatnonzero(centre)
    offsets = dense(sample[:, moved]) - centre[moved]
    is_wide = not sparse.issparse(sample) and n_rows < _WIDE_BELOW * len(centre)
    if not (is_wide and np.square(centre).sum() > np.square(offsets).sum() / len(offsets) / 10):
        centre[moved] *= np.abs(centre[moved]) > _FAR_OFF * np.abs(offsets).max(axis=0, initial=1.0)
    return centre


class _Layout:
    """The data as the solvers read it. It is copied only where that is much faster or safer."""

    def __init__(self, X: Data, rows: Indices, rule: LinearRule, run: Run) -> None:
        self._n_features, self._features = X.shape[1], used_features(X)
        X = narrowed(X, self._features)
        sample = X[spaced(rows, _SAMPLE_ROWS)]
        is_free = rule.intercept_scaling is None
        self._centre = centre = _far_offsets(sample, len(rows)) if is_free else np.zeros(X.shape[1])
        if not sparse.issparse(X) and np.mean(sample != centre) < _SPARSE_BELOW:
            X, rows = compressed(X, rows, centre, run, X.dtype), np.arange(len(rows))
        elif centre.any():
            X = less_centre(X, centre) if sparse.issparse(X) else X - centre.astype(X.dtype)
        design, constant = Design.of(X, rows, run), rule.intercept_scaling
        self.design = (
            design.with_free_constant() if constant is None else design.with_constant(constant)
        )

    def starts(self, start: Any, n_functions: int) -> Floats | None:
        """An earlier fit in the solvers' coordinates, if it has the same shape."""
        shape = (n_functions, self._n_features)
        if (
            not isinstance(start, LinearFit)
            or start.weights.shape != shape
            or self._features is not None
        ):
            return None
        intercepts = start.intercepts + (start.weights * self._centre).sum(axis=1)
        return np.column_stack(
            [start.weights, intercepts / (self.design.matrix.constant or np.inf)]
        )

    def fit(self, solutions: list[LinearSolution]) -> LinearFit:
        """The solutions in the user's coordinates."""
        weights = np.concatenate([solution.weights for solution in solutions])
        intercepts = np.concatenate([solution.intercepts for solution in solutions])
        if self._centre.any():
            intercepts -= [dot(line, self._centre) for line in weights]
        if self._features is not None:
            if 8 * len(weights) * self._n_features > available_bytes():
                raise ValueError(
                    f"X has {self._n_features:,} features, and a weight for each does not fit in "
                    'memory. Drop the empty columns, or use kernel="linear" in SVC or SVR.'
                )
            weights, used = np.zeros((len(weights), self._n_features), order="F"), weights
            weights[:, self._features] = used[:, :-1]
        certificates = [solution.certificate for solution in solutions]
        return LinearFit(np.asfortranarray(weights), intercepts, certificates)


def _train(
    task: Task,
    rows: Indices,
    losses: Sequence[Callable[[], Loss]],
    rule: LinearRule,
    n_outputs: int = 1,
) -> LinearFit:
    layout = _Layout(task.examples.X, rows, rule, task.run)
    starts = layout.starts(task.start, len(losses) * n_outputs)

    def solve(number: int) -> LinearSolution:
        problem = LinearProblem(
            layout.design, losses[number](), rule.intercept_scaling is None, rule.l1
        )
        start = None if starts is None else starts.reshape(len(losses), -1)[number]
        return solve_linear(problem, task.limits, task.run, start)

    task.run.expect(len(losses))
    return layout.fit(task.run.map(solve, range(len(losses))))


def _weighted(examples: Examples, C: float) -> tuple[Indices, Array, Floats]:
    """The rows that have any weight, their targets and their costs."""
    costs = C * examples.weights
    if costs.all():
        return np.arange(len(costs)), examples.y, costs
    rows = np.flatnonzero(costs)
    return rows, examples.y[rows], costs[rows]


def train_linear_regressor(task: Task, epsilon: float, rule: LinearRule) -> LinearFit:
    rows, y, costs = _weighted(task.examples, rule.C)
    # A free intercept takes up the targets' offset, which would cost the residuals their digits.
    offset = float(np.median(y[:: 1 + len(y) // 64])) * (rule.intercept_scaling is None)
    terms = Terms(y - offset, costs, False, rule.is_squared, epsilon)
    if isinstance(task.start, LinearFit):
        task = replace(task, start=replace(task.start, intercepts=task.start.intercepts - offset))
    fit = _train(task, rows, [partial(MarginLoss, terms)], rule)
    return replace(fit, intercepts=fit.intercepts + offset)


def _spread_over(fit: LinearFit, was_seen: Array) -> LinearFit:
    """A class without weight gets the weights 0 and the intercept -1."""
    if was_seen.all():
        return fit
    weights = np.zeros((len(was_seen), fit.weights.shape[1]), order="F")
    intercepts = np.full(len(was_seen), -1.0)
    weights[was_seen], intercepts[was_seen] = fit.weights, fit.intercepts
    return LinearFit(weights, intercepts, fit.certificates)


def train_one_vs_rest(task: Task, class_weights: Floats, rule: LinearRule) -> LinearFit:
    """As in LIBLINEAR, a class's weight counts only where it is not part of "the rest"."""
    is_binary = len(class_weights) == 2
    examples, totals = class_totals(
        task.examples, class_weights if is_binary else class_weights > 0
    )
    rows, y, costs = _weighted(examples, rule.C)

    def against_rest(number: int) -> Loss:
        is_own, factor = y == number, 1 if is_binary else class_weights[number]
        own_costs = costs if factor == 1 else np.where(is_own, factor * costs, costs)
        return MarginLoss(Terms(2.0 * is_own - 1, own_costs, True, rule.is_squared, 0.0))

    numbers = [1] if is_binary else np.flatnonzero(totals).tolist()
    losses = [partial(against_rest, number) for number in numbers]
    fit = _train(task, rows, losses, rule)
    return fit if is_binary else _spread_over(fit, totals > 0)


def train_crammer_singer(task: Task, class_weights: Floats, rule: LinearRule) -> LinearFit:
    rule = replace(rule, is_squared=False, l1=False)
    if len(class_weights) == 2:  # the two vectors are w / 2 and -w / 2: half a hinge problem at 2 C
        fit = train_one_vs_rest(task, class_weights, replace(rule, C=2 * rule.C))
        return replace(fit, certificates=[fit.certificates[0].scaled(0.5)])
    examples, totals = class_totals(task.examples, class_weights)
    rows, y, costs = _weighted(examples, rule.C)
    labels = Labels((np.cumsum(totals > 0) - 1)[y], costs, int(np.count_nonzero(totals)))
    fit = _train(task, rows, [partial(CrammerSingerLoss, labels)], rule, labels.n_classes)
    return _spread_over(fit, totals > 0)
