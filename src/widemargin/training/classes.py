"""Many classes as binary problems: one against one, or each against the rest."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from widemargin.gram.held import HeldGram, is_worth_holding
from widemargin.kernels import Kernel
from widemargin.kernels.external import ExternalKernel
from widemargin.problems import DualProblem, classification, hard_margin, nu_classification
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.solvers import Certificate, Solution
from widemargin.training.calibration import N_FOLDS, Holdout, Sigmoid, fit_sigmoid, with_folds
from widemargin.training.examples import class_totals
from widemargin.training.task import GramUse, Task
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
        limits = [(_largest_nu(*_sides(duel, totals)), duel) for duel in self.duels()]
        return min(limits, key=lambda limit: limit[0])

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


def _largest_nu(positive: float, negative: float) -> float:
    """Each side must be able to hold half of nu times the total weight."""
    return 2 * min(positive, negative) / (positive + negative) if positive and negative else 1.0


def _check_nu(rule: ClassRule, nu: float, totals: Floats) -> None:
    largest, worst = rule.largest_nu(totals)
    if nu > largest * (1 + 1e-14):
        digits = 3 - math.floor(math.log10(largest))
        feasible = math.floor(largest * (1 + 1e-15) * 10**digits) / 10**digits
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


class _Tournament:
    def __init__(
        self, task: Task, rule: ClassRule, kernel: Kernel, cache_size: float | str
    ) -> None:
        self._run, self._rule, self.duels = task.run, rule, rule.duels()
        # Under nu, class weights are sample weights. Under C they scale C, unless they are zero.
        factors = rule.class_weights if rule.nu is not None else rule.class_weights > 0
        examples, self._totals = class_totals(task.examples, factors)
        # What a class's weights have not been multiplied by yet.
        self._leftovers = (
            np.where(factors, rule.class_weights, 1) if rule.nu is None else np.ones(len(factors))
        )
        if rule.nu is not None:
            _check_nu(rule, rule.nu, self._totals)
        use = GramUse(cache_size, in_pairs=len(factors) > 2 and not rule.one_vs_rest)
        costs = self._leftovers * (rule.C if rule.nu is None else 1)
        self.trainer = trainer = Trainer(
            replace(task, weights=examples.weights), kernel, use, costs
        )
        self._X, self._folds = examples.X, task.data.folds
        self._sizes = np.diff(trainer.distinct.edges)
        self._holds_blocks = (
            task.shares_blocks and self._can_hold and self._block_bytes() <= trainer.grams.room
        )

    @cached_property
    def _can_hold(self) -> bool:
        """Whether problems should take in the points of weight 0, so as to share their blocks."""
        trainer, is_plain = self.trainer, self._rule.nu is None and math.inf > self._rule.C
        largest = self._sizes.sum() if self._rule.one_vs_rest else np.sort(self._sizes)[-2:].sum()
        is_mostly_live = 2 * len(trainer.live) > len(trainer.bounds)
        return is_plain and is_mostly_live and is_worth_holding(trainer.grams.whole, int(largest))

    def _block_bytes(self) -> int:
        """Each class is in a block with every other."""
        n_repeats = 0 if self._rule.one_vs_rest else len(self._sizes) - 2
        return 4 * int(self._sizes.sum() ** 2 + n_repeats * np.square(self._sizes).sum())

    @cached_property
    def _holdout(self) -> tuple[Holdout, Floats]:
        """With the share of each point's weight that each fold keeps."""
        X = None if isinstance(self.trainer.kernel, ExternalKernel) else self._X
        holdout = Holdout.of(self.trainer.distinct, X, self._run, self._folds)
        return holdout, np.array([holdout.kept_shares(fold) for fold in range(N_FOLDS)])

    def _fighters(self, duel: Duel) -> tuple[Indices, Floats]:
        """A duel's points, and their signs."""
        edges = self.trainer.distinct.edges
        if duel.negative is None:
            points = np.arange(edges[-1])
        else:
            sides = sorted((duel.positive, duel.negative))
            points = np.concatenate([np.arange(edges[side], edges[side + 1]) for side in sides])
        if not self._holds_blocks:
            points = points[self.trainer.bounds[points] > 0]
        return points, np.where(self.trainer.distinct.y[points] == duel.positive, 1.0, -1.0)

    def fight(self, number: int) -> Solution:
        duel, rule, trainer = self.duels[number], self._rule, self.trainer
        if not min(sides := _sides(duel, self._totals)):
            self._run.advance(1, "")
            return _walkover(*sides)
        points, signs = self._fighters(duel)
        problem = rule.problem(points, signs, trainer.bounds[points])
        gram = (
            trainer.grams.held(duel if duel.negative is not None else None, points)
            if self._holds_blocks
            else None
        )
        solution = trainer.solve(problem, number, len(self.duels), gram)
        if math.inf == rule.C and solution.certificate.reason == "no margin":
            raise ValueError(
                f"With this kernel, {rule.describe(duel)} are not separable, so there is no "
                "hard margin. Use a finite C. If the features differ much in scale, scale them."
            )
        return solution

    def calibrate(self, duel: Duel, whole: Solution) -> tuple[Solution, Sigmoid]:
        if not len(whole.rows):
            self._run.advance(N_FOLDS, "")
            return whole, Sigmoid()
        trainer, (points, signs) = self.trainer, self._fighters(duel)
        is_live, gram = trainer.bounds[points] > 0, None
        points, signs = points[is_live], signs[is_live]
        if self._can_hold:
            gram = HeldGram(trainer.grams.whole, points, trainer.grams.whole.own_block(points))
        holdout, shares = self._holdout
        holdout = holdout.part(points, self._leftovers[trainer.distinct.y[points]])
        values, certificates = np.full((N_FOLDS, len(points)), np.nan), []

        def hold_out(fold: int) -> None:
            share, is_held, rule = shares[fold, points], holdout.weights[fold] > 0, self._rule
            sides = np.bincount(signs > 0, trainer.distinct.weights[points] * share, 2)
            if not (is_held.any() and sides.all()):
                self._run.advance(1, "")
                return
            if rule.nu is not None:
                rule = replace(rule, nu=min(rule.nu, _largest_nu(*sides)))
            kept = share > 0 if gram is None else slice(None)
            problem = rule.problem(
                points[kept], signs[kept], trainer.bounds[points[kept]] * share[kept]
            )
            part = trainer.solve_part(problem, whole, gram)
            certificates.append(part.certificate)
            values[fold, is_held] = trainer.values(part, points[is_held])

        self._run.map(hold_out, range(N_FOLDS))
        sigmoid = fit_sigmoid(values, signs > 0, holdout, lambda: trainer.values(whole, points))
        return replace(whole, certificate=with_folds(whole.certificate, certificates)), sigmoid


def train_classifier(task: Task, rule: ClassRule, kernel: Kernel, cache_size: float | str) -> Fit:
    tournament = _Tournament(task, rule, kernel, cache_size)
    duels, run = tournament.duels, task.run
    run.expect(len(duels) * (1 + N_FOLDS * rule.calibrated))
    solutions = run.map(tournament.fight, range(len(duels)))
    if not rule.calibrated:
        return tournament.trainer.gather(solutions)
    pairs = run.map(
        lambda pair: tournament.calibrate(*pair), list(zip(duels, solutions, strict=True))
    )
    fit = tournament.trainer.gather([solution for solution, _ in pairs])
    return replace(fit, sigmoids=[sigmoid for _, sigmoid in pairs])
