"""Dask arrays and data frames as `Partitions`, and as input to a lazy prediction."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.estimators.lazy import is_lazy
from widemargin.estimators.weights import checked_weights, quantities
from widemargin.kernels.base import checked_vectors
from widemargin.runtime.arrays import Array, Data, spans
from widemargin.runtime.partitions import Part, Partitions, merged, visit

_FAN_IN = 8


def _blocks(X: Any) -> list[Any]:
    if not isinstance(X, da.Array):
        return X.to_delayed()
    return (
        (X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X)
        .to_delayed()
        .ravel()
        .tolist()
    )


def _known_lengths(X: Any) -> list[float]:
    return list(X.chunks[0]) if isinstance(X, da.Array) else [np.nan] * X.npartitions


def _lengths(X: Any, blocks: list[Any]) -> list[int]:
    lengths = _known_lengths(X)
    if np.isnan(lengths).any():
        return list(dask.compute(*(block.shape[0] for block in blocks)))
    return list(map(int, lengths))


def example_row(X: Any) -> Data:
    """One row of zeros, with X's columns."""
    if X.ndim != 2 or np.isnan(X.shape[1]):
        raise ValueError(
            f"X must have rows and a known number of columns, not the shape {X.shape}."
        )
    row = np.zeros((1, X.shape[1]))
    return row if isinstance(X, da.Array) else pd.DataFrame(row, columns=X.columns)


def _joined(*pieces: Any) -> Array:
    return np.concatenate([np.asarray(block)[own].ravel() for block, own in pieces] or [[]])


def _aligned(values: Any, lengths: list[int], name: str) -> list[Any]:
    """A block of the values for each block of X."""
    values = values if is_lazy(values) else da.from_array(np.asarray(values), 2**20)
    if values.ndim > 1 and values.shape[1] != 1:
        raise ValueError(f"{name} must have one value for each row.")
    blocks = _blocks(values)
    edges, cuts = (
        np.cumulative_sum(each, include_initial=True).tolist()
        for each in (_lengths(values, blocks), lengths)
    )
    if edges[-1] != cuts[-1]:
        raise ValueError(f"X has {cuts[-1]:,} rows, but {name} has {edges[-1]:,}.")
    result = []
    for start, stop in pairwise(cuts):
        overlapping = range(
            np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop)
        )
        pieces = [
            (blocks[at], slice(max(start - edges[at], 0), stop - edges[at])) for at in overlapping
        ]
        result.append(dask.delayed(_joined)(*pieces))
    return result


def _distinct_labels(y: Array) -> Array:
    return pd.unique(y)


def _visited(
    job: Callable[[Part], Any], classes: Array | None, first: int, X: Data, y: Array, weights: Any
) -> Any:
    y = quantities(y) if classes is None else np.searchsorted(classes, y)
    weights = checked_weights(weights, len(y), first)
    return job(Part(checked_vectors(X), y, weights, first + np.arange(len(y))))


def _merged(join: Any, *results: Any) -> Any:
    return merged(join, results)


@dataclass(frozen=True)
class DaskPartitions(Partitions):
    """Each visit computes the collections anew, unless the user has persisted them."""

    blocks: list[tuple[int, Any, Any, Any]]  # the first row's number, X, y and the weights
    n_rows: int
    is_dense: bool
    classes: Array | None = None

    @classmethod
    def of(cls, X: Any, y: Any, sample_weight: Any) -> DaskPartitions:
        lengths = _lengths(X, blocks := _blocks(X))
        if not sum(lengths):
            raise ValueError("X has no rows.")
        weights = [sample_weight] * len(blocks)
        if is_lazy(sample_weight) or np.ndim(sample_weight):
            weights = _aligned(sample_weight, lengths, "sample_weight")
        firsts = np.cumulative_sum(lengths, include_initial=True).tolist()
        parts = zip(lengths, firsts, blocks, _aligned(y, lengths, "y"), weights, strict=False)
        kept: list[Any] = [tuple(part) for length, *part in parts if length]
        is_dense = not dask.delayed(sparse.issparse)(kept[0][1]).compute()
        return cls(kept, sum(lengths), is_dense)

    def labels(self) -> Array:
        """Each at least once."""
        return np.concatenate(
            dask.compute(*(dask.delayed(_distinct_labels)(y) for _, _, y, _ in self.blocks))
        )

    def reduce[Result](self, work: Callable[[Part], Result], join: Callable[..., Any]) -> Result:
        job = dask.delayed(
            partial(_visited, partial(visit, work, self.filters), self.classes),
            traverse=False,
            pure=False,
        )
        results = [job(*block) for block in self.blocks]
        while len(results) > 1:
            merge = dask.delayed(partial(_merged, join), pure=False)
            results = [merge(*results[run]) for run in spans(len(results), _FAN_IN)]
        return results[0].compute()


def _applied(estimator: Any, method: str, empty: Array, X: Data) -> Array:
    return getattr(estimator, method)(X) if X.shape[0] else empty


def apply_lazily(estimator: Any, method: str, X: Any) -> Any:
    empty = getattr(estimator, method)(example_row(X))[:0]
    frozen = copy.copy(estimator)  # a later fit must not change the result
    model = dask.delayed(frozen.set_params(n_jobs=frozen.n_jobs or 1), traverse=False)
    blocks = [
        da.from_delayed(
            dask.delayed(_applied)(model, method, empty, block),
            (length, *empty.shape[1:]),
            meta=empty,
        )
        for block, length in zip(_blocks(X), _known_lengths(X), strict=True)
    ]
    return da.concatenate(blocks)
