"""`Points`: data that is bound to a kernel and ready to be evaluated, a tile at a time."""

from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Array, Data, Floats, Indices, Precision, spans
from widemargin.runtime.device import CPU
from widemargin.runtime.lanes import aligned, padded
from widemargin.runtime.threads import Workers

_MOST_BLOCK_VALUES = 2**19


@dataclass(frozen=True)
class Source:
    """The rows of a data set that become points 0, 1, 2, ..., and what they are wanted for."""

    data: Data
    rows: Indices
    workers: Workers = field(default_factory=Workers)
    # Whether a float64 copy of the points should be avoided where it would be large.
    thrifty: bool = False
    # Whether the coefficients will sum to zero, so that a linear kernel may move the origin.
    balanced: bool = False
    # What other kernels have made of the same points, and may share.
    memo: dict[Hashable, Any] = field(default_factory=dict)
    device: str = CPU


class Columns(NamedTuple):
    """Points that are laid out as the columns of a tile."""

    n_columns: int
    precision: Precision
    packed: Any


@dataclass(frozen=True)
class Mixture:
    """A sparse matrix of coefficients, stored point by point."""

    n_outputs: int
    starts: Indices
    outputs: Indices
    coefficients: Floats

    @cached_property
    def runs(self) -> list[tuple[Indices, Any]]:
        """Some points at a time, with their columns of the matrix."""
        shape = (self.n_outputs, len(self.starts) - 1)
        matrix = sparse.csc_array((self.coefficients, self.outputs, self.starts), shape)
        return [(np.arange(run.start, run.stop), matrix[:, run]) for run in spans(shape[1], 4096)]


class Rounding(NamedTuple):
    """|K(i, j)| <= size[i] * size[j], and its error is below eps * growth[i] times that."""

    size: Floats
    growth: Floats


def new_block(n_rows: int, n_columns: int, precision: Precision) -> Array:
    """An uninitialised matrix whose rows are padded to whole lanes."""
    return aligned(n_rows * padded(n_columns), precision).reshape(n_rows, padded(n_columns))


class Points(ABC):
    """Subclasses say how to fill a block. Sums over blocks have defaults, which they may fuse.

    Every result has the same bits however the rows are split into tiles.
    """

    cost_ns: float  # about how long one value takes in float32
    column_cost: int = 50  # laying a point out as a column takes as long as so many values
    point_bytes: int = 8  # about how much room one point takes as a column
    precision: Precision = np.float64  # the lowest that is safe
    thread_safe: bool = True
    can_keep_columns: bool = False
    tile_values: int = 2**18  # other data should be bound about so many values at a time

    @abstractmethod
    def like(self, data: Data) -> Points:
        """Other data under the same kernel, whose columns these points can be evaluated against."""

    @abstractmethod
    def rounding(self) -> Rounding: ...

    @abstractmethod
    def columns(self, index: Indices, precision: Precision) -> Columns:
        """They are valid until the same thread asks these points for other columns."""

    def kept_columns(self, index: Indices, precision: Precision) -> Columns:
        """Columns that stay valid, and give each value the bits that it has as a row."""
        raise NotImplementedError

    @abstractmethod
    def fill(self, index: Indices, columns: Columns, block: Array) -> None:
        """Write K(index, columns) into a block. Its padding may get any finite values."""

    def block(self, index: Indices, columns: Columns) -> Array:
        block = new_block(len(index), columns.n_columns, columns.precision)
        self.fill(index, columns, block)
        return block[:, : columns.n_columns]

    def mix_few(self, mixture: Mixture, data: Data) -> Floats | None:
        """As `mix` in float64, for a few rows of other data, if those have a quicker way."""
        return None

    def add_sums(self, index: Indices, columns: Columns, weights: Floats, sums: Floats) -> None:
        """sums += K(index, columns) @ weights."""
        for tile in spans(len(index), 1 + _MOST_BLOCK_VALUES // columns.n_columns):
            sums[tile] += (self.block(index[tile], columns) * weights).sum(axis=1)

    def mix(self, mixture: Mixture, columns: Columns) -> Array:
        """mixture @ K(all points, columns), with a row for each output."""
        result = np.zeros((mixture.n_outputs, columns.n_columns))
        for index, coefficients in mixture.runs:
            result += coefficients @ self.block(index, columns)
        return result

    def outer(self, columns: Columns, weights: Floats, workers: Workers) -> Floats:
        """F' diag(weights) F, where F is K(all points, columns) and then a column of ones."""
        n_columns, roots = columns.n_columns, np.sqrt(weights)
        total, step = np.zeros((n_columns + 1, n_columns + 1)), max(1024, 2**21 // n_columns)
        room = np.empty((min(step, len(weights)), n_columns + 1))
        for run in spans(len(weights), step):
            lines, index = room[: run.stop - run.start], np.arange(run.start, run.stop)
            lines[:, -1] = roots[run]

            def fill(tile: slice, lines: Floats = lines, index: Indices = index) -> None:
                np.multiply(
                    self.block(index[tile], columns), lines[tile, -1:], out=lines[tile, :-1]
                )

            workers.map(fill, spans(len(lines), 128))
            total += lines.T @ lines
        return total


def ns_per_value(points: Points, precision: Precision) -> float:
    return points.cost_ns * (1 if precision is np.float32 else 2)
