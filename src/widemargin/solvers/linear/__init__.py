"""Solvers that keep a weight vector. The data's shape picks one, and the duality gap judges all."""

from widemargin.runtime.run import Run
from widemargin.solvers.certificate import Limits
from widemargin.solvers.linear.course import Course, LinearProblem, LinearSolution
from widemargin.solvers.linear.dual import descend_dual
from widemargin.solvers.linear.hessian import suits_factoring
from widemargin.solvers.linear.lasso import descend_lasso
from widemargin.solvers.linear.primal import descend_primal

__all__ = ["LinearProblem", "LinearSolution", "solve_linear"]


def solve_linear(problem: LinearProblem, limits: Limits, run: Run) -> LinearSolution:
    course = Course(problem, limits, run)
    if problem.l1:
        descend_lasso(course)
    elif suits_factoring(problem):
        descend_primal(course, is_fresh=True)
    else:
        is_lost = descend_dual(course) > 0.5
        if not course.is_over:
            course.forgive()
            if is_lost:
                course.restart()
            descend_primal(course, is_fresh=is_lost)
    return course.finish()
