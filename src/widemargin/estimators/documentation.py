"""The docstring sections that the estimators share, written once."""

import inspect
from textwrap import indent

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
    "probability": "Whether to calibrate `predict_proba`, on five folds. `predict` follows it.",
    "tol": "The largest KKT violation to accept, in the units of the decision function.",
    "cache_size": 'Megabytes for kernel values, or "auto" for at most a quarter of free memory.',
    "class_weight": 'A dict from class to weight, or "balanced" for equal total weights.',
    "verbose": "Whether to show a progress bar on standard error.",
    "max_iter": "The most pair updates for each binary problem, or -1 for no limit.",
    "decision_function_shape": '"ovr" for a column for each class, "ovo" for one for each pair.',
    "break_ties": "Whether a tied vote goes to the higher decision value, not to the first class.",
    "random_state": "Accepted for compatibility. A fit is always repeatable.",
    "multi_class": '"ovo" trains each pair of classes; "ovr" trains each class against the rest.',
    "n_jobs": "How many threads to use. None and -1 mean every core that the process may use.\n"
    "The model does not depend on it.",
    "warm_start": "Whether a fit on the same rows starts from the last one, as in a loop over C.",
    "n_landmarks": "Fit in the span of so many rows: an approximation for millions of rows.",
    "device": '"cpu", or "cuda" to compute kernel values on a GPU, through PyTorch.',
    "max_time": "Seconds after which the fit ends, with a usable model and a warning.",
}

_LINEAR_PARAMETERS = {
    **_PARAMETERS,
    "penalty": '"l2" for half the squared length of the weights, or "l1" for the sum of their\n'
    "absolute values, which sets many to zero.",
    "loss": '"hinge" or "squared_hinge" for classes; "epsilon_insensitive" or\n'
    '"squared_epsilon_insensitive" for regression.',
    "dual": "Accepted for compatibility. The data's shape picks the solver.",
    "tol": "The largest duality gap to accept, as a share of the objective.",
    "multi_class": '"ovr" trains each class against the rest. "crammer_singer" trains all at\n'
    "once, with the L2 penalty and the plain hinge, whatever `penalty` and `loss` say.",
    "fit_intercept": "Whether the hyperplane may miss the origin.",
    "intercept_scaling": "None leaves the intercept free. A number penalises it, as the weight\n"
    "of a constant feature of that value.",
    "max_iter": "The most iterations for each problem, or -1 for no limit.",
}

_KERNEL_ATTRIBUTES = """\
certificate_ : Certificate
    The KKT violation, the objective, the duality gap, the iterations and why the fit stopped.
kernel_ : Kernel
    The kernel that was used, with gamma as a number.
margin_, alpha_, problems_
    The margin's width, each training row's multiplier, and the two-class problems.
support_, support_vectors_, n_support_, dual_coef_, intercept_, coef_, n_iter_, fit_status_
    As in scikit-learn, like its other fitted attributes.
"""

_LINEAR_ATTRIBUTES = """\
certificate_ : Certificate
    The objective, the duality gap, the iterations and why the fit stopped.
coef_, intercept_, n_iter_
    As in scikit-learn, like its other fitted attributes.
"""


def documented[Estimator: type](estimator: Estimator) -> Estimator:
    """Add the parameters of a class's constructor, and the fitted attributes, to its docstring."""
    parameters = inspect.signature(estimator).parameters
    meanings, attributes = _LINEAR_PARAMETERS, _LINEAR_ATTRIBUTES
    if "kernel" in parameters:
        meanings, attributes = _PARAMETERS, _KERNEL_ATTRIBUTES
    lines = [inspect.cleandoc(estimator.__doc__ or ""), "", "Parameters", "----------"]
    for name, parameter in parameters.items():
        lines += [f"{name} : default={parameter.default!r}", indent(meanings[name], "    ")]
    estimator.__doc__ = "\n".join([*lines, "", "Attributes", "----------", attributes])
    return estimator
