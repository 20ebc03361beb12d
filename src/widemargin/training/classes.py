"""Many classes as binary problems: one against one, or each against the rest."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from widemargin.problems import DualProblem, classification, hard_margin, nu_classification
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.solvers import Certificate, Solution
from widemargin.training.examples import Examples, class_totals
from widemargin.training.settings import KernelSettings
from widemargin.training.trainer import Fit, Trainer

MOST_CLASSES_IN_PAIRS = 1000


class Duel(NamedTuple):
    positive: int
    negative: int | None  # None for all the other classes


@dataclass(frozen=True)
class ClassRule:
    """What a classifier asks for: a `C`, which may be infinite, or else a `nu`."""

    classes: Array
    class_weights: Floats
    one_vs_rest: bool
    C: float = 1.0
    nu: float | None = None

    def duels(self) -> list[Duel]:
        numbers = range(len(self.classes))
        if len(numbers) == 2:
            return [Duel(1, 0)]
        if self.one_vs_rest:
            return [Duel(number, None) for number in numbers]
        if len(numbers) > MOST_CLASSES_IN_PAIRS:
            raise ValueError(
                f"y has {len(numbers):,} classes, and one against one takes at most "
                f"{MOST_CLASSES_IN_PAIRS:,}. If y is a quantity, use SVR; if these are really "
                'classes, set multi_class="ovr".'
            )
        return [Duel(*pair) for pair in combinations(numbers, 2)]

    def describe(self, duel: Duel) -> str:
        names = self.classes.tolist()
        if duel.negative is None:
            return f"class {names[duel.positive]!r} and the rest"
        first, second = sorted((duel.positive, duel.negative))
        return f"classes {names[first]!r} and {names[second]!r}"

    def problem(self, rows: Indices, signs: Floats, bounds: Floats) -> DualProblem:
        if self.nu is not None:
            return nu_classification(rows, signs, bounds, self.nu)
        if math.inf == self.C:
            return hard_margin(rows, signs)
        return classification(rows, signs, bounds)


def _sides(duel: Duel, totals: Floats) -> tuple[float, float]:
    """The weight on each side of a duel."""
    negative = (
        np.delete(totals, duel.positive).sum() if duel.negative is None else totals[duel.negative]
    )
    return float(totals[duel.positive]), float(negative)


def _check_nu(rule: ClassRule, nu: float, duels: list[Duel], totals: Floats) -> None:
    """Each class must be able to hold half of nu times the total weight."""

    def largest_nu(duel: Duel) -> float:
        sides = _sides(duel, totals)
        return 2 * min(sides) / sum(sides) if min(sides) else 1.0

    worst = min(duels, key=largest_nu)
    if nu > largest_nu(worst) * (1 + 1e-14):
        digits = 3 - math.floor(math.log10(largest_nu(worst)))
        feasible = math.floor(largest_nu(worst) * (1 + 1e-15) * 10**digits) / 10**digits
        raise ValueError(
            f"The specified nu is infeasible: {rule.describe(worst)} are so unequal in weight that "
            f"the largest feasible nu is {feasible:g}, not {nu:g}. Lower nu, or set "
            'class_weight="balanced".'
        )


def _walkover(positive: float, negative: float) -> Solution:
    """A duel in which a side has no weight goes to the other side."""
    certificate = Certificate(0.0, 0.0, 0.0, 0, "converged")
    intercept = float(positive > 0) - float(negative > 0)
    return Solution(np.empty(0, np.intp), np.empty(0), 1.0, intercept, certificate)


def train_classifier(examples: Examples, rule: ClassRule, settings: KernelSettings) -> Fit:
    duels, n_classes = rule.duels(), len(rule.classes)
    # Under nu, class weights are sample weights. Under C they scale C, unless they are zero.
    factors = rule.class_weights if rule.nu is not None else rule.class_weights > 0
    examples, totals = class_totals(examples, factors)
    class_costs = np.ones(n_classes)
    if rule.nu is None:
        class_costs = rule.C * np.where(factors, rule.class_weights, 1)
    else:
        _check_nu(rule, rule.nu, duels, totals)

    with settings.start() as run:
        in_pairs = n_classes > 2 and not rule.one_vs_rest
        trainer = Trainer(examples, settings, run, n_classes=n_classes, in_pairs=in_pairs)
        y, edges = trainer.distinct.y, trainer.edges
        costs = class_costs[y]
        bounds = costs * trainer.distinct.weights

        def fight(duel: Duel) -> Solution:
            if not min(sides := _sides(duel, totals)):
                run.advance(1, 0)
                return _walkover(*sides)
            rows = (
                np.arange(len(y))
                if duel.negative is None
                else np.concatenate(
                    [
                        np.arange(edges[side], edges[side + 1])
                        for side in sorted((duel.positive, duel.negative))
                    ]
                )
            )
            signs = np.where(y[rows] == duel.positive, 1.0, -1.0)
            solution = trainer.solve(rule.problem(rows, signs, bounds[rows]))
            if math.inf == rule.C and solution.certificate.reason == "no margin":
                raise ValueError(
                    f"With this kernel, {rule.describe(duel)} are not separable, so there is no "
                    "hard margin. Use a finite C. If the features differ much in scale, scale them."
                )
            return solution

        return trainer.fit(fight, duels, costs)
