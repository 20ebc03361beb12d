"""The kernel solver: descend in float32, then prove the answer in float64.

Each residual carries a bound on its rounding error. Only residuals that could be a group's extreme
within that bound are computed afresh. If they show a violation, the descent goes on in float64.
"""

import math
from dataclasses import dataclass

import numpy as np

from widemargin.gram import Gram
from widemargin.gram.factored import FactoredGram
from widemargin.problems import DualProblem
from widemargin.runtime.arrays import Floats, Indices, Precision
from widemargin.runtime.run import Gauge
from widemargin.solvers.certificate import Certificate, Limits, Reason
from widemargin.solvers.descent import Descent, Residuals, levels_of, violation_of
from widemargin.solvers.proof import extent, sums, support, suspects
from widemargin.solvers.variables import Variables, extremes

_MOST_FUTILE_PASSES = 3
_SWEEP_NS = 1e8


@dataclass(frozen=True)
class Solution:
    """The decision function is K coefficients / margin + intercept."""

    rows: Indices
    coefficients: Floats
    margin: float
    intercept: float
    certificate: Certificate
    squared_norm: float = 0.0  # of w, as far as the residuals are true
    tube: float = 0.0  # half the distance between two groups' levels
    weights: Floats | None = None  # of the stored features, if the coefficients cannot give them


class KernelSolver:
    def __init__(self, problem: DualProblem, gram: Gram, limits: Limits, gauge: Gauge) -> None:
        self.problem, self.gram, self.run = problem, gram, gauge.run
        self.descent = Descent(problem, gram, limits, gauge)
        self.precision = gram.precision_for(len(problem.rows))
        beta, residual = problem.start.copy(), problem.targets.copy()
        self.variables = Variables(
            problem.rows, beta, residual, problem.lower, problem.upper, problem.edges
        )
        self.error = np.zeros(len(beta))

    def solve(self) -> Solution:
        variables, descent = self.variables, self.descent
        if not self._sweep_start():
            return self._solution(None, "max_time")
        descent.descend(variables, self.precision)
        self.error += np.finfo(self.precision).eps * descent.travel * descent.error_rate
        least_violation, n_futile = math.inf, 0
        while True:
            self._refresh(suspects(variables, self.error, False))
            ends = extremes(variables)
            violation = violation_of(ends)
            if descent.has_no_margin(ends):
                return self._solution(ends, "no margin")
            if violation <= descent.tolerance(ends):
                if self._float64_error() > descent.tolerance(ends):
                    return self._solution(ends, "precision")
                has_margin = descent.margin(ends) > descent.least_margin
                return self._solution(ends, "converged" if has_margin else "no margin")
            # Near the noise of float64, a pass that gains little is a sign that none will.
            n_futile += least_violation / 2 < violation < 1e3 * descent.noise(np.float64)
            least_violation = min(least_violation, violation)
            if descent.interruption or n_futile >= _MOST_FUTILE_PASSES:
                return self._solution(ends, descent.interruption or "precision")
            n_futile += not self._descend_exactly()

    def _float64_error(self) -> float:
        """About how far decision values move when the same sums are taken in another order."""
        beta = self.variables.beta
        _, squares, size = extent(self.problem.rows, beta, self.gram.size)
        error = 2.0**-54 * math.sqrt(squares)
        if isinstance(self.gram, FactoredGram):  # its origin is free only while the sum is kept
            error += abs(beta.sum() - self.problem.start.sum()) * size
        return float(error * size)

    def _support(self) -> tuple[Indices, Floats]:
        return support(self.variables, self.problem.has_twins)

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

    def _refresh(self, index: Indices) -> None:
        """Make the residuals true in float64."""
        stale = index[self.error[index] > 1e-6 * self.descent.tolerance(extremes(self.variables))]
        if len(stale):
            self._recompute(stale, np.float64)
            self.error[stale] = 0

    def _descend_exactly(self) -> bool:
        """Descend in float64 on whoever could violate. Returns whether a step was taken."""
        descent, chosen = self.descent, suspects(self.variables, self.error, True)
        self._refresh(chosen)
        travel, iterations = descent.travel, descent.iterations
        rest_precision = self.precision if 2 * len(chosen) < len(self.error) else np.float64
        descent.descend_part(self.variables, chosen, np.float64, rest_precision)
        eps = np.full(len(self.error), np.finfo(rest_precision).eps, float)
        eps[chosen] = np.finfo(np.float64).eps
        self.error += eps * (descent.travel - travel) * descent.error_rate
        return descent.iterations > iterations

    def _solution(self, ends: Floats | None, reason: Reason) -> Solution:
        problem, descent = self.problem, self.descent
        violation = math.inf if ends is None else violation_of(ends)
        violation = max(violation, self._float64_error()) if reason == "precision" else violation
        ends = extremes(self.variables) if ends is None else ends
        levels = levels_of(ends)
        margin = descent.margin(ends)
        has_margin = margin > descent.least_margin
        if not has_margin:  # any scale will do, as long as it is finite
            margin = max(descent.least_margin, violation_of(ends)) or 1.0
        total = sums(self.variables, problem.targets, np.array(levels))
        squared_norm = total.squared_norm / margin / margin
        objective = (
            squared_norm / 2 - (total.length if problem.least_margin else total.pull) / margin
        )
        gap = total.gap / margin / margin if has_margin else math.inf
        if has_margin and total.worst_excess > -math.inf:
            # No slack is allowed, so the primal solution is w, stretched until no point needs any.
            least = 1 - total.worst_excess / margin
            gap = squared_norm / 2 / least**2 + objective if least > 0 else math.inf
        violation /= margin * problem.unit
        certificate = Certificate(violation, objective, max(gap, 0.0), descent.iterations, reason)
        intercept = sum(levels) / len(levels) / margin
        tube = (levels[0] - levels[-1]) / 2
        return Solution(*self._support(), margin, intercept, certificate, squared_norm, tube)
