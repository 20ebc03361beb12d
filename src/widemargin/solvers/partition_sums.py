"""What one partition adds to a loss, its dual bound and its derivatives. Workers run this."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from widemargin.gram.spans import Span
from widemargin.runtime.arrays import Floats, scattered
from widemargin.runtime.partitions import Part
from widemargin.solvers.linear.loss import State
from widemargin.solvers.linear.margins import MarginLoss, Terms


@dataclass(frozen=True)
class Objective:
    """A part's weights are the rows' costs."""

    span: Span
    is_squared: bool = False
    intercept_scaling: float | None = None  # as in `LinearRule`
    targets: Callable[[Part], Floats] = operator.attrgetter("y")
    is_hinge: bool = False
    epsilon: float = 0.0


def add_fields(left: Any, right: Any) -> Any:
    return type(left)(*map(np.add, left, right))


class Sums(NamedTuple):
    """Some have an item for the rows whose beta is above 0, and one for those below."""

    loss: float
    loss_gap: float
    n_curved: int
    combinations: Floats  # of the features and 1, times beta
    pulls: Floats  # of beta * target - epsilon |beta|
    energies: Floats  # of beta^2 / 4 C, if the loss is squared
    hessian: Any


@dataclass(frozen=True)
class Point:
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

    def sums(self, stride: int, part: Part) -> Sums:
        """The Hessian is that of one curved row in `stride`. With 0 there is none."""
        (true, smooth), (scores,) = self._losses(part), self._scores(part)
        beta, bends = self._response(part, scores, smooth)
        sides, curved = np.array([np.maximum(beta, 0), np.minimum(beta, 0)]), np.flatnonzero(bends)
        sample, hessian = curved[:: stride or 1], np.zeros(())
        if stride and len(curved):
            hessian = self.objective.span.outer(
                part.take(sample), bends[sample] * len(curved) / len(sample)
            )
        return Sums(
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


def thinned(stride: int, part: Part) -> Floats:
    return part.weights * stride * (scattered(part.rows) * stride < 1)


class Moments(NamedTuple):
    n_rows: int
    cost: float
    total: float

    @classmethod
    def of(cls, objective: Objective, centre: float | None, part: Part) -> Moments:
        """The total is of the targets, or of their distances from a centre."""
        targets = objective.targets(part)
        targets = targets if centre is None else np.abs(targets - centre)
        return cls(len(targets), part.weights.sum(), (part.weights * targets).sum())
