"""The lengths and slopes of decision functions, and what each support vector adds to one."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from widemargin.models.decisions import Decisions, Expansion, Hyperplanes
from widemargin.runtime.arrays import Data, Floats, Indices, dense, spans, take_rows

_TILE_VALUES = 2**21


def squared_norms(decisions: Decisions, n_jobs: int | None) -> Floats:
    """|w|^2 of each function, in the kernel's feature space."""
    if isinstance(decisions, Hyperplanes):
        return np.square(decisions.weights).sum(axis=1)
    result = np.zeros(len(decisions.intercepts))
    if isinstance(decisions, Expansion):
        for tile in spans(len(decisions.rows), 1 + _TILE_VALUES // len(result)):
            values = decisions(take_rows(decisions.data, tile), n_jobs) - decisions.intercepts
            result += decisions.coefficients[:, tile].multiply(values.T).sum(axis=1)
    return np.maximum(result, 0)


def gradients(decisions: Decisions, X: Data, functions: Sequence[int]) -> Floats:
    """result[row, function, feature]."""
    if not hasattr(X, "ndim") or X.ndim != 2:
        raise ValueError("Only a kernel on vectors has a gradient.")
    result = np.zeros((X.shape[0], len(functions), X.shape[1]))
    if isinstance(decisions, Hyperplanes):
        result += decisions.weights[list(functions)]
    elif isinstance(decisions, Expansion):
        lines = sparse.csr_array(decisions.coefficients)
        for place, function in enumerate(functions):
            own = slice(lines.indptr[function], lines.indptr[function + 1])
            vectors, weights = decisions.data[lines.indices[own]], lines.data[None, own]
            for tile in spans(
                len(result) * bool(weights.size), 1 + _TILE_VALUES // (weights.size + 1)
            ):
                some = dense(X[tile]).astype(np.float64)
                result[tile, place] = decisions.kernel.gradient(some, vectors, weights)
    return result


def contributions(expansion: Expansion, x: Data, function: int) -> tuple[Indices, Floats]:
    """A function's support vectors, and each one's coefficient times its kernel value with x."""
    coefficients = expansion.coefficients[[function]].toarray()[0]
    if not len(vectors := np.flatnonzero(coefficients)):
        return vectors, np.empty(0)
    columns = expansion.points.like(x).columns(np.arange(1), np.float64)
    return vectors, coefficients[vectors] * expansion.points.block(vectors, columns)[:, 0]


def kernel_range(expansion: Expansion, vectors: Indices) -> float:
    """The largest K(x, x) less the least K(x, z), among some support vectors."""
    least, largest = np.inf, -np.inf
    for tile in spans(len(vectors), 1 + _TILE_VALUES // len(vectors)):
        block = expansion.points.block(vectors, expansion.points.columns(vectors[tile], np.float64))
        least, largest = min(least, block.min()), max(largest, block.max())
    return float(largest - least)
