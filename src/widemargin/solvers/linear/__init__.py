"""Solvers that keep a weight vector. The data's shape picks one, and the duality gap judges all."""

from widemargin.runtime.arrays import Floats
from widemargin.runtime.run import Run
from widemargin.solvers.certificate import Limits
from widemargin.solvers.linear.course import Course, LinearProblem, LinearSolution
from widemargin.solvers.linear.dual import descend_dual
from widemargin.solvers.linear.hessian import suits_factoring
from widemargin.solvers.linear.lasso import descend_lasso
from widemargin.solvers.linear.primal import descend_primal

__all__ = ["LinearProblem", "LinearSolution", "solve_linear"]


def solve_linear(
    problem: LinearProblem, limits: Limits, run: Run, start: Floats | None = None
) -> LinearSolution:
    """Coordinate descent on the dual has no use for weights to start from."""
    course = Course(problem, limits, run)
    if start is not None and (problem.l1 or suits_factoring(problem)):
        course.start_from(start)
    if problem.l1:
        descend_lasso(course)
    elif suits_factoring(problem):
        descend_primal(course, is_fresh=start is None)
    else:
        is_lost = descend_dual(course) > 0.5
        if not course.is_over:
            course.forgive()
            if is_lost:
                course.restart()
            descend_primal(course, is_fresh=is_lost)
    return course.finish()
