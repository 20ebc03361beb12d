"""The soft margin and epsilon regression under a linear kernel, with the linear solvers' help.

On tall data, Newton's method on the weights finds nearly all coefficients, and the kernel solver
has only to finish. Where a feature is huge, as a time stamp is, w = X' beta cancels too many digits
for any beta to give w. The linear solver's own weights are then the model.
"""

import numpy as np

from widemargin.gram.factored import FactoredGram
from widemargin.problems import DualProblem, started_near
from widemargin.runtime.arrays import Floats
from widemargin.runtime.run import Gauge, Run
from widemargin.solvers.certificate import Certificate, Limits
from widemargin.solvers.descent import violation_of
from widemargin.solvers.kernel import KernelSolver, Solution
from widemargin.solvers.linear import descend
from widemargin.solvers.linear.course import Course, LinearProblem
from widemargin.solvers.linear.hessian import suits_factoring
from widemargin.solvers.linear.margins import MarginLoss, Terms
from widemargin.solvers.variables import Variables, extremes

_LEAST_ROWS, _LEAST_ROWS_PER_FEATURE = 1000, 10
_TRIAL_STEPS = 1500  # a problem that needs fewer is not worth a head start
_HEAD_START = Limits(1e-6, 200)
_BETA_ERROR = 2e-12  # of the largest bound: what rounding can leave in the coefficients


def _primal_form(problem: DualProblem, gram: FactoredGram) -> LinearProblem:
    halves = problem.targets.reshape(1 + problem.has_twins, -1)
    n_rows = halves.shape[1]
    costs, epsilon = (problem.upper - problem.lower)[:n_rows], (halves[-1, 0] - halves[0, 0]) / 2
    terms = Terms(halves.mean(axis=0), costs, not problem.has_twins, False, float(epsilon))
    design = gram.design(problem.rows[:n_rows], np.float64).with_free_constant()
    return LinearProblem(design, MarginLoss(terms), has_free_intercept=True)


def _for_twins(problem: DualProblem, values: Floats) -> Floats:
    return np.tile(values, 1 + problem.has_twins)


def _solve_in_primal(
    problem: DualProblem, primal: LinearProblem, limits: Limits, run: Run
) -> Solution:
    most_steps = limits.max_iter if limits.max_iter >= 0 else 1000
    course = Course(
        primal, Limits(max(1e-6 * min(limits.tol, 1e-3), 1e-14), most_steps), run, False
    )
    descend(course)
    linear, (_, scores, beta) = course.finish(), course.state
    rows, lower, upper = problem.rows, problem.lower, problem.upper
    residual = problem.targets - _for_twins(problem, scores)
    variables = Variables(
        rows,
        np.clip(_for_twins(problem, beta), lower, upper),
        residual,
        lower,
        upper,
        problem.edges,
    )
    violation, proof = violation_of(extremes(variables)), linear.certificate
    reason = (
        "converged" if violation <= limits.tol else "precision" if proof.converged else proof.reason
    )
    objective = (proof.duality_gap or 0.0) - proof.objective
    certificate = Certificate(violation, objective, proof.duality_gap, proof.iterations, reason)
    support = np.flatnonzero(beta)
    return Solution(
        rows[support],
        beta[support],
        1.0,
        linear.intercepts[0],
        certificate,
        weights=linear.weights[0],
    )


def solve_hyperplane(
    problem: DualProblem, gram: FactoredGram, limits: Limits, run: Run
) -> Solution | None:
    """None if the kernel solver is best left to itself."""
    layout = gram.points.store.layout
    if len(problem.edges) > 2 or not problem.targets.any() or layout.features is not None:
        return None
    largest_value = (problem.upper - problem.lower).max() * gram.size[problem.rows].max() ** 2
    if _BETA_ERROR * largest_value > max(limits.tol, 1e-3):
        return _solve_in_primal(problem, _primal_form(problem, gram), limits, run)
    n_rows = len(problem.rows) // (1 + problem.has_twins)
    is_tall = n_rows >= max(_LEAST_ROWS, _LEAST_ROWS_PER_FEATURE * len(layout.centre))
    if not is_tall or 0 <= limits.max_iter <= _TRIAL_STEPS:
        return None
    if not suits_factoring(primal := _primal_form(problem, gram)):
        return None
    gauge = Gauge(run)
    solution = KernelSolver(problem, gram, Limits(limits.tol, _TRIAL_STEPS), gauge).solve()
    if solution.certificate.reason == "max_iter":
        course = Course(primal, _HEAD_START, run.branch(), polishes=False)
        descend(course)
        solver = KernelSolver(
            started_near(problem, _for_twins(problem, course.state.beta)), gram, limits, gauge
        )
        solver.descent.iterations = _TRIAL_STEPS
        solution = solver.solve()
    gauge.finish(solution.certificate.violation)
    return solution
