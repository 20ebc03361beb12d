"""Decomposition with shrinking: the part of the solver that moves the coefficients.

A *round* picks a working set, optimises it on its kernel block, and updates the residuals with the
variables that moved. When most variables are settled at a bound, the rest become a smaller problem
of their own. On its return the settled ones are updated once, with the net change.
"""

import math

import numpy as np

from widemargin.gram import TINY, Gram
from widemargin.problems import DualProblem
from widemargin.runtime.arrays import Array, Floats, Indices, Precision
from widemargin.runtime.lanes import padded
from widemargin.runtime.run import Gauge
from widemargin.solvers.certificate import Limits, Reason
from widemargin.solvers.newton import newton_steps
from widemargin.solvers.proof import extent
from widemargin.solvers.smo import optimise_pairs
from widemargin.solvers.variables import Moves, Variables, adopt, beyond, extremes, working_set

# These were tuned together, on data of many shapes. They affect speed, never correctness.
_LEAST_SET, _MOST_SET = 384, 1024
_KEPT_SHARE = 0.65  # of a working set, at most, comes from the last one
_ROUND_SHARE = 0.25  # a round ends when its set's violation has fallen to this share
_SETTLED_WITHIN = 0.2  # of the violation: a variable at a bound that violates by less is settled
_SHRINK_BELOW = 0.65  # the share of variables, at most, that are unsettled when shrinking pays
_SHRUNK_SHARE = 0.15  # a shrunk problem returns when its violation has fallen to this share
_EPS = {np.float32: 2.0**-23, np.float64: 2.0**-52}
_NO_ONE = np.empty(0, np.intp)


def violation_of(ends: Floats) -> float:
    return max(0.0, *(top - bottom for top, bottom in ends.tolist()))


def levels_of(ends: Floats) -> list[float]:
    """Each group's level: midway between its extremes, or at the only one that it has."""
    finite = [[end for end in pair if math.isfinite(end)] for pair in ends.tolist()]
    return [sum(pair) / max(len(pair), 1) for pair in finite]


