"""Kernels whose values come from the user: a function, or a precomputed matrix."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from widemargin.kernels.base import Kernel
from widemargin.kernels.gamma import Spread
from widemargin.kernels.points import Columns, Points, Rounding, Source
from widemargin.runtime.arrays import (
    Array,
    Data,
    Indices,
    Precision,
    count_rows,
    dense,
    spaced,
    take_rows,
)

_PROBE_POINTS = 128


class _ExternalPoints(Points):
    def __init__(self, data: Data, rows: Indices) -> None:
        self.data, self.rows = data, rows

    @abstractmethod
    def _values(self, index: Indices, columns: Any) -> Array:
        """K(columns, index): the user's functions and matrices put training points second."""

    def fill(self, index: Indices, columns: Columns, block: Array) -> None:
        block[:, : columns.n_columns] = self._values(index, columns.packed).T
        block[:, columns.n_columns :] = 0

    @cached_property
    def _probe(self) -> Array:
        index = spaced(np.arange(len(self.rows)), _PROBE_POINTS)
        return self.block(index, self.columns(index, np.float64))

    def rounding(self) -> Rounding:
        size = np.sqrt(np.abs(self._probe).max())
        return Rounding(np.full(len(self.rows), size), np.ones(len(self.rows)))

    def inspect(self) -> bool:
        """Refuse a sample of values that is not symmetric, and say if it is positive definite."""
        slack = 1e-4 * np.abs(self._probe).max()  # the user may have computed it in float32
        if np.abs(self._probe - self._probe.T).max() > slack:
            raise ValueError(
                "The kernel is not symmetric: K(x, z) differs from K(z, x) on the training rows."
            )
        return bool(np.linalg.eigvalsh(self._probe)[0] >= -slack)


class _FunctionPoints(_ExternalPoints):
    cost_ns = 10.0
    thread_safe = False

    def __init__(self, function: Callable[[Data, Data], Any], data: Data, rows: Indices) -> None:
        super().__init__(data, rows)
        self.function = function

    def like(self, data: Data) -> Points:
        return _FunctionPoints(self.function, data, np.arange(count_rows(data)))

    def columns(self, index: Indices, precision: Precision) -> Columns:
        return Columns(len(index), precision, take_rows(self.data, self.rows[index]))

    def _values(self, index: Indices, columns: Any) -> Array:
        values = self.function(columns, take_rows(self.data, self.rows[index]))
        values = np.asarray(dense(values), np.float64)
        if values.shape != (shape := (count_rows(columns), len(index))):
            raise ValueError(
                f"The kernel function was given {shape[0]} and {shape[1]} rows, so it must return "
                f"a matrix of shape {shape}, not {values.shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError(
                "The kernel function returned NaN or infinity. If it overflows, scale the features."
            )
        return values


class MatrixPoints(_ExternalPoints):
    cost_ns = 2.0

    def like(self, data: Data) -> Points:
        return MatrixPoints(data, np.arange(len(data)))

    def columns(self, index: Indices, precision: Precision) -> Columns:
        return Columns(len(index), precision, (self.data, self.rows[index]))

    def _values(self, index: Indices, columns: Any) -> Array:
        matrix, rows = columns
        return matrix[rows[:, None], self.rows[index]]


class ExternalKernel(Kernel):
    """Nothing is known of its values, so `resolved` looks at a sample of them."""

    _looks_positive_definite = False

    @abstractmethod
    def bind(self, source: Source) -> _ExternalPoints: ...

    def gradient(self, X: Array, vectors: Data, weights: Array) -> Array:
        raise ValueError("A kernel that is a function, or precomputed, has no known gradient.")

    def resolved(self, spread: Spread) -> Kernel:
        kernel = type(self)(**self.get_params(deep=False))
        kernel._looks_positive_definite = self.bind(Source(spread.X, spread.rows)).inspect()
        return kernel

    @property
    def is_positive_definite(self) -> bool:
        return self._looks_positive_definite


class Function(ExternalKernel):
    """`function(X, Z)` returns the matrix of kernel values. It is called on one thread."""

    takes = "anything"

    def __init__(self, function: Callable[[Data, Data], Any]) -> None:
        self.function = function

    def bind(self, source: Source) -> _ExternalPoints:
        return _FunctionPoints(self.function, source.data, source.rows)


class Precomputed(ExternalKernel):
    """Each row of the data holds a point's kernel values against all training rows."""

    takes = "kernel values"

    def bind(self, source: Source) -> _ExternalPoints:
        return MatrixPoints(source.data, source.rows)
