"""Sigmoids for a classifier that was fitted by visiting partitions."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from widemargin.models import Decisions
from widemargin.runtime.arrays import Array, Floats, Indices, scattered
from widemargin.runtime.partitions import Part
from widemargin.training.calibration import N_FOLDS, Holdout, Sigmoid, fit_sigmoid
from widemargin.training.fingerprints import fingerprints
from widemargin.training.streaming import Census, Stream, draw

_SAMPLE_ROWS = 50_000  # of a fold
_ENOUGH_ROWS = 2000  # of each class
_NO_TALLIES = np.empty(0, np.uint64)


def _features(part: Part) -> Array:
    return fingerprints(part.X, np.zeros(len(part.y)), part.workers)


def _tallies(stream: Stream, given: Indices | None) -> Array:
    """Fingerprints of features that a sample shows under several labels, as in `Holdout.of`."""
    if given is not None:  # then no row is shared out, so the pass is spared
        return _NO_TALLIES
    sample = draw(stream.rows, _ENOUGH_ROWS, stream.census.totals)
    if sample.X.ndim < 2 or sample.weights.max() <= 1:
        return _NO_TALLIES
    kinds, counts = np.unique(_features(sample), return_counts=True)
    return kinds[counts > 1]


def _in_fold(fold: int, given: Indices | None, tallies: Array, is_held: bool, part: Part) -> Floats:
    """Copies of a row must part: with all of one label held out, the other would predict it."""
    if given is not None:
        return part.weights * ((given[part.rows] == fold) == is_held)
    numbers = part.rows.astype(float)
    shares = 1.0 * (fingerprints(numbers[:, None], numbers, part.workers) % N_FOLDS == fold)
    if len(tallies):
        shares[np.isin(_features(part), tallies) & (part.weights > 1)] = 1 / N_FOLDS
    return part.weights * (shares if is_held else 1 - shares)


def _sample(shares: Floats, part: Part) -> Part:
    """Each class keeps its total weight."""
    return part.weighted(part.weights / shares[part.y] * (scattered(part.rows) < shares[part.y]))


def _held_out(
    stream: Stream, train: Callable[[Stream], Decisions], given: Indices | None
) -> list[tuple[Part, Floats]]:
    """A sample of each fold, with its values. Once those are enough, no more folds are fitted."""
    n_rows, found = stream.census.n_rows, []
    shares = np.minimum(1, N_FOLDS * _SAMPLE_ROWS / len(n_rows) / np.maximum(n_rows, 1))
    n_lacking, tallies = _ENOUGH_ROWS * (n_rows > 0), _tallies(stream, given)
    for fold in range(N_FOLDS):
        held, kept = (
            stream.rows.reweighted(partial(_in_fold, fold, given, tallies, each))
            for each in (True, False)
        )
        census, part = (
            Census.of(kept, len(n_rows)),
            held.reduce(partial(_sample, shares), operator.add),
        )
        if part is None or np.count_nonzero(census.n_rows) < 2:
            continue
        if len((part := part.weighted(part.weights * (census.n_rows[part.y] > 0))).y):
            decisions = train(replace(stream, rows=kept, census=census))
            found.append((part, decisions(part.X, stream.run.count)))
            n_lacking -= np.bincount(part.y, minlength=len(n_rows))
        if n_lacking.max() <= 0:
            break
    return found


def calibrate_stream(
    stream: Stream,
    whole: Decisions,
    train: Callable[[Stream], Decisions],
    given: Indices | None = None,
) -> list[Sigmoid]:
    if not (found := _held_out(stream, train, given)):
        return [Sigmoid()] * len(stream.problems)
    parts, scores = zip(*found, strict=True)
    sample, values = sum(parts[1:], parts[0]), np.concatenate(scores)

    def sigmoid(number: int) -> Sigmoid:
        weights = stream.problems[number].row_costs(sample)
        if not len(own := np.flatnonzero(weights)):
            return Sigmoid()
        is_positive = stream.problems[number].targets(sample)[own] > 0
        holdout = Holdout(weights[None, own], np.ones(len(own)))
        return fit_sigmoid(
            values[None, own, number],
            is_positive,
            holdout,
            lambda: whole(sample.X[own], None)[:, number].copy(),
        )

    return [sigmoid(number) for number in range(len(stream.problems))]
