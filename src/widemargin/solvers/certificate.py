"""When a solver stops, and what it can prove about its answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, get_args

type Reason = Literal["converged", "precision", "no margin", "max_iter", "max_time"]


@dataclass(frozen=True)
class Limits:
    tol: float
    max_iter: int = -1  # -1 for no limit


@dataclass(frozen=True)
class Certificate:
    """How close a fit is to the optimum.

    Attributes
    ----------
    violation : float
        The largest violation of the KKT conditions, true in float64, in the units of `tol`. For a
        linear estimator, the duality gap as a share of the objective.
    objective : float
        The dual objective, as LIBSVM minimises it. For a linear estimator, the primal one.
    duality_gap : float or None
        The primal objective less the dual one. None if the kernel is not positive definite.
    iterations : int
        How many pairs of coefficients were updated. For a linear estimator, its iterations.
    reason : str
        Why the solver stopped: "converged", "precision", "no margin", "max_iter" or "max_time".
    """

    violation: float
    objective: float
    duality_gap: float | None
    iterations: int
    reason: Reason

    @property
    def converged(self) -> bool:
        return self.reason == "converged"

    def scaled(self, factor: float) -> Certificate:
        """For the same problem, with its objective multiplied by a factor."""
        gap = self.duality_gap and factor * self.duality_gap
        return replace(self, objective=factor * self.objective, duality_gap=gap)

    @classmethod
    def combine(cls, parts: Sequence[Certificate]) -> Certificate:
        """For a model of several problems: the worst violation and reason, and sums of the rest."""
        gaps = [part.duality_gap for part in parts if part.duality_gap is not None]
        return cls(
            max(part.violation for part in parts),
            sum(part.objective for part in parts),
            sum(gaps) if len(gaps) == len(parts) else None,
            sum(part.iterations for part in parts),
            max((part.reason for part in parts), key=get_args(Reason.__value__).index),
        )
