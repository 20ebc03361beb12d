"""Training examples, and their distinct rows.

Equal rows with equal targets act as one row with the sum of their weights. Merging them saves work.
Sorting by a hash then makes the problem depend on the weighted set of rows alone, so weights and
repeats, or a shuffled table, give the same decision function.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from widemargin.runtime.arrays import Array, Data, Floats, Indices
from widemargin.runtime.compiler import compiled


@dataclass(frozen=True)
class Examples:
    X: Data
    y: Array  # class numbers or targets
    weights: Floats


def class_totals(examples: Examples, factors: Array) -> tuple[Examples, Floats]:
    """The examples with each class's weights multiplied by its factor, and each class's total."""
    if (factors != 1).any():
        examples = replace(examples, weights=examples.weights * factors[examples.y])
    totals = np.bincount(examples.y, examples.weights, len(factors)).astype(np.float64)
    check_two_classes(totals)
    return examples, totals


def check_two_classes(totals: Floats) -> None:
    if np.count_nonzero(totals) < 2:
        raise ValueError(
            "Fewer than two classes have rows with a positive weight, and one class is not enough. "
            "Check sample_weight and class_weight."
        )


@compiled
def _fill_bounds(
    starts: Indices,
    weights: Floats,
    points: Indices,
    coefficients: Floats,
    costs: Floats,
    results: tuple[Indices, Indices, Floats],
) -> int:
    origins, places, shares = results
    count = 0
    for origin, point in enumerate(points):
        left = abs(coefficients[origin])
        slack = 4e-16 * left * (starts[point + 1] - starts[point] - 1)
        for place in range(starts[point], starts[point + 1]):
            if not weights[place]:
                continue
            bound = costs[origin] * weights[place]
            share = bound if left >= bound - slack else left
            origins[count], places[count] = origin, place
            shares[count] = share if coefficients[origin] > 0 else -share
            count += 1
            left -= share
            if left <= slack:
                break
    return count


@dataclass(frozen=True)
class DistinctRows:
    """Point p stands for the rows members[starts[p]:starts[p + 1]]. `rows` has their first."""

    members: Indices
    starts: Indices
    rows: Indices
    y: Array
    edges: Indices  # of the classes
    digest: int  # equal for the same points
    member_weights: Floats

    @classmethod
    def of(cls, examples: Examples, hashes: Array, n_classes: int) -> DistinctRows:
        """Rows of weight 0 are left out. `n_classes` is 0 without classes."""
        members = np.flatnonzero(examples.weights)
        members = members[np.argsort(hashes[members])]
        if n_classes:
            classes = examples.y.astype(np.min_scalar_type(n_classes))  # for a radix sort
            members = members[np.argsort(classes[members], kind="stable")]
        hashes = hashes[members]
        starts = np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1], [True]]))
        rows = members[starts[:-1]]
        y, digest = examples.y[rows], int(hashes[starts[:-1]].sum())
        edges = np.searchsorted(y, np.arange(n_classes + 1)) if n_classes else np.array([0, len(y)])
        return cls(members, starts, rows, y, edges, digest, examples.weights[members])

    def reweighted(self, weights: Floats) -> DistinctRows:
        return replace(self, member_weights=weights[self.members])

    @cached_property
    def weights(self) -> Floats:
        return np.add.reduceat(self.member_weights, self.starts[:-1])

    def share_out(
        self, points: Indices, coefficients: Floats, costs: Floats
    ) -> tuple[Indices, Indices, Floats]:
        """Give each coefficient to its point's rows, filling one row's bound after another.

        A row's bound is the cost times its weight. Returns, for each row that gets a share: the
        position of the coefficient, the row, and the share.
        """
        most = int((self.starts[points + 1] - self.starts[points]).sum())
        origins, places, shares = np.empty(most, np.intp), np.empty(most, np.intp), np.empty(most)
        count = _fill_bounds(
            self.starts,
            self.member_weights,
            points,
            coefficients,
            costs,
            (origins, places, shares),
        )
        return origins[:count], self.members[places[:count]], shares[:count]
