"""Coordinate descent on the dual problem, which suits wide data with features of one scale.

A free intercept is a penalised one whose centre follows it after each sweep: the augmented
Lagrangian method for the constraint that beta sums to zero.
"""

import numpy as np

from widemargin.solvers.linear.course import Course
from widemargin.solvers.linear.loss import SweepPlan

_ROUND_NS = 5e7  # Ctrl-C is noticed between rounds
_PATIENCE = 60  # passes over the data, after which progress is checked
_ROUND_SHARE = 0.02  # a round ends when its rows' gap has fallen to this share


def descend_dual(course: Course) -> float:
    """Go on until the course is over, or twice the work does little. Returns the relative gap."""
    problem, state = course.problem, course.state
    design, loss = problem.design, problem.loss
    norms = design.squared_norms + design.matrix.constant**2
    most_visits = min(int(_ROUND_NS / design.row_ns / loss.n_outputs) + 1, 10 * design.n_rows)
    n_passes, next_check, gap_to_beat, least_gap = 0.0, _PATIENCE / 2, 0.7, np.inf
    while True:
        objective, gap, _ = course.assess(state.weights)
        if course.is_over:
            return 0.0
        course.forgive()  # if there is no progress, another method takes over
        least_gap = min(least_gap, gap / objective)
        if n_passes >= next_check:
            if least_gap > gap_to_beat:
                course.iterations -= 1  # it has begun, and the next method will count it
                return gap / objective
            next_check, gap_to_beat = 2 * n_passes, least_gap / 2.5
        goal = max(_ROUND_SHARE * gap, course.goal * objective / 2)
        totals = state.beta.reshape(-1, loss.n_outputs).sum(axis=0)
        plan = SweepPlan(goal, most_visits, course.iterations, problem.has_free_intercept, totals)
        n_passes += 1 + loss.sweep(design, norms, state, plan) / design.n_rows
        design.times(state.weights, state.scores)
