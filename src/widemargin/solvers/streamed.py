"""Newton's method on sums over partitions, for rows that cannot be held or kept track of.

It minimises 1/2 a' P a plus the rows' losses, where P is the identity or the landmarks' kernel
matrix. A kink is rounded off over a width, which narrows until the true loss's duality gap meets
`tol`. An iteration visits the rows twice: for the gradient and Hessian, and for the line search.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from widemargin.gram.spans import Span
from widemargin.runtime.arrays import Floats, scattered
from widemargin.runtime.partitions import Part, Partitions
from widemargin.runtime.run import Gauge, Run
from widemargin.solvers.certificate import Certificate, Limits, Reason
from widemargin.solvers.cholesky import factorise_nearly, substitute
from widemargin.solvers.linear.loss import State
from widemargin.solvers.linear.margins import MarginLoss, Terms

_STEPS = 1.4 ** np.arange(-20.0, 6)  # at which the line search measures the slope
_THINNING, _PILOT_ROWS_PER_WEIGHT, _LEAST_PILOT_ROWS = 5, 20, 5000
_ROUGH_ROWS_PER_WEIGHT = 6  # far from the optimum, so many curved rows give a Hessian
_MOST_FACTORED = 2048
_MOST_FUTILE_ITERATIONS = 8


@dataclass(frozen=True)
class Objective:
    """A part's weights are the rows' costs."""

    span: Span
    is_squared: bool = False
    intercept_scaling: float | None = None  # as in `LinearRule`
    targets: Callable[[Part], Floats] = operator.attrgetter("y")
    is_hinge: bool = False
    epsilon: float = 0.0


def _add(left: Any, right: Any) -> Any:
    return type(left)(*map(np.add, left, right))


class _Sums(NamedTuple):
    """Some have an item for the rows whose beta is above 0, and one for those below."""

    loss: float
    loss_gap: float
    n_curved: int
    combinations: Floats  # of the features and 1, times beta
    pulls: Floats  # of beta * target - epsilon |beta|
    energies: Floats  # of beta^2 / 4 C, if the loss is squared
    hessian: Any


@dataclass(frozen=True)
class _Point:
    """Weights and a width, and what a part says of them."""

    objective: Objective
    weights: Floats
    width: float

    def _losses(self, part: Part) -> tuple[MarginLoss, MarginLoss]:
        """The true loss, and the one that is smoothed on both sides of its kinks."""
        own = self.objective
        terms = Terms(own.targets(part), part.weights, own.is_hinge, own.is_squared, own.epsilon)
        smooth = MarginLoss(terms._replace(epsilon=max(own.epsilon - self.width / 2, 0.0)))
        smooth.smooth(terms.targets * terms.costs / 2 if own.is_hinge else None, self.width)
        return MarginLoss(terms), smooth

    def _scores(self, part: Part, *others: Floats) -> Floats:
        weights = np.array([self.weights, *others])
        return self.objective.span.scores(part, weights[:, :-1]) + weights[:, -1:]

    def _combination(self, part: Part, factors: Floats) -> Floats:
        span, rows = self.objective.span, np.flatnonzero(factors)
        total = (
            span.combination(part.take(rows), factors[rows])
            if len(rows)
            else np.zeros(span.n_features)
        )
        return np.append(total, factors.sum())

    def _response(self, part: Part, scores: Floats, smooth: MarginLoss) -> tuple[Floats, Floats]:
        beta, bends = np.empty((2, len(scores)))
        smooth.respond(State(self.weights, scores, beta), bends, part.workers)
        return beta, smooth.stiffness * bends

    def sums(self, stride: int, part: Part) -> _Sums:
        """The Hessian is that of one curved row in `stride`. With 0 there is none."""
        (true, smooth), (scores,) = self._losses(part), self._scores(part)
        beta, bends = self._response(part, scores, smooth)
        sides, curved = np.array([np.maximum(beta, 0), np.minimum(beta, 0)]), np.flatnonzero(bends)
        sample, hessian = curved[:: stride or 1], np.zeros(())
        if stride and len(curved):
            hessian = self.objective.span.outer(
                part.take(sample), bends[sample] * len(curved) / len(sample)
            )
        return _Sums(
            *true.measure(scores, beta, part.workers),
            n_curved=len(curved),
            combinations=np.array([self._combination(part, side) for side in sides]),
            pulls=(sides * true.terms.targets - true.terms.epsilon * np.abs(sides)).sum(axis=1),
            energies=(sides**2 / (4 * part.weights)).sum(axis=1) * true.terms.is_squared,
            hessian=hessian,
        )  # type: ignore[misc]

    def slopes(self, direction: Floats, steps: Floats, part: Part) -> Floats:
        smooth, (scores, change) = self._losses(part)[1], self._scores(part, direction)
        return np.array([smooth.along(scores, change, step, part.workers)[0] for step in steps])

    def curvature(self, direction: Floats, part: Part) -> Floats:
        """The loss's Hessian times the direction."""
        scores, change = self._scores(part, direction)
        return self._combination(
            part, self._response(part, scores, self._losses(part)[1])[1] * change
        )


def _thinned(stride: int, part: Part) -> Floats:
    return part.weights * stride * (scattered(part.rows) * stride < 1)


