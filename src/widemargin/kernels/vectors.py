"""Points for the kernels that are a `Formula` on vectors."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.kernels.loops import (
    DECAY,
    DOT,
    L1_DISTANCE,
    LINEAR,
    MIX,
    POWER,
    SQUARED_DISTANCE,
    STORE,
    SUM,
    DenseColumns,
    Formula,
    Output,
    mix_values,
    overlap_of,
)
from widemargin.kernels.points import Columns, Mixture, Points, Rounding, Source, new_block
from widemargin.kernels.storage import DenseStore, Layout, SparseStore
from widemargin.runtime.arrays import Array, Data, Floats, Indices, Precision
from widemargin.runtime.device import CPU
from widemargin.runtime.lanes import LANE_BYTES
from widemargin.runtime.threads import Workers

type Preparation = Callable[[Data], Data] | None  # turns other data into the same vectors

_OVERFLOW = (
    "The kernel's values overflow on this data. Scale the features, for example with "
    "StandardScaler, or lower gamma or degree."
)
_LARGEST_SIZE = 1e140  # products of two sizes, times coefficients, must stay finite
_DENSE_FALLBACK_BYTES = 2**27

_NO_INDICES, _NO_FLOATS = np.empty(0, np.intp), np.empty(0)
_NO_BLOCK = {precision: np.empty((0, 0), precision) for precision in (np.float32, np.float64)}


def bind_formula(formula: Formula, source: Source, prepare: Preparation = None) -> VectorPoints:
    """Choose the layout, and the way to write the formula, that suit the data."""
    is_linear = formula == LINEAR
    is_distance = formula.measure in (SQUARED_DISTANCE, L1_DISTANCE)
    key = (is_distance or (is_linear and source.balanced), formula.measure >= L1_DISTANCE)
    source = replace(source, device=CPU) if is_linear else source  # its sums need no kernel values
    if (key, source.device) not in source.memo:
        source.memo[key, source.device] = Layout.choose(source, *key).store(source)
    store = source.memo[key, source.device]
    layout = store.layout
    # A distance that is written with norms cancels numbers of this size.
    cancelled = formula.scale * float(store.norms.max()) if is_distance else 0.0
    if layout.is_sparse and layout.features is None and cancelled > 1e5:
        dense_bytes = 8 * len(source.rows) * len(layout.centre)
        if not sparse.issparse(source.data) or dense_bytes < _DENSE_FALLBACK_BYTES:
            layout = replace(layout, is_sparse=False)
            if (key, "dense") not in source.memo:
                source.memo[key, "dense"] = layout.store(source)
            store = source.memo[key, "dense"]
    scale = formula.scale
    if formula.measure == L1_DISTANCE and layout.is_sparse:
        formula = formula._replace(column_norm_scale=scale)
    elif formula.measure == SQUARED_DISTANCE and (
        layout.is_sparse
        or (store.width > 16 and cancelled < 32)
        or (layout.device != CPU and cancelled < 1e5)
    ):
        formula = Formula(DOT, DECAY, -2 * scale, row_norm_scale=scale, column_norm_scale=scale)
    return (VectorPoints if layout.device == CPU else DevicePoints)(formula, store, prepare)


class VectorPoints(Points):
    def __init__(
        self, formula: Formula, store: DenseStore | SparseStore, prepare: Preparation = None
    ) -> None:
        self.formula, self.store, self._prepare = formula, store, prepare
        layout = store.layout
        per_feature = 0.008 * (2 if layout.l1 else 1)
        if layout.is_sparse:
            per_feature *= 2 if len(layout.centre) < 1000 else 3
        self.cost_ns = (0.18 + per_feature * store.width) * 256 / LANE_BYTES
        self.column_cost = 600 if layout.is_sparse else 50
        self.can_keep_columns = isinstance(store, DenseStore)
        self.point_bytes = 8 if layout.is_sparse else 8 * int(store.width)
        with np.errstate(over="ignore", invalid="ignore"):
            self._rounding = size, growth = self._bound_rounding()
        largest_size, largest_norm = size.max(), store.norms.max()
        if not (largest_size < _LARGEST_SIZE and largest_norm < _LARGEST_SIZE**2):
            raise ValueError(_OVERFLOW)
        magnitudes = (largest_size**2, largest_norm, abs(formula.scale))
        if all(1e-15 < magnitude < 1e15 for magnitude in magnitudes) and growth.max() < 1e4:
            self.precision = np.float32

    def _bound_rounding(self) -> Rounding:
        """Errors in a sum of d terms grow like the root of d, and the profile's slope scales them.

        Under DECAY a far column has a small value, so the row's own norm bounds the error.
        """
        formula = self.formula
        root = math.sqrt(self.store.width)
        reach = abs(formula.scale) * self.store.norms
        if formula.profile == POWER:
            size = (reach + abs(formula.shift)) ** (formula.degree / 2)
            return Rounding(size, np.full(len(reach), 1 + formula.degree * (2 + root / 2)))
        if formula.profile != DECAY:
            return Rounding(np.sqrt(reach + abs(formula.shift) + 1), np.full(len(reach), 4 + root))
        if formula.column_norm_scale:
            growth = 3 + root / 4 + reach * (2 + root / 3)
        else:
            growth = 3 + root / 4 + (reach if self.store.layout.l1 else np.sqrt(reach))
        return Rounding(np.ones(len(reach)), growth)

    def rounding(self) -> Rounding:
        return self._rounding

    def like(self, data: Data) -> Points:
        data = self._prepare(data) if self._prepare else data
        source = Source(data, np.arange(data.shape[0]))
        return type(self)(self.formula, self.store.layout.store(source))

    def columns(self, index: Indices, precision: Precision) -> Columns:
        return Columns(len(index), precision, self.store.columns(index, precision))

    @cached_property
    def _all_columns(self) -> DenseColumns:
        return self.kept_columns(np.arange(len(self.store.norms)), np.float64).packed

    def kept_columns(self, index: Indices, precision: Precision) -> Columns:
        assert isinstance(self.store, DenseStore)
        return Columns(len(index), precision, self.store.columns(index, precision, keep=True))

    def mix_few(self, mixture: Mixture, data: Data) -> Floats | None:
        """As columns, a few rows would leave most lanes idle. So the points are the columns."""
        if not isinstance(self.store, DenseStore) or sparse.issparse(data):
            return None
        rows = self.store.others(self._prepare(data) if self._prepare else data)
        block = new_block(len(data), len(self.store.norms), np.float64)
        output = Output(STORE, block, _NO_FLOATS, _NO_FLOATS, _NO_INDICES, _NO_INDICES)
        self.store.tile(self.formula, rows, self._all_columns, output, overlap_of(self.formula))
        sums = np.zeros((len(data), mixture.n_outputs))
        for values, line in zip(block, sums, strict=True):
            mix_values(values, mixture.starts, mixture.outputs, mixture.coefficients, line)
        return sums.T if np.isfinite(sums.sum() + rows.norms.sum()) else None

    def _evaluate(self, index: Indices, columns: Columns, output: Output) -> None:
        rows: Any = self.store.rows(index, columns.precision)
        self.store.tile(self.formula, rows, columns.packed, output, overlap_of(self.formula))

    def fill(self, index: Indices, columns: Columns, block: Array) -> None:
        for chunk in self.store.chunks(len(index), columns.precision):
            output = Output(STORE, block[chunk], _NO_FLOATS, _NO_FLOATS, _NO_INDICES, _NO_INDICES)
            self._evaluate(index[chunk], columns, output)

    def add_sums(self, index: Indices, columns: Columns, weights: Floats, sums: Floats) -> None:
        block = _NO_BLOCK[columns.precision]
        for chunk in self.store.chunks(len(index), columns.precision):
            output = Output(SUM, block, weights, sums[chunk], _NO_INDICES, _NO_INDICES)
            self._evaluate(index[chunk], columns, output)

    def mix(self, mixture: Mixture, columns: Columns) -> Array:
        block = new_block(mixture.n_outputs, columns.n_columns, columns.precision)
        block[:] = 0
        output = Output(
            MIX, block, mixture.coefficients, _NO_FLOATS, mixture.starts, mixture.outputs
        )
        self._evaluate(np.arange(len(mixture.starts) - 1), columns, output)
        return block[:, : columns.n_columns]


class DevicePoints(VectorPoints):
    """A call costs far more than a value, so tiles are large, and no row is worth caching."""

    tile_values = 2**24

    def __init__(self, formula: Formula, store: Any, prepare: Preparation = None) -> None:
        super().__init__(formula, store, prepare)
        self.cost_ns, self.point_bytes = 1e-4, 8

    def outer(self, columns: Columns, weights: Floats, workers: Workers) -> Floats:
        store: Any = self.store
        rows = store.rows(np.arange(len(weights)), np.float64)
        return store.outer(self.formula, rows, columns.packed, weights)
