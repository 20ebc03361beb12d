"""Many classes as binary problems: one against one, or each against the rest."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np

from widemargin.problems import DualProblem, classification, hard_margin, nu_classification
from widemargin.runtime.arrays import Array, Floats, Indices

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
    calibrated: bool = False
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

    def largest_nu(self, totals: Floats) -> tuple[float, Duel]:
        """For classes of these total weights, with the duel that sets it."""
        limits = [(feasible_nu(*sides_of(duel, totals)), duel) for duel in self.duels()]
        return min(limits, key=lambda limit: limit[0])

    def problem(self, rows: Indices, signs: Floats, bounds: Floats) -> DualProblem:
        if self.nu is not None:
            return nu_classification(rows, signs, bounds, self.nu)
        if math.inf == self.C:
            return hard_margin(rows, signs)
        return classification(rows, signs, bounds)


def sides_of(duel: Duel, totals: Floats) -> tuple[float, float]:
    """The weight on each side of a duel."""
    negative = (
        np.delete(totals, duel.positive).sum() if duel.negative is None else totals[duel.negative]
    )
    return float(totals[duel.positive]), float(negative)


def feasible_nu(positive: float, negative: float) -> float:
    """Each side must be able to hold half of nu times the total weight."""
    return 2 * min(positive, negative) / (positive + negative) if positive and negative else 1.0


def check_nu(rule: ClassRule, nu: float, totals: Floats) -> None:
    largest, worst = rule.largest_nu(totals)
    if nu > largest * (1 + 1e-14):
        digits = 3 - math.floor(math.log10(largest))
        feasible = math.floor(largest * (1 + 1e-15) * 10**digits) / 10**digits
        raise ValueError(
            f"The specified nu is infeasible: {rule.describe(worst)} are so unequal in weight that "
            f"the largest feasible nu is {feasible:g}, not {nu:g}. Lower nu, or set "
            'class_weight="balanced".'
        )
