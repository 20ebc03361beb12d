"""`fit` on Dask collections."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from widemargin.estimators.collections import DaskPartitions, example_row
from widemargin.estimators.landmarks import fit_on_landmarks
from widemargin.estimators.violators import fit_by_violators
from widemargin.estimators.weights import class_numbers, class_weights
from widemargin.kernels import Kernel
from widemargin.models import Hyperplanes
from widemargin.runtime.partitions import Part, Partitions
from widemargin.runtime.run import Run
from widemargin.training.examples import check_two_classes
from widemargin.training.streaming import (
    Census,
    Stream,
    calibrate_stream,
    pooled_spread,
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


def _has_rows(part: Part) -> bool:
    return True


def _stream(estimator: Any, rows: DaskPartitions, run: Run) -> Stream:
    """This also sets the classes, and their weights."""
    classes = class_numbers(rows.labels(), is_sample=True)[0] if is_classifier(estimator) else None
    rows = replace(rows, classes=classes)
    if not rows.reduce(_has_rows, max):
        raise ValueError("Sample weights must contain at least one non-zero number: all are 0.")
    census = Census.of(rows, 0 if classes is None else len(classes))
    if classes is not None:
        estimator.classes_, numbers = classes, np.arange(len(classes))
        estimator.class_weight_ = class_weights(
            estimator.class_weight, classes, numbers, census.totals
        )
        check_two_classes(census.totals * estimator.class_weight_)
    return estimator._stream(rows, census, run)


def _fit_linear(estimator: Any, stream: Stream, is_dense: bool) -> None:
    def train(rows: Partitions) -> Any:
        own = replace(
            stream, rows=rows, census=Census.of(rows, len(getattr(estimator, "classes_", ())))
        )
        return train_hyperplanes(own, estimator._rule(), estimator.n_features_in_, is_dense)

    def decisions(fit: Any) -> Hyperplanes:
        return Hyperplanes(fit.weights, fit.intercepts)

    fit = train(stream.rows)
    if is_classifier(estimator):
        estimator.class_count_, sigmoids = stream.census.totals, []
        if estimator.probability:
            sigmoids = calibrate_stream(
                stream, decisions(fit), lambda rows: decisions(train(rows)), None
            )
        estimator._keep_sigmoids(sigmoids)
    estimator._finish(fit, fit.weights if is_classifier(estimator) else fit.weights[0])


def _fit_kernel(estimator: Any, stream: Stream) -> None:
    def resolve(rows: Partitions) -> Kernel:
        return estimator._chosen_kernel().resolved(pooled_spread(rows))

    def exact(rows: Partitions) -> Any:
        return fit_by_violators(estimator, stream, rows, resolve(rows))

    if estimator._needs_landmarks(stream.census.n_rows.sum()):
        fit_on_landmarks(estimator, stream, resolve)
        return
    model = exact(stream.rows)
    vars(estimator).update(
        {name: value for name, value in vars(model).items() if name.endswith("_")}
    )
    estimator.n_rows_ = stream.census.n_rows
    estimator._assemble()
    if getattr(estimator, "probability", False):
        estimator._keep_sigmoids(
            calibrate_stream(stream, model._decisions, lambda rows: exact(rows)._decisions, None)
        )


def fit_on_partitions(estimator: Any, X: Any, y: Any, sample_weight: Any) -> None:
    estimator._forget(y)
    _check_spreadable(estimator)
    estimator._checked_X(example_row(X), reset=True)
    rows = DaskPartitions.of(X, y, sample_weight)
    with Run(estimator.n_jobs, estimator.max_time, bool(estimator.verbose)) as run:
        stream = _stream(estimator, rows, run)
        if hasattr(estimator, "kernel"):
            _fit_kernel(estimator, stream)
            estimator.shape_fit_ = (rows.n_rows, estimator.n_features_in_)
        else:
            _fit_linear(estimator, stream, rows.is_dense)
