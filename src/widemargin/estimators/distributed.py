"""`fit` on Dask collections."""

from typing import Any

import numpy as np
from sklearn.base import is_classifier

from widemargin.estimators.collections import DaskPartitions, UnsteadyRowsError, example_row
from widemargin.estimators.landmarks import fit_on_landmarks
from widemargin.estimators.violators import fit_by_violators
from widemargin.estimators.weights import class_numbers, class_weights, sample_weights
from widemargin.models import Hyperplanes
from widemargin.runtime.run import Run
from widemargin.training.examples import check_two_classes
from widemargin.training.linear import LinearFit
from widemargin.training.stream_calibration import calibrate_stream
from widemargin.training.streaming import (
    Census,
    Stream,
    train_hyperplanes,
)


def _check_spreadable(estimator: Any) -> None:
    gather = "or fit on X.compute(), or on a sample of it"
    if hasattr(estimator, "nu"):
        way = "SVC or SVR" if estimator.__sklearn_tags__().target_tags.required else "a sample"
        raise ValueError(
            f"{type(estimator).__name__} cannot be spread over partitions, as nu ties all rows "
            f"together. Use {way}, or fit on X.compute()."
        )
    if estimator._takes() != "vectors":
        raise ValueError(
            f"Only kernels on vectors can be spread over partitions. Use one, {gather}."
        )
    if "l1" in vars(estimator).values() or "crammer_singer" in vars(estimator).values():
        raise ValueError(f'On partitions, use penalty="l2" and multi_class="ovr", {gather}.')


def _stream(estimator: Any, rows: DaskPartitions, run: Run, sorts: bool) -> Stream:
    """This also sets the classes, and their weights."""
    classes = class_numbers(rows.labels(), is_sample=True)[0] if is_classifier(estimator) else None
    rows = rows.sealed(classes, sorts)
    census = Census.of(rows, 0 if classes is None else len(classes))
    sample_weights(census.totals, len(census.totals))  # refuses weights that are all 0
    if classes is not None:
        estimator.classes_, numbers = classes, np.arange(len(classes))
        estimator.class_weight_ = class_weights(
            estimator.class_weight, classes, numbers, census.totals
        )
        check_two_classes(census.totals * estimator.class_weight_)
    return estimator._stream(rows, census, run)


def _fit_linear(estimator: Any, stream: Stream, is_dense: bool) -> None:
    def train(stream: Stream) -> LinearFit:
        return train_hyperplanes(stream, estimator._rule(), estimator.n_features_in_, is_dense)

    def decisions(fit: LinearFit) -> Hyperplanes:
        return Hyperplanes(fit.weights, fit.intercepts)

    fit = train(stream)
    if is_classifier(estimator):
        estimator.class_count_, sigmoids = stream.census.totals, []
        if estimator._calibrates:
            sigmoids = calibrate_stream(stream, decisions(fit), lambda part: decisions(train(part)))
        estimator._keep_sigmoids(sigmoids)
    estimator._finish(fit, fit.weights if is_classifier(estimator) else fit.weights[0])


def _fit_kernel(estimator: Any, stream: Stream) -> None:
    if estimator._needs_landmarks(stream.census.n_rows.sum()):
        fit_on_landmarks(estimator, stream)
        return
    model = fit_by_violators(estimator, stream)
    vars(estimator).update({name: each for name, each in vars(model).items() if name.endswith("_")})
    estimator.n_rows_ = stream.census.n_rows
    estimator._assemble()
    if getattr(estimator, "_calibrates", False):
        sigmoids = calibrate_stream(
            stream, model._decisions, lambda part: fit_by_violators(estimator, part)._decisions
        )
        estimator._keep_sigmoids(sigmoids)


def _fit(estimator: Any, rows: DaskPartitions, run: Run, sorts: bool) -> None:
    stream = _stream(estimator, rows, run, sorts)
    if hasattr(estimator, "kernel"):
        _fit_kernel(estimator, stream)
        estimator.shape_fit_ = (rows.n_rows, estimator.n_features_in_)
    else:
        _fit_linear(estimator, stream, rows.is_dense)


def fit_on_partitions(estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
    estimator._forget(y)
    _check_spreadable(estimator)
    estimator._checked_X(example_row(X), reset=True)
    rows = DaskPartitions.of(X, y, sample_weight)
    with Run(estimator.n_jobs, estimator.max_time, bool(estimator.verbose)) as run:
        try:
            _fit(estimator, rows, run, sorts=False)
        except UnsteadyRowsError:  # as after a shuffle, a merge or set_index
            _fit(estimator, rows, run, sorts=True)
