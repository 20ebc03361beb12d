"""The functions that a streamed fit chooses among: hyperplanes, or the span of some landmarks.

A function is a vector of weights, the last of which is its intercept.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from widemargin.kernels import Kernel
from widemargin.kernels.points import Mixture, Points, Source, ns_per_value
from widemargin.runtime.arrays import Data, Floats, Indices, dense, spans
from widemargin.runtime.lanes import padded
from widemargin.runtime.partitions import Part


class Span(ABC):
    @property
    @abstractmethod
    def n_features(self) -> int: ...

    @abstractmethod
    def scores(self, part: Part, weights: Floats) -> Floats:
        """A line for each line of weights, without their intercepts."""

    @abstractmethod
    def combination(self, part: Part, factors: Floats) -> Floats:
        """The sum of the rows' features, each times its factor."""

    @abstractmethod
    def outer(self, part: Part, factors: Floats) -> Floats:
        """The sum of the outer products of the rows' features and 1, each times its factor."""


@dataclass(frozen=True)
class Columns(Span):
    """The rows' own features, less a centre."""

    centre: Floats

    @property
    def n_features(self) -> int:
        return len(self.centre)

    def _centred(self, part: Part) -> Data:
        return part.X - self.centre if self.centre.any() else part.X.astype(np.float64, copy=False)

    def scores(self, part: Part, weights: Floats) -> Floats:
        return np.ascontiguousarray((self._centred(part) @ weights.T).T)

    def combination(self, part: Part, factors: Floats) -> Floats:
        return factors @ self._centred(part)

    def outer(self, part: Part, factors: Floats) -> Floats:
        X, roots = self._centred(part), np.sqrt(factors)[:, None]
        scaled = (
            sparse.hstack([X.multiply(roots), roots])
            if sparse.issparse(X)
            else np.hstack([X * roots, roots])
        )
        return dense(scaled.T @ scaled)


@dataclass(frozen=True)
class Landmarks(Span):
    """Each row's kernel values against the landmarks. They are recomputed on every visit."""

    kernel: Kernel
    vectors: Data
    device: str

    @property
    def n_features(self) -> int:
        return self.vectors.shape[0]

    def _points(self) -> Points:
        return self.kernel.bind(
            Source(self.vectors, np.arange(self.n_features), device=self.device)
        )

    def _by_tiles(
        self, part: Part, points: Points, work: Callable[[slice, Points, Indices], Floats]
    ) -> list[Floats]:
        """The tiles do not depend on the thread count."""
        n_rows, row_ns = len(part.y), self.n_features * ns_per_value(points, np.float64)
        step = padded(
            min(int(4e6 / row_ns) + 1, points.tile_values * n_rows // (part.X.size + 1) + 1)
        )

        def visit(tile: slice) -> Floats:
            return work(tile, points.like(part.X[tile]), np.arange(tile.stop - tile.start))

        return part.workers.map(visit, spans(n_rows, step))

    def scores(self, part: Part, weights: Floats) -> Floats:
        n_lines, points = len(weights), self._points()
        outputs = np.tile(np.arange(n_lines), self.n_features)
        mixture = Mixture(
            n_lines, n_lines * np.arange(self.n_features + 1), outputs, weights.T.flatten()
        )
        return np.hstack(
            self._by_tiles(
                part,
                points,
                lambda _, rows, index: points.mix(mixture, rows.columns(index, np.float64)),
            )
        )

    def combination(self, part: Part, factors: Floats) -> Floats:
        points, everyone = self._points(), np.arange(self.n_features)

        def add(tile: slice, rows: Points, index: Indices) -> Floats:
            sums = np.zeros(self.n_features)
            points.add_sums(everyone, rows.columns(index, np.float64), factors[tile], sums)
            return sums

        return np.sum(self._by_tiles(part, points, add), axis=0)

    def outer(self, part: Part, factors: Floats) -> Floats:
        points = self._points()
        columns = points.columns(np.arange(self.n_features), np.float64)
        return points.like(part.X).outer(columns, factors, part.workers)

    def matrix(self) -> Floats:
        """K(landmarks, landmarks)."""
        points, everyone = self._points(), np.arange(self.n_features)
        return np.ascontiguousarray(points.block(everyone, points.columns(everyone, np.float64)))
