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
from widemargin.problems.starts import started_near

__all__ = [
    "DualProblem",
    "classification",
    "hard_margin",
    "nu_classification",
    "nu_regression",
    "one_class",
    "regression",
    "started_near",
]
