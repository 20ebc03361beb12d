"""Points for weighted sums and for products of kernels."""

from collections.abc import Sequence

import numpy as np

from widemargin.kernels.points import Columns, Mixture, Points, Rounding
from widemargin.runtime.arrays import Array, Data, Floats, Indices, Precision


class _CombinedPoints(Points):
    def __init__(self, parts: Sequence[Points]) -> None:
        self.parts = parts
        self.cost_ns = sum(part.cost_ns for part in parts)
        self.column_cost = max(part.column_cost for part in parts)
        self.point_bytes = sum(part.point_bytes for part in parts)
        self.thread_safe = all(part.thread_safe for part in parts)
        self.tile_values = min(part.tile_values for part in parts)
        in_range = 1e-7 < self.rounding().size.max() < 1e7
        if in_range and all(part.precision is np.float32 for part in parts):
            self.precision = np.float32

    def columns(self, index: Indices, precision: Precision) -> Columns:
        packed = [part.columns(index, precision) for part in self.parts]
        return Columns(len(index), precision, packed)


class SumPoints(_CombinedPoints):
    """`factor` times a sum of kernels. Sums over it are sums over each part's fused loop."""

    def __init__(self, parts: Sequence[Points], factor: float = 1.0) -> None:
        self.factor = factor
        super().__init__(parts)

    def like(self, data: Data) -> Points:
        return SumPoints([part.like(data) for part in self.parts], self.factor)

    def rounding(self) -> Rounding:
        sizes, growths = zip(*(part.rounding() for part in self.parts), strict=True)
        size = np.sqrt(self.factor * np.square(sizes).sum(axis=0))
        return Rounding(size, np.max(growths, axis=0) + 1)

    def fill(self, index: Indices, columns: Columns, block: Array) -> None:
        block[:] = 0
        for part, packed in zip(self.parts, columns.packed, strict=True):
            block[:, : columns.n_columns] += self.factor * part.block(index, packed)

    def add_sums(self, index: Indices, columns: Columns, weights: Floats, sums: Floats) -> None:
        for part, packed in zip(self.parts, columns.packed, strict=True):
            part.add_sums(index, packed, self.factor * weights, sums)

    def mix(self, mixture: Mixture, columns: Columns) -> Array:
        pairs = zip(self.parts, columns.packed, strict=True)
        return self.factor * np.sum([part.mix(mixture, packed) for part, packed in pairs], axis=0)


class ProductPoints(_CombinedPoints):
    def __init__(self, parts: Sequence[Points]) -> None:
        super().__init__(parts)
        self.cost_ns += 1  # the blocks are stored, multiplied and summed in separate passes

    def like(self, data: Data) -> Points:
        return ProductPoints([part.like(data) for part in self.parts])

    def rounding(self) -> Rounding:
        sizes, growths = zip(*(part.rounding() for part in self.parts), strict=True)
        return Rounding(np.prod(sizes, axis=0), np.sum(growths, axis=0) + 1)

    def fill(self, index: Indices, columns: Columns, block: Array) -> None:
        block[:] = 1
        for part, packed in zip(self.parts, columns.packed, strict=True):
            block[:, : columns.n_columns] *= part.block(index, packed)
