"""The exact `SVC` or `SVR` of partitions, from the rows that matter.

Only support vectors shape a model. So: fit on a sample, collect the rows that violate that model,
refit from it, and stop when no partition has a violator. The other multipliers are then rightly 0.
"""

import copy
import operator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from widemargin.estimators.common import row_numbers
from widemargin.runtime.arrays import Floats, Indices, scattered
from widemargin.runtime.memory import available_bytes
from widemargin.runtime.partitions import Part
from widemargin.solvers import Limits
from widemargin.training import Examples, Task, TrainingSet
from widemargin.training.streaming import Stream, draw

_LEAST_SAMPLE, _MOST_SAMPLE, _GROWTH = 200, 5000, 3
_NEAR = 0.05  # of the margin: rows this close are collected too, which saves rounds
_FORGETFUL_ROUNDS = 8  # after these no row is dropped, so the search must end
_COPIES = 8  # of a collected row that a fit may hold, with its other numbers


def _worst_excess(model: Any, part: Part) -> Floats:
    y = model.classes_[part.y] if hasattr(model, "classes_") else part.y
    step = 1 + 2**22 // len(model.intercept_)
    tiles = (slice(start, start + step) for start in range(0, len(y), step))
    return np.concatenate(
        [np.nanmax(model._excess(part.X[tile], y[tile]), axis=1) for tile in tiles]
    )


def _thinned(most: int, found: Part) -> Part:
    """At random: the worst violators are mostly noise, and a model of those alone is far off."""
    return found.take(np.argsort(scattered(found.rows))[:most]) if len(found.y) > most else found


def _violators(model: Any, held: Indices, near: float, most: int, part: Part) -> tuple[Part, int]:
    """Some that violate or nearly do, and how many truly do."""
    excess = np.where(np.isin(part.rows, held), -np.inf, _worst_excess(model, part))
    return _thinned(most, part.take(np.flatnonzero(excess > -near))), int((excess > 0).sum())


def _joined(most: int, left: tuple[Part, int], right: tuple[Part, int]) -> tuple[Part, int]:
    return _thinned(most, left[0] + right[0]), left[1] + right[1]


def _first_of_each_class(part: Part) -> Part:
    return part.take(np.unique(part.y, return_index=True)[1])


def _first_sample(stream: Stream, has_classes: bool) -> Part:
    size = int(np.clip(stream.census.n_rows.sum() // 20, _LEAST_SAMPLE, _MOST_SAMPLE))
    sample = draw(stream.rows, size, stream.census.totals)
    if has_classes:
        sample += _first_of_each_class(stream.rows.reduce(_first_of_each_class, operator.add))
    return sample.take(np.unique(sample.rows, return_index=True)[1])


def _most_rows(sample: Part) -> int:
    row_bytes = (
        12 * sample.X.size / len(sample.y) if sparse.issparse(sample.X) else 8 * sample.X.shape[1]
    )
    return int(available_bytes() / (_COPIES * (row_bytes + 64)))


def fit_by_violators(estimator: Any, stream: Stream) -> Any:
    """A fitted copy of the estimator, in which nothing is read off the collected rows alone."""
    kernel = stream.resolved(estimator._chosen_kernel())
    model, classes = (
        clone(estimator).set_params(kernel=kernel, n_landmarks=None),
        getattr(estimator, "classes_", None),
    )
    if classes is not None:
        weights = dict(zip(classes.tolist(), estimator.class_weight_.tolist(), strict=True))
        model.set_params(class_weight=weights, probability=False)
    held, start, limits = _first_sample(stream, classes is not None), None, stream.limits
    room, n_steps = _most_rows(held), 0
    near = _NEAR * (1 if classes is not None else float(held.y.std()))
    stream.run.expect(1)
    for n_rounds in count():
        data = TrainingSet(Examples(held.X, held.y, held.weights), classes)
        steps_left = limits.max_iter if limits.max_iter < 0 else max(limits.max_iter - n_steps, 1)
        model.n_features_in_ = held.X.shape[1]
        model._train(
            Task(data, held.weights, stream.run.branch(), Limits(limits.tol, steps_left), start)
        )
        n_steps += model.certificate_.iterations
        is_kept = np.ones(len(held.y), bool)
        if n_rounds < _FORGETFUL_ROUNDS:
            is_kept = _worst_excess(model, held) > -6 * near - limits.tol
            is_kept[model.support_] = True
            if classes is not None:
                is_kept[np.unique(held.y, return_index=True)[1]] = True
        most = min(_GROWTH * len(held.y), room - int(is_kept.sum()))
        work = partial(
            _violators, copy.copy(model).set_params(n_jobs=1), held.rows, near, max(most, 0)
        )
        found, n_violators = stream.rows.reduce(work, partial(_joined, max(most, 0)))
        stream.run.advance(0, f"{len(held.y):,} rows held, {n_violators:,} violators left")
        if not n_violators or not model.certificate_.converged or stream.run.out_of_time:
            break
        if room - is_kept.sum() < min(n_violators, room // 20 + 1):
            raise ValueError(
                f"The support vectors outgrow this machine's memory, which has room for {room:,} "
                "rows. Set n_landmarks, for example to 1000, or use LinearSVC or LinearSVR."
            )
        entries, places = model._expansion.coefficients.tocoo(), np.cumsum(is_kept) - 1
        held = held.take(np.flatnonzero(is_kept)) + found if is_kept.any() else found
        shape, order = (entries.shape[0], len(held.y)), np.argsort(held.rows)
        start = sparse.csr_array(
            (entries.data, (entries.row, places[model.support_[entries.col]])), shape
        )
        held, start = held.take(order), start[:, order]
    stream.run.advance(1, "")
    model.support_ = row_numbers(held.rows[model.support_])
    certificate = replace(model.certificate_, iterations=n_steps)
    if n_violators:  # nothing is proven of the rows that were not collected
        reason = "max_time" if certificate.converged else certificate.reason
        certificate = replace(certificate, violation=np.inf, duality_gap=np.inf, reason=reason)
    model.certificate_, model.fit_status_ = certificate, int(not certificate.converged)
    return model
