"""Newton's equations, (I + X' D X) step = -gradient, where D is the loss's curvature.

They are solved by Cholesky's method where that is cheap, and otherwise by conjugate gradients,
until those take longer than Cholesky's would. Only rows on a curved piece of the loss take part.
"""

import math
from functools import cached_property

import numpy as np

from widemargin.gram.design import Design
from widemargin.gram.products import dot, non_zeros, take_news
from widemargin.runtime.arrays import Floats
from widemargin.runtime.run import Run
from widemargin.solvers.cholesky import factorise, substitute
from widemargin.solvers.linear.course import LinearProblem

_MOST_FACTORED = 2048  # a matrix of this side takes 32 MB
_MOST_GRADIENT_STEPS = 2000
_ACCURACY = 0.1  # of conjugate gradients: in the residual, and by Nash's test on the model's gain
# Rounding can spoil a matrix's definiteness, so its diagonal is raised by as little as will do.
_EXCESSES = [1e-15 * 100.0**power for power in range(7)]


def factoring_ns(problem: LinearProblem) -> float:
    side = problem.loss.n_outputs * problem.design.n_weights
    return side**2 * (2 + side / 100) if side <= _MOST_FACTORED else math.inf


def suits_factoring(problem: LinearProblem) -> bool:
    """Whether Cholesky's method costs no more than a few passes over the data."""
    design = problem.design
    return factoring_ns(problem) < 1e5 + 8 * problem.loss.n_outputs * design.n_rows * design.row_ns


class RunningOuter:
    """X' diag(factors) X, brought up to date with the rows whose factor has changed."""

    def __init__(self, design: Design) -> None:
        self._design, self._factors = design, np.zeros(design.n_rows)
        self._total, self._peaks = design.new_square(), np.zeros(design.n_weights)

    def __call__(self, factors: Floats, floor: float) -> Floats:
        """The result may be wrong by a small share of its diagonal plus `floor`."""
        rows, amounts, are_changes = take_news(factors, self._factors, 1.0)
        if not are_changes:
            self._total[:] = self._peaks[:] = 0
        self._design.subset(rows).add_outer(amounts, self._total)
        diagonal = self._total.diagonal()[: len(self._peaks)]
        self._peaks = np.maximum(self._peaks, diagonal)
        if (self._peaks > 1e6 * (diagonal + floor)).any():  # cancellation has spoilt it
            self._factors[:] = 0
            return self(factors, floor)
        return self._total


