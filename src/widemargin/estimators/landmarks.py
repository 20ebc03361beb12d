"""`n_landmarks`, for `SVC` and `SVR`."""

import math
from typing import Any

import numpy as np

from widemargin.runtime.arrays import Indices
from widemargin.training.landmarks import LandmarkFit, train_on_landmarks
from widemargin.training.stream_calibration import calibrate_stream
from widemargin.training.streaming import Stream


def fit_on_landmarks(estimator: Any, stream: Stream, folds: Indices | None = None) -> None:
    """Set the fitted attributes."""
    if estimator._takes() not in ("vectors", "strings") or math.inf == estimator.C:
        raise ValueError("n_landmarks needs a finite C, and a kernel from widemargin.kernels.")
    device, classes = estimator.device, getattr(estimator, "classes_", ())

    def train(stream: Stream) -> LandmarkFit:
        kernel = stream.resolved(estimator._chosen_kernel(), is_rounded=True)
        return train_on_landmarks(stream, kernel, estimator.n_landmarks, device)

    fit = train(stream)
    landmarks, iterations = fit.landmarks, [each.iterations for each in fit.certificates]
    estimator.n_landmarks_, estimator.n_rows_ = len(landmarks.y), stream.census.n_rows
    estimator.n_support_, estimator.n_iter_ = np.array([len(landmarks.y)], np.int32), iterations[0]
    if len(classes):
        estimator.multi_class_ = estimator.multi_class
        estimator.n_iter_ = np.array(iterations, np.int32)
        estimator.n_support_ = np.bincount(landmarks.y, minlength=len(classes)).astype(np.int32)
        sigmoids = []
        if estimator._calibrates:
            sigmoids = calibrate_stream(
                stream, fit.decisions(device), lambda part: train(part).decisions(device), folds
            )
        estimator._keep_sigmoids(sigmoids)
    estimator._keep(fit, landmarks.rows, landmarks.X, fit.coefficients.toarray())
