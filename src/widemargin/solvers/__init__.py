"""A problem and a Gram matrix in; a solution and its certificate out."""

from widemargin.solvers.certificate import Certificate, Limits
from widemargin.solvers.kernel import Solution, solve

__all__ = ["Certificate", "Limits", "Solution", "solve"]
