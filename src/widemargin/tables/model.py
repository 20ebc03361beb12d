"""A model for a user's table: its columns, their scaling, and an estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.metrics import r2_score

from widemargin.estimators import SVC, SVR
from widemargin.kernels.storage import less_centre
from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.table import Schema
from widemargin.training.classes import MOST_CLASSES_IN_PAIRS

_MOST_NUMBERED_CLASSES = 10


def holds_classes(y: Array, schema: Schema) -> bool:
    """Text means classes, and so do a few whole numbers. LIBSVM's labels may be many."""
    most = MOST_CLASSES_IN_PAIRS if schema.format == "libsvm" else _MOST_NUMBERED_CLASSES
    return y.dtype == object or (y.dtype.kind == "i" and len(np.unique(y)) <= most)


@dataclass(frozen=True)
class Scaling:
    offsets: Floats
    scales: Floats

    @classmethod
    def learn(cls, X: Any) -> "Scaling":
        """Standardise, but divide flags and mostly empty columns by their largest value.

        Their deviations are tiny, and dividing by those would let rare values swamp all distances.
        """
        X, n_rows = sparse.csr_array(X), X.shape[0]
        largest = abs(X).max(axis=0).toarray()
        largest[largest == 0] = 1
        X = cls(np.zeros(len(largest)), largest).apply(X)  # now squares cannot overflow
        n_filled = (X != 0).sum(axis=0)
        means = np.where(n_filled > n_rows / 2, X.sum(axis=0) / n_rows, 0.0)
        deviations = np.sqrt(less_centre(X, means).power(2).sum(axis=0) / n_rows)
        is_measurement = (n_filled > n_rows / 2) & (np.abs(X.sum(axis=0)) != n_filled)
        return cls(means * largest, np.where(is_measurement, deviations, 1.0) * largest)

    def apply(self, X: Any) -> Any:
        X = less_centre(X, self.offsets)
        return sparse.csr_array((X.data / self.scales[X.indices], X.indices, X.indptr), X.shape)


@dataclass(frozen=True)
class TableModel:
    schema: Schema
    scaling: Scaling
    target_scaling: (
        Scaling | None
    )  # for regression, where C and epsilon depend on the target's unit
    estimator: SVC | SVR

    @classmethod
    def train(cls, X: Any, y: Array, schema: Schema, classify: bool, verbose: bool) -> "TableModel":
        scaling = Scaling.learn(X)
        if classify:
            return cls(schema, scaling, None, SVC(verbose=verbose).fit(scaling.apply(X), y))
        target = Scaling(np.array([y.mean()]), np.array([y.std() or 1.0]))
        y = (y - target.offsets) / target.scales
        return cls(schema, scaling, target, SVR(verbose=verbose).fit(scaling.apply(X), y))

    def predict(self, X: Any) -> Array:
        """X is a matrix with the columns that `schema` lists, unscaled."""
        if np.shape(X)[1:] != self.scaling.scales.shape:
            raise ValueError(f"X must have {len(self.scaling.scales)} columns, not {np.shape(X)}.")
        predictions = self.estimator.predict(self.scaling.apply(X))
        if self.target_scaling is None:
            return predictions
        return predictions * self.target_scaling.scales + self.target_scaling.offsets

    def describe_score(self, y: Array, predictions: Array) -> str:
        if self.target_scaling is None:
            return f"accuracy: {np.mean(predictions == y):.4f}"
        return f"R2: {r2_score(y, predictions):.4f}"


def held_out_rows(y: Array, classify: bool) -> Array:
    """A mask of every fifth row of each class, after a shuffle that is always the same."""
    order = np.random.default_rng(0).permutation(len(y))
    groups = np.unique(y, return_inverse=True)[1] if classify else np.zeros(len(y), int)
    order = order[np.argsort(groups[order], kind="stable")]
    rank = np.arange(len(y)) - np.searchsorted(groups[order], groups[order])
    mask = np.zeros(len(y), bool)
    mask[order] = rank % 5 == 4
    return mask
