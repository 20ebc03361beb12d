"""Sigmoids for a linear classifier, from fits on its folds."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from widemargin.gram.design import Design
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers import Certificate
from widemargin.training.calibration import N_FOLDS, Holdout, Sigmoid, fit_sigmoid, with_folds
from widemargin.training.linear import LinearFit
from widemargin.training.task import Task


def calibrate(
    task: Task, fit: LinearFit, train: Callable[[Task], LinearFit], class_weights: Floats
) -> LinearFit:
    """Add a sigmoid for each decision function of a classifier."""
    X, y, run = task.examples.X, task.examples.y, task.run
    distinct = task.data.distinct(None, run).reweighted(task.weights * class_weights[y])
    holdout, live = Holdout.of(distinct, X, run, task.data.folds), np.flatnonzero(distinct.weights)
    numbers = np.arange(len(class_weights))[-len(fit.weights) :]
    held_scores: dict[int, Floats] = {}
    certificates: list[Certificate] = []

    def scores(model: LinearFit, points: Indices, functions: Any = slice(None)) -> Floats:
        weights = np.column_stack([model.weights, model.intercepts])[functions]
        return Design.of(X, distinct.rows[points], run).with_constant(1).times(weights.ravel())

    def hold_out(fold: int) -> None:
        held, shares = np.flatnonzero(holdout.weights[fold]), holdout.kept_shares(fold)
        is_known = np.bincount(distinct.y, shares, len(class_weights)) > 0
        if len(held) and is_known.sum() > 1:
            weights = task.weights.copy()
            weights[distinct.members] *= np.repeat(shares, np.diff(distinct.starts))
            # A start that saw the held-out rows could leave its mark within the gap.
            part = train(replace(task, weights=weights, run=run.branch(), start=None))
            held_scores[fold] = np.where(
                is_known[numbers], scores(part, held).reshape(len(held), -1), np.nan
            )
            certificates.extend(part.certificates)
        run.advance(len(numbers), "calibrating")

    def sigmoid(place: int) -> Sigmoid:
        values = np.full(holdout.weights.shape, np.nan)
        for fold, table in held_scores.items():
            values[fold, holdout.weights[fold] > 0] = table[:, place]
        is_own = distinct.y[live] == numbers[place]
        return fit_sigmoid(
            values[:, live], is_own, holdout.part(live), partial(scores, fit, live, place)
        )

    run.expect(N_FOLDS * len(numbers))
    run.map(hold_out, range(N_FOLDS))
    sigmoids = run.map(sigmoid, range(len(numbers)))
    first, *others = fit.certificates
    return replace(fit, certificates=[with_folds(first, certificates), *others], sigmoids=sigmoids)
