"""Platt's sigmoid, fitted to decision values of rows that were held out.

See Platt, "Probabilistic outputs for support vector machines" (1999), and for its fitting, Lin,
Lin and Weng, Machine Learning 68 (2007).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Array, Data, Floats, Indices
from widemargin.runtime.compiler import compiled
from widemargin.runtime.run import Run
from widemargin.solvers import Certificate
from widemargin.training.examples import DistinctRows
from widemargin.training.fingerprints import fingerprints

N_FOLDS = 5
# Where held-out values say nothing, or the reverse of the truth, they only break ties.
_TOKEN_SLOPE = 0.01


class Sigmoid(NamedTuple):
    """A decision value f stands for the log odds slope * f + offset. The slope is above 0."""

    slope: float = _TOKEN_SLOPE
    offset: float = 0.0


class Holdout(NamedTuple):
    weights: Floats  # [fold, point]: how much of the point's weight the fold holds out
    copies: Floats  # how many rows each point stands for

    @classmethod
    def of(cls, distinct: DistinctRows, X: Data, run: Run, given: Indices | None) -> Holdout:
        """Rows stand in the order of a hash within each class, so dealing them out to the folds
        is a stratified shuffle. `X` is None if equal rows cannot be recognised."""
        is_live, sizes = distinct.member_weights > 0, np.diff(distinct.starts)
        points = np.repeat(np.arange(len(sizes)), sizes)
        ranks: Indices = np.cumsum(is_live) - is_live
        folds = (ranks - ranks[distinct.starts[distinct.edges[distinct.y[points]]]]) % N_FOLDS
        folds = folds if given is None else given[distinct.members]
        cells = np.bincount(
            folds * len(sizes) + points, distinct.member_weights, N_FOLDS * len(sizes)
        )
        holdout = cls(
            cells.reshape(N_FOLDS, -1).astype(float), np.bincount(points, is_live).astype(float)
        )
        if X is not None and given is None and (distinct.weights > holdout.copies).any():
            # Equal features under several labels are tallies. Holding out all of one label would
            # leave the other to predict it.
            live = np.flatnonzero(distinct.weights)
            hashes = fingerprints(X, np.zeros(X.shape[0]), run)[distinct.rows[live]]
            _, kinds, counts = np.unique(hashes, return_inverse=True, return_counts=True)
            tallies = live[(counts[kinds] > 1) & (distinct.weights > holdout.copies)[live]]
            holdout.weights[:, tallies] = distinct.weights[tallies] / N_FOLDS
            holdout.copies[tallies] = distinct.weights[tallies]
        return holdout

    def kept_shares(self, fold: int) -> Floats:
        """Of each point's weight."""
        totals = self.weights.sum(axis=0)
        return (totals - self.weights[fold]) / np.where(totals, totals, 1)

    def part(self, points: Indices, factors: Floats | float = 1.0) -> Holdout:
        return Holdout(self.weights[:, points] * factors, self.copies[points])


@compiled
def _cross_entropy(values: Floats, targets: Floats, weights: Floats, line: Floats) -> Floats:
    """Its value, then its two first and three second derivatives by slope and offset."""
    result = np.zeros(6)
    for row, value in enumerate(values):
        log_odds = line[0] * value + line[1]
        odds = math.exp(-abs(log_odds))
        chance = (1.0 if log_odds > 0 else odds) / (1 + odds)
        error, bend = weights[row] * (chance - targets[row]), weights[row] * odds / (1 + odds) ** 2
        result[0] += weights[row] * (math.log1p(odds) + max(log_odds, 0) - targets[row] * log_odds)
        result[1] += error * value
        result[2] += error
        result[3] += bend * value * value
        result[4] += bend * value
        result[5] += bend
    return result


def _best_line(values: Floats, targets: Floats, weights: Floats, offset: float) -> Floats:
    line = np.array([0.0, offset])
    terms = _cross_entropy(values, targets, weights, line)
    for _ in range(100):
        loss, by_slope, by_offset, a, b, c = terms.tolist()
        a, c = a * (1 + 1e-12) + 1e-100, c * (1 + 1e-12) + 1e-100
        step = np.array([b * by_offset - c * by_slope, b * by_slope - a * by_offset]) / (
            a * c - b * b
        )
        if -(step[0] * by_slope + step[1] * by_offset) <= 1e-10 * loss:
            return line + step
        while (terms := _cross_entropy(values, targets, weights, line + step))[0] > loss:
            step /= 2
        line += step
    return line


def _rising_sigmoid(
    values: Floats, targets: Floats, weights: Floats, offset: float
) -> Sigmoid | None:
    middle = float(np.average(values, weights=weights))
    spread = math.sqrt(np.average(np.square(values - middle), weights=weights))
    if not spread > 1e-12 * abs(middle):
        return None
    slope, offset = _best_line((values - middle) / spread, targets, weights, offset).tolist()
    return Sigmoid(slope / spread, offset - slope * middle / spread) if slope > 1e-9 else None


def fit_sigmoid(
    values: Floats, is_positive: Array, holdout: Holdout, own_values: Callable[[], Floats]
) -> Sigmoid:
    """From values[fold, point], which are NaN where a fold had no rows of a class left.

    A class with fewer rows than there are folds may be too small to be judged without them. Then
    the whole model's `own_values` are used, and only Platt's soft targets hold the sigmoid back.
    """
    counts = np.bincount(is_positive, holdout.copies, 2)
    targets = np.where(is_positive, (counts[1] + 1) / (counts[1] + 2), 1 / (counts[0] + 2))
    weights = holdout.weights / holdout.weights.sum()
    share = float((weights * targets).sum())
    prior, found = math.log(share / (1 - share)), None
    folds, points = np.nonzero((weights > 0) & ~np.isnan(values))
    if 0 < is_positive[points].sum() < len(points):
        found = _rising_sigmoid(
            values[folds, points], targets[points], weights[folds, points], prior
        )
    if found is None and counts.min() < N_FOLDS:
        found = _rising_sigmoid(own_values(), targets, weights.sum(axis=0), prior)
    return found or Sigmoid(_TOKEN_SLOPE, prior)


def with_folds(certificate: Certificate, folds: Sequence[Certificate]) -> Certificate:
    """A fit counts as converged only if its folds are too."""
    worst = Certificate.combine([certificate, *folds])
    return (
        certificate
        if worst.converged
        else replace(certificate, violation=worst.violation, reason=worst.reason)
    )
