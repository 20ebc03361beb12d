"""Names for the kinds of array that the layers pass to each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]
type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Precision = type[np.float32] | type[np.float64]
type Span = tuple[int, int]
# A C-ordered float array or a CSR matrix without duplicate entries; under a callable kernel,
# whatever the user's function takes.
type Data = Any


def read_only(array: Array) -> Array:
    """A view that cannot be written, so that one compiled signature serves all users' arrays."""
    view = array.view()
    view.flags.writeable = False
    return view


def spans(stop: int, step: int, start: int = 0) -> list[slice]:
    """Slices of at most `step` items that cover the items from `start` up to `stop`."""
    return [slice(first, min(first + step, stop)) for first in range(start, stop, step)]


def ends(tile: slice) -> Span:
    """A tile as compiled functions take it: they are slow to recognise a slice."""
    return tile.start, tile.stop


def spaced(rows: Indices, most: int) -> Indices:
    """At most `most` of the rows, evenly spaced."""
    return rows[:: -(-len(rows) // most)]


def scattered(rows: Indices) -> Floats:
    """Numbers from 0 to 1 that are evenly spread over any regular choice of the rows."""
    return np.asarray(rows * 0.6180339887498949 % 1, np.float64)


def dense(matrix: Data) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


def stack_rows(parts: Sequence[Data]) -> Data:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)


def count_rows(data: Data) -> int:
    return data.shape[0] if hasattr(data, "shape") else len(data)


def take_rows(data: Data, rows: Indices | slice) -> Data:
    """Some rows of an array, a CSR matrix, a data frame or a list, as the same kind of thing."""
    if isinstance(data, list | tuple) and not isinstance(rows, slice):
        return [data[row] for row in rows]
    indexer: Any = getattr(data, "iloc", data)
    return indexer[rows]
