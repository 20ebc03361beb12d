"""What every kernel can do, and the kernels that are made of others."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from widemargin.kernels.combined import ProductPoints, SumPoints
from widemargin.kernels.copying import has_duplicates
from widemargin.kernels.gamma import Spread
from widemargin.kernels.points import Points, Source
from widemargin.runtime.arrays import Array, Data, Floats

ARRAY_CHECKS = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C"}


def canonical(X: Data, sort: bool = True) -> Data:
    """Sparse data without duplicates, and sorted if asked. The caller's matrix is left as it is."""
    if not sparse.issparse(X):
        return X
    X = type(X)((X.data, X.indices, X.indptr), shape=X.shape)  # its flags may be out of date
    if X.has_canonical_format:
        return X
    if sort or X.shape[1] > X.nnz or has_duplicates(X.indptr, X.indices, X.shape[1]):
        X = X.copy()
        X.sum_duplicates()
    return X


def checked_vectors(X: Data) -> Data:
    return canonical(check_array(X, input_name="X", **ARRAY_CHECKS))


def checked_strings(X: Data) -> Array:
    """A list, array, series or lone column of strings, as a flat array."""
    strings = np.asarray([] if isinstance(X, str) or sparse.issparse(X) else X, object)
    strings = strings[:, 0] if strings.shape[1:] == (1,) else strings
    if strings.ndim != 1 or not len(strings):
        raise ValueError("A string kernel takes a list of strings, with one for each row.")
    for row, string in enumerate(strings):
        if not isinstance(string, str):
            raise ValueError(f"A string kernel takes strings, but row {row} is {string!r}.")
    return strings


class Kernel(BaseEstimator, ABC):
    """A similarity between two points. Kernels can be called, added, multiplied and scaled."""

    __array_ufunc__ = None  # so that a NumPy number times a kernel is a kernel
    takes = "vectors"  # or "strings", "kernel values" or "anything"

    @abstractmethod
    def resolved(self, spread: Spread) -> Kernel:
        """A checked copy, in which settings that depend on the training data are numbers."""

    @abstractmethod
    def bind(self, source: Source) -> Points:
        """Prepare data for evaluation under a resolved kernel."""

    @property
    @abstractmethod
    def is_positive_definite(self) -> bool:
        """Whether the dual problem of a resolved kernel is convex."""

    def gradient(self, X: Floats, vectors: Data, weights: Floats) -> Floats:
        """Of the sum over j of weights[i, j] K(x, vectors[j]), at x = X[i], if it is resolved."""
        raise ValueError(f"A {type(self).__name__} kernel has no gradient.")

    def identity(self) -> Hashable:
        """Equal for resolved kernels that give the same values."""
        return type(self), *(
            value.identity()
            if isinstance(value, Kernel)
            else id(value)
            if callable(value)
            else value
            for value in vars(self).values()
        )

    def __call__(self, X: Data, Z: Data = None) -> Floats:
        """The matrix K(X[i], Z[j]). Z defaults to X, and `gamma="scale"` is read from it."""
        Z = X if Z is None else Z
        if self.takes == "strings":
            X, Z = checked_strings(X), checked_strings(Z)
        else:
            X, Z = checked_vectors(X), checked_vectors(Z)
            if X.shape[1] != Z.shape[1]:
                raise ValueError(f"X has {X.shape[1]} features, but Z has {Z.shape[1]}.")
        rows, columns = np.arange(X.shape[0]), np.arange(Z.shape[0])
        seen = np.concatenate([X, Z]) if self.takes == "strings" else Z
        points = self.resolved(Spread.of(seen)).bind(Source(Z, columns))
        block = points.like(X).block(rows, points.columns(columns, np.float64))
        return np.ascontiguousarray(block)

    def __add__(self, other: Any) -> Kernel:
        return Sum(self, other) if isinstance(other, Kernel) else NotImplemented

    def __radd__(self, other: Any) -> Kernel:
        return self if isinstance(other, int) and other == 0 else NotImplemented  # for sum()

    def __mul__(self, other: Any) -> Kernel:
        if isinstance(other, Kernel):
            return Product(self, other)
        return Scaled(self, float(other)) if isinstance(other, Real) else NotImplemented

    __rmul__ = __mul__

    def __truediv__(self, other: float) -> Kernel:
        return self * (1 / other)

    def _number(self, name: str, least: float = -math.inf) -> float:
        """A parameter that must be a finite number."""
        value = getattr(self, name)
        if not (isinstance(value, Real) and math.isfinite(value) and float(value) >= least):
            wanted = "a finite number" + (f" of at least {least:g}" if least > -math.inf else "")
            raise ValueError(f"{type(self).__name__}'s {name} must be {wanted}, not {value!r}.")
        return float(value)


class _Pair(Kernel):
    def __init__(self, left: Kernel, right: Kernel) -> None:
        self.left = left
        self.right = right

    @property
    def takes(self) -> str:  # type: ignore[override]
        if self.left.takes != self.right.takes:
            raise ValueError(
                f"A kernel on {self.left.takes} cannot be joined to one on {self.right.takes}."
            )
        return self.left.takes

    def resolved(self, spread: Spread) -> Kernel:
        return type(self)(self.left.resolved(spread), self.right.resolved(spread))

    @property
    def is_positive_definite(self) -> bool:
        return self.left.is_positive_definite and self.right.is_positive_definite


class Sum(_Pair):
    """`left + right`."""

    def bind(self, source: Source) -> Points:
        return SumPoints([self.left.bind(source), self.right.bind(source)])

    def gradient(self, X: Floats, vectors: Data, weights: Floats) -> Floats:
        return self.left.gradient(X, vectors, weights) + self.right.gradient(X, vectors, weights)


class Product(_Pair):
    """`left * right`."""

    def bind(self, source: Source) -> Points:
        return ProductPoints([self.left.bind(source), self.right.bind(source)])

    def gradient(self, X: Floats, vectors: Data, weights: Floats) -> Floats:
        by_left = self.left.gradient(X, vectors, weights * self.right(X, vectors))
        return by_left + self.right.gradient(X, vectors, weights * self.left(X, vectors))


class Scaled(Kernel):
    """`factor * kernel`."""

    def __init__(self, kernel: Kernel, factor: float = 1.0) -> None:
        self.kernel = kernel
        self.factor = factor

    @property
    def takes(self) -> str:  # type: ignore[override]
        return self.kernel.takes

    def resolved(self, spread: Spread) -> Kernel:
        return Scaled(self.kernel.resolved(spread), self._number("factor", least=0))

    def bind(self, source: Source) -> Points:
        return SumPoints([self.kernel.bind(source)], self.factor)

    def gradient(self, X: Floats, vectors: Data, weights: Floats) -> Floats:
        return self.factor * self.kernel.gradient(X, vectors, weights)

    @property
    def is_positive_definite(self) -> bool:
        return self.kernel.is_positive_definite
