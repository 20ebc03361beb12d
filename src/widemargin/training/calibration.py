"""Platt's sigmoid, fitted to decision values of rows that were held out.

See Platt, "Probabilistic outputs for support vector machines" (1999), and for its fitting, Lin,
Lin and Weng, Machine Learning 68 (2007).
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled
from widemargin.solvers import Certificate
from widemargin.training.examples import DistinctRows

N_FOLDS = 5
# Where held-out values say nothing, or the reverse of the truth, they only break ties.
_TOKEN_SLOPE = 0.01


class Sigmoid(NamedTuple):
    """A decision value f stands for the log odds slope * f + offset. The slope is above 0."""

    slope: float = _TOKEN_SLOPE
    offset: float = 0.0


def folds_of(distinct: DistinctRows) -> Indices:
    """Each point's fold. Points stand in the order of a hash within each class, so this is a
    stratified shuffle that keeps copies of a row together."""
    live = distinct.weights > 0
    ranks: Indices = np.cumsum(live) - live
    return (ranks - np.append(ranks, 0)[distinct.edges[distinct.y]]) % N_FOLDS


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


def fit_sigmoid(values: Floats, is_positive: Array, weights: Floats) -> Sigmoid:
    """For distinct rows. A value is NaN if its row could not be held out."""
    counts = np.bincount(is_positive, minlength=2)
    targets = np.where(is_positive, (counts[1] + 1) / (counts[1] + 2), 1 / (counts[0] + 2))
    weights = weights / weights.sum()
    share = float((weights * targets).sum())
    token = Sigmoid(_TOKEN_SLOPE, math.log(share / (1 - share)))
    if (is_unknown := np.isnan(values)).any():
        if len(np.unique(is_positive[~is_unknown])) < 2:
            return token
        values, targets, weights = values[~is_unknown], targets[~is_unknown], weights[~is_unknown]
    middle = float(np.average(values, weights=weights))
    spread = math.sqrt(np.average(np.square(values - middle), weights=weights))
    if not spread > 1e-12 * abs(middle):
        return token
    slope, offset = _best_line((values - middle) / spread, targets, weights, token.offset).tolist()
    return Sigmoid(slope / spread, offset - slope * middle / spread) if slope > 1e-9 else token


def with_folds(certificate: Certificate, folds: Sequence[Certificate]) -> Certificate:
    """A fit counts as converged only if its folds are too."""
    worst = Certificate.combine([certificate, *folds])
    return (
        certificate
        if worst.converged
        else replace(certificate, violation=worst.violation, reason=worst.reason)
    )
