"""The docstring sections that the estimators share, written once."""

import inspect
from textwrap import indent
from typing import TypeVar

Estimator = TypeVar("Estimator", bound=type)

_PARAMETERS = {
    "C": "The price of a margin error. Higher values fit the training rows more closely.",
    "nu": "An upper bound on the share of margin errors, and a lower bound on the share of\n"
    "support vectors.",
    "epsilon": "Errors up to this size cost nothing.",
    "kernel": '"linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed", an object from\n'
    "`widemargin.kernels`, or a function of two arrays that returns their kernel matrix.",
    "degree": 'The degree of the "poly" kernel.',
    "gamma": 'The scale of a named kernel: a number, "scale" (from the spread of the data) or\n'
    '"auto" (1 / the number of features).',
    "coef0": 'The constant in the "poly" and "sigmoid" kernels.',
    "shrinking": "Accepted for compatibility. Shrinking is always on, and never costs accuracy.",
    "probability": "Must be False.",
    "tol": "The largest KKT violation to accept, in the units of the decision function.",
    "cache_size": 'Megabytes for kernel values, or "auto" for at most a quarter of free memory.',
    "class_weight": 'A dict from class to weight, or "balanced" for equal total weights.',
    "verbose": "Whether to show a progress bar on standard error.",
    "max_iter": "The most pair updates for each binary problem, or -1 for no limit.",
    "decision_function_shape": '"ovr" for a column for each class, "ovo" for one for each pair.',
    "break_ties": "Whether a tied vote goes to the higher decision value, not to the first class.",
    "random_state": "Accepted for compatibility. Fitting uses no random numbers.",
    "multi_class": '"ovo" trains each pair of classes; "ovr" trains each class against the rest.',
    "n_jobs": "How many threads to use. None and -1 mean every core that the process may use.\n"
    "The model does not depend on it.",
    "max_time": "Seconds after which the fit ends, with a usable model and a warning.",
}

_ATTRIBUTES = """
Attributes
----------
certificate_ : Certificate
    The KKT violation, the objective, the duality gap, the iterations and why the fit stopped.
kernel_ : Kernel
    The kernel that was used, with gamma as a number.
support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, fit_status_
    As in scikit-learn, like its other fitted attributes.
"""


def documented(estimator: Estimator) -> Estimator:
    """Add the parameters of a class's constructor, and the fitted attributes, to its docstring."""
    lines = [inspect.cleandoc(estimator.__doc__ or ""), "", "Parameters", "----------"]
    for name, parameter in inspect.signature(estimator).parameters.items():
        lines += [f"{name} : default={parameter.default!r}", indent(_PARAMETERS[name], "    ")]
    estimator.__doc__ = "\n".join([*lines, _ATTRIBUTES])
    return estimator
