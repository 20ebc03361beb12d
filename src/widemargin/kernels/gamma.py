"""`gamma="scale"` and `gamma="auto"`: a kernel's width, read from the training data."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from widemargin.kernels.storage import narrowed, used_features
from widemargin.runtime.arrays import Array, Data, Floats, Indices, dense, read_only
from widemargin.runtime.compiler import compiled

# Beyond this share of the pooled variance, the columns' means are offsets, such as a time stamp's.
_MOST_FROM_MEANS = 0.99


@compiled
def _dense_moments(X: Array, rows: Indices, weights: Floats, origin: Floats) -> Floats:
    """Over each column's non-zeros: the weighted sums of (x - origin) to the powers 0, 1 and 2."""
    moments = np.zeros((3, len(origin)))
    for position, row in enumerate(rows):
        for feature in range(len(origin)):
            weight = weights[position] * (X[row, feature] != 0)
            offset = X[row, feature] - origin[feature]
            moments[0, feature] += weight
            moments[1, feature] += weight * offset
            moments[2, feature] += weight * offset * offset
    return moments


def _moments(X: Data, rows: Indices, weights: Floats, origin: Floats) -> Floats:
    """Both branches add the same terms in the same order, and so give the same bits."""
    if not sparse.issparse(X):
        return _dense_moments(read_only(X), rows, weights, origin)
    X = X[rows]
    weight = np.repeat(weights, np.diff(X.indptr)) * (X.data != 0)
    offset = X.data - origin[X.indices]
    terms = (weight, weight * offset, weight * offset * offset)
    return np.array([np.bincount(X.indices, term, len(origin)) for term in terms])


@dataclass(frozen=True)
class Spread:
    """How far the weighted rows of a training set spread. Nothing is computed until it is asked."""

    X: Data
    rows: Indices
    weights: Floats

    @classmethod
    def of(cls, X: Data) -> Spread:
        """Of all rows, with equal weights."""
        return cls(X, np.arange(X.shape[0]), np.ones(X.shape[0]))

    @cached_property
    def columns(self) -> tuple[Floats, Floats]:
        """The columns' means and variances. Empty columns of very wide data are left out."""
        X = narrowed(self.X, used_features(self.X))
        origin = X[self.rows[:1]]  # a constant column then has a variance of exactly zero
        origin = dense(origin)[0].astype(np.float64)
        filled, first, second = _moments(X, self.rows, self.weights, origin)
        total = np.cumsum(self.weights)[-1]
        shift = (first - (total - filled) * origin) / total
        squares = (second + (total - filled) * origin**2) / total
        return origin + shift, np.maximum(squares - shift**2, 0)

    def variance(self) -> float:
        """The mean squared distance of the rows from their mean."""
        return float(self.columns[1].sum())

    def mean_square(self) -> float:
        """The mean squared length of the rows."""
        return self.variance() + float(np.square(self.columns[0]).sum())

    def gamma(self, rule: str, l1: bool) -> float:
        n_features = self.X.shape[1]
        if rule == "auto":
            return 1 / n_features
        with np.errstate(over="ignore", invalid="ignore"):
            means, variances = self.columns
            if l1:
                extent = np.sqrt(variances).sum()
            else:
                overall = means.sum() / n_features
                between = np.square(means - overall).sum() + (n_features - len(means)) * overall**2
                extent = variances.sum()
                if between <= _MOST_FROM_MEANS * (extent + between):
                    extent += between
        if not (extent == 0 or 1e-300 < extent < np.inf):
            raise ValueError(
                'The features are too large or too small for gamma="scale". Scale them, for '
                "example with StandardScaler."
            )
        return float(1 / extent) if extent else 1.0


@dataclass(frozen=True)
class PooledSpread(Spread):
    """Of rows that lie elsewhere. Its one row is their mean, with their total weight."""

    variances: Floats

    @classmethod
    def pooling(cls, spread: Spread) -> PooledSpread:
        moments = np.zeros((2, spread.X.shape[1] + 1))
        used = used_features(spread.X)
        moments[:, slice(-1) if used is None else np.append(used, -1)] = spread.columns
        return cls(
            moments[:1, :-1], np.arange(1), spread.weights.sum(keepdims=True), moments[1, :-1]
        )

    @cached_property
    def columns(self) -> tuple[Floats, Floats]:
        return self.X[0], self.variances

    def rounded(self) -> PooledSpread:
        """To about seven digits."""
        digits, powers = np.frexp([self.X[0], self.variances])
        means, variances = np.ldexp(digits.astype(np.float32).astype(np.float64), powers)
        return PooledSpread(means[None], self.rows, self.weights, variances)

    def __add__(self, other: PooledSpread) -> PooledSpread:
        total, step = self.weights + other.weights, other.X[0] - self.X[0]
        share = other.weights / total
        variances = (1 - share) * (self.variances + share * step**2) + share * other.variances
        return PooledSpread(self.X + share * step, self.rows, total, variances)
