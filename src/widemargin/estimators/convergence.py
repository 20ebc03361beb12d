"""The warning for a fit that is not certified. It names the setting that helps."""

import warnings
from contextvars import ContextVar
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from widemargin.solvers import Certificate

_SCALE = "scale the features, for example with StandardScaler"

# The name and value of the time limit that the user set, if a fit's own is only a share of it.
time_limit: ContextVar[tuple[str, float | None] | None] = ContextVar("time_limit", default=None)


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
    limit, seconds = time_limit.get() or ("max_time", estimator.max_time)
    messages = {
        "max_iter": f"Solver terminated early (max_iter={estimator.max_iter}), {shortfall}. "
        f"Raise max_iter, or {_SCALE}.",
        "max_time": f"Solver terminated early ({limit}={seconds}), {shortfall}. Raise {limit}"
        + (f", or {_SCALE}." if limit == "max_time" else "."),
        "precision": f"The solver reached the limit of float64 {shortfall}. Raise tol, {soften}, "
        f"or {_SCALE}.",
        "no margin": "The classes overlap too much for this nu: the margin shrinks to nothing, so "
        f"the model is arbitrary. Raise nu above the error rate that you expect, or {_SCALE}.",
    }
    warnings.warn(messages[certificate.reason], ConvergenceWarning, stacklevel=4)
