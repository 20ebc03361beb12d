"""The kernel solver: descend in float32, then prove the answer in float64.

Each residual carries a bound on its rounding error. Only residuals that could be a group's extreme
within that bound are computed afresh. If they show a violation, the descent goes on in float64.
"""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.gram import Gram
from widemargin.problems import DualProblem
from widemargin.runtime.arrays import Floats, Indices, Precision
from widemargin.runtime.run import Run
from widemargin.solvers.certificate import Certificate, Limits, Reason
from widemargin.solvers.descent import Descent, Residuals, levels_of, violation_of
from widemargin.solvers.head_start import head_started, primal_form
from widemargin.solvers.variables import Variables, beyond, extremes

_MOST_FUTILE_PASSES = 3
_SWEEP_NS = 1e8
_TRIAL_STEPS = 1500  # a problem that needs fewer is not worth a head start


@dataclass(frozen=True)
class Solution:
    """The decision function is K coefficients / margin + intercept."""

    rows: Indices
    coefficients: Floats
    margin: float
    intercept: float
    certificate: Certificate


def solve(problem: DualProblem, gram: Gram, limits: Limits, run: Run) -> Solution:
    primal = None if 0 <= limits.max_iter <= _TRIAL_STEPS else primal_form(problem, gram)
    first_limits = limits if primal is None else Limits(limits.tol, _TRIAL_STEPS)
    solver = _Solver(problem, gram, first_limits, run)
    solution, gauge = solver.solve(), solver.descent.gauge
    if primal is not None and solution.certificate.reason == "max_iter":
        solver = _Solver(head_started(problem, primal, run), gram, limits, run)
        solver.descent.gauge, solver.descent.iterations = gauge, _TRIAL_STEPS
        solution = solver.solve()
    gauge.finish(solution.certificate.violation)
    return solution


