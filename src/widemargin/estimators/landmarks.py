"""`n_landmarks`, for `SVC` and `SVR`."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from widemargin.models import Decisions, Expansion, decisions_for
from widemargin.runtime.partitions import Partitions
from widemargin.training.streaming import (
    Census,
    LandmarkFit,
    Stream,
    calibrate_stream,
    train_on_landmarks,
)


def fit_on_landmarks(estimator: Any, stream: Stream, resolve: Any, folds: Any = None) -> None:
    """Set the fitted attributes. `resolve` gives the resolved kernel for some rows."""
    if estimator._takes() not in ("vectors", "strings") or math.inf == estimator.C:
        raise ValueError("n_landmarks needs a finite C, and a kernel from widemargin.kernels.")
    classes = getattr(estimator, "classes_", ())

    def train(rows: Partitions) -> LandmarkFit:
        own = (
            stream
            if rows is stream.rows
            else replace(stream, rows=rows, census=Census.of(rows, len(classes)))
        )
        return train_on_landmarks(own, resolve(rows), estimator.n_landmarks, estimator.device)

    def decisions(fit: LandmarkFit) -> Decisions:
        everyone = np.arange(len(fit.landmarks.y))
        return decisions_for(
            Expansion(
                fit.kernel,
                fit.landmarks.X,
                everyone,
                fit.coefficients,
                fit.intercepts,
                estimator.device,
            )
        )

    fit = train(stream.rows)
    landmarks, iterations = (
        fit.landmarks,
        [certificate.iterations for certificate in fit.certificates],
    )
    estimator.n_landmarks_, estimator.n_rows_ = len(landmarks.y), stream.census.n_rows
    estimator.n_support_, estimator.n_iter_ = np.array([len(landmarks.y)], np.int32), iterations[0]
    if len(classes):
        estimator.multi_class_, estimator.n_iter_ = (
            estimator.multi_class,
            np.array(iterations, np.int32),
        )
        estimator.n_support_ = np.bincount(landmarks.y, minlength=len(classes)).astype(np.int32)
        sigmoids = []
        if estimator.probability:
            sigmoids = calibrate_stream(
                stream, decisions(fit), lambda rows: decisions(train(rows)), folds
            )
        estimator._keep_sigmoids(sigmoids)
    estimator._keep(fit, landmarks.rows, landmarks.X, fit.coefficients.toarray())
