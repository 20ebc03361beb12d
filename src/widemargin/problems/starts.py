"""Turning a guess at the coefficients into a feasible start."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from widemargin.problems.dual import DualProblem
from widemargin.runtime.arrays import Floats


def _lower_sum(beta: Floats, lower: Floats, upper: Floats, excess: float) -> None:
    """Take the excess from variables that are free anyway, or failing that, from any."""
    is_free = (lower < beta) & (beta < upper)
    for who in (np.flatnonzero(is_free), np.flatnonzero(beta > 0), np.flatnonzero(beta > lower)):
        room = np.minimum(beta[who] - lower[who], excess)
        cuts = np.clip(excess - (np.cumsum(room) - room), 0, room)
        beta[who] = np.where(cuts >= beta[who] - lower[who], lower[who], beta[who] - cuts)
        if room.sum() >= excess:
            return
        excess -= room.sum()


def started_near(problem: DualProblem, guess: Floats) -> DualProblem:
    """The same problem with another start. Twins may both get their point's coefficient."""
    lower, upper = problem.lower, problem.upper
    beta = np.clip(guess, lower, upper)
    for first, last in pairwise(problem.edges.tolist()):
        group = slice(first, last)
        excess = float(beta[group].sum() - problem.start[group].sum())
        if excess > 0:
            _lower_sum(beta[group], lower[group], upper[group], excess)
        elif excess < 0:
            beta[group] *= -1
            _lower_sum(beta[group], -upper[group], -lower[group], -excess)
            beta[group] *= -1
    return replace(problem, start=beta)
