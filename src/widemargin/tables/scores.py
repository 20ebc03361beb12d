"""The usual scores, as plain values that JSON can hold."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn import metrics

from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.labels import Task
from widemargin.tables.table import listed

HEADLINES = {"classification": "accuracy", "regression": "r2", "outliers": "outlier_share"}
TITLES = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "roc_auc": "ROC AUC",
    "log_loss": "log loss",
    "r2": "R2",
    "rmse": "RMSE",
    "mae": "MAE",
    "outlier_share": "share of outliers",
}


def _classification(
    y: Array, predictions: Array, classes: Array, probabilities: Floats | None
) -> dict[str, Any]:
    codes, labels = pd.factorize(np.concatenate([classes, y, predictions], dtype=object))
    truth, guesses = codes[len(classes) :].reshape(2, -1)
    if truth.min() >= len(classes):
        raise ValueError(
            f"none of its labels ({listed(labels[len(classes) :].tolist(), 3)}) is one of the "
            f"model's classes ({listed(classes.tolist(), 3)})"
        )
    confusion = np.zeros((len(labels), len(classes)), int)
    np.add.at(confusion, (truth, guesses), 1)
    n_true, n_right, n_guessed = confusion.sum(axis=1), *np.zeros((2, len(labels)))
    n_right[: len(classes)], n_guessed[: len(classes)] = confusion.diagonal(), confusion.sum(axis=0)
    precision, recall = n_right / np.maximum(n_guessed, 1), n_right / np.maximum(n_true, 1)
    f1 = 2 * n_right / np.maximum(n_true + n_guessed, 1)
    scores = {
        "accuracy": n_right.sum() / len(y),
        "balanced_accuracy": recall[n_true > 0].mean(),
        "macro_f1": f1[n_true + n_guessed > 0].mean(),
    }
    if probabilities is not None and truth.max() < len(classes):
        chances = np.maximum(probabilities[np.arange(len(y)), truth], 1e-15)
        scores["log_loss"] = -np.log(chances).mean()
        if len(classes) == 2 and n_true.all():
            scores["roc_auc"] = metrics.roc_auc_score(truth, probabilities[:, 1])
    per_class = zip(n_true.tolist(), precision.tolist(), recall.tolist(), f1.tolist(), strict=True)
    return {name: float(score) for name, score in scores.items()} | {
        "labels": labels.tolist(),
        "confusion_matrix": confusion.tolist(),
        "per_class": [
            dict(zip(("rows", "precision", "recall", "f1"), each, strict=True))
            for each in per_class
        ],
    }


def scores_of(
    task: Task, y: Array, predictions: Array, classes: Any, probabilities: Floats | None = None
) -> dict[str, Any]:
    """The confusion matrix has a row for each label, and a column for each known class."""
    scores: dict[str, Any] = {"rows": len(predictions)}
    if task == "outliers":
        return scores | {"outlier_share": float(np.mean(predictions == "yes"))}
    if task == "classification":
        return scores | _classification(y, predictions, classes, probabilities)
    errors = predictions - y
    return scores | {
        "r2": float(1 - np.mean(errors**2) / y.var()) if y.var() else None,
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(np.abs(errors).mean()),
    }