class _Solver:
    def __init__(self, problem: DualProblem, gram: Gram, limits: Limits, run: Run) -> None:
        self.problem, self.gram, self.run = problem, gram, run
        self.descent = Descent(problem, gram, limits, run)
        self.precision = gram.precision_for(len(problem.rows))
        beta, residual = problem.start.copy(), problem.targets.copy()
        self.variables = Variables(
            problem.rows, beta, residual, problem.lower, problem.upper, problem.edges
        )
        self.error_rate = gram.size[problem.rows] * gram.growth[problem.rows]
        self.error = np.zeros(len(beta))

    def solve(self) -> Solution:
        variables, descent = self.variables, self.descent
        if not self._sweep_start():
            return self._solution(None, "max_time")
        descent.descend(variables, self.precision)
        self.error += np.finfo(self.precision).eps * descent.travel * self.error_rate
        least_violation, n_futile = math.inf, 0
        while True:
            self._refresh(self._suspects(of_violating=False))
            ends = extremes(variables)
            violation = violation_of(ends)
            if descent.has_no_margin(ends):
                return self._solution(ends, "no margin")
            if violation <= descent.tolerance(ends):
                has_margin = descent.margin(ends) > descent.least_margin
                return self._solution(ends, "converged" if has_margin else "no margin")
            # Near the noise of float64, a pass that gains little is a sign that none will.
            n_futile += least_violation / 2 < violation < 1e3 * descent.noise(np.float64)
            least_violation = min(least_violation, violation)
            if descent.interruption or n_futile >= _MOST_FUTILE_PASSES:
                return self._solution(ends, descent.interruption or "precision")
            n_futile += not self._descend_exactly()

    def _support(self) -> tuple[Indices, Floats]:
        """The points whose coefficients are not zero, and those coefficients."""
        rows, beta = self.variables.rows, self.variables.beta
        if self.problem.has_twins:
            beta = beta.reshape(2, -1).sum(axis=0)
        support = np.flatnonzero(beta)
        return rows[support], beta[support]

    def _recompute(self, index: Indices, precision: Precision) -> None:
        residuals = Residuals(self.gram, self.problem.rows[index], self.problem.targets[index])
        residuals.subtract(*self._support(), precision)
        self.variables.residual[index] = residuals.values

    def _sweep_start(self) -> bool:
        """Compute the starting residuals. If time runs out, leave those not reached as NaN."""
        beta, residual = self.variables.beta, self.variables.residual
        n_sources = len(self._support()[0])
        if not n_sources:
            return True
        n_passes = math.ceil(self.gram.sum_ns(len(beta), n_sources) / _SWEEP_NS)
        residual[:] = np.nan
        for first in range(min(n_passes, len(beta))):
            if first and self.run.out_of_time:
                return False
            self._recompute(np.arange(first, len(beta), n_passes), self.precision)
        self.descent.count_start()
        return True

    def _suspects(self, of_violating: bool) -> Indices:
        """Who could, within its error, be a group's extreme, or be part of any violating pair."""
        low = self.variables._replace(residual=self.variables.residual - self.error)
        high = self.variables._replace(residual=self.variables.residual + self.error)
        (least_top, least_bottom), (most_top, most_bottom) = extremes(low).T, extremes(high).T
        if of_violating:
            least_top, most_bottom = (
                np.minimum(least_top, least_bottom),
                np.maximum(most_top, most_bottom),
            )
        never = np.full(len(least_top), np.inf)
        is_suspect = np.zeros(len(self.error), bool)
        is_suspect[beyond(high, np.column_stack([least_top, -never]))] = True
        is_suspect[beyond(low, np.column_stack([never, most_bottom]))] = True
        return np.flatnonzero(is_suspect)

    def _refresh(self, index: Indices) -> None:
        """Make the residuals true in float64."""
        stale = index[self.error[index] > 1e-6 * self.descent.tolerance(extremes(self.variables))]
        if len(stale):
            self._recompute(stale, np.float64)
            self.error[stale] = 0

    def _descend_exactly(self) -> bool:
        """Descend in float64 on whoever could violate. Returns whether a step was taken."""
        descent, suspects = self.descent, self._suspects(of_violating=True)
        self._refresh(suspects)
        travel, iterations = descent.travel, descent.iterations
        rest_precision = self.precision if 2 * len(suspects) < len(self.error) else np.float64
        descent.descend_part(self.variables, suspects, np.float64, rest_precision)
        eps = np.full(len(self.error), np.finfo(rest_precision).eps, float)
        eps[suspects] = np.finfo(np.float64).eps
        self.error += eps * (descent.travel - travel) * self.error_rate
        return descent.iterations > iterations

    def _solution(self, ends: Floats | None, reason: Reason) -> Solution:
        problem, descent = self.problem, self.descent
        _, beta, residual, lower, upper, edges = self.variables
        violation = math.inf if ends is None else violation_of(ends)
        ends = extremes(self.variables) if ends is None else ends
        levels = levels_of(ends)
        margin = descent.margin(ends)
        has_margin = margin > descent.least_margin
        if not has_margin:  # any scale will do, as long as it is finite
            margin = max(descent.least_margin, violation_of(ends)) or 1.0
        excess = (residual - np.repeat(levels, np.diff(edges))) / margin
        scaled = beta / margin
        squared_norm = float((scaled * (problem.targets - residual)).sum()) / margin
        pull = np.abs(scaled) if problem.least_margin else scaled * problem.targets
        objective = squared_norm / 2 - float(pull.sum())
        if not has_margin:
            gap = math.inf
        elif np.isinf(upper).any():
            # No slack is allowed, so the primal solution is w, stretched until no point needs any.
            least = 1 - float((excess * np.where(upper > 0, 1, -1)).max())
            gap = squared_norm / 2 / least**2 + objective if least > 0 else math.inf
        else:
            gap = float((excess * (np.where(excess > 0, upper, lower) - beta)).sum()) / margin
        violation /= margin * problem.unit
        certificate = Certificate(violation, objective, max(gap, 0.0), descent.iterations, reason)
        intercept = sum(levels) / len(levels) / margin
        return Solution(*self._support(), margin, intercept, certificate)
