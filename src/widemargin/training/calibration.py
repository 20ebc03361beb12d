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
from widemargin.runtime.compiler import compiled, inlined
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


@inlined
def _cross_entropy(rows: Floats, slope: float, offset: float) -> Floats:
    """Its value, then its two first and three second derivatives by slope and offset."""
    result = np.zeros(6)
    for row in range(len(rows)):
        value, target, weight = rows[row, 0], rows[row, 1], rows[row, 2]
        log_odds = slope * value + offset
        odds = math.exp(-abs(log_odds))
        chance = (1.0 if log_odds > 0 else odds) / (1 + odds)
        error, bend = weight * (chance - target), weight * odds / (1 + odds) ** 2
        result[0] += weight * (math.log1p(odds) + max(log_odds, 0) - target * log_odds)
        result[1] += error * value
        result[2] += error
        result[3] += bend * value * value
        result[4] += bend * value
        result[5] += bend
    return result


@inlined
def _best_line(rows: Floats, offset: float) -> tuple[float, float]:
    """By Newton's method, for rows of a value, a target and a weight."""
    slope, terms = 0.0, _cross_entropy(rows, 0.0, offset)
    for _ in range(100):
        loss, by_slope, by_offset, a, b, c = terms
        a, c = a * (1 + 1e-12) + 1e-100, c * (1 + 1e-12) + 1e-100
        rise = (b * by_offset - c * by_slope) / (a * c - b * b)
        shift = (b * by_slope - a * by_offset) / (a * c - b * b)
        if -(rise * by_slope + shift * by_offset) <= 1e-10 * loss:
            return slope + rise, offset + shift
        terms = _cross_entropy(rows, slope + rise, offset + shift)
        while terms[0] > loss:
            rise, shift = rise / 2, shift / 2
            terms = _cross_entropy(rows, slope + rise, offset + shift)
        slope, offset = slope + rise, offset + shift
    return slope, offset


@compiled
def _rising_line(values: Floats, targets: Floats, weights: Floats) -> tuple[float, float]:
    """The slope and offset. Where no line rises, they are 0 and the prior log odds."""
    rows, count = np.empty((values.size, 3)), 0
    total, share, used, middle, squares, n_positive = weights.sum(), 0.0, 0.0, 0.0, 0.0, 0
    for fold, point in np.ndindex(values.shape):
        value, target = float(values[fold, point]), float(targets[point])
        weight = float(weights[fold, point] / total)
        share += weight * target
        if weight > 0 and not np.isnan(value):
            rows[count, 0], rows[count, 1], rows[count, 2] = value, target, weight
            count, n_positive = count + 1, n_positive + (target > 0.5)
            used, middle = used + weight, middle + weight * value
    prior, middle = math.log(share / (1 - share)), middle / used
    for row in range(count):
        squares += rows[row, 2] * (rows[row, 0] - middle) ** 2
    spread = math.sqrt(squares / used)
    if not (0 < n_positive < count and spread > 1e-12 * abs(middle)):
        return 0.0, prior
    for row in range(count):
        rows[row, 0] = (rows[row, 0] - middle) / spread
    slope, offset = _best_line(rows[:count], prior)
    return (slope / spread, offset - slope * middle / spread) if slope > 1e-9 else (0.0, prior)


def fit_sigmoid(
    values: Floats, is_positive: Array, holdout: Holdout, own_values: Callable[[], Floats]
) -> Sigmoid:
    """From values[fold, point], which are NaN where a fold had no rows of a class left.

    A class with fewer rows than there are folds may be too small to be judged without them. Then
    the whole model's `own_values` are used, and only Platt's soft targets hold the sigmoid back.
    """
    counts = np.bincount(is_positive, holdout.copies, 2)
    targets = np.where(is_positive, (counts[1] + 1) / (counts[1] + 2), 1 / (counts[0] + 2))
    weights = np.ascontiguousarray(holdout.weights)
    slope, offset = _rising_line(np.ascontiguousarray(values), targets, weights)
    if not slope and counts.min() < N_FOLDS:
        slope, offset = _rising_line(own_values()[None], targets, weights.sum(axis=0)[None])
    return Sigmoid(slope or _TOKEN_SLOPE, offset)


def with_folds(certificate: Certificate, folds: Sequence[Certificate]) -> Certificate:
    """A fit counts as converged only if its folds are too."""
    worst = Certificate.combine([certificate, *folds])
    return (
        certificate
        if worst.converged
        else replace(certificate, violation=worst.violation, reason=worst.reason)
    )
