"""Prepare a training set once, solve its problems, and gather their solutions into a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from widemargin.gram import gram_for
from widemargin.kernels import Kernel, Linear
from widemargin.kernels.external import ExternalKernel
from widemargin.kernels.gamma import Spread
from widemargin.kernels.points import Source
from widemargin.kernels.vectors import VectorPoints
from widemargin.models.decisions import linear_weights
from widemargin.problems import DualProblem
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.run import Run
from widemargin.solvers import Certificate, Solution, solve
from widemargin.training.examples import DistinctRows, Examples
from widemargin.training.fingerprints import fingerprints
from widemargin.training.settings import KernelSettings

Item = TypeVar("Item")


@dataclass(frozen=True)
class Fit:
    kernel: Kernel  # resolved
    support: Indices  # rows of X, class by class
    coefficients: Any  # a CSC matrix: a row for each problem, a column for each support vector
    intercepts: Floats
    certificates: list[Certificate]


class Trainer:
    def __init__(
        self,
        examples: Examples,
        settings: KernelSettings,
        run: Run,
        *,
        n_classes: int = 0,
        in_pairs: bool = False,
        balanced: bool = True,
    ) -> None:
        """`n_classes` is 0 without classes. `balanced` promises coefficients that sum to zero."""
        self._examples, self._limits, self._run = examples, settings.common.limits, run
        self._by_class = n_classes > 0
        X = examples.X
        if isinstance(settings.kernel, ExternalKernel):
            hashes = np.arange(len(examples.y))  # only the kernel could say which rows are equal
        else:
            hashes = fingerprints(X, examples.y.astype(np.float64), run)
        self.distinct = DistinctRows(examples, hashes, self._by_class)
        rows = self.distinct.rows
        self.edges = np.array([0, len(rows)])
        if self._by_class:
            self.edges = np.searchsorted(self.distinct.y, np.arange(n_classes + 1))
        self._kernel = settings.kernel.resolved(Spread(X, rows, self.distinct.weights))
        balanced = balanced and isinstance(self._kernel, Linear)
        self._points = self._kernel.bind(Source(X, rows, run, thrifty=True, balanced=balanced))
        segments = self.edges if in_pairs else self.edges[[0, -1]]
        self._gram = gram_for(self._points, run, segments, settings.cache_size)

    def solve(self, problem: DualProblem) -> Solution:
        return solve(problem, self._gram, self._limits, self._run)

    def fit(self, work: Callable[[Item], Solution], items: Sequence[Item], costs: Floats) -> Fit:
        """Solve a problem for each item. `costs` are the points' bounds for each unit of weight."""
        self._run.expect(len(items))
        solutions = self._run.map(work, items)
        points = np.concatenate([solution.rows for solution in solutions])
        coefficients = np.concatenate([solution.coefficients for solution in solutions])
        origins, rows, shares = self.distinct.share_out(points, coefficients, costs[points])
        sizes = [len(solution.rows) for solution in solutions]
        problems = np.repeat(np.arange(len(solutions)), sizes)[origins]
        shares /= np.array([solution.margin for solution in solutions])[problems]

        support = np.flatnonzero(np.bincount(rows))
        if self._by_class:
            support = support[np.argsort(self._examples.y[support], kind="stable")]
        column_of = np.empty(len(self._examples.y), np.intp)
        column_of[support] = np.arange(len(support))
        matrix = sparse.csc_array(
            (shares, (problems, column_of[rows])), shape=(len(solutions), len(support))
        )
        intercepts = np.array([solution.intercept for solution in solutions])
        intercepts -= self._value_at_centre(support, matrix)
        certificates = [solution.certificate for solution in solutions]
        if not self._kernel.is_positive_definite:
            certificates = [replace(each, duality_gap=None) for each in certificates]
        return Fit(self._kernel, support, matrix, intercepts, certificates)

    def _value_at_centre(self, support: Indices, coefficients: Any) -> Floats | float:
        """A linear kernel was fitted around the data's centre, which moved the intercepts."""
        if isinstance(self._kernel, Linear) and isinstance(self._points, VectorPoints):
            centre = self._points.store.layout.centre
            if centre.any():
                return (linear_weights(self._examples.X[support], coefficients) * centre).sum(
                    axis=1
                )
        return 0.0


def train_one(
    examples: Examples,
    settings: KernelSettings,
    formulate: Callable[[Indices, Floats, Floats], DualProblem],
    cost: float,
    balanced: bool,
) -> Fit:
    """A model of one problem, which `formulate` builds from the points, targets and bounds."""
    with settings.start() as run:
        trainer = Trainer(examples, settings, run, balanced=balanced)
        y, weights = trainer.distinct.y, trainer.distinct.weights
        problem = formulate(np.arange(len(y)), y, cost * weights)
        return trainer.fit(trainer.solve, [problem], np.full(len(y), cost))