class _Moments(NamedTuple):
    n_rows: int
    cost: float
    total: float

    @classmethod
    def of(cls, objective: Objective, centre: float | None, part: Part) -> _Moments:
        """The total is of the targets, or of their distances from a centre."""
        targets = objective.targets(part)
        targets = targets if centre is None else np.abs(targets - centre)
        return cls(len(targets), part.weights.sum(), (part.weights * targets).sum())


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
        self._point, self._iterations = _Point(objective, np.zeros(self._n_weights), 0.0), 0

    def _penalised(self, weights: Floats) -> Floats:
        features = weights[:-1] if self._penalty is None else self._penalty @ weights[:-1]
        return np.append(features, self._intercept_penalty * weights[-1])

    @cached_property
    def _penalty_factor(self) -> Floats:
        assert self._penalty is not None
        return factorise_nearly(self._penalty)

    def _lower_bound(self, sums: _Sums) -> float:
        """The dual objective. A free intercept asks that beta's two sides balance."""
        scaling, totals = self._objective.intercept_scaling, np.abs(sums.combinations[:, -1])
        shares = np.ones(2) if scaling is not None else totals.min() / np.maximum(totals, 1e-300)
        *_, total = combination = shares @ sums.combinations
        features = combination[:-1]
        image = features if self._penalty is None else substitute(self._penalty_factor, features)
        squared_norm = features @ image + ((scaling or 0) * total) ** 2
        return float(shares @ sums.pulls - shares**2 @ sums.energies - squared_norm / 2)

    def _direction(
        self, rows: Partitions, sums: _Sums, downhill: Floats, least_bend: float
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

    def _descend(self, rows: Partitions, moments: _Moments, gauge: Gauge | None) -> Certificate:
        """Without a gauge this is a pilot, which ends once the steps gain little."""
        tol = self._limits.tol if gauge else max(self._limits.tol, 2e-3)
        gain, n_futile, least = math.inf, 0, (math.inf, math.inf)
        n_curved = moments.n_rows * (1 if self._iterations == 0 else 0.1)
        while True:
            self._run.check()
            weights, width = self._point.weights, self._point.width
            is_rough = gain > 1e-3 * least[0] or gain == math.inf
            stride = int(
                1
                + n_curved
                // (_ROUGH_ROWS_PER_WEIGHT * self._n_weights + _LEAST_PILOT_ROWS)
                * is_rough
            )
            sums = rows.reduce(partial(self._point.sums, stride * self._is_factored), _add)
            objective = float(weights @ self._penalised(weights) / 2 + sums.loss)
            if not math.isfinite(gap := objective - self._lower_bound(sums)):
                raise ValueError(
                    "The objective overflows on this data. Scale the features, or lower C."
                )
            gap = min(max(gap, 0.0), objective)
            n_futile = (
                0
                if objective < least[0] * (1 - 1e-12)
                or gap < 0.9 * least[1]
                or gain > 1e-12 * objective
                else n_futile + 1
            )
            least, n_curved = (min(least[0], objective), min(least[1], gap)), sums.n_curved
            if reason := self._reason_to_stop(gap <= tol * objective, n_futile):
                return Certificate(
                    gap / (objective or 1.0), objective, gap, self._iterations, reason
                )
            if gauge:
                gauge.show(gap / objective, tol)
            downhill = sums.combinations.sum(axis=0) - self._penalised(weights)
            direction = self._direction(
                rows, sums, downhill, moments.cost / moments.n_rows / (width or 0.5)
            )
            descent = max(float(direction @ downhill), 1e-300)
            step = self._step(rows, direction, descent)
            gain, is_too_wide = max(step, 0.3) * descent / 2, sums.loss_gap > 0.7 * tol * objective
            if is_too_wide and gain < sums.loss_gap:
                width *= float(np.clip(math.sqrt(0.5 * tol * objective / sums.loss_gap), 0.35, 0.8))
            self._point = replace(self._point, weights=weights + step * direction, width=width)
            self._iterations += 1
            if not (gauge or is_too_wide or gain > 2 * tol * objective):
                return Certificate(gap / objective, objective, gap, self._iterations, "converged")

    def _reason_to_stop(self, is_optimal: bool, n_futile: int) -> Reason | None:
        if is_optimal:
            return "converged"
        if 0 <= self._limits.max_iter <= self._iterations:
            return "max_iter"
        if self._iterations and self._run.out_of_time:
            return "max_time"
        return "precision" if n_futile >= _MOST_FUTILE_ITERATIONS else None

    def solve(self, rows: Partitions, start: Floats | None) -> tuple[Floats, Certificate]:
        """The weights, and last the intercept. Samples of the rows go first, and give a start."""
        objective, scale = self._objective, 1.0
        moments = rows.reduce(partial(_Moments.of, objective, None), _add)
        if not objective.is_hinge:
            centre = moments.total / moments.cost * (objective.intercept_scaling is None)
            scale = (
                rows.reduce(partial(_Moments.of, objective, centre), _add).total / moments.cost
                or 1.0
            )
            self._point.weights[-1] = centre
        weights, width = (self._point.weights, 2.1) if start is None else (start, 0.6)
        self._point = _Point(objective, weights, 0.0 if objective.is_squared else width * scale)
        least_rows = max(_LEAST_PILOT_ROWS, _PILOT_ROWS_PER_WEIGHT * self._n_weights)
        for power in range(int(math.log(max(moments.n_rows / least_rows, 1), _THINNING)), 0, -1):
            sample = rows.reweighted(partial(_thinned, _THINNING**power))
            if sample_moments := sample.reduce(partial(_Moments.of, objective, None), _add):
                self._descend(sample, sample_moments, None)
        certificate = self._descend(rows, moments, gauge := Gauge(self._run))
        gauge.finish(certificate.violation)
        return self._point.weights, certificate
