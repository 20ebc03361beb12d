"""The compiled loops that evaluate `profile(scale * measure(x, z) + shift)` over a tile.

One side of a tile, the *rows*, is read one number at a time. The other side, the *columns*, is
laid out in *panels*: one panel holds as many points as there are lanes, feature by feature. Rows
times a panel is then a register-blocked matrix product, in which the product may be replaced by a
difference. Measures are collected in a small *strip* that stays in the L1 cache, and the profile
turns them into kernel values that are stored or summed on the spot.

Each value is one chain of operations in feature order, so it has the same bits in any tile. In
dense data, K(x, z) also has those of K(z, x).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled, compiled_sum, inlined
from widemargin.runtime.lanes import (
    HOLDS_FOUR,
    aligned,
    exp2,
    fma,
    if_greater,
    load,
    maximum,
    padded,
    spread,
    store,
    total,
    width,
)

DOT, SQUARED_DISTANCE, L1_DISTANCE, MINIMUM, HARMONIC = range(5)
POWER, DECAY, TANH = range(3)
STORE, SUM, MIX = range(3)

_STRIP_ROWS = 32
_FEATURE_RUN = 96  # so many features of a panel fit in the L1 cache beside the strip
_CHUNK_BYTES = 2**18  # so many bytes of rows stay in the L2 cache while all panels pass
_LOG2_E = 1 / math.log(2)


class Formula(NamedTuple):
    """K(x, z) = profile(scale * measure(x, z) + shift), where DECAY is t -> exp(-t).

    Multiples of the norms of x and z can be added to the argument. That is how a distance is
    written as a dot product, or over the non-zeros of x alone.
    """

    measure: int
    profile: int
    scale: float = 1.0
    shift: float = 0.0
    degree: int = 1
    row_norm_scale: float = 0.0
    column_norm_scale: float = 0.0

    @property
    def gamma(self) -> float:
        return self.row_norm_scale or self.scale


LINEAR = Formula(DOT, POWER)


def overlap_of(formula: Formula) -> int | None:
    """The measure, if it is one for histograms. None compiles the loops without those."""
    return formula.measure if formula.measure >= MINIMUM else None


class Output(NamedTuple):
    """Where the values of a tile go.

    STORE  block[row, column] = K
    SUM    sums[row] += K * weights[column]
    MIX    block[lines[k], column] += K * weights[k], for k in range(starts[row], starts[row + 1])
    """

    mode: int
    block: Array
    weights: Floats
    sums: Floats
    starts: Indices
    lines: Indices


class DenseRows(NamedTuple):
    """The rows `chosen` of a matrix at the working precision."""

    values: Array
    norms: Floats
    chosen: Indices


class DenseColumns(NamedTuple):
    """Points as panels[panel, feature, lane]. The last point fills the spare lanes."""

    panels: Array
    norms: Floats
    chosen: Indices


class SparseRows(NamedTuple):
    """The rows `chosen` of a CSR matrix at the working precision."""

    values: Array
    norms: Floats
    chosen: Indices
    starts: Indices
    features: Array
    n_features: int


@inlined
def _profile(formula: Formula, argument: Any, like: Array) -> Any:
    if formula.profile == DECAY:
        return exp2(maximum(argument, 0.0) * -_LOG2_E)
    if formula.profile == TANH:
        decay = exp2(abs(argument) * (-2 * _LOG2_E))
        return (1.0 - decay) / (1.0 + decay) * if_greater(argument, 0.0, 1.0, -1.0)
    power, degree = spread(1.0, like), formula.degree
    while degree:
        if degree & 1:
            power = power * argument
        argument = argument * argument
        degree >>= 1
    return power


@compiled
def profile_rows(
    formula: Formula, gamma: float, table: Array, rows: Indices, columns: Indices, block: Array
) -> None:
    """Kernel values from a table of measures at gamma = 1."""
    for place, row in enumerate(rows):
        for column in range(len(columns)):
            block[place, column] = table[np.uintp(row), np.uintp(columns[column])]
        for column in range(len(columns), block.shape[1]):
            block[place, column] = 0.0
        for at in range(place * block.shape[1], (place + 1) * block.shape[1], width(block)):
            store(block, at, _profile(formula, fma(load(block, at), gamma, formula.shift), block))


@compiled_sum
def mix_values(
    values: Floats, starts: Indices, lines: Indices, weights: Floats, sums: Floats
) -> None:
    """What MIX adds for one column, whose values are at hand, with the same bits."""
    for row in range(len(starts) - 1):
        for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
            sums[np.uintp(lines[entry])] += values[row] * weights[entry]


@inlined
def _column_terms(formula: Formula, columns: Any, output: Output) -> Array:
    """The columns' shifts and weights at the working precision, with zeros in the spare lanes."""
    terms = np.empty((2, padded(len(columns.chosen))), output.block.dtype)
    for column in range(terms.shape[1]):
        is_real = column < len(columns.chosen)
        norm = columns.norms[columns.chosen[column]] if is_real else 0.0
        terms[0, column] = formula.column_norm_scale * norm + formula.shift / 2
        terms[1, column] = output.weights[column] if is_real and output.mode == SUM else 0.0
    return terms