class Hessian:
    def __init__(self, problem: LinearProblem, run: Run) -> None:
        self._problem, self._design, self._run = problem, problem.design, run
        self._n_outputs = problem.loss.n_outputs
        self._ridge = problem.penalised(np.ones(self._n_outputs * problem.design.n_weights))
        self._least_cost = float(problem.loss.costs.min())
        self._is_factored = suits_factoring(problem)

    @cached_property
    def _outer(self) -> RunningOuter:
        return RunningOuter(self._design)

    @cached_property
    def _factor(self) -> Floats:
        return np.empty((len(self._ridge), len(self._ridge)))

    def solve(self, bends: Floats, right_side: Floats) -> Floats:
        """Of several outputs only the differences count, so their mean is kept at zero."""
        if self._n_outputs == 1:
            return self._solve(bends, right_side)
        return self._centred(self._solve(bends, self._centred(right_side)))

    def _centred(self, weights: Floats) -> Floats:
        by_output = weights.reshape(self._n_outputs, -1)
        return (by_output - by_output.mean(axis=0)).ravel()

    def _solve(self, bends: Floats, right_side: Floats) -> Floats:
        if not self._is_factored:
            return self._conjugate_gradients(bends, right_side)
        stiffness, side = self._problem.loss.stiffness, len(right_side)
        if self._n_outputs == 1:
            matrix = self._outer(bends, 1 / stiffness)
        else:
            matrix = self._coupled(bends.reshape(-1, self._n_outputs))
        diagonal = stiffness * matrix.diagonal()[:side] + self._ridge
        if self._problem.has_free_intercept:  # where it has no curvature, it gets that of one row
            least, own = self._one_rows_curvature(), diagonal[self._problem.intercepts]
            own[own < 1e-9 * least] = least
            own += 1e-7 * least * (self._n_outputs > 1)  # a shift of all outputs changes nothing
        for excess in _EXCESSES:
            if factorise(matrix, stiffness, diagonal * (1 + excess * side), self._factor):
                return substitute(self._factor, right_side)
        return right_side / diagonal

    def _one_rows_curvature(self) -> float:
        """In the constant's weight."""
        return self._problem.loss.stiffness * self._least_cost * self._design.matrix.constant**2

    def _coupled(self, bends: Floats) -> Floats:
        """For several outputs: a block for each pair of them."""
        n_outputs, side = self._n_outputs, self._design.n_weights
        blocks = np.zeros((n_outputs, side, n_outputs, side))
        rows = non_zeros(bends.sum(axis=1))
        design, bends = self._design.subset(rows), bends[rows]
        shares = bends / bends.sum(axis=1, keepdims=True)
        for first in range(n_outputs):
            own = np.flatnonzero(bends[:, first])
            part, pairs = design.subset(own), shares[own].T * bends[own, first]
            for second in np.flatnonzero(pairs[:first].any(axis=1)):
                both = non_zeros(pairs[second].copy())
                block = part.subset(both).outer(pairs[second, both])
                blocks[first, :, second] = -block
                blocks[first, :, first] += block
                blocks[second, :, second] += block
        return blocks.reshape(n_outputs * side, -1)

    def _preconditioner(self, design: Design, bends: Floats) -> Floats:
        """The diagonal, with a floor. With fewer rows than features most eigenvalues are 1, and
        scaling every feature would scatter them, so only the largest features are scaled."""
        squares = [design.column_squares(np.ascontiguousarray(each)) for each in bends.T]
        diagonal = np.concatenate(squares) + 1
        rank = min(design.n_rows // 2 + 1, len(diagonal))
        return np.maximum(diagonal, np.partition(diagonal, -rank)[-rank])

    def _conjugate_gradients(self, bends: Floats, right_side: Floats) -> Floats:
        n_outputs, run = self._n_outputs, self._run
        curvature = self._problem.loss.stiffness * bends.reshape(-1, n_outputs)
        rows = non_zeros(curvature.sum(axis=1))
        design, curvature = self._design.subset(rows), curvature[rows]
        shares = curvature / curvature.sum(axis=1, keepdims=True)
        scales = 1 / self._preconditioner(design, curvature)
        step_ns = 2e4 + 2 * n_outputs * len(rows) * design.row_ns + 5 * len(right_side)
        affordable = (factoring_ns(self._problem) + len(rows) * design.outer_ns / 4) / step_ns

        ridge = np.where(self._ridge, 1.0, 1e-7 * self._one_rows_curvature())
        solution, residual = np.zeros(len(right_side)), right_side.copy()
        direction = scales * residual
        size = first_size = dot(residual, direction)
        gain = last_gain = 0.0
        for n_steps in range(_MOST_GRADIENT_STEPS):
            run.check()
            is_level = n_steps * last_gain <= _ACCURACY * gain
            if (
                (size <= _ACCURACY**2 * first_size and is_level)
                or not size
                or (n_steps and run.out_of_time)
            ):
                break
            if n_steps > affordable:
                self._is_factored = True
                return self._solve(bends, right_side)
            scores = design.times(direction).reshape(-1, n_outputs)
            if n_outputs > 1:
                scores -= (shares * scores).sum(axis=1, keepdims=True)
            image = design.combination((curvature * scores).ravel(), n_outputs)
            image += ridge * direction
            if not (bend := dot(direction, image)) > 0:
                return solution if n_steps else direction
            last_gain = size * size / bend
            gain += last_gain
            solution += size / bend * direction
            residual -= size / bend * image
            scaled, last_size = scales * residual, size
            size = dot(residual, scaled)
            direction = scaled + size / last_size * direction
        return solution
