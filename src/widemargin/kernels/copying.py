"""Compiled copies of users' rows into the layouts that the kernel loops read.

A row's *norm* is the sum of its squares or, with `l1`, of its absolute values, after centring.
"""

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, compiled_sum
from widemargin.runtime.lanes import width


@compiled_sum
def copy_dense(
    X: Array, rows: Indices, centre: Floats, l1: bool, values: Array, norms: Floats
) -> None:
    for position, row in enumerate(rows):
        norm = 0.0
        for feature in range(len(centre)):
            value = X[row, feature] - centre[feature]
            values[position, feature] = value
            norm += abs(value) if l1 else value * value
        norms[position] = norm


@compiled
def count_off_centre(X: Array, rows: Indices, centre: Floats, counts: Indices) -> None:
    for position, row in enumerate(rows):
        count = 0
        for feature in range(len(centre)):
            count += X[row, feature] != centre[feature]
        counts[position] = count


@compiled
def copy_off_centre(
    X: Array, rows: Indices, centre: Floats, starts: Indices, features: Array, values: Floats
) -> None:
    """Fill a CSR matrix. Zeros are written and then overwritten, which needs no branch."""
    for position, row in enumerate(rows):
        entry, feature = np.uintp(starts[position]), np.uintp(0)
        while entry < np.uintp(starts[position + 1]):
            value = X[np.uintp(row), feature] - centre[feature]
            features[entry], values[entry] = feature, value
            entry += np.uintp(value != 0)
            feature += np.uintp(1)


@compiled
def has_duplicates(starts: Array, features: Array, n_features: int) -> bool:
    """Whether a row of a CSR matrix holds a feature twice. It takes far less time than sorting."""
    last_row = np.zeros(n_features, np.uint32)
    for row in range(1, len(starts)):
        for feature in features[starts[row - 1] : starts[row]]:
            if last_row[feature] == row:
                return True
            last_row[feature] = row
    return False


@compiled
def sparse_norms(starts: Indices, values: Floats, l1: bool) -> Floats:
    norms = np.empty(len(starts) - 1)
    for row in range(len(norms)):
        norm = 0.0
        for value in values[starts[row] : starts[row + 1]]:
            norm += abs(value) if l1 else value * value
        norms[row] = norm
    return norms


@compiled
def pack_panels(values: Array, index: Indices, panels: Array) -> None:
    """Write the rows `index` as panels[panel, feature, lane]."""
    n_features = values.shape[1]
    for panel in range(len(panels)):
        for start in range(0, n_features, 32):  # so that the lines being written stay in cache
            for lane in range(width(values)):
                row = np.uintp(index[min(panel * width(values) + lane, len(index) - 1)])
                for feature in range(np.uintp(start), np.uintp(min(start + 32, n_features))):
                    panels[panel, feature, lane] = values[row, feature]
