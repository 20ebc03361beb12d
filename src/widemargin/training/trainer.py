"""Solve a task's problems on one Gram matrix, and gather their solutions into a model."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram import Gram
from widemargin.gram.factored import FactoredGram
from widemargin.kernels import Kernel, Linear
from widemargin.kernels.gamma import Spread
from widemargin.models.decisions import linear_weights
from widemargin.models.pairs import Entries
from widemargin.problems import DualProblem, started_near
from widemargin.runtime.arrays import Floats, Indices, dense
from widemargin.runtime.compiler import brief
from widemargin.solvers import Certificate, Solution, solve
from widemargin.solvers.batch import Outcome, solve_batch
from widemargin.training.batches import Batch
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
    coefficients: Entries  # with a column for each support vector
    intercepts: Floats
    certificates: list[Certificate]
    warm: Warm
    weights: Floats | None  # of a linear kernel, if the coefficients cannot give them
    sigmoids: list[Sigmoid] = field(default_factory=list)


@brief
def _carried_over(rows: Indices, beta: Floats, old_bounds: Floats, bounds: Floats) -> Floats:
    """A coefficient that was at its bound goes to the new one."""
    guess = np.empty(len(rows))
    for place, row in enumerate(rows):
        was_bounded = abs(beta[place]) >= old_bounds[row] and bounds[row] < np.inf
        guess[place] = math.copysign(bounds[row], beta[place]) if was_bounded else beta[place]
    return guess


class Trainer:
    def __init__(self, task: Task, kernel: Kernel, use: GramUse, class_costs: Floats) -> None:
        """A point's bound is its weight times its class's cost. Without classes there is one."""
        self._task, self._by_class = task, task.data.classes is not None
        self.distinct = distinct = task.data.distinct(kernel, task.run).reweighted(task.weights)
        self.live = np.flatnonzero(distinct.weights)
        rows, weights = distinct.rows[self.live], distinct.weights[self.live]
        self.kernel = kernel.resolved(Spread(task.data.examples.X, rows, weights))
        use = replace(use, balanced=use.balanced and isinstance(self.kernel, Linear))
        self.grams = task.data.grams(self.kernel, use, task.run)
        self._gram = self.grams.whole
        self._costs = class_costs[distinct.y if self._by_class else np.zeros(len(distinct.y), int)]
        self.bounds = np.where(distinct.weights, self._costs, 0) * distinct.weights

    def warm(self, n_problems: int) -> Warm | None:
        """The task's start, if it fits."""
        start = self._task.start
        if sparse.issparse(start):
            return self._warm_from_rows(start)
        is_alike = isinstance(start, Warm) and start.digest == self.distinct.digest
        fits = is_alike and (len(start.bounds), len(start.solutions)) == (
            len(self.bounds),
            n_problems,
        )
        return start if fits else None

    def _warm_from_rows(self, coefficients: Any) -> Warm:
        """From a CSR matrix with a line for each problem, and a column for each row of X."""
        members, starts = self.distinct.members, self.distinct.starts
        merging = sparse.csc_array(
            (np.ones(len(members)), members, starts), (coefficients.shape[1], len(starts) - 1)
        )
        lines = sparse.csr_array(coefficients @ merging).sorted_indices()
        unproven = Certificate(math.inf, 0.0, None, 0, "max_iter")
        solutions = [
            Solution(
                lines.indices[first:last].astype(np.intp),
                lines.data[first:last],
                1.0,
                0.0,
                unproven,
            )
            for first, last in pairwise(lines.indptr)
        ]
        return Warm(self.distinct.digest, solutions, self.bounds)

    def start_of_parts(self, solutions: list[Solution]) -> Warm | None:
        """For problems on fewer points. The solutions saw the rest, so they must leave no trace."""
        is_safe = self._task.limits.max_iter < 0 and not self._task.run.has_deadline
        return Warm(self.distinct.digest, solutions, self.bounds) if is_safe else None

    def _started(
        self, problem: DualProblem, start: Warm | None, numbers: Sequence[int]
    ) -> DualProblem:
        """From the start's solutions with these numbers. With several, each belongs to a group."""
        if start is None or not self.kernel.is_positive_definite:  # or it could pick the optimum
            return problem
        parts = [start.solutions[number] for number in numbers]
        rows = np.concatenate([part.rows for part in parts])
        beta = np.concatenate([part.coefficients for part in parts])
        beta = _carried_over(rows, beta, start.bounds, self.bounds)
        if len(parts) == 1:
            return started_near(
                problem, np.bincount(rows, beta, len(self.bounds))[problem.rows].astype(float)
            )
        firsts = np.arange(len(parts)) * len(self.bounds)
        known = rows + np.repeat(firsts, [len(part.rows) for part in parts])
        wanted = problem.rows + np.repeat(firsts, np.diff(problem.edges))
        places, guess = np.searchsorted(wanted[:-1], known), np.zeros(len(wanted))
        is_kept = wanted[places] == known
        guess[places[is_kept]] = beta[is_kept]
        return started_near(problem, guess)

    def solve(
        self, problem: DualProblem, start: Warm | None, number: int = 0, gram: Gram | None = None
    ) -> Solution:
        problem = self._started(problem, start, [number])
        return solve(problem, gram or self._gram, self._task.limits, self._task.run)

    def solve_batch(
        self,
        batch: Batch,
        matrix: Floats,
        bounds: Floats,
        start: Warm | None,
        numbers: Sequence[int],
    ) -> Outcome:
        problems = self._started(batch.problems(bounds), start, numbers)
        limits, is_late = self._task.limits, self._task.run.out_of_time
        return solve_batch(problems, batch.members, matrix, self._gram.size, limits, is_late)

    def values(self, solution: Solution, points: Indices) -> Floats:
        """A solution's decision values at some points, which rise."""
        sums, order = np.zeros(len(points)), np.argsort(solution.rows)
        if solution.weights is not None and isinstance(self._gram, FactoredGram):
            sums = self._gram.design(points, np.float64).times(np.append(solution.weights, 0))
        elif len(points):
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
        matrix = Entries(problems, column_of[rows], shares, (len(solutions), len(support)))
        intercepts = np.array([solution.intercept for solution in solutions])
        weights = self._move_origin(solutions, support, matrix, intercepts)
        certificates = [solution.certificate for solution in solutions]
        if not self.kernel.is_positive_definite:
            certificates = [replace(each, duality_gap=None) for each in certificates]
        warm = Warm(self.distinct.digest, solutions, self.bounds)
        return Fit(self.kernel, support, matrix, intercepts, certificates, warm, weights)

    def _move_origin(
        self, solutions: list[Solution], support: Indices, entries: Entries, intercepts: Floats
    ) -> Floats | None:
        """A linear kernel was fitted around the data's centre, which moved the intercepts.

        Returns the weights, if any solution brought its own.
        """
        if not isinstance(self._gram, FactoredGram):
            return None
        centre = self._gram.points.store.layout.centre
        own = {
            number: each.weights
            for number, each in enumerate(solutions)
            if each.weights is not None
        }
        if not (own or centre.any()):
            return None
        coefficients = sparse.csc_array((entries.data, entries[:2]), entries.shape)
        weights = dense(linear_weights(self._task.data.examples.X[support], coefficients))
        for number, line in own.items():
            weights[number] = line
        intercepts -= (weights * centre).sum(axis=1)
        return weights if own else None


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
    return trainer.gather([trainer.solve(problem, trainer.warm(1))])
