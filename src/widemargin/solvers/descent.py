"""Decomposition with shrinking: the part of the solver that moves the coefficients.

A *round* picks a working set, optimises it on its kernel block, and updates the residuals with the
variables that moved. When most variables are settled at a bound, the rest become a smaller problem
of their own. On its return the settled ones are updated once, with the net change.
"""

import math
import os

import numpy as np

from widemargin.gram import Gram
from widemargin.problems import DualProblem
from widemargin.runtime.arrays import Array, Floats, Indices, Precision
from widemargin.runtime.run import Run
from widemargin.solvers.certificate import Limits, Reason
from widemargin.solvers.newton import newton_steps
from widemargin.solvers.smo import optimise_pairs
from widemargin.solvers.variables import Variables, beyond, extremes, working_set

E = lambda name, default: type(default)(os.environ.get(name, default))
_SET_SIZE = E("SET", 256)
_WHOLE = E("WHOLE", 384)
_SET_SHARE = E("SHARE", 0.1)  # a round ends when its set's violation has fallen to this share
_SHRINK_BELOW = E("BELOW", 0.5)
_SHRUNK_SHARE = E("SUB", 0.03)
_REACH = E("REACH", 0.0)
_PATIENCE = E("PATIENCE", 10)  # SMO steps for each variable of a set, before a Newton step is tried
_AIM = 0.9  # of tol, which leaves room for rounding
_EPS = {np.float32: 2.0**-23, np.float64: 2.0**-52}
_NO_ONE = np.empty(0, np.intp)


def violation_of(ends: Floats) -> float:
    return max(0.0, *(top - bottom for top, bottom in ends.tolist()))


def levels_of(ends: Floats) -> list[float]:
    """Each group's level: midway between its extremes, or at the only one that it has."""
    finite = [[end for end in pair if math.isfinite(end)] for pair in ends.tolist()]
    return [sum(pair) / max(len(pair), 1) for pair in finite]


class Residuals:
    """Updates the residuals of some variables, asking the Gram matrix for each point once."""

    def __init__(self, gram: Gram, rows: Indices, values: Floats) -> None:
        self._gram, self._points, self._point_of, self.values = gram, rows, None, values
        if not (rows[1:] > rows[:-1]).all():
            self._points, self._point_of = np.unique(rows, return_inverse=True)

    def subtract(self, sources: Indices, change: Floats, precision: Precision) -> None:
        """values -= K(rows, sources) @ change."""
        if self._point_of is None:
            self._gram.add_sums(self._points, sources, -change, precision, self.values)
        else:
            sums = np.zeros(len(self._points))
            self._gram.add_sums(self._points, sources, change, precision, sums)
            self.values -= sums[self._point_of]


