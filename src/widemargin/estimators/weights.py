"""Targets, sample weights and class weights, checked."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from widemargin.estimators.plain import are_plain_labels, is_plain
from widemargin.runtime.arrays import Array, Floats, Indices


def _check_values(weights: Floats, name: str, items: Any) -> None:
    faults = {"NaN": np.isnan(weights), "infinite": np.isinf(weights), "negative": weights < 0}
    for fault, found in faults.items():
        if found.any():
            raise ValueError(
                f"{name} is {fault} for {items(int(found.argmax()))}. Weights must be finite "
                "and at least 0."
            )


def checked_weights(sample_weight: Any, n_rows: int, first_row: int = 0) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, Real):
        sample_weight = np.full(n_rows, sample_weight)
    weights = check_array(
        sample_weight,
        ensure_2d=False,
        dtype=np.float64,
        ensure_all_finite=False,
        input_name="sample_weight",
    )
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight has shape {weights.shape}, but X has {n_rows} rows, and each needs one "
            "weight."
        )
    _check_values(weights, "sample_weight", lambda row: f"row {first_row + row}")
    return weights


def sample_weights(sample_weight: Any, n_rows: int) -> Floats:
    weights = checked_weights(sample_weight, n_rows)
    if not weights.any():
        raise ValueError("Sample weights must contain at least one non-zero number: all are 0.")
    return weights


def quantities(y: Any) -> Floats:
    """A regression's targets."""
    if is_plain(y, 1):
        return np.asarray(y, np.float64)
    y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    return column_or_1d(y, warn=True)


def _checked_labels(y: Any, is_sample: bool) -> Array:
    def named(row: int) -> str:
        return "a row" if is_sample else f"row {row}"

    y = column_or_1d(np.asarray(y), warn=True)  # so that pandas' booleans do not become floats
    if y.dtype != object:
        assert_all_finite(y, input_name="y")
    elif 0 < sum(is_text := [isinstance(label, str) for label in y]) < len(y):
        row = is_text.index(False)
        raise ValueError(f"y holds text, but {named(row)} has {y[row]!r}. Is its label missing?")
    elif not is_text[0] and (
        gaps := [row for row, label in enumerate(y) if not isinstance(label, Real | np.bool_)]
    ):
        raise ValueError(
            f"Unknown label type: {named(gaps[0])} of y has {y[gaps[0]]!r}. Is its label missing?"
        )
    return y


def class_numbers(y: Any, is_sample: bool = False) -> tuple[Array, Indices]:
    """The sorted classes, and each row's position among them."""
    y = y if (are_plain := are_plain_labels(y)) else _checked_labels(y, is_sample)
    classes = np.unique(y[:: 1 + len(y) // 500])  # much faster than sorting every row
    numbers = np.searchsorted(classes[:-1], y)
    if (is_new := classes[numbers] != y).any():
        classes = np.union1d(classes, y[is_new])
        numbers = np.searchsorted(classes, y)
    # Few classes are judged by themselves. Only with many can their share of the rows matter.
    if not (are_plain and len(classes) <= 20):
        check_classification_targets(np.tile(classes, 3) if is_sample or len(classes) <= 20 else y)
    if len(classes) < 2:
        raise ValueError(
            f"y holds only one class, {classes.tolist()[0]!r}. A classifier needs at least two."
        )
    return classes, numbers


def class_weights(class_weight: Any, classes: Array, y: Indices, weights: Floats) -> Floats:
    """With "balanced", each class that has any weight gets the same total."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, Mapping):
        totals = np.bincount(y, weights, len(classes))
        share = totals.sum() / np.count_nonzero(totals)
        return share / np.where(totals > 0, totals, share)
    names = classes.tolist()
    unnamed = [name for name in names if name not in class_weight]
    # A fold may lack a class, so spare keys are an error only if they could be misspelt ones.
    if unnamed and len(names) - len(unnamed) != len(class_weight):
        unknown = [key for key in class_weight if key not in names]
        raise ValueError(
            f"The classes, {unnamed}, are not in class_weight, which instead names {unknown}."
        )
    result = np.array([class_weight.get(name, 1.0) for name in names], np.float64)
    _check_values(result, "class_weight", lambda number: f"class {names[number]!r}")
    return result
