"""One linear problem on its way to the optimum: where it stands, and whether to go on.

Any w bounds the optimum from above and any feasible beta from below. Under the L2 penalty the gap
between them is the loss's own gap plus 1/2 |w - X' beta|^2, a sum of terms that are all positive.
A free intercept asks that beta sum to zero, and the L1 penalty that no item of X' beta exceed 1.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from widemargin.gram.design import Design
from widemargin.gram.products import dot
from widemargin.runtime.arrays import Floats
from widemargin.runtime.run import Gauge, Run
from widemargin.solvers.certificate import Certificate, Limits, Reason
from widemargin.solvers.linear.loss import Loss, State

_MOST_FUTILE_ITERATIONS = 30
_POLISHED_VALUES = 2**14  # up to this size, all the digits cost about a millisecond
_POLISHED_GAP = 1e-14
_MOST_POLISHING = 25


@dataclass(frozen=True)
class LinearProblem:
    """Minimise 1/2 |w|^2, or |w|_1, plus the loss of X w.

    The intercept is the weight of the design's constant, times that constant.
    """

    design: Design
    loss: Loss
    has_free_intercept: bool
    l1: bool = False

    @property
    def intercepts(self) -> slice:
        """Where the constant's weights are."""
        return slice(self.design.n_weights - 1, None, self.design.n_weights)

    def penalised(self, weights: Floats) -> Floats:
        """The weights, with 0 for a free intercept."""
        if self.has_free_intercept:
            weights = weights.copy()
            weights[self.intercepts] = 0
        return weights


@dataclass(frozen=True)
class LinearSolution:
    weights: Floats  # a row for each output
    intercepts: Floats
    certificate: Certificate


class Standing(NamedTuple):
    objective: float
    gap: float
    loss_gap: float


class Course:
    def __init__(
        self, problem: LinearProblem, limits: Limits, run: Run, polishes: bool = True
    ) -> None:
        self.problem, self.limits, self.run = problem, limits, run
        self.gauge = Gauge(run)
        design, loss = problem.design, problem.loss
        n_scores = loss.n_outputs * design.n_rows
        self.state = State(np.empty(loss.n_outputs * design.n_weights), *np.empty((2, n_scores)))
        self.restart()
        self.scale = loss.scale(self.state.scores)
        self.iterations = 0
        self.solution: LinearSolution | None = None
        self.is_over = False
        is_tiny = polishes and design.n_rows * design.row_width <= _POLISHED_VALUES
        self._polishing_left = _MOST_POLISHING if is_tiny else 0
        self.goal = min(limits.tol, _POLISHED_GAP) if is_tiny else limits.tol
        self._least_objective = self._least_gap = math.inf
        self._n_futile = 0

    def restart(self) -> None:
        problem, (weights, scores, beta) = self.problem, self.state
        intercept = problem.loss.first_intercept() if problem.has_free_intercept else 0.0
        weights[:], scores[:], beta[:] = 0, intercept, 0
        weights[problem.intercepts] = intercept / (problem.design.matrix.constant or 1.0)

    def start_from(self, weights: Floats) -> None:
        self.state.weights[:] = weights
        self.problem.design.times(self.state.weights, self.state.scores)

    def _rounding(self, beta: Floats) -> Floats:
        """How far each item of X' beta moves if beta changes in digits far beyond `tol`.

        For a feature as large as a time stamp in nanoseconds, no beta in float64 gets closer.
        """
        by_output = np.square(beta).reshape(-1, self.problem.loss.n_outputs).T
        squares = [self.problem.design.column_squares(each.copy()) for each in by_output]
        return min(1e-4 * self.limits.tol, 1e-10) * np.sqrt(np.concatenate(squares))

    def _standing(self, beta: Floats, combination: Floats) -> Standing:
        problem, (weights, scores, _) = self.problem, self.state
        weights, combination = problem.penalised(weights), problem.penalised(combination)
        if problem.l1:
            largest = max(1.0, float(np.abs(combination).max()))
            beta, penalty = beta / largest, float(np.abs(weights).sum())
            penalty_gap = penalty - dot(weights, combination) / largest
        else:
            difference = np.abs(weights - combination)
            if self._n_futile > 2:
                difference = np.maximum(difference - self._rounding(beta), 0)
            penalty, penalty_gap = dot(weights, weights) / 2, dot(difference, difference) / 2
        loss, loss_gap = problem.loss.measure(scores, beta, self.run).tolist()
        if not math.isfinite(penalty + loss + loss_gap + dot(combination, combination)):
            raise ValueError(
                "The objective overflows on this data. Scale the features, for example with "
                "StandardScaler, or lower C."
            )
        return Standing(
            penalty + loss, min(max(penalty_gap + loss_gap, 0.0), penalty + loss), loss_gap
        )

    def assess(self, combination: Floats) -> Standing:
        """Judge the state, given X' beta. Unless that ends the course, an iteration begins."""
        beta = self.state.beta
        standing = objective, gap, _ = self._standing(beta, combination)
        reason = self._reason_to_stop(objective, gap)
        if reason or gap <= self.limits.tol * objective:
            if self.problem.has_free_intercept:
                surplus = self.problem.loss.surplus(beta)
                beta, n_outputs = beta - surplus, self.problem.loss.n_outputs
                combination = combination - self.problem.design.combination(surplus, n_outputs, 0.1)
                gap = self._standing(beta, combination).gap
            self._record(objective, gap, reason)
        if self.solution is not None:
            self._polishing_left -= 1
            is_enough = self.solution.certificate.violation <= self.goal
            self.is_over = bool(reason) or is_enough or self._polishing_left < 0
        self.gauge.show(gap / (objective or 1.0), self.limits.tol)
        self.iterations += not self.is_over
        return standing._replace(gap=gap)

    def _reason_to_stop(self, objective: float, gap: float) -> Reason | None:
        """Every problem gets one iteration however late it is, so that the model is usable."""
        self.run.check()
        gained = objective < self._least_objective * (1 - 1e-13) or gap < 0.9 * self._least_gap
        self._n_futile = 0 if gained else self._n_futile + 1
        if gained:
            self._least_objective = min(self._least_objective, objective)
            self._least_gap = min(self._least_gap, gap)
        if self.iterations == self.limits.max_iter:
            return "max_iter"
        if self.iterations and self.run.out_of_time:
            return "max_time"
        return "precision" if self._n_futile >= _MOST_FUTILE_ITERATIONS else None

    def forgive(self) -> None:
        """There was progress that neither the objective nor the gap shows."""
        self._least_objective = self._least_gap = math.inf

    def _record(self, objective: float, gap: float, reason: Reason | None) -> None:
        """Keep the state if it is the best that meets `tol`, or if there will be no other."""
        violation = gap / objective if objective else 0.0
        reason = "converged" if violation <= self.limits.tol else reason
        if reason and (self.solution is None or violation < self.solution.certificate.violation):
            design = self.problem.design
            weights = self.state.weights.reshape(-1, design.n_weights).copy()
            certificate = Certificate(violation, objective, gap, self.iterations, reason)
            intercepts = weights[:, -1] * design.matrix.constant
            self.solution = LinearSolution(weights[:, :-1], intercepts, certificate)

    def finish(self) -> LinearSolution:
        assert self.solution is not None
        self.gauge.finish(self.solution.certificate.violation)
        certificate = replace(self.solution.certificate, iterations=self.iterations)
        return replace(self.solution, certificate=certificate)
