"""Solvers that keep a weight vector. The data's shape picks one, and the duality gap judges all."""

from widemargin.runtime.arrays import Floats
from widemargin.runtime.run import Run
from widemargin.solvers.certificate import Limits
from widemargin.solvers.linear.course import Course, LinearProblem, LinearSolution
from widemargin.solvers.linear.dual import descend_dual
from widemargin.solvers.linear.hessian import suits_factoring
from widemargin.solvers.linear.lasso import descend_lasso
from widemargin.solvers.linear.primal import descend_primal

__all__ = ["LinearProblem", "LinearSolution", "descend", "solve_linear"]


def solve_linear(
    problem: LinearProblem, limits: Limits, run: Run, start: Floats | None = None
) -> LinearSolution:
    course = Course(problem, limits, run)
    descend(course, start)
    return course.finish()


def descend(course: Course, start: Floats | None = None) -> None:
    """Coordinate descent on the dual has no use for weights to start from."""
    problem = course.problem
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
