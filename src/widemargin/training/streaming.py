"""Models that are fitted by visiting partitions: on landmarks, or linear."""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from widemargin.gram.spans import Columns, Landmarks
from widemargin.kernels import Kernel
from widemargin.kernels.gamma import PooledSpread, Spread
from widemargin.models import Decisions
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.memory import available_bytes
from widemargin.runtime.partitions import Part, Partitions
from widemargin.runtime.run import Run
from widemargin.solvers import Certificate, Limits
from widemargin.solvers.streamed import Objective, StreamedSolver
from widemargin.training.calibration import N_FOLDS, Holdout, Sigmoid, fit_sigmoid
from widemargin.training.classes import Duel, sides_of
from widemargin.training.fingerprints import fingerprints
from widemargin.training.linear import LinearFit, LinearRule

_DEPENDENT_BELOW = 1e-8  # of the largest K(x, x): a landmark so near the others' span adds nothing
_CALIBRATION_ROWS = 50_000


class Census(NamedTuple):
    """For each class, or for all rows if there are none."""

    n_rows: Indices
    totals: Floats

    @classmethod
    def of(cls, rows: Partitions, n_classes: int) -> "Census":
        counts, totals = rows.reduce(partial(_count, n_classes), np.add)
        return cls(counts.astype(np.intp), totals)


def _count(n_classes: int, part: Part) -> Floats:
    y = part.y if n_classes else np.zeros(len(part.y), np.intp)
    return np.array([np.bincount(y, weights, n_classes) for weights in (None, part.weights)], float)


def _spread(part: Part) -> PooledSpread:
    return PooledSpread.pooling(Spread(part.X, np.arange(len(part.y)), part.weights))


def pooled_spread(rows: Partitions) -> PooledSpread:
    return rows.reduce(_spread, operator.add)


def lots(part: Part) -> Floats:
    """A number from 0 to 1 for each row, which looks random but follows from its features alone."""
    X = part.X if part.X.ndim > 1 else part.rows[:, None].astype(float)
    return fingerprints(X, np.ones(len(part.y)), part.workers) / 2.0**64


def _lowest(count: int, part: Part, keys: Floats) -> tuple[Part, Floats]:
    keys, places = np.unique(keys, return_index=True)
    return part.take(places[:count]), keys[:count]


def _drawn(count: int, odds: Floats, part: Part) -> tuple[Part, Floats]:
    return _lowest(count, part, lots(part) / (odds[part.y] if len(odds) > 1 else 1))


def _redrawn(
    count: int, left: tuple[Part, Floats], right: tuple[Part, Floats]
) -> tuple[Part, Floats]:
    return _lowest(count, left[0] + right[0], np.append(left[1], right[1]))


def draw(rows: Partitions, count: int, totals: Floats) -> Part:
    """Distinct rows, whatever their order. A class's share grows as the root of its weight."""
    odds = 1 / np.sqrt(np.where(totals, totals, 1))
    return rows.reduce(partial(_drawn, count, odds), partial(_redrawn, count))[0]


def _signs(duel: Duel, part: Part) -> Floats:
    return np.where(part.y == duel.positive, 1.0, -1.0)


def _quantities(part: Part) -> Floats:
    return np.array(part.y, np.float64)


def _costs(factors: Floats, part: Part) -> Floats:
    return part.weights * (factors[part.y] if len(factors) > 1 else factors)


class Problem(NamedTuple):
    duel: Duel | None  # None for regression
    costs: Floats  # for each class


def duel_problem(duel: Duel, costs: Floats) -> Problem:
    takes_part = [each in duel or duel.negative is None for each in range(len(costs))]
    return Problem(duel, costs * takes_part)


@dataclass(frozen=True)
class Stream:
    rows: Partitions
    census: Census
    problems: list[Problem]
    epsilon: float
    limits: Limits
    run: Run

    def solve(
        self, template: Objective, penalty: Floats | None
    ) -> tuple[Floats, list[Certificate]]:
        """A line of weights for each problem. A side without weight loses its duel."""
        self.run.expect(len(self.problems))
        lines, certificates = np.zeros((len(self.problems), template.span.n_features + 1)), []
        for line, (duel, costs) in zip(lines, self.problems, strict=True):
            certificate = Certificate(0.0, 0.0, 0.0, 0, "converged")
            if duel and not min(sides := sides_of(duel, self.census.totals * costs)):
                line[-1] = np.sign(sides[0] - sides[1])
            else:
                targets = partial(_signs, duel) if duel else _quantities
                objective = replace(
                    template, targets=targets, is_hinge=bool(duel), epsilon=self.epsilon
                )
                solver = StreamedSolver(objective, penalty, self.limits, self.run)
                line[:], certificate = solver.solve(self.rows.reweighted(partial(_costs, costs)))
            certificates.append(certificate)
        return lines, certificates


