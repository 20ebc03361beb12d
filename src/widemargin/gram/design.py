"""The design matrix: the linear kernel's Gram matrix, X X', kept as its factor X."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from widemargin.gram import products
from widemargin.kernels.points import new_block
from widemargin.runtime.arrays import Array, Data, Floats, Indices, read_only, spaced
from widemargin.runtime.lanes import aligned
from widemargin.runtime.matrix import Matrix
from widemargin.runtime.threads import Workers

_NO_STARTS, _NO_FEATURES = np.empty(0, np.intp), read_only(np.empty(0, np.uint32))
_BATCH_ROWS = 64


def mirrored(square: Floats) -> Floats:
    """The symmetric matrix that has a square's lower triangle."""
    return np.where(np.tri(len(square), dtype=bool), square, square.T)


@dataclass(frozen=True)
class Design:
    """Weight vectors have a last item for the constant. Several lie end to end in one array."""

    matrix: Matrix
    workers: Workers
    row_width: float  # how many values a row holds, on average

    @classmethod
    def of(cls, X: Data, rows: Indices, workers: Workers) -> Design:
        """A view of a C-ordered array, or of a CSR matrix without duplicate entries."""
        if not sparse.issparse(X):
            matrix = Matrix(read_only(X.ravel()), _NO_STARTS, _NO_FEATURES, X.shape[1], rows, 0.0)
            return cls(matrix, workers, X.shape[1])
        is_narrow = X.indices.itemsize == 4
        features = X.indices.view(np.uint32) if is_narrow else X.indices.astype(np.uint32)
        return cls.of_entries((X.data, X.indptr, features), X.shape[1], rows, workers)

    @classmethod
    def of_entries(
        cls, csr: tuple[Array, Array, Array], n_features: int, rows: Indices, workers: Workers
    ) -> Design:
        """From the values, the rows' starts, and the features as 32-bit unsigned numbers."""
        values, starts, features = csr
        values, features = read_only(values.ravel()), read_only(features.ravel())
        starts = np.require(starts, np.intp, ["C", "W"])
        matrix = Matrix(values, starts, features, n_features, rows, 0.0)
        return cls(matrix, workers, len(values) / (len(starts) - 1))

    @property
    def n_rows(self) -> int:
        return len(self.matrix.chosen)

    @property
    def n_weights(self) -> int:
        return self.matrix.n_features + 1

    @property
    def is_sparse(self) -> bool:
        return len(self.matrix.starts) > 0

    @property
    def row_ns(self) -> float:
        """About how long a product with one row takes."""
        return 3 + self.row_width * (0.5 if self.is_sparse else 0.2)

    @property
    def outer_ns(self) -> float:
        """About how long one row's outer product takes."""
        return min(self._outer_costs())

    def _outer_costs(self) -> tuple[float, float]:
        dense = 10 + self.n_weights * (0.7 + 0.011 * (self.n_weights + 32))
        return dense, 10 + self.row_width * (3 + self.row_width / 2) if self.is_sparse else np.inf

    def subset(self, rows: Indices) -> Design:
        return replace(self, matrix=self.matrix._replace(chosen=self.matrix.chosen[rows]))

    def with_constant(self, constant: float) -> Design:
        return replace(self, matrix=self.matrix._replace(constant=float(constant)))

    def with_free_constant(self) -> Design:
        """Any constant gives a free intercept, but coordinate descent is fastest with this one."""
        norms = self.subset(spaced(np.arange(self.n_rows), 64)).squared_norms
        return self.with_constant(0.15 * np.sqrt(norms.mean()) or 1.0)

    def times(self, weights: Floats, scores: Floats | None = None) -> Floats:
        """X @ weights."""
        n_outputs = len(weights) // self.n_weights
        result = np.empty(self.n_rows * n_outputs) if scores is None else scores
        self.workers.spread(
            lambda tile: products.multiply(self.matrix, weights, tile.start, tile.stop, result),
            self.n_rows,
            self.row_ns * n_outputs,
        )
        return result

    def combination(self, factors: Floats, n_outputs: int = 1, share: float = 1.0) -> Floats:
        """X' @ factors, of which about `share` are not zero."""
        return self.workers.total(
            lambda tile: products.combine(self.matrix, factors, tile.start, tile.stop, n_outputs),
            self.n_rows,
            n_outputs * (0.5 + share * self.row_ns),
            n_outputs * self.n_weights,
        )

    @cached_property
    def squared_norms(self) -> Floats:
        """Of each row, without the constant."""
        norms = np.empty(self.n_rows)
        self.workers.spread(
            lambda tile: products.squared_norms(self.matrix, tile.start, tile.stop, norms),
            self.n_rows,
            self.row_ns,
        )
        return norms

    def column_squares(self, factors: Floats) -> Floats:
        """The diagonal of X' diag(factors) X."""
        return self.workers.total(
            lambda tile: products.column_squares(self.matrix, factors, tile.start, tile.stop),
            self.n_rows,
            2 * self.row_ns,
            self.n_weights,
        )

    def new_square(self) -> Floats:
        """Zeros for `add_outer`, with some spare rows and columns."""
        square = new_block(self.n_weights + 3, self.n_weights, np.float64)
        square[:] = 0
        return square

    def add_outer(self, factors: Floats, square: Floats) -> None:
        """Add X' diag(factors) X to the lower triangle of a square."""
        dense_ns, sparse_ns = self._outer_costs()

        def part(tile: slice) -> Floats:
            total = self.new_square() if tile.start else square
            if sparse_ns < dense_ns:
                products.add_sparse_outer(self.matrix, factors, tile.start, tile.stop, total)
            else:
                # The odd line length keeps a column's values out of each other's way in the cache.
                batch = aligned(2 * _BATCH_ROWS * (square.shape[1] + 8), np.float64)
                batch[:] = 0
                batch = batch.reshape(2 * _BATCH_ROWS, -1)
                products.add_dense_outer(self.matrix, factors, tile.start, tile.stop, total, batch)
            return total

        self.workers.total(part, self.n_rows, self.outer_ns, square.size)

    def outer(self, factors: Floats) -> Floats:
        """X' diag(factors) X."""
        square, side = self.new_square(), self.n_weights
        self.add_outer(factors, square)
        return mirrored(square[:side, :side])

    def columns(self, features: Indices) -> Design:
        """A copy of some features, which rise."""
        values, starts, indices, n_features, chosen, constant = self.matrix
        if self.is_sparse:
            shape = (len(starts) - 1, n_features)
            X = sparse.csr_array((values, indices, starts), shape)[chosen][:, features]
        else:
            X = values.reshape(-1, n_features)[np.ix_(chosen, features)]
        return Design.of(X, np.arange(len(chosen)), self.workers).with_constant(constant)
