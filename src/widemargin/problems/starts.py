"""Turning a guess at the coefficients into a feasible start."""

from dataclasses import replace

import numpy as np

from widemargin.problems.dual import DualProblem
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compiler import brief


@brief
def _feasible(guess: Floats, start: Floats, lower: Floats, upper: Floats, edges: Indices) -> Floats:
    """Each group's excess is taken from free variables, then from others in use, then from any."""
    beta = np.empty(len(guess))
    for group in range(len(edges) - 1):
        excess = total = 0.0
        for i in range(edges[group], edges[group + 1]):
            beta[i] = min(max(guess[i], lower[i]), upper[i])
            excess, total = excess + (beta[i] - start[i]), total + abs(beta[i])
        for need in range(3):
            for i in range(edges[group], edges[group + 1]):
                # Mere rounding must not free a variable: a lone free one would set the intercept.
                if abs(excess) > 1e-14 * total and (
                    lower[i] < beta[i] < upper[i] or need + (beta[i] != 0) > 1
                ):
                    moved = min(max(beta[i] - excess, lower[i]), upper[i])
                    excess = 0.0 if moved == beta[i] - excess else excess - (beta[i] - moved)
                    beta[i] = moved
    return beta


def started_near(problem: DualProblem, guess: Floats) -> DualProblem:
    """The same problem with another start. Twins may both get their point's coefficient."""
    start = _feasible(guess, problem.start, problem.lower, problem.upper, problem.edges)
    return replace(problem, start=start)
