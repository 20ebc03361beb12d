"""The tuned SVM beside scikit-learn's usual models, on the same splits and the same features."""

import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

from widemargin.runtime.arrays import Array, Data
from widemargin.tables.encoding import take
from widemargin.tables.scores import HEADLINES, scores_of
from widemargin.tables.study import Study
from widemargin.tables.tuning import Encoded, Tuner, Wishes

_LARGE = 3000  # from so many rows, a rival is tuned on one fold, and the network stops early


def _rivals(data: Encoded) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Each with the grid that it is tuned on."""
    strengths, is_large = np.logspace(-3, 2, 6), len(data.y) >= _LARGE
    counts = {"n_neighbors": [k for k in (1, 3, 5, 11, 25) if k <= max(1, len(data.y) // 8)]}
    network = {"hidden_layer_sizes": (64,), "random_state": 0, "max_iter": 200 if is_large else 400}
    network |= {
        "learning_rate_init": 0.003,
        "early_stopping": is_large and np.bincount(data.splitter.classes).min() > 1,
    }
    if data.target.task == "regression":
        return {
            "ridge regression": (Ridge(), {"alpha": 1 / strengths}),
            "nearest neighbours": (KNeighborsRegressor(weights="distance"), counts),
            "neural network": (MLPRegressor(alpha=0.1, **network), {}),
        }
    return {
        "logistic regression": (LogisticRegression(max_iter=300), {"C": strengths}),
        "nearest neighbours": (KNeighborsClassifier(weights="distance"), counts),
        "neural network": (MLPClassifier(alpha=0.1, **network), {}),
    }


def _fit_rival(rival: Any, grid: dict[str, Any], data: Encoded) -> Callable[[Data], Array]:
    folds, is_regression = data.splitter.folds(), data.target.task == "regression"
    if grid and folds:
        scoring = "neg_mean_squared_error" if is_regression else None
        rival = GridSearchCV(
            rival, grid, scoring=scoring, cv=folds[-1:] if len(data.y) >= _LARGE else folds
        )
    if data.X.ndim == 1:  # sequences
        rival = make_pipeline(TfidfVectorizer(analyzer="char", ngram_range=(3, 3)), rival)
    classes, numbers = np.unique(data.y, return_inverse=True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        rival.fit(data.X, data.y if is_regression else numbers)
    return rival.predict if is_regression else lambda X: classes[rival.predict(X)]


def _fit_svm(study: Study, wishes: Wishes, data: Encoded) -> Callable[[Data], Array]:
    tuner = Tuner(study, replace(wishes, probabilities=False, announce=lambda _: None))
    tuner.search(data)
    return tuner.fit(data).estimator.predict


def compare(study: Study, wishes: Wishes) -> list[dict[str, Any]]:
    """Each model is tuned anew on each split's training rows. Times are means over the splits."""
    if study.task == "outliers":
        raise ValueError("compare needs a target to score by, which outlier detection lacks.")
    splits = [
        (train, test) for train, test in study.splitter.for_scoring().folds() if len(test) > 1
    ]
    if len(splits) < 2:
        raise ValueError("There are too few rows, or groups, for two splits.")
    outcomes: dict[str, list[tuple[float, float, float]]] = {}
    for number, (train, test) in enumerate(splits, 1):
        wishes.announce(f"Split {number} of {len(splits)}")
        data = Encoded.of(study, train)
        X, rivals = data.encoding.encode(take(study.frame, test)), _rivals(data)
        for name in ["widemargin SVM", *rivals]:
            begun = time.perf_counter()
            predict = (
                _fit_rival(*rivals[name], data) if name in rivals else _fit_svm(study, wishes, data)
            )
            fitted = time.perf_counter()
            predictions, ended = data.target.decode(predict(X)), time.perf_counter()
            scores = scores_of(study.task, study.y[test], predictions, np.unique(study.y))
            if (score := scores[HEADLINES[study.task]]) is None:
                raise ValueError(f"The targets of split {number} are all equal, so it has no R2.")
            outcomes.setdefault(name, []).append((score, fitted - begun, ended - fitted))
    return [
        {
            "model": name,
            "score": float(np.mean(scores)),
            "spread": float(np.std(scores, ddof=1)),
            "fit_seconds": float(np.mean(fits)),
            "predict_seconds": float(np.mean(predictions)),
            "scores": scores,
        }
        for name, triples in outcomes.items()
        for scores, fits, predictions in [zip(*triples, strict=True)]
    ]
