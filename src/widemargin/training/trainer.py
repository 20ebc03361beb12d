"""Solve a task's problems on one Gram matrix, and gather their solutions into a model."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.kernels import Kernel, Linear
from widemargin.kernels.gamma import Spread
from widemargin.kernels.vectors import VectorPoints
from widemargin.models.decisions import linear_weights
from widemargin.problems import DualProblem, started_near
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers import Certificate, Solution, solve
from widemargin.training.calibration import Sigmoid
from widemargin.training.task import GramUse, Task


@dataclass(frozen=True)
class Warm:
    """What a later fit on the same points can start from."""

    digest: int
    solutions: list[Solution]
    bounds: Floats


@dataclass(frozen=True)
class Fit:
    kernel: Kernel  # resolved
    support: Indices  # rows of X, class by class
    coefficients: Any  # a CSC matrix: a row for each problem, a column for each support vector
    intercepts: Floats
    certificates: list[Certificate]
    warm: Warm
    sigmoids: list[Sigmoid] = field(default_factory=list)


class Trainer:
    def __init__(self, task: Task, kernel: Kernel, use: GramUse, class_costs: Floats) -> None:
        """A point's bound is its weight times its class's cost. Without classes there is one."""
        self._task, self._by_class = task, task.data.classes is not None
        self.distinct = distinct = task.data.distinct(kernel, task.run).reweighted(task.weights)
        self.live = np.flatnonzero(distinct.weights)
        rows, weights = distinct.rows[self.live], distinct.weights[self.live]
        self.kernel = kernel.resolved(Spread(task.data.examples.X, rows, weights))
        use = replace(use, balanced=use.balanced and isinstance(self.kernel, Linear))
        self._gram = task.data.gram(self.kernel, use, task.run)
        self._costs = class_costs[distinct.y if self._by_class else np.zeros(len(distinct.y), int)]
        self.bounds = np.where(distinct.weights, self._costs, 0) * distinct.weights

    def _guess(self, solution: Solution, its_bounds: Floats) -> Floats:
        """A coefficient for each point. One that was at its bound goes to the new one."""
        rows, beta, guess = solution.rows, solution.coefficients, np.zeros(len(self.bounds))
        was_bounded = np.abs(beta) >= its_bounds[rows]
        guess[rows] = np.where(
            was_bounded, np.copysign(np.minimum(self.bounds[rows], 1e300), beta), beta
        )
        return guess

    def solve(self, problem: DualProblem, number: int, n_problems: int) -> Solution:
        """From the task's start, if it has one that fits."""
        start, guess = self._task.start, None
        is_alike = isinstance(start, Warm) and start.digest == self.distinct.digest
        if is_alike and len(start.solutions) == n_problems:
            guess = self._guess(start.solutions[number], start.bounds)
        return self._solve(problem, guess)

    def solve_part(self, problem: DualProblem, whole: Solution) -> Solution:
        """A problem on fewer points. The start saw the rest, so it must leave no trace."""
        task = self._task
        is_safe = task.limits.max_iter < 0 and not task.run.has_deadline
        return self._solve(problem, self._guess(whole, self.bounds) if is_safe else None)

    def _solve(self, problem: DualProblem, guess: Floats | None) -> Solution:
        if guess is not None and self.kernel.is_positive_definite:  # or it could pick the optimum
            problem = started_near(problem, guess[problem.rows])
        return solve(problem, self._gram, self._task.limits, self._task.run)

    def values(self, solution: Solution, points: Indices) -> Floats:
        """A solution's decision values at some points, which rise."""
        sums, order = np.zeros(len(points)), np.argsort(solution.rows)
        if len(points):
            coefficients = solution.coefficients[order]
            self._gram.add_sums(points, solution.rows[order], coefficients, np.float64, sums)
        return sums / solution.margin + solution.intercept

    def gather(self, solutions: list[Solution]) -> Fit:
        y = self._task.data.examples.y
        points = np.concatenate([solution.rows for solution in solutions])
        coefficients = np.concatenate([solution.coefficients for solution in solutions])
        origins, rows, shares = self.distinct.share_out(points, coefficients, self._costs[points])
        sizes = [len(solution.rows) for solution in solutions]
        problems = np.repeat(np.arange(len(solutions)), sizes)[origins]
        shares /= np.array([solution.margin for solution in solutions])[problems]

        support = np.flatnonzero(np.bincount(rows))
        if self._by_class:
            support = support[np.argsort(y[support], kind="stable")]
        column_of = np.empty(len(y), np.intp)
        column_of[support] = np.arange(len(support))
        matrix = sparse.csc_array(
            (shares, (problems, column_of[rows])), shape=(len(solutions), len(support))
        )
        intercepts = np.array([solution.intercept for solution in solutions])
        intercepts -= self._value_at_centre(support, matrix)
        certificates = [solution.certificate for solution in solutions]
        if not self.kernel.is_positive_definite:
            certificates = [replace(each, duality_gap=None) for each in certificates]
        warm = Warm(self.distinct.digest, solutions, self.bounds)
        return Fit(self.kernel, support, matrix, intercepts, certificates, warm)

    def _value_at_centre(self, support: Indices, coefficients: Any) -> Floats | float:
        """A linear kernel was fitted around the data's centre, which moved the intercepts."""
        points = self._gram.points
        if isinstance(self.kernel, Linear) and isinstance(points, VectorPoints):
            centre = points.store.layout.centre
            if centre.any():
                weights = linear_weights(self._task.data.examples.X[support], coefficients)
                return (weights * centre).sum(axis=1)
        return 0.0


def train_one(
    task: Task,
    kernel: Kernel,
    use: GramUse,
    formulate: Callable[[Indices, Floats, Floats], DualProblem],
    cost: float,
) -> Fit:
    """A model of one problem, which `formulate` builds from the points, targets and bounds."""
    trainer = Trainer(task, kernel, use, np.array([cost]))
    live = trainer.live
    task.run.expect(1)
    problem = formulate(live, trainer.distinct.y[live], trainer.bounds[live])
    return trainer.gather([trainer.solve(problem, 0, 1)])