@inlined
def _finish_strip(
    formula: Formula,
    strip: Array,
    rows: Any,
    first_row: int,
    terms: Array,
    first_column: int,
    output: Output,
) -> None:
    """Apply the profile to a strip of measures, and empty the strip for the next ones."""
    mode, block, weights, sums, starts, lines = output
    lanes = width(strip)
    column_shift = load(terms, first_column)
    for row in range(first_row, min(first_row + _STRIP_ROWS, len(rows.chosen))):
        at = (row - first_row) * lanes
        norm = rows.norms[np.uintp(rows.chosen[np.uintp(row)])]
        row_shift = formula.row_norm_scale * norm + formula.shift / 2
        argument = fma(load(strip, at), formula.scale, column_shift + row_shift)
        store(strip, at, spread(0.0, strip))
        values = _profile(formula, argument, strip)
        if mode == SUM:
            sums[np.uintp(row)] += total(values * load(terms, terms.shape[1] + first_column))
        elif mode == STORE:
            store(block, row * block.shape[1] + first_column, values)
        else:
            for entry in range(np.uintp(starts[row]), np.uintp(starts[row + 1])):
                to = lines[entry] * block.shape[1] + first_column
                store(block, to, fma(values, weights[entry], load(block, to)))


@inlined
def _add_term(measure: int, overlap: int | None, so_far: Any, x: Any, z: Any) -> Any:
    if overlap is not None:
        return so_far + (if_greater(z, x, x, z) if overlap == MINIMUM else z * x / (z + x + 1e-37))
    if measure == DOT:
        return fma(z, x, so_far)
    difference = z - x
    if measure == SQUARED_DISTANCE:
        return fma(difference, difference, so_far)
    return so_far + abs(difference)


@inlined
def _measure_strip(
    measure: int,
    overlap: int | None,
    rows: DenseRows,
    first: int,
    panels: Array,
    panel: int,
    strip: Array,
) -> None:
    values, _, index = rows
    lanes, n_features, last = width(panels), values.shape[1], len(index) - 1
    for start in range(0, n_features, _FEATURE_RUN):
        for row in range(first, min(first + _STRIP_ROWS, len(index)), 4 if HOLDS_FOUR else 2):
            # Unsigned indices skip the check for negative ones.
            p = np.uintp(index[np.uintp(row)])
            q = np.uintp(index[np.uintp(min(row + 1, last))])
            r = np.uintp(index[np.uintp(min(row + 2, last))])
            s = np.uintp(index[np.uintp(min(row + 3, last))])
            at = (row - first) * lanes
            a, b = load(strip, at), load(strip, at + lanes)
            c, d = (
                load(strip, at + 2 * lanes * HOLDS_FOUR),
                load(strip, at + 3 * lanes * HOLDS_FOUR),
            )
            for feature in range(start, min(start + _FEATURE_RUN, n_features)):
                z = load(panels, (panel * n_features + feature) * lanes)
                k = np.uintp(feature)
                a = _add_term(measure, overlap, a, values[p, k], z)
                b = _add_term(measure, overlap, b, values[q, k], z)
                c = _add_term(measure, overlap, c, values[r, k], z)
                d = _add_term(measure, overlap, d, values[s, k], z)
            store(strip, at, a)
            store(strip, at + lanes, b)
            if HOLDS_FOUR:  # or the compiler drops these two
                store(strip, at + 2 * lanes, c)
                store(strip, at + 3 * lanes, d)