def _unsettled(variables: Variables, ends: Floats, reach: float) -> Indices:
    """Who violates by `reach` or more. The extremes always count: they set the levels."""
    pairs = [(min(low + reach, top), max(top - reach, low)) for top, low in ends.tolist()]
    return beyond(variables, np.array(pairs))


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

    def __init__(self, problem: DualProblem, gram: Gram, limits: Limits, gauge: Gauge) -> None:
        self.problem, self.gram, self.limits = problem, gram, limits
        self.gauge, self.run = gauge, gauge.run
        self.iterations = 0
        self.interruption: Reason | None = None
        # Over all changes to beta, each times its point's size: the sum, and the sum of squares.
        self.travel = self._squared_travel = 0.0
        self.error_rate = gram.error_rate[problem.rows]
        self._typical_error = float(self.error_rate.sum()) / len(problem.rows)
        self.least_margin = 0.0
        if problem.least_margin:
            largest_sum = float(
                np.abs(problem.start).sum() * np.square(gram.size[problem.rows]).mean()
            )
            self.least_margin = problem.least_margin * largest_sum
        self._n_moved, self._is_stiff = 0, False

    def margin(self, ends: Floats) -> float:
        """What the solution is divided by to put its margins at +1 and -1."""
        if not self.problem.least_margin:
            return 1.0
        positive, negative = levels_of(ends)
        return (negative - positive) / 2

    def has_no_margin(self, ends: Floats) -> bool:
        """No margin is wider than the mean of the two classes' farthest support vectors."""
        return bool(self.problem.least_margin and ends[1, 0] - ends[0, 1] <= 2 * self.least_margin)

    def tolerance(self, ends: Floats) -> float:
        """The violation that `tol` allows, in the problem's own units."""
        return self.limits.tol * self.problem.unit * max(self.margin(ends), self.least_margin)

    def _count(self, moves: Moves) -> None:
        self.travel += moves.travel
        self._squared_travel += moves.squared_travel

    def count_start(self) -> None:
        """The starting residuals were rounded as if the coefficients had moved there from zero."""
        self.travel, self._squared_travel, _ = extent(
            self.problem.rows, self.problem.start, self.gram.size
        )

    def noise(self, precision: Precision) -> float:
        """About how wrong the residuals are. Errors mostly cancel, so they add up as squares."""
        return _EPS[precision] * self._typical_error * math.sqrt(self._squared_travel) / 16

    def _goal(self, ends: Floats, precision: Precision) -> float:
        """Far enough below the tolerance that the true violation will meet it too."""
        if self.has_no_margin(ends):
            return math.inf
        tolerance, noise = self.tolerance(ends), self.noise(precision)
        return max(0.9 * tolerance - 4 * noise, 0.5 * tolerance, noise)

    def descend(self, variables: Variables, precision: Precision, enough: float = 0.0) -> None:
        """Go on until the violation meets the tolerance, is `enough`, or is lost in rounding."""
        residuals, moved = Residuals(self.gram, variables.rows, variables.residual), _NO_ONE
        n_variables = len(variables.beta)
        may_shrink, reach, expected = self.iterations > 0 and not enough, _SETTLED_WITHIN, math.inf
        while True:
            ends = extremes(variables)
            violation = violation_of(ends)
            goal = self._goal(ends, precision)
            if (violation <= max(goal, enough) and self.iterations) or self._is_interrupted():
                return
            self.gauge.show(violation, goal)
            if may_shrink and n_variables > _LEAST_SET:
                if violation > expected:  # shrinking only moved the violation to those left out
                    reach -= _SETTLED_WITHIN + abs(reach)
                unsettled, expected = _unsettled(variables, ends, reach * violation), math.inf
                if len(unsettled) < _SHRINK_BELOW * n_variables:
                    inner_enough = max(enough, _SHRUNK_SHARE * violation)
                    if not self.descend_part(
                        variables, unsettled, precision, precision, inner_enough
                    ):
                        return
                    expected = 0.8 * violation
                    continue
            members = self._members(variables, ends, moved)
            is_whole = len(members) == n_variables
            chosen = variables.subset(members)
            # SMO's own residuals are good for only so many digits.
            share = 1e3 * _EPS[precision] if is_whole else _ROUND_SHARE
            if len(self.problem.rows) <= TINY:  # more digits cost microseconds
                goal = max(goal * min(self.limits.tol, 1.0) ** 2, self.noise(precision))
            self._optimise(chosen, self.gram.block(chosen.rows, precision), 0.95 * goal, share)
            moves = adopt(variables, members, chosen.beta, self.gram.size)
            moved, may_shrink = moves.moved, True
            self._n_moved = len(moved)
            if not len(moved):
                return
            self._count(moves)
            if is_whole:
                variables.residual[:] = chosen.residual
            else:
                residuals.subtract(moves.rows, moves.change, precision)

    def _members(self, variables: Variables, ends: Floats, moved: Indices) -> Indices:
        """The next working set. Its block should cost less than the update that follows it."""
        n_variables = len(variables.beta)
        if (
            n_variables <= (_MOST_SET if self.iterations else _LEAST_SET)
            or n_variables == self.gram.n_held
        ):
            return np.arange(n_variables)
        size = max(_LEAST_SET, padded(min(_MOST_SET, n_variables // 4, 5 * self._n_moved // 2)))
        if self._is_stiff:
            size = _MOST_SET
        return working_set(variables, ends, moved, size, int(size * _KEPT_SHARE))

    def descend_part(
        self,
        variables: Variables,
        index: Indices,
        precision: Precision,
        rest_precision: Precision,
        enough: float = 0.0,
    ) -> bool:
        """Descend on some variables, and then update the others. Returns whether any moved."""
        part = variables.subset(index)
        self.descend(part, precision, enough)
        moves = adopt(variables, index, part.beta, self.gram.size)
        variables.residual[index] = part.residual
        is_rest = np.ones(len(variables.beta), bool)
        is_rest[index] = False
        rest = is_rest.nonzero()[0]
        if len(rest):
            residuals = Residuals(self.gram, variables.rows[rest], variables.residual[rest])
            residuals.subtract(moves.rows, moves.change, rest_precision)
            variables.residual[rest] = residuals.values
        return len(moves.moved) > 0

    def _optimise(self, chosen: Variables, block: Array, goal: float, share: float) -> None:
        """SMO and, whenever it has spent as long as one would take, a Newton step."""
        size = len(chosen.beta)
        patience = most_steps = size * max(10, size // 16)
        if size > _MOST_SET:  # by then, shrinking pays
            most_steps = 4 * size
        if self.limits.max_iter >= 0:
            most_steps = min(most_steps, self.limits.max_iter - self.iterations)
        n_steps = optimise_pairs(chosen, block, goal, share, most_steps)
        self.iterations += n_steps
        self._is_stiff = n_steps > size  # then blocks are cheap beside SMO's steps
        if n_steps < patience:
            return
        free = np.flatnonzero((chosen.lower < chosen.beta) & (chosen.beta < chosen.upper))
        if len(free) > 2:
            part, lines = chosen.subset(free), block[free, :size].astype(np.float64)
            face = np.ascontiguousarray(lines[:, free])
            error = _EPS[block.dtype.type] * self.gram.growth[part.rows].max()
            ridge = error * math.sqrt(len(free)) * face.diagonal().max()
            newton_steps(part, face, ridge)
            chosen.residual[:] -= ((part.beta - chosen.beta[free])[:, None] * lines).sum(axis=0)
            chosen.beta[free] = part.beta

    def _is_interrupted(self) -> bool:
        """Every problem gets one round however late it is, so that the model is usable."""
        self.run.check()
        if self.iterations == self.limits.max_iter:
            self.interruption = "max_iter"
        elif self.iterations and self.run.out_of_time:
            self.interruption = "max_time"
        return self.interruption is not None
