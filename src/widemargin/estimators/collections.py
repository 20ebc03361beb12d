"""Dask arrays and data frames as `Partitions`, and as input to a lazy prediction."""

import copy
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.estimators.lazy import is_lazy
from widemargin.estimators.weights import checked_weights, quantities
from widemargin.kernels.base import checked_vectors
from widemargin.runtime.arrays import Array, Data, spans, stack_rows
from widemargin.runtime.partitions import Part, Partitions, merged, visit
from widemargin.training.fingerprints import fingerprints

_FAN_IN = 8


def _blocks(X: Any) -> list[Any]:
    """Optimised apart, X and y would each get a shuffle of their own, and lose their pairing."""
    if not isinstance(X, da.Array):
        return X.to_delayed(optimize_graph=False)
    X = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
    return X.to_delayed(optimize_graph=False).ravel().tolist()


def _known_lengths(X: Any, blocks: list[Any]) -> list[float]:
    return list(X.chunks[0]) if isinstance(X, da.Array) else [np.nan] * len(blocks)


def _lengths(X: Any, blocks: list[Any]) -> list[int]:
    lengths = _known_lengths(X, blocks)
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


class UnsteadyRowsError(ValueError):
    """A partition differs from one visit to the next."""


class _Block(NamedTuple):
    first: int  # the number of its first row
    X: Any
    y: Any
    weights: Any


@dataclass(frozen=True)
class _Reader:
    classes: Array | None = None
    sorts: bool = False  # the rows of a partition by what they hold, as their order varies

    def read(self, first: int, X: Data, y: Array, weights: Any) -> tuple[Part, int]:
        """A part, and its checksum."""
        if X.shape[0] != len(y):
            raise ValueError(
                "X's chunks are not of the sizes that it states. Call compute_chunk_sizes()."
            )
        y = quantities(y) if self.classes is None else np.searchsorted(self.classes, y)
        weights, rows = checked_weights(weights, len(y), first), first + np.arange(len(y))
        part = Part(checked_vectors(X), y, weights, rows)
        hashes = fingerprints(part.X, y.astype(float), part.workers) + weights.view(np.uint64)
        if self.sorts:
            order = np.argsort(hashes)
            part, hashes = replace(part.take(order), rows=rows), hashes[order]
        return part, zlib.crc32(hashes)

    def checksum(self, *block: Any) -> int:
        return self.read(*block)[1]

    def visit(self, job: Callable[[Part], Any], expected: int, *block: Any) -> Any:
        part, checksum = self.read(*block)
        # Raised on a worker, it would be logged as a failure even if sorting then mends it.
        return job(part) if checksum == expected else UnsteadyRowsError


def _merged(join: Any, *results: Any) -> Any:
    is_unsteady = any(each is UnsteadyRowsError for each in results)
    return UnsteadyRowsError if is_unsteady else merged(join, results)


@dataclass(frozen=True)
class DaskPartitions(Partitions):
    """Each visit computes the collections anew, unless the user has persisted them."""

    blocks: list[_Block]
    n_rows: int
    is_dense: bool
    reader: _Reader = field(default_factory=_Reader)
    checksums: tuple[int, ...] = ()  # of the blocks, once they are sealed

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
        kept = [_Block(*part) for length, *part in parts if length]
        is_dense = not dask.delayed(sparse.issparse)(kept[0].X).compute()
        return cls(kept, sum(lengths), is_dense)

    def labels(self) -> Array:
        """Each at least once."""
        return np.concatenate(
            dask.compute(*(dask.delayed(_distinct_labels)(block.y) for block in self.blocks))
        )

    def sealed(self, classes: Array | None, sorts: bool) -> DaskPartitions:
        """Ready for visits, each of which checks that the rows are still these."""
        reader = _Reader(classes, sorts)
        checksums = dask.compute(*(dask.delayed(reader.checksum)(*block) for block in self.blocks))
        return replace(self, reader=reader, checksums=checksums)

    def reduce[Result](self, work: Callable[[Part], Result], join: Callable[..., Any]) -> Result:
        job = dask.delayed(
            partial(self.reader.visit, partial(visit, work, self.filters)),
            traverse=False,
            pure=False,
        )
        pairs = zip(self.checksums, self.blocks, strict=True)
        results = [job(checksum, *block) for checksum, block in pairs]
        while len(results) > 1:
            merge = dask.delayed(partial(_merged, join), pure=False)
            results = [merge(*results[run]) for run in spans(len(results), _FAN_IN)]
        if (result := results[0].compute()) is UnsteadyRowsError:
            raise UnsteadyRowsError(
                "The rows change each time that they are computed. Call persist() on the "
                "collection that X and y come from, before you take them from it."
            )
        return result


def gathered(values: Sequence[Any]) -> list[Any]:
    """Collections with the same rows, computed together so that their rows stay paired."""
    blocks = dask.compute(*(_blocks(each) if is_lazy(each) else [] for each in values))
    return [_stacked(own) if own else each for own, each in zip(blocks, values, strict=True)]


def _stacked(blocks: list[Data]) -> Data:
    return pd.concat(blocks) if isinstance(blocks[0], pd.DataFrame) else stack_rows(blocks)


def _applied(estimator: Any, method: str, empty: Array, X: Data) -> Array:
    return getattr(estimator, method)(X) if X.shape[0] else empty


def apply_lazily(estimator: Any, method: str, X: Any) -> Any:
    empty = getattr(estimator, method)(example_row(X))[:0]
    frozen = copy.copy(estimator)  # a later fit must not change the result
    model = dask.delayed(frozen.set_params(n_jobs=frozen.n_jobs or 1), traverse=False)
    blocks = _blocks(X)
    results = [
        da.from_delayed(
            dask.delayed(_applied)(model, method, empty, block),
            (length, *empty.shape[1:]),
            meta=empty,
        )
        for block, length in zip(blocks, _known_lengths(X, blocks), strict=True)
    ]
    return da.concatenate(results)
