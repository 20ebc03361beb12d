"""The warning for a fit that is not certified. It names the setting that helps."""

import warnings
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from widemargin.solvers import Certificate

_SCALE = "scale the features, for example with StandardScaler"


def warn_unless_converged(estimator: Any) -> None:
    certificate: Certificate = estimator.certificate_
    if certificate.converged:
        return
    measure = (
        "violation"
        if hasattr(estimator, "kernel") and not hasattr(estimator, "n_landmarks_")
        else "relative duality gap"
    )
    soften = "lower C" if hasattr(estimator, "C") else "raise nu"
    shortfall = f"with a {measure} of {certificate.violation:.2g}, above tol={estimator.tol:g}"
    messages = {
        "max_iter": f"Solver terminated early (max_iter={estimator.max_iter}), {shortfall}. "
        f"Raise max_iter, or {_SCALE}.",
        "max_time": f"Solver terminated early (max_time={estimator.max_time}), {shortfall}. "
        f"Raise max_time, or {_SCALE}.",
        "precision": f"The solver reached the limit of float64 {shortfall}. Raise tol, {soften}, "
        f"or {_SCALE}.",
        "no margin": "The classes overlap too much for this nu: the margin shrinks to nothing, so "
        f"the model is arbitrary. Raise nu above the error rate that you expect, or {_SCALE}.",
    }
    warnings.warn(messages[certificate.reason], ConvergenceWarning, stacklevel=4)
