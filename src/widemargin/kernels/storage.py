"""Centred copies of numeric data, dense or sparse.

Distances do not depend on the origin, but their rounding does, so the data is moved to the median
of a sample. That also turns the commonest value of a column, such as a standardised one-hot
column's, into zero. The layout follows from how many non-zeros remain, not from how the user stored
them, so dense and sparse copies of one table give the same bits.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.kernels import copying
from widemargin.kernels.loops import DenseColumns, DenseRows, SparseRows, dense_tile, sparse_tile
from widemargin.kernels.points import Source
from widemargin.runtime.arrays import (
    Array,
    Data,
    Floats,
    Indices,
    Precision,
    read_only,
    spaced,
    spans,
)
from widemargin.runtime.device import CPU, torch_device
from widemargin.runtime.lanes import lane_count
from widemargin.runtime.scratch import Scratch
from widemargin.runtime.threads import Workers

_SAMPLE_ROWS, _SAMPLE_VALUES = 64, 2**19
_SPARSE_BELOW = 1 / 3  # a non-zero takes about three times as long as a dense feature
_DEVICE_ABOVE = 0.01  # a device holds its points dense, which would blow emptier data up
_SMALL_COPY_BYTES = 2**25
_GATHER_BYTES = 2**20


def used_features(X: Data) -> Indices | None:
    """The features that hold an entry, if X is so wide that no array should span its columns."""
    if sparse.issparse(X) and X.shape[1] > max(X.nnz, 2**16):
        return np.unique(X.indices).astype(np.intp)
    return None


def narrowed(X: Data, features: Indices | None) -> Data:
    """X over the given features. All its other entries go, unsummed, into one last column."""
    if features is None:
        return X
    X = sparse.csr_array(X)
    place = np.searchsorted(features, X.indices)
    place[np.append(features, -1)[place] != X.indices] = len(features)
    return sparse.csr_array((X.data, place, X.indptr), shape=(X.shape[0], len(features) + 1))


def onto_features(X: Data, features: Indices | int) -> Any:
    """X over some features, or the first so many, as CSR. One more column has the others' length.

    That is all that a squared distance sees of them, so they count as they do in LIBSVM.
    """
    X = sparse.csr_array(X)
    if isinstance(features, int):
        X = sparse.csr_array(
            (X.data, np.minimum(X.indices, np.int64(features)), X.indptr),
            (X.shape[0], features + 1),
        )
    else:
        X = narrowed(X, features)
    is_other = X.indices == X.shape[1] - 1
    if not is_other.any():
        return X
    X = sparse.csr_array(
        (np.where(is_other, X.data**2, X.data), X.indices, X.indptr.copy()), X.shape
    )
    X.sum_duplicates()
    np.sqrt(X.data, out=X.data, where=X.indices == X.shape[1] - 1)
    return X


def sample_centre(sample: Data) -> Floats:
    middle = (sample.shape[0] - 1) // 2
    if not sparse.issparse(sample):
        return np.sort(sample, axis=0)[middle].astype(np.float64)
    centre = np.zeros(sample.shape[1])
    filled = np.flatnonzero(np.bincount(sample.indices) > middle)
    centre[filled] = sample_centre(sample[:, filled].toarray())
    return centre


def less_centre(X: Any, centre: Floats) -> Any:
    """A CSR matrix less the centre, in float64."""
    if not centre.any():
        return X.astype(np.float64, copy=False)
    X, moved = sparse.csr_array(X, dtype=np.float64), np.flatnonzero(centre)
    n_rows = X.shape[0]
    starts = np.arange(n_rows + 1) * len(moved)
    return X - sparse.csr_array(
        (np.tile(centre[moved], n_rows), np.tile(moved, n_rows), starts), shape=X.shape
    )


def compressed(X: Array, rows: Indices, centre: Floats, workers: Workers, dtype: Any) -> Any:
    """Some rows of a dense array, less the centre, as a CSR matrix."""
    X, counts = read_only(np.ascontiguousarray(X)), np.empty(len(rows), np.intp)

    def count(tile: slice) -> None:
        copying.count_off_centre(X, rows[tile], centre, counts[tile])

    def copy(tile: slice) -> None:
        own_starts = starts[tile.start : tile.stop + 1]
        copying.copy_off_centre(X, rows[tile], centre, own_starts, features, values)

    workers.spread(count, len(rows), X.shape[1] / 2)
    starts = np.cumulative_sum(counts, include_initial=True)
    features, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], dtype)
    workers.spread(copy, len(rows), X.shape[1])
    narrow = starts.astype(np.int32) if starts[-1] < 2**31 else starts  # or SciPy widens `features`
    return sparse.csr_array((values, features, narrow), shape=(len(rows), X.shape[1]))


@dataclass(frozen=True)
class Layout:
    """What two stores must have in common to be evaluated against each other."""

    features: Indices | None
    centre: Floats
    is_sparse: bool
    l1: bool
    device: str = CPU

    @classmethod
    def choose(cls, source: Source, centred: bool, l1: bool) -> Layout:
        features = used_features(source.data)
        n_sampled = max(9, min(_SAMPLE_ROWS, _SAMPLE_VALUES // source.data.shape[1]))
        sample = narrowed(source.data[spaced(source.rows, n_sampled)], features)
        if features is not None:
            return cls(features, np.zeros(sample.shape[1]), True, l1)
        centre = sample_centre(sample) if centred else np.zeros(sample.shape[1])
        if sparse.issparse(sample):
            n_filled = less_centre(sample, centre).count_nonzero()
        else:
            n_filled = np.count_nonzero(sample != centre)
        fullness = n_filled / (sample.shape[0] * sample.shape[1])
        device = source.device if fullness > _DEVICE_ABOVE else CPU
        return cls(None, centre, bool(fullness < _SPARSE_BELOW) and device == CPU, l1, device)

    def store(self, source: Source) -> Any:
        source = replace(source, data=narrowed(source.data, self.features))
        if self.device != CPU:
            torch_device(self.device)  # or say what is missing
            return import_module("widemargin.kernels.device").DeviceStore(self, source)
        return (SparseStore if self.is_sparse else DenseStore)(self, source)


class DenseStore:
    """Holds the points in float32. Float64 rows are copied from the user's data when needed."""

    tile = staticmethod(dense_tile)

    def __init__(self, layout: Layout, source: Source) -> None:
        X, rows = source.data, source.rows
        if sparse.issparse(X):
            X, rows = X[rows].toarray(), np.arange(len(rows))
        self.layout, self._X, self._rows = layout, read_only(np.ascontiguousarray(X)), rows
        self.width = float(X.shape[1])
        self._keeps_float64 = not source.thrifty or 8 * X.shape[1] * len(rows) < _SMALL_COPY_BYTES
        self._float32 = np.empty((len(rows), X.shape[1]), np.float32)
        self.norms, self._panels = np.empty(len(rows)), Scratch()

        def copy(tile: slice) -> None:
            values, norms = self._float32[tile], self.norms[tile]
            copying.copy_dense(self._X, rows[tile], layout.centre, layout.l1, values, norms)

        source.workers.spread(copy, len(rows), 5 + self.width)

    def _centred(self, X: Array, rows: Indices) -> DenseRows:
        values, norms = np.empty((len(rows), X.shape[1])), np.empty(len(rows))
        copying.copy_dense(X, rows, self.layout.centre, self.layout.l1, values, norms)
        return DenseRows(values, norms, np.arange(len(rows)))

    def _gather(self, rows: Indices) -> DenseRows:
        return self._centred(self._X, rows)

    def others(self, X: Array) -> DenseRows:
        """Other rows, in float64, as these are laid out."""
        return self._centred(read_only(np.ascontiguousarray(X)), np.arange(len(X)))

    @cached_property
    def _float64(self) -> Floats:
        return self._gather(self._rows).values

    def rows(self, index: Indices, precision: Precision) -> DenseRows:
        if precision is np.float32:
            return DenseRows(self._float32, self.norms, index)
        if self._keeps_float64:
            return DenseRows(self._float64, self.norms, index)
        return self._gather(self._rows[index])

    def chunks(self, n_rows: int, precision: Precision) -> list[slice]:
        """Runs of rows that are short enough to ask for at once."""
        if precision is np.float32 or self._keeps_float64:
            return [slice(0, n_rows)]
        return spans(n_rows, 32 * (1 + _GATHER_BYTES // (256 * self._X.shape[1])))

    def columns(self, index: Indices, precision: Precision, keep: bool = False) -> DenseColumns:
        """Unless they are to be kept, the thread's next columns overwrite them."""
        values, norms, index = self.rows(index, precision)
        lanes, room = lane_count(precision), Scratch() if keep else self._panels
        shape = (-(-len(index) // lanes), values.shape[1], lanes)
        panels = np.ndarray(shape, precision, room.matrix(1, math.prod(shape), precision))
        copying.pack_panels(values, index, panels)
        return DenseColumns(panels, norms, index)


class SparseStore:
    """Holds the points as a CSR matrix with values in both precisions."""

    tile = staticmethod(sparse_tile)

    def __init__(self, layout: Layout, source: Source) -> None:
        self.layout = layout
        if sparse.issparse(source.data):
            is_whole = np.array_equal(source.rows, np.arange(source.data.shape[0]))
            X = less_centre(source.data if is_whole else source.data[source.rows], layout.centre)
        else:
            X = compressed(source.data, source.rows, layout.centre, source.workers, np.float64)
        self._starts, self._features = X.indptr.astype(np.intp), X.indices.astype(np.uint32)
        values = X.data
        self.width = len(values) / len(source.rows)
        self.norms = copying.sparse_norms(self._starts, values, layout.l1)
        with np.errstate(over="ignore"):  # data that large is evaluated in float64
            self._values = {np.float64: values, np.float32: values.astype(np.float32)}

    def rows(self, index: Indices, precision: Precision) -> SparseRows:
        values, n_features = self._values[precision], len(self.layout.centre)
        return SparseRows(values, self.norms, index, self._starts, self._features, n_features)

    columns = rows

    def chunks(self, n_rows: int, precision: Precision) -> list[slice]:
        return [slice(0, n_rows)]