@dataclass(frozen=True)
class LandmarkFit:
    kernel: Kernel
    landmarks: Part
    coefficients: Any  # a CSC matrix, as in `Fit`
    intercepts: Floats
    certificates: list[Certificate]


def train_on_landmarks(stream: Stream, kernel: Kernel, count: int, device: str) -> LandmarkFit:
    """`kernel` is resolved."""
    if not kernel.is_positive_definite:
        raise ValueError(f"n_landmarks needs a positive definite kernel, which {kernel!r} is not.")
    if 64 * count**2 > available_bytes():
        raise ValueError(f"n_landmarks={count:,} needs {64 * count**2 / 2**30:,.0f} GB. Lower it.")
    landmarks = draw(stream.rows, count, stream.census.totals)
    matrix = Landmarks(kernel, landmarks.X, device).matrix()
    _, pivots, rank, _ = lapack.dpstrf(matrix, tol=_DEPENDENT_BELOW * matrix.diagonal().max())
    kept = np.sort(pivots[: max(rank, 1)] - 1)
    kept = kept[np.argsort(landmarks.y[kept], kind="stable")] if stream.problems[0].duel else kept
    landmarks, penalty = landmarks.take(kept), matrix[np.ix_(kept, kept)] + (0 if rank else 1)
    lines, certificates = stream.solve(
        Objective(Landmarks(kernel, landmarks.X, device), _quantities, False), penalty
    )
    return LandmarkFit(
        kernel, landmarks, sparse.csc_array(lines[:, :-1]), lines[:, -1].copy(), certificates
    )


def train_hyperplanes(
    stream: Stream, rule: LinearRule, n_features: int, is_dense: bool
) -> LinearFit:
    """A free intercept takes up the columns' offsets, which would cost digits."""
    is_centred = is_dense and rule.intercept_scaling is None
    centre = pooled_spread(stream.rows).columns[0] if is_centred else np.zeros(n_features)
    template = Objective(
        Columns(centre), _quantities, False, rule.is_squared, 0.0, rule.intercept_scaling
    )
    lines, certificates = stream.solve(template, None)
    return LinearFit(
        np.asfortranarray(lines[:, :-1]), lines[:, -1] - lines[:, :-1] @ centre, certificates
    )


def _fold_of(part: Part, given: Indices | None) -> Array:
    return (lots(part) * 2**30).astype(np.intp) % N_FOLDS if given is None else given[part.rows]


def _in_fold(fold: int, given: Indices | None, is_held: bool, part: Part) -> Floats:
    return part.weights * ((_fold_of(part, given) == fold) == is_held)


def _sample(shares: Floats, part: Part) -> Part:
    """Each class keeps its total weight."""
    lot = (part.rows * 0.6180339887498949) % 1
    return part.weighted(part.weights / shares[part.y] * (lot < shares[part.y]))


def calibrate_stream(
    stream: Stream,
    whole: Decisions,
    train: Callable[[Partitions], Decisions],
    given: Indices | None,
) -> list[Sigmoid]:
    """From a sample of each fold. Once that has enough rows, the other folds are not fitted."""
    n_rows, parts, scores = stream.census.n_rows, list[Part](), list[Floats]()
    shares = np.minimum(1, N_FOLDS * _CALIBRATION_ROWS / len(n_rows) / np.maximum(n_rows, 1))
    for fold in range(N_FOLDS):
        held, kept = (
            stream.rows.reweighted(partial(_in_fold, fold, given, each)) for each in (True, False)
        )
        part = held.reduce(partial(_sample, shares), operator.add)
        if part is not None and 0 < len(part.y) < n_rows.sum():
            is_known = Census.of(kept, len(n_rows)).n_rows > 0
            if is_known.sum() > 1:
                parts.append(part := part.weighted(part.weights * is_known[part.y]))
                scores.append(
                    train(kept)(part.X, stream.run.count)
                    if len(part.y)
                    else np.empty((0, len(stream.problems)))
                )
        if (
            parts
            and (
                np.bincount(np.concatenate([each.y for each in parts]), None, len(n_rows))
                >= 2000 * (n_rows > 0)
            ).all()
        ):
            break
    if not parts:
        return [Sigmoid()] * len(stream.problems)
    sample, values, sigmoids = sum(parts[1:], parts[0]), np.concatenate(scores), []
    for number, (duel, costs) in enumerate(stream.problems):
        weights = _costs(costs, sample)
        own = np.flatnonzero(weights)
        is_positive = sample.y[own] == (duel and duel.positive)
        holdout, own_values = (
            Holdout(weights[None, own], np.ones(len(own))),
            partial(_column, whole, sample.X, own, number),
        )
        sigmoids.append(
            fit_sigmoid(values[None, own, number], is_positive, holdout, own_values)
            if len(own)
            else Sigmoid()
        )
    return sigmoids


def _column(decisions: Decisions, X: Any, rows: Indices, function: int) -> Floats:
    return decisions(X[rows], None)[:, function].copy()
