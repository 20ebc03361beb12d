"""Newton's method on sums over partitions, for rows that cannot be held or kept track of.

It minimises 1/2 a' P a plus the rows' losses, where P is the identity or the landmarks' kernel
matrix. A kink is rounded off over a width, which narrows until the true loss's duality gap meets
`tol`. An iteration visits the rows twice: for the gradient and Hessian, and for the line search.
"""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from widemargin.runtime.arrays import Floats
from widemargin.runtime.partitions import Partitions
from widemargin.runtime.run import Gauge, Run
from widemargin.solvers.certificate import Certificate, Limits, Reason
from widemargin.solvers.cholesky import factorise_nearly, substitute
from widemargin.solvers.partition_sums import Moments, Objective, Point, Sums, add_fields, thinned

_STEPS = 1.4 ** np.arange(-20.0, 6)  # at which the line search measures the slope
_THINNING, _PILOT_ROWS_PER_WEIGHT, _LEAST_PILOT_ROWS = 5, 20, 5000
_ROUGH_ROWS_PER_WEIGHT = 6  # far from the optimum, so many curved rows give a Hessian
_MOST_FACTORED = 2048
_MOST_FUTILE_ITERATIONS = 8


class StreamedSolver:
    def __init__(
        self, objective: Objective, penalty: Floats | None, limits: Limits, run: Run
    ) -> None:
        """`penalty` is P, or None for the identity."""
        self._objective, self._penalty, self._limits, self._run = objective, penalty, limits, run
        self._n_weights = objective.span.n_features + 1
        self._is_factored = penalty is not None or self._n_weights <= _MOST_FACTORED
        scaling = objective.intercept_scaling
        self._intercept_penalty = scaling**-2 if scaling else 0.0
        self._is_usable = False  # as a model, if time runs out
        self._point, self._iterations = Point(objective, np.zeros(self._n_weights), 0.0), 0

    @property
    def _is_late(self) -> bool:
        return self._is_usable and self._run.out_of_time

    def _penalised(self, weights: Floats) -> Floats:
        features = weights[:-1] if self._penalty is None else self._penalty @ weights[:-1]
        return np.append(features, self._intercept_penalty * weights[-1])

    @cached_property
    def _penalty_factor(self) -> Floats:
        assert self._penalty is not None
        return factorise_nearly(self._penalty)

    def _lower_bound(self, sums: Sums) -> float:
        """The dual objective. A free intercept asks that beta's two sides balance."""
        scaling, totals = self._objective.intercept_scaling, np.abs(sums.combinations[:, -1])
        shares = np.ones(2) if scaling is not None else totals.min() / np.maximum(totals, 1e-300)
        *_, total = combination = shares @ sums.combinations
        features = combination[:-1]
        image = features if self._penalty is None else substitute(self._penalty_factor, features)
        squared_norm = features @ image + ((scaling or 0) * total) ** 2
        return float(shares @ sums.pulls - shares**2 @ sums.energies - squared_norm / 2)

    def _direction(
        self, rows: Partitions, sums: Sums, downhill: Floats, least_bend: float
    ) -> Floats:
        """Where the intercept has no curvature, it gets a little."""
        size = self._n_weights - (self._objective.intercept_scaling == 0)
        ridge, direction = (
            self._intercept_penalty + least_bend * (1e-7 if sums.n_curved else 1),
            np.zeros(self._n_weights),
        )
        if self._is_factored:
            matrix = np.zeros((self._n_weights, self._n_weights)) + sums.hessian
            matrix[:-1, :-1] += (
                np.eye(self._n_weights - 1) if self._penalty is None else self._penalty
            )
            matrix[-1, -1] += ridge
            direction[:size] = substitute(
                factorise_nearly(matrix[:size, :size].copy()), downhill[:size].copy()
            )
            return direction

        def times(vector: Floats) -> Floats:
            self._run.check()
            direction[:size] = vector
            image = rows.reduce(partial(self._point.curvature, direction.copy()), np.add)
            return (image + np.append(direction[:-1], ridge * direction[-1]))[:size]

        direction[:size] = cg(
            LinearOperator((size, size), times, dtype=float),
            downhill[:size],
            rtol=0.03,
            maxiter=200,
        )[0]
        return direction

    def _step(self, rows: Partitions, direction: Floats, descent: float) -> float:
        """Where the slope, which is linear in pieces, crosses zero."""
        penalised, steps = self._penalised(direction), _STEPS
        for _ in range(6):
            slopes = rows.reduce(partial(self._point.slopes, direction, steps), np.add)
            slopes += self._point.weights @ penalised + steps * (direction @ penalised)
            if slopes[0] < descent / 2:
                break
            steps = steps * _STEPS[0] / _STEPS[-1]
        return float(
            np.interp(0, np.maximum.accumulate(np.append(-descent, slopes)), np.append(0, steps))
        )

    def _survey(self, rows: Partitions, n_sampled: float) -> tuple[Sums, float, float]:
        """The sums, objective and gap. Of `n_sampled` curved rows, the Hessian needs only some."""
        self._run.check()
        stride = 1 + int(n_sampled) // (
            _ROUGH_ROWS_PER_WEIGHT * self._n_weights + _LEAST_PILOT_ROWS
        )
        needs_hessian = self._is_factored and not self._is_late
        sums = rows.reduce(partial(self._point.sums, stride * needs_hessian), add_fields)
        weights = self._point.weights
        objective = float(weights @ self._penalised(weights) / 2 + sums.loss)
        if not math.isfinite(gap := objective - self._lower_bound(sums)):
            raise ValueError(
                "The objective overflows on this data. Scale the features, or lower C."
            )
        return sums, objective, min(max(gap, 0.0), objective)

    def _advance(self, rows: Partitions, sums: Sums, moments: Moments) -> float:
        """Take a Newton step, and return about how much it gained."""
        weights, width = self._point.weights, self._point.width
        downhill = sums.combinations.sum(axis=0) - self._penalised(weights)
        least_bend = moments.cost / moments.n_rows / (width or 0.5)
        direction = self._direction(rows, sums, downhill, least_bend)
        descent = max(float(direction @ downhill), 1e-300)
        step = self._step(rows, direction, descent)
        self._point = replace(self._point, weights=weights + step * direction)
        self._iterations, self._is_usable = self._iterations + 1, True
        return max(step, 0.3) * descent / 2

    def _descend(self, rows: Partitions, moments: Moments, gauge: Gauge | None) -> Certificate:
        """Without a gauge this is a pilot, which ends once the steps gain little."""
        tol = self._limits.tol if gauge else max(self._limits.tol, 2e-3)
        gain = least_objective = least_gap = math.inf
        n_curved, n_futile = moments.n_rows * (0.1 if self._iterations else 1), 0
        while True:
            is_rough = gain >= 1e-3 * least_objective
            sums, objective, gap = self._survey(rows, n_curved * is_rough)
            is_better = objective < least_objective * (1 - 1e-12) or gap < 0.9 * least_gap
            n_futile = 0 if is_better or gain > 1e-12 * objective else n_futile + 1
            least_objective, least_gap = min(least_objective, objective), min(least_gap, gap)
            violation, n_curved = gap / (objective or 1.0), sums.n_curved
            if reason := self._reason_to_stop(violation <= tol, n_futile):
                return Certificate(violation, objective, gap, self._iterations, reason)
            if gauge:
                gauge.show(violation, tol)
            gain = self._advance(rows, sums, moments)
            is_too_wide = sums.loss_gap > 0.7 * tol * objective
            if is_too_wide and gain < sums.loss_gap:
                narrowing = min(max(math.sqrt(0.5 * tol * objective / sums.loss_gap), 0.35), 0.8)
                self._point = replace(self._point, width=self._point.width * narrowing)
            if not (gauge or is_too_wide or gain > 2 * tol * objective):
                return Certificate(violation, objective, gap, self._iterations, "converged")

    def _reason_to_stop(self, is_optimal: bool, n_futile: int) -> Reason | None:
        if is_optimal:
            return "converged"
        if 0 <= self._limits.max_iter <= self._iterations:
            return "max_iter"
        if self._is_late:
            return "max_time"
        return "precision" if n_futile >= _MOST_FUTILE_ITERATIONS else None

    def solve(self, rows: Partitions, start: Floats | None) -> tuple[Floats, Certificate]:
        """The weights, and last the intercept. Samples of the rows go first, and give a start."""
        objective, scale = self._objective, 1.0
        moments = rows.reduce(partial(Moments.of, objective, None), add_fields)
        if not objective.is_hinge:
            centre = moments.total / moments.cost * (objective.intercept_scaling is None)
            scale = (
                rows.reduce(partial(Moments.of, objective, centre), add_fields).total / moments.cost
                or 1.0
            )
            self._point.weights[-1] = centre
        weights, width = (self._point.weights, 2.1) if start is None else (start, 0.6)
        self._point = Point(objective, weights, 0.0 if objective.is_squared else width * scale)
        self._is_usable = start is not None
        least_rows = max(_LEAST_PILOT_ROWS, _PILOT_ROWS_PER_WEIGHT * self._n_weights)
        for power in range(int(math.log(max(moments.n_rows / least_rows, 1), _THINNING)), 0, -1):
            if self._is_late:
                break
            sample = rows.reweighted(partial(thinned, _THINNING**power))
            if sample_moments := sample.reduce(partial(Moments.of, objective, None), add_fields):
                self._descend(sample, sample_moments, None)
        certificate = self._descend(rows, moments, gauge := Gauge(self._run))
        gauge.finish(certificate.violation)
        return self._point.weights, certificate
