"""Compiled loops over kernel rows that lie at given offsets in a flat array."""

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, compiled_sum, inlined

MISSING = -1


@compiled
def transpose_into(block: Array, rows: Array, offsets: Indices, places: Indices) -> None:
    for start in range(0, len(block), 128):  # so that the lines being read stay in cache
        for source, offset in enumerate(offsets):
            for target in range(np.uintp(start), np.uintp(min(start + 128, len(block)))):
                rows[np.uintp(offset + places[target])] = block[target, source]


@compiled
def gather_rows(
    rows: Array, offsets: Indices, places: Indices, block: Array, columns: Indices
) -> None:
    for source, offset in enumerate(offsets):
        if offset != MISSING:
            row, line = rows[offset:], block[source]
            for target in range(len(places)):
                line[np.uintp(columns[target])] = row[np.uintp(places[target])]


@compiled_sum
def multiply_both_ways(block: Floats, row_weights: Floats, weights: Floats, sums: Floats) -> Floats:
    """sums += block @ weights. Returns row_weights @ block."""
    totals = np.zeros(len(weights))
    for row, row_weight in enumerate(row_weights):
        line, total = block[row], 0.0
        for column in range(len(weights)):
            total += line[column] * weights[column]
            totals[column] += line[column] * row_weight
        sums[row] += total
    return totals


@inlined
def _term(
    kept: Array, spare: Array, offsets: Indices, weights: Floats, source: int, first: int
) -> tuple[Array, float]:
    """A source's row and weight. Past the last source, the weight is zero."""
    offset = offsets[min(source, len(offsets) - 1)]
    row = kept[offset + first :] if offset >= 0 else spare[~offset + first :]
    return row, weights[source] if source < len(offsets) else 0.0


@compiled
def add_rows(
    kept: Array, spare: Array, offsets: Indices, weights: Floats, places: Indices, sums: Floats
) -> None:
    """sums += weights @ rows[:, places]. A negative offset is the complement of one in `spare`.

    Where the places lie close, it is faster to sum the whole stretch and then pick from it.
    """
    first, length = places[0], places[-1] + 1 - places[0]
    is_close = length < 8 * len(places)
    totals = np.zeros(length if is_close else len(places))
    for source in range(0, len(offsets), 4):  # four streams keep the memory busy
        a, weight_a = _term(kept, spare, offsets, weights, source, first)
        b, weight_b = _term(kept, spare, offsets, weights, source + 1, first)
        c, weight_c = _term(kept, spare, offsets, weights, source + 2, first)
        d, weight_d = _term(kept, spare, offsets, weights, source + 3, first)
        for total in range(len(totals)):
            at = np.uintp(total if is_close else places[total] - first)
            totals[total] += (weight_a * a[at] + weight_b * b[at]) + (
                weight_c * c[at] + weight_d * d[at]
            )
    for target in range(len(places)):
        sums[target] += totals[places[target] - first if is_close else target]
