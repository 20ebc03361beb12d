"""Decision functions: sums over support vectors, or the hyperplanes that a linear kernel gives."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.kernels import Kernel, Linear
from widemargin.kernels.points import Mixture, Points, Source
from widemargin.kernels.storage import used_features
from widemargin.runtime.arrays import (
    Array,
    Data,
    Floats,
    Indices,
    Precision,
    count_rows,
    dense,
    spans,
    take_rows,
)
from widemargin.runtime.device import CPU, usable_or_cpu
from widemargin.runtime.lanes import padded
from widemargin.runtime.threads import Workers, thread_count

_FEW_ROWS = 3
_BRIEF_NS = 2e5  # no thread is woken for less


class Estimate(NamedTuple):
    """values[output, row] is within reach[output] * doubt[row] of the true decision value."""

    values: Floats
    reach: Floats
    doubt: Floats


class Decisions(ABC):
    """One or more decision functions. Its methods on tiles give a line for each function."""

    intercepts: Floats

    @property
    @abstractmethod
    def row_ns(self) -> float:
        """About how long one row takes."""

    @property
    def thread_safe(self) -> bool:
        return True

    @property
    def tile_values(self) -> int:
        """Of a tile's features, or of its outputs."""
        return Points.tile_values

    @abstractmethod
    def exact(self, tile: Data) -> Floats: ...

    def estimate(self, tile: Data) -> Estimate:
        values = np.ascontiguousarray(self.exact(tile))
        return Estimate(values, np.zeros(len(values)), np.zeros(values.shape[1]))

    def _row_values(self, X: Data) -> int:
        """How many values are copied for each row."""
        return X.nnz // X.shape[0] if sparse.issparse(X) else np.size(take_rows(X, slice(1)))

    def by_tiles(self, work: Callable[[Data], Array], X: Data, n_jobs: int | None) -> Array:
        """Apply `work`, which gives a result for each row, to all of X in bounded memory."""
        n_rows = count_rows(X)
        step = padded(1 + self.tile_values // max(self._row_values(X), len(self.intercepts)))
        if n_rows <= _FEW_ROWS or (n_rows <= step and n_rows * self.row_ns < _BRIEF_NS):
            return np.ascontiguousarray(work(X))

        def run(share: slice) -> Array:
            tiles = spans(share.stop, step, share.start)
            return np.concatenate([work(take_rows(X, tile)) for tile in tiles])

        with Workers(thread_count(n_jobs) if self.thread_safe else 1) as workers:
            return np.concatenate(workers.spread(run, n_rows, self.row_ns, padded(1)))

    def __call__(self, X: Data, n_jobs: int | None) -> Floats:
        """The decision values, accurate to float64, with a column for each function."""
        return self.by_tiles(lambda tile: self.exact(tile).T, X, n_jobs)


@dataclass(frozen=True)
class Hyperplanes(Decisions):
    weights: Floats  # a row for each function
    intercepts: Floats

    @property
    def row_ns(self) -> float:
        return 0.0  # the matrix product brings its own threads

    @property
    def tile_values(self) -> int:
        return 2**22

    def exact(self, tile: Data) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            values = tile @ (self.weights.T if len(self.weights) > 1 else self.weights[0])
            values = values.reshape(-1, len(self.intercepts))
            values += self.intercepts
            is_finite = np.isfinite(values.sum())
        if not is_finite:
            raise ValueError("The decision values overflow. Scale X as the training data was.")
        return values.T

    def _row_values(self, X: Data) -> int:
        """Float32 rows are converted, which should happen in cache, so they count many times."""
        return 0 if X.dtype == np.float64 else 16 * super()._row_values(X)


@dataclass(frozen=True)
class Expansion(Decisions):
    """coefficients @ K(support vectors, x) + intercepts. The vectors are `data[rows]`."""

    kernel: Kernel
    data: Data
    rows: Indices
    coefficients: Any  # a CSC matrix with a row for each function
    intercepts: Floats
    device: str = CPU

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def points(self) -> Points:
        return self.kernel.bind(Source(self.data, self.rows, device=usable_or_cpu(self.device)))

    @cached_property
    def _mixture(self) -> Mixture:
        matrix = self.coefficients
        starts, outputs = matrix.indptr.astype(np.intp), matrix.indices.astype(np.intp)
        return Mixture(matrix.shape[0], starts, outputs, matrix.data.astype(np.float64))

    @cached_property
    def _precision(self) -> Precision:
        magnitudes = np.abs(self.coefficients.data)
        return self.points.precision if 1e-15 < magnitudes.max() < 1e15 else np.float64

    @cached_property
    def _reach(self) -> Floats:
        return np.finfo(np.float32).eps * (abs(self.coefficients) @ self.points.rounding().size)

    @cached_property
    def _growth_of_sums(self) -> float:
        return float(np.sqrt(np.bincount(self.coefficients.indices).max())) / 2

    @property
    def row_ns(self) -> float:
        return (
            self.points.cost_ns * len(self.rows)
            + min(0.05, self.points.cost_ns) * self.coefficients.nnz
        )

    @property
    def thread_safe(self) -> bool:
        return self.points.thread_safe

    @property
    def tile_values(self) -> int:
        return self.points.tile_values

    def _values(self, points: Points, n_rows: int, precision: Precision) -> Floats:
        columns = points.columns(np.arange(n_rows), precision)
        return self.points.mix(self._mixture, columns) + self.intercepts[:, None]

    def exact(self, tile: Data) -> Floats:
        is_few = count_rows(tile) <= _FEW_ROWS
        if is_few and (sums := self.points.mix_few(self._mixture, tile)) is not None:
            return sums + self.intercepts[:, None]
        return self._values(self.points.like(tile), count_rows(tile), np.float64)

    def estimate(self, tile: Data) -> Estimate:
        is_brief = count_rows(tile) <= _FEW_ROWS or count_rows(tile) * self.row_ns < _BRIEF_NS / 5
        if self._precision is np.float32 and not is_brief:
            points = self.points.like(tile)
            if points.precision is np.float32:
                size, growth = points.rounding()
                values = self._values(points, len(size), np.float32)
                return Estimate(values, self._reach, size * (growth + self._growth_of_sums))
        return super().estimate(tile)


@dataclass(frozen=True)
class Constants(Decisions):
    """What is left when there are no support vectors."""

    intercepts: Floats

    @property
    def row_ns(self) -> float:
        return 0.0

    def exact(self, tile: Data) -> Floats:
        return np.repeat(self.intercepts[:, None], count_rows(tile), axis=1)


def linear_weights(vectors: Data, coefficients: Any) -> Data:
    """coefficients @ vectors. Where the coefficients sum to zero, an offset costs no digits."""
    if not sparse.issparse(vectors) and len(vectors):
        is_balanced = np.abs(coefficients.sum(axis=1)) <= 1e-9 * abs(coefficients).sum(axis=1)
        if is_balanced.all():
            vectors = vectors - vectors[0].astype(np.float64)
    return coefficients @ vectors


def decisions_for(expansion: Expansion) -> Decisions:
    """The fastest way to evaluate an expansion."""
    if not expansion.coefficients.nnz:
        return Constants(expansion.intercepts)
    vectors = expansion.data
    if not isinstance(expansion.kernel, Linear) or used_features(vectors) is not None:
        return expansion
    weights = dense(linear_weights(vectors, expansion.coefficients))
    return Hyperplanes(np.asfortranarray(weights), expansion.intercepts)
