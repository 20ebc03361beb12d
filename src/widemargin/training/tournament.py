"""Solving a classifier's two-class problems, and their folds for probabilities."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from widemargin.gram.held import HeldGram, is_worth_holding
from widemargin.kernels import Kernel
from widemargin.kernels.external import ExternalKernel
from widemargin.kernels.points import ns_per_value
from widemargin.runtime.arrays import Floats, Indices
from widemargin.solvers import Certificate, Solution
from widemargin.training.batches import Batch, plan_batches
from widemargin.training.calibration import N_FOLDS, Holdout, Sigmoid, fit_sigmoid, with_folds
from widemargin.training.classes import ClassRule, Duel, check_nu, feasible_nu, sides_of
from widemargin.training.examples import class_totals
from widemargin.training.task import GramUse, Task
from widemargin.training.trainer import Fit, Trainer


class Result(NamedTuple):
    solution: Solution
    sigmoid: Sigmoid | None = None


def _walkover(positive: float, negative: float) -> Solution:
    """A duel in which a side has no weight goes to the other side."""
    certificate = Certificate(0.0, 0.0, 0.0, 0, "converged")
    intercept = float(positive > 0) - float(negative > 0)
    return Solution(np.empty(0, np.intp), np.empty(0), 1.0, intercept, certificate)


class _Tournament:
    def __init__(self, task: Task, rule: ClassRule, kernel: Kernel, use: GramUse) -> None:
        self._run, self._rule, self.duels = task.run, rule, rule.duels()
        # Under nu, class weights are sample weights. Under C they scale C, unless they are zero.
        factors = rule.class_weights if rule.nu is not None else rule.class_weights > 0
        examples, self._totals = class_totals(task.examples, factors)
        # What a class's weights have not been multiplied by yet.
        self._leftovers = (
            np.where(factors, rule.class_weights, 1) if rule.nu is None else np.ones(len(factors))
        )
        if rule.nu is not None:
            check_nu(rule, rule.nu, self._totals)
        use = replace(use, in_pairs=len(factors) > 2 and not rule.one_vs_rest)
        costs = self._leftovers * (rule.C if rule.nu is None else 1)
        self.trainer = trainer = Trainer(
            replace(task, weights=examples.weights), kernel, use, costs
        )
        self._X, self._folds = examples.X, task.data.folds
        self._sizes, self._start = np.diff(trainer.distinct.edges), trainer.warm(len(self.duels))
        self._is_mostly_live = 2 * len(trainer.live) > len(trainer.bounds)
        self._is_plain = rule.nu is None and math.inf > rule.C
        self._holds_matrix = (
            task.shares_blocks
            and self._is_mostly_live
            and 8 * len(trainer.bounds) ** 2 <= trainer.grams.room
        )
        self.batches = self._plan_batches()
        self._holds_blocks = (
            task.shares_blocks
            and not self.batches
            and self._can_hold
            and self._block_bytes() <= trainer.grams.room
        )

    @cached_property
    def _can_hold(self) -> bool:
        """Whether problems should take in the points of weight 0, so as to share their blocks."""
        largest = self._sizes.sum() if self._rule.one_vs_rest else np.sort(self._sizes)[-2:].sum()
        whole = self.trainer.grams.whole
        return self._is_plain and self._is_mostly_live and is_worth_holding(whole, int(largest))

    def _plan_batches(self) -> list[tuple[Indices, Indices]]:
        trainer, points = self.trainer, self.trainer.grams.whole.points
        is_tame = points.precision is np.float32 and trainer.kernel.is_positive_definite
        if self._rule.one_vs_rest or not (self._is_plain and is_tame):
            return []
        sizes = np.bincount(trainer.distinct.y[trainer.live], minlength=len(self._sizes))
        value_ns = ns_per_value(points, np.float64) / (1 + N_FOLDS * self._rule.calibrated)
        return plan_batches(sizes, value_ns, self._holds_matrix)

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
        if not min(sides := sides_of(duel, self._totals)):
            self._run.advance(1, "")
            return _walkover(*sides)
        points, signs = self._fighters(duel)
        problem = rule.problem(points, signs, trainer.bounds[points])
        gram = (
            trainer.grams.held(duel if duel.negative is not None else None, points)
            if self._holds_blocks
            else None
        )
        solution = trainer.solve(problem, self._start, number, gram)
        if math.inf == rule.C and solution.certificate.reason == "no margin":
            raise ValueError(
                f"With this kernel, {rule.describe(duel)} are not separable, so there is no "
                "hard margin. Use a finite C. If the features differ much in scale, scale them."
            )
        return solution

    def _sigmoid(self, whole: Solution, points: Indices, signs: Floats, values: Floats) -> Sigmoid:
        leftovers = self._leftovers[self.trainer.distinct.y[points]]
        holdout = self._holdout[0].part(points, leftovers)
        return fit_sigmoid(values, signs > 0, holdout, lambda: self.trainer.values(whole, points))

    def calibrate(self, number: int, whole: Solution) -> Result:
        if not len(whole.rows):
            self._run.advance(N_FOLDS, "")
            return Result(whole, Sigmoid())
        trainer, (points, signs) = self.trainer, self._fighters(self.duels[number])
        is_live, gram = trainer.bounds[points] > 0, None
        points, signs = points[is_live], signs[is_live]
        if self._can_hold:
            gram = HeldGram(trainer.grams.whole, points, trainer.grams.whole.own_block(points))
        (holdout, shares), start = self._holdout, trainer.start_of_parts([whole])
        values, certificates = np.full((N_FOLDS, len(points)), np.nan), []

        def hold_out(fold: int) -> None:
            share, is_held = shares[fold, points], holdout.weights[fold, points] > 0
            sides = np.bincount(signs > 0, trainer.distinct.weights[points] * share, 2)
            if not (is_held.any() and sides.all()):
                self._run.advance(1, "")
                return
            rule = self._rule
            if rule.nu is not None:
                rule = replace(rule, nu=min(rule.nu, feasible_nu(*sides)))
            kept = share > 0 if gram is None else slice(None)
            bounds = trainer.bounds[points[kept]] * share[kept]
            part = trainer.solve(rule.problem(points[kept], signs[kept], bounds), start, 0, gram)
            certificates.append(part.certificate)
            values[fold, is_held] = trainer.values(part, points[is_held])

        self._run.map(hold_out, range(N_FOLDS))
        solution = replace(whole, certificate=with_folds(whole.certificate, certificates))
        return Result(solution, self._sigmoid(whole, points, signs, values))

    def fight_together(self, pairs: tuple[Indices, Indices]) -> dict[int, Result]:
        """The results of those pairs that a batch can finish."""
        trainer, y = self.trainer, self.trainer.distinct.y
        if self._holds_matrix:
            members, matrix = np.arange(len(y)), trainer.grams.matrix()
        else:
            members = trainer.live[np.isin(y[trainer.live], pairs, kind="table")]
            matrix = trainer.grams.whole.block(members, np.float64)
        batch = Batch.of(members, y, pairs, len(self._sizes))
        numbers = batch.numbers.tolist()
        solutions = trainer.solve_batch(
            batch, matrix, trainer.bounds, self._start, numbers
        ).solutions
        wholes = [each for each in solutions if each is not None]
        results = [Result(each) if each else None for each in solutions]
        if self._rule.calibrated and len(wholes) == len(numbers):
            results = list(self._calibrate_together(batch, matrix, wholes))
        n_calibrated = sum(bool(each and each.sigmoid) for each in results)
        self._run.advance(len(wholes) + N_FOLDS * n_calibrated, "")
        return {number: each for number, each in zip(numbers, results, strict=True) if each}

    def _calibrate_together(
        self, batch: Batch, matrix: Floats, wholes: list[Solution]
    ) -> Iterator[Result]:
        trainer, start = self.trainer, self.trainer.start_of_parts(wholes)
        folds = [
            trainer.solve_batch(batch, matrix, trainer.bounds * share, start, range(len(wholes)))
            for share in self._holdout[1]
        ]
        values = np.array([fold.values for fold in folds])
        for place, whole in enumerate(wholes):
            proofs = [part.certificate for fold in folds if (part := fold.solutions[place])]
            if len(proofs) < N_FOLDS:
                yield Result(whole)
                continue
            if not all(each.converged for each in proofs):
                whole = replace(whole, certificate=with_folds(whole.certificate, proofs))
            own = np.arange(batch.edges[place], batch.edges[place + 1])
            own = own[trainer.bounds[batch.rows[own]] > 0]
            sigmoid = self._sigmoid(whole, batch.rows[own], batch.signs[own], values[:, own])
            yield Result(whole, sigmoid)


def train_classifier(task: Task, rule: ClassRule, kernel: Kernel, use: GramUse) -> Fit:
    tournament, run = _Tournament(task, rule, kernel, use), task.run
    numbers = range(len(tournament.duels))
    run.expect(len(numbers) * (1 + N_FOLDS * rule.calibrated))
    results: dict[int, Result] = {}
    for finished in run.map(tournament.fight_together, tournament.batches):
        results |= finished
    left = [number for number in numbers if number not in results]
    results.update(zip(left, map(Result, run.map(tournament.fight, left)), strict=True))
    left = [number for number in numbers if rule.calibrated and not results[number].sigmoid]
    calibrated = run.map(
        lambda number: tournament.calibrate(number, results[number].solution), left
    )
    results.update(zip(left, calibrated, strict=True))
    fit = tournament.trainer.gather([results[number].solution for number in numbers])
    return replace(fit, sigmoids=[each for number in numbers if (each := results[number].sigmoid)])
