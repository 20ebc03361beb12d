"""Under a linear kernel, Newton's method on the weights finds nearly all coefficients of tall data.

The kernel solver then has only to finish and certify them.
"""

import numpy as np

from widemargin.gram import Gram
from widemargin.gram.factored import FactoredGram
from widemargin.problems import DualProblem, started_near
from widemargin.runtime.run import Gauge, Run
from widemargin.solvers.certificate import Limits
from widemargin.solvers.linear.course import Course, LinearProblem
from widemargin.solvers.linear.hessian import suits_factoring
from widemargin.solvers.linear.margins import MarginLoss, Terms
from widemargin.solvers.linear.primal import descend_primal

_LEAST_ROWS, _LEAST_ROWS_PER_FEATURE = 1000, 10
_LIMITS = Limits(1e-6, 200)


def primal_form(problem: DualProblem, gram: Gram) -> LinearProblem | None:
    """For tall data under the soft margin or epsilon regression."""
    if not isinstance(gram, FactoredGram) or len(problem.edges) > 2 or not problem.targets.any():
        return None
    halves = problem.targets.reshape(1 + problem.has_twins, -1)
    n_rows, n_features = halves.shape[1], len(gram.points.store.layout.centre)
    if n_rows < max(_LEAST_ROWS, _LEAST_ROWS_PER_FEATURE * n_features):
        return None
    costs, epsilon = (problem.upper - problem.lower)[:n_rows], (halves[-1, 0] - halves[0, 0]) / 2
    terms = Terms(halves.mean(axis=0), costs, not problem.has_twins, False, float(epsilon))
    design = gram.design(problem.rows[:n_rows], np.float64).with_constant(1)
    primal = LinearProblem(design, MarginLoss(terms), has_free_intercept=True)
    return primal if suits_factoring(primal) else None


def head_started(problem: DualProblem, primal: LinearProblem, run: Run) -> DualProblem:
    course = Course(primal, _LIMITS, run)
    course.gauge = Gauge(None)
    descend_primal(course, is_fresh=True)
    return started_near(problem, np.tile(course.state.beta, 1 + problem.has_twins))
