"""Which class pairs are solved together, on one matrix of all their kernel values."""

from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from widemargin.models.pairs import pair_number
from widemargin.problems import DualProblem, classification
from widemargin.runtime.arrays import Floats, Indices

_FEWEST_PAIRS = 6
_MOST_PAIR_POINTS = 2400
_RUN_POINTS = 640  # classes are joined into runs of about so many points
_STEERING_NS = 5e5  # what a batch saves on one problem


@dataclass(frozen=True)
class Batch:
    members: Indices  # the matrix's points
    numbers: Indices  # of the pairs
    rows: Indices  # the points of one pair after another
    signs: Floats
    edges: Indices

    @classmethod
    def of(
        cls, members: Indices, y: Indices, pairs: tuple[Indices, Indices], n_classes: int
    ) -> Batch:
        edges = np.searchsorted(y[members], np.arange(n_classes + 1))
        sides = np.column_stack(pairs).ravel()
        sizes = np.diff(edges)[sides]
        ends = np.cumsum(sizes)
        places = np.arange(ends[-1]) + np.repeat(edges[sides] - ends + sizes, sizes)
        signs = np.repeat(np.tile([1.0, -1.0], len(pairs[0])), sizes)
        numbers = pair_number(*pairs, n_classes)
        return cls(members, numbers, members[places], signs, np.append(0, ends[1::2]))

    def problems(self, bounds: Floats) -> DualProblem:
        return replace(classification(self.rows, self.signs, bounds[self.rows]), edges=self.edges)


def _runs(sizes: Indices) -> list[list[int]]:
    runs: list[list[int]] = []
    room = 0
    for number in np.flatnonzero(sizes).tolist():
        if sizes[number] > room or len(runs[-1]) == 32:
            runs.append([])
            room = _RUN_POINTS
        runs[-1].append(number)
        room -= int(sizes[number])
    return runs


def plan_batches(sizes: Indices, value_ns: float, is_held: bool) -> list[tuple[Indices, Indices]]:
    """The pairs of each batch, for classes of these sizes. There are none if they would not pay.

    `value_ns` is a kernel value's cost for each problem that uses it.
    """
    n_pairs = len(sizes) * (len(sizes) - 1) // 2
    if n_pairs < _FEWEST_PAIRS or np.sort(sizes)[-2:].sum() > _MOST_PAIR_POINTS:
        return []
    runs = [np.flatnonzero(sizes).tolist()] if is_held else _runs(sizes)
    batches, n_values = [], 0
    for left, right in combinations_with_replacement(runs, 2):
        if pairs := [(first, second) for first in left for second in right if first < second]:
            batches.append((np.array(pairs)[:, 0], np.array(pairs)[:, 1]))
            n_values += int(sizes[list({*left, *right})].sum()) ** 2
    return batches if is_held or n_values * value_ns < n_pairs * _STEERING_NS else []
