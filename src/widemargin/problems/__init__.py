"""The dual problems of the five formulations, in the one form that the solver knows."""

from widemargin.problems.dual import DualProblem
from widemargin.problems.formulations import (
    classification,
    hard_margin,
    nu_classification,
    nu_regression,
    one_class,
    regression,
)

__all__ = [
    "DualProblem",
    "classification",
    "hard_margin",
    "nu_classification",
    "nu_regression",
    "one_class",
    "regression",
]