class Descent:
    """One problem's rounds, and the account of their steps and rounding."""

    def __init__(self, problem: DualProblem, gram: Gram, limits: Limits, run: Run) -> None:
        self.problem, self.gram, self.limits, self.run = problem, gram, limits, run
        self.iterations = 0
        self.interruption: Reason | None = None
        # Over all changes to beta, each times its point's size: the sum, and the sum of squares.
        self.travel = self._squared_travel = 0.0
        size, growth = gram.size[problem.rows], gram.growth[problem.rows]
        self._typical_error = float((size * growth).mean())
        self.least_margin = 0.0
        if problem.least_margin:
            largest_sum = float(np.abs(problem.start).sum() * np.square(size).mean())
            self.least_margin = problem.least_margin * largest_sum
        self._done = 0.0
        self._first_violation = 0.0

    def margin(self, ends: Floats) -> float:
        """What the solution is divided by to put its margins at +1 and -1."""
        if not self.problem.least_margin:
            return 1.0
        positive, negative = levels_of(ends)
        return (negative - positive) / 2

    def has_no_margin(self, ends: Floats) -> bool:
        return self.margin(ends) + violation_of(ends) / 2 <= self.least_margin

    def tolerance(self, ends: Floats) -> float:
        """The violation that `tol` allows, in the problem's own units."""
        if self.has_no_margin(ends):
            return math.inf
        return self.limits.tol * self.problem.unit * max(self.margin(ends), 0.0)

    def record(self, sources: Indices, change: Floats) -> None:
        moves = np.abs(change) * self.gram.size[sources]
        self.travel += float(moves.sum())
        self._squared_travel += float(np.square(moves).sum())

    def noise(self, precision: Precision) -> float:
        """About how wrong the residuals are. Errors mostly cancel, so they add up as squares."""
        return _EPS[precision] * self._typical_error * math.sqrt(self._squared_travel) / 16

    def descend(self, variables: Variables, precision: Precision, enough: float = 0.0) -> None:
        """Go on until the violation meets the tolerance, is `enough`, or is lost in rounding."""
        residuals, moved = Residuals(self.gram, variables.rows, variables.residual), _NO_ONE
        while True:
            ends = extremes(variables)
            violation = violation_of(ends)
            goal = max(_AIM * self.tolerance(ends), self.noise(precision))
            if violation <= max(goal, enough) and self.iterations or self._is_interrupted():
                return
            self._show_progress(violation, goal)
            if len(moved) and len(variables.beta) > _WHOLE:
                unsettled = beyond(
                    variables, ends[:, ::-1] + _REACH * violation * np.array([1, -1])
                )
                if len(unsettled) < _SHRINK_BELOW * len(variables.beta):
                    self.descend_part(
                        variables,
                        unsettled,
                        precision,
                        precision,
                        max(enough, _SHRUNK_SHARE * violation),
                    )
                    moved = _NO_ONE
                    continue
            moved, change = self._round(variables, ends, moved, precision, goal)
            if not len(moved):
                return
            sources = variables.rows[moved]
            residuals.subtract(sources, change, precision)
            self.record(sources, change)

    def descend_part(
        self,
        variables: Variables,
        index: Indices,
        precision: Precision,
        rest_precision: Precision,
        enough: float = 0.0,
    ) -> None:
        """Descend on some of the variables, and then bring the others up to date."""
        part = variables.subset(index)
        self.descend(part, precision, enough)
        change = part.beta - variables.beta[index]
        moved = np.flatnonzero(change)
        variables.beta[index], variables.residual[index] = part.beta, part.residual
        is_rest = np.ones(len(variables.beta), bool)
        is_rest[index] = False
        rest = np.flatnonzero(is_rest)
        if len(rest):
            residuals = Residuals(self.gram, variables.rows[rest], variables.residual[rest])
            residuals.subtract(part.rows[moved], change[moved], rest_precision)
            variables.residual[rest] = residuals.values

    def _round(
        self, variables: Variables, ends: Floats, moved: Indices, precision: Precision, goal: float
    ) -> tuple[Indices, Floats]:
        """Returns the variables that moved, and by how much."""
        if len(variables.beta) <= _WHOLE:
            members, share = np.arange(len(variables.beta)), 1e3 * _EPS[precision]
        else:
            members, share = working_set(variables, ends, moved, _SET_SIZE), _SET_SHARE
        chosen = variables.subset(members)
        self._optimise(chosen, self.gram.block(chosen.rows, precision), goal * _AIM, share)
        change = chosen.beta - variables.beta[members]
        variables.beta[members] = chosen.beta
        moved = np.flatnonzero(change)
        return members[moved], change[moved]

    def _optimise(self, chosen: Variables, block: Array, goal: float, share: float) -> None:
        most_steps = _PATIENCE * len(chosen.beta)
        if self.limits.max_iter >= 0:
            most_steps = min(most_steps, self.limits.max_iter - self.iterations)
        n_steps = optimise_pairs(chosen, block, goal, share, most_steps)
        self.iterations += n_steps
        if n_steps < _PATIENCE * len(chosen.beta):
            return
        free = np.flatnonzero((chosen.lower < chosen.beta) & (chosen.beta < chosen.upper))
        if len(free) > 2:
            part, face = chosen.subset(free), block[np.ix_(free, free)].astype(np.float64)
            error = _EPS[block.dtype.type] * self.gram.growth[part.rows].max()
            newton_steps(part, face, error * math.sqrt(len(free)) * face.diagonal().max())
            chosen.beta[free] = part.beta

    def _is_interrupted(self) -> bool:
        """Every problem gets one round however late it is, so that the model is usable."""
        self.run.check()
        if self.iterations == self.limits.max_iter:
            self.interruption = "max_iter"
        elif self.iterations and self.run.out_of_time:
            self.interruption = "max_time"
        return self.interruption is not None

    def _show_progress(self, violation: float, goal: float) -> None:
        """The violation falls about geometrically, so progress is measured on its logarithm."""
        self._first_violation = max(self._first_violation, violation)
        if 0 < goal < violation:
            done = math.log(self._first_violation / violation, self._first_violation / goal)
            if done > self._done:
                self.run.advance(done - self._done, violation)
                self._done = done

    def finish(self, violation: float) -> None:
        self.run.advance(1 - self._done, violation)