@compiled
def dense_tile(
    formula: Formula, rows: DenseRows, columns: DenseColumns, output: Output, overlap: int | None
) -> None:
    panels, terms = columns.panels, _column_terms(formula, columns, output)
    lanes = width(panels)
    strip = aligned(_STRIP_ROWS * lanes, panels.dtype)
    for row in range(_STRIP_ROWS):
        store(strip, row * lanes, spread(0.0, strip))
    chunk = _STRIP_ROWS * (1 + _CHUNK_BYTES // (_STRIP_ROWS * rows.values.strides[0] + 512))
    for start in range(0, len(rows.chosen), chunk):
        for panel in range(len(panels)):
            for first in range(start, min(start + chunk, len(rows.chosen)), _STRIP_ROWS):
                _measure_strip(formula.measure, overlap, rows, first, panels, panel, strip)
                _finish_strip(formula, strip, rows, first, terms, panel * lanes, output)
                for row in range(len(rows.chosen) - first, _STRIP_ROWS):  # repeats of the last row
                    store(strip, row * lanes, spread(0.0, strip))


@compiled
def sparse_tile(
    formula: Formula, rows: SparseRows, columns: SparseRows, output: Output, overlap: int | None
) -> None:
    """Evaluate sparse rows against sparse columns, one panel of which is made dense at a time.

    Only the rows' non-zeros are visited. For the L1 distance each adds |x - z| - |z|, and the
    column's norm holds the sum of all |z|.
    """
    values, _, index, starts, features, n_features = rows
    lanes, terms = width(values), _column_terms(formula, columns, output)
    most_used = used = 0
    for column, point in enumerate(columns.chosen):
        used = (used if column % lanes else 0) + columns.starts[point + 1] - columns.starts[point]
        most_used = max(most_used, min(used, n_features))
    # The panel has a line for each feature that it uses. All others point to line 0, of zeros.
    line_of = np.zeros(n_features, np.uint32)
    panel = aligned((most_used + 1) * lanes, values.dtype)
    store(panel, 0, spread(0.0, panel))
    strip = aligned(_STRIP_ROWS * lanes, values.dtype)
    for column in range(0, len(columns.chosen), lanes):
        points = columns.chosen[column : column + lanes]
        n_lines = 1
        for lane, point in enumerate(points):
            for entry in range(columns.starts[point], columns.starts[point + 1]):
                feature = columns.features[entry]
                if line_of[feature] == 0:
                    line_of[feature] = n_lines
                    store(panel, n_lines * lanes, spread(0.0, panel))
                    n_lines += 1
                panel[line_of[feature] * lanes + lane] = columns.values[entry]
        for first in range(0, len(index), _STRIP_ROWS):
            for row in range(first, min(first + _STRIP_ROWS, len(index))):
                measure = spread(0.0, panel)
                point = index[np.uintp(row)]
                begin, end = starts[np.uintp(point)], starts[np.uintp(point + 1)]
                for at in range(np.uintp(begin), np.uintp(end)):
                    z = load(panel, line_of[features[at]] * lanes)
                    if formula.measure != L1_DISTANCE:
                        measure = _add_term(DOT, overlap, measure, values[at], z)
                    else:
                        measure = measure + (abs(z - values[at]) - abs(z))
                store(strip, (row - first) * lanes, measure)
            _finish_strip(formula, strip, rows, first, terms, column, output)
        for point in points:
            for entry in range(columns.starts[point], columns.starts[point + 1]):
                line_of[columns.features[entry]] = 0
