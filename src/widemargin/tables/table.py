"""What a reader returns, whatever the file's format."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.runtime.arrays import Array

NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_IS_NUMBER = re.compile(NUMBER).fullmatch


@dataclass(frozen=True)
class Schema:
    """Which of a file's columns a model was trained on."""

    format: str  # "libsvm" or "csv"
    features: Array  # LIBSVM indices, or positions among a CSV file's columns
    names: list[str] | None = None  # of all of a CSV file's columns, if it has a header
    target: int | None = None  # the position of a CSV file's target


@dataclass(frozen=True)
class Table:
    X: Any  # a CSR matrix
    labels: list[str] | None
    schema: Schema
    notes: tuple[str, ...] = ()  # what was assumed about the file


def is_number(text: str) -> bool:
    """Stricter than `float`, which also takes "nan", "inf" and "1_000"."""
    return _IS_NUMBER(text) is not None and math.isfinite(float(text))


def typed_labels(labels: list[str]) -> Array:
    """Whole numbers, other numbers or text. So "+1", "1" and "1.0" are the same class."""
    if not all(map(is_number, set(labels))):
        return np.array(labels, object)
    numbers = np.array(labels, float)
    if not (numbers == np.round(numbers)).all():
        return numbers
    return numbers.astype(np.int64) if np.abs(numbers).max() < 2**53 else numbers
