"""A 64-bit hash of each row, over its non-zeros, so that dense and sparse rows hash alike."""

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Array, Data, Floats, read_only
from widemargin.runtime.compiler import compiled, inlined
from widemargin.runtime.threads import Workers


@inlined
def _scramble(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64 (Steele, Lea and Flood, 2014)."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inlined
def _entry(value: float, feature: int) -> np.uint64:
    salt = np.uint64(feature + 2) * np.uint64(0x9E3779B97F4A7C15)
    bits = _scramble(np.float64(value).view(np.uint64) ^ salt)
    return bits if value != 0 else np.uint64(0)


@compiled
def _hash_dense(X: Array, y: Floats, hashes: Array) -> None:
    for row in range(len(X)):
        total = _entry(y[row], -1)
        for feature in range(X.shape[1]):
            total += _entry(X[row, feature], feature)
        hashes[row] = total


@compiled
def _hash_sparse(starts: Array, features: Array, values: Array, y: Floats, hashes: Array) -> None:
    for row in range(len(y)):
        total = _entry(y[row], -1)
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            total += _entry(values[entry], features[entry])
        hashes[row] = total


def fingerprints(X: Data, y: Floats, workers: Workers) -> Array:
    """Equal for equal examples. Among a million others, the odds of any collision are 3e-8."""
    hashes = np.empty(len(y), np.uint64)
    if sparse.issparse(X):
        _hash_sparse(read_only(X.indptr), read_only(X.indices), read_only(X.data), y, hashes)
    else:
        if X.dtype == object:  # strings
            X = np.unique(X, return_inverse=True)[1][:, None].astype(np.float64)
        X = read_only(X)
        workers.spread(lambda tile: _hash_dense(X[tile], y[tile], hashes[tile]), len(y), X.shape[1])
    return hashes
