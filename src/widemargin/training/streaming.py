"""What fits that visit partitions share: counts, samples and problems. And their linear fit."""

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from widemargin.gram.spans import Columns
from widemargin.kernels import Kernel
from widemargin.kernels.gamma import PooledSpread, Spread
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.partitions import Part, Partitions
from widemargin.runtime.run import Run
from widemargin.solvers import Certificate, Limits
from widemargin.solvers.partition_sums import Objective
from widemargin.solvers.streamed import StreamedSolver
from widemargin.training.classes import Duel, sides_of
from widemargin.training.fingerprints import fingerprints
from widemargin.training.linear import LinearFit, LinearRule


class Census(NamedTuple):
    """For each class, or for all rows if there are none."""

    n_rows: Indices
    totals: Floats

    @classmethod
    def of(cls, rows: Partitions, n_classes: int) -> Census:
        found = rows.reduce(partial(_count, n_classes), np.add)
        counts, totals = np.zeros((2, n_classes or 1)) if found is None else found
        return cls(counts.astype(np.intp), totals)


def _count(n_classes: int, part: Part) -> Floats:
    y = part.y if n_classes else np.zeros(len(part.y), np.intp)
    return np.array([np.bincount(y, weights, n_classes) for weights in (None, part.weights)], float)


def _spread(part: Part) -> PooledSpread:
    return PooledSpread.pooling(Spread(part.X, np.arange(len(part.y)), part.weights))


def _letters(part: Part) -> set[str]:
    return set("".join(part.X))


def _lots(part: Part) -> Floats:
    """A number from 0 to 1 for each row, which looks random but follows from what it holds."""
    X = part.X if part.X.ndim > 1 else part.rows[:, None].astype(float)
    return fingerprints(X, part.y + 0.5, part.workers) / 2.0**64


def _lowest(count: int, part: Part, keys: Floats) -> tuple[Part, Floats]:
    low = (
        np.flatnonzero(keys <= np.partition(keys, 4 * count)[4 * count])
        if len(keys) > 4 * count
        else np.arange(len(keys))
    )
    distinct, places = np.unique(keys[low], return_index=True)
    if len(distinct) < count and len(low) < len(keys):  # most rows are copies
        low, (distinct, places) = np.arange(len(keys)), np.unique(keys, return_index=True)
    return part.take(low[places[:count]]), distinct[:count]


def _drawn(count: int, odds: Floats, part: Part) -> tuple[Part, Floats]:
    return _lowest(count, part, _lots(part) / part.weights / (odds[part.y] if len(odds) > 1 else 1))


def _redrawn(
    count: int, left: tuple[Part, Floats], right: tuple[Part, Floats]
) -> tuple[Part, Floats]:
    return _lowest(count, left[0] + right[0], np.append(left[1], right[1]))


def draw(rows: Partitions, count: int, totals: Floats) -> Part:
    """Distinct rows, by weight and whatever their order. A class's share grows as its root."""
    odds = 1 / np.sqrt(np.where(totals, totals / totals.sum(), 1).astype(np.float32))
    return rows.reduce(partial(_drawn, count, odds), partial(_redrawn, count))[0]


class Problem(NamedTuple):
    duel: Duel | None  # None for regression
    costs: Floats  # for each class

    def targets(self, part: Part) -> Floats:
        if self.duel is None:
            return np.array(part.y, np.float64)
        return np.where(part.y == self.duel.positive, 1.0, -1.0)

    def class_costs(self, part: Part) -> Floats:
        return self.costs[part.y] if self.duel else np.full(len(part.y), self.costs[0])

    def row_costs(self, part: Part) -> Floats:
        return part.weights * self.class_costs(part)


def duel_problem(duel: Duel, costs: Floats) -> Problem:
    takes_part = [each in duel or duel.negative is None for each in range(len(costs))]
    return Problem(duel, costs * takes_part)


@dataclass(frozen=True)
class Stream:
    rows: Partitions
    census: Census
    problems: list[Problem]
    epsilon: float
    limits: Limits
    run: Run

    def resolved(self, kernel: Kernel, is_rounded: bool = False) -> Kernel:
        """On the classes that have weight. Rounded, it is the same however the rows are split."""
        counts = np.any([problem.costs for problem in self.problems], axis=0).astype(np.float64)
        rows = self.rows.reweighted(self.problems[0]._replace(costs=counts).row_costs)
        if kernel.takes == "strings":
            letters = sorted(rows.reduce(_letters, operator.or_))
            return kernel.resolved(Spread.of(np.array(letters, object)))
        spread = rows.reduce(_spread, operator.add)
        return kernel.resolved(spread.rounded() if is_rounded else spread)

    def solve(
        self, template: Objective, penalty: Floats | None = None, starts: Floats | None = None
    ) -> tuple[Floats, list[Certificate]]:
        """A line of weights for each problem. A side without weight loses its duel."""
        self.run.expect(len(self.problems))
        lines, certificates = np.zeros((len(self.problems), template.span.n_features + 1)), []
        for number, problem in enumerate(self.problems):
            certificate, (duel, costs) = Certificate(0.0, 0.0, 0.0, 0, "converged"), problem
            if duel and not min(sides := sides_of(duel, self.census.totals * costs)):
                lines[number, -1] = np.sign(sides[0] - sides[1])
            else:
                objective = replace(
                    template, targets=problem.targets, is_hinge=bool(duel), epsilon=self.epsilon
                )
                solver = StreamedSolver(objective, penalty, self.limits, self.run)
                start = None if starts is None else starts[number]
                lines[number], certificate = solver.solve(
                    self.rows.reweighted(problem.row_costs), start
                )
            certificates.append(certificate)
        return lines, certificates


def train_hyperplanes(
    stream: Stream, rule: LinearRule, n_features: int, is_dense: bool
) -> LinearFit:
    """A free intercept takes up the columns' offsets, which would cost digits."""
    centre = np.zeros(n_features)
    if is_dense and rule.intercept_scaling is None:
        centre = stream.rows.reduce(_spread, operator.add).columns[0]
    lines, certificates = stream.solve(
        Objective(Columns(centre), rule.is_squared, rule.intercept_scaling)
    )
    weights, intercepts = np.asfortranarray(lines[:, :-1]), lines[:, -1]
    return LinearFit(weights, intercepts - weights @ centre, certificates)
