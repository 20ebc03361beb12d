"""A problem and a Gram matrix in; a solution and its certificate out."""

from widemargin.gram import Gram
from widemargin.gram.factored import FactoredGram
from widemargin.problems import DualProblem
from widemargin.runtime.run import Gauge, Run
from widemargin.solvers.certificate import Certificate, Limits
from widemargin.solvers.hyperplane import solve_hyperplane
from widemargin.solvers.kernel import KernelSolver, Solution

__all__ = ["Certificate", "Limits", "Solution", "solve"]


def solve(problem: DualProblem, gram: Gram, limits: Limits, run: Run) -> Solution:
    if isinstance(gram, FactoredGram) and (found := solve_hyperplane(problem, gram, limits, run)):
        return found
    gauge = Gauge(run)
    solution = KernelSolver(problem, gram, limits, gauge).solve()
    gauge.finish(solution.certificate.violation)
    return solution
