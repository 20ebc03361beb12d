"""`OneClassSVM`."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.documentation import documented
from widemargin.estimators.lazy import lazy
from widemargin.estimators.parameters import store_arguments
from widemargin.problems import DualProblem, one_class
from widemargin.runtime.arrays import Array, Data, Floats, Indices
from widemargin.training import Fit, GramUse, Task, train_one


@documented
class OneClassSVM(OutlierMixin, KernelEstimator):
    """Outlier detection: finds a region that holds all but a share `nu` of the training rows."""

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        store_arguments(self, locals())

    def _problem(self, rows: Indices, _: Floats, weights: Floats) -> DualProblem:
        return one_class(rows, weights, float(self.nu))

    def fit(self, X: Data, y: Any = None, sample_weight: Any = None) -> Self:
        """Train on the rows of X; y is ignored. A whole-number weight acts as that many copies."""
        return super().fit(X, None, sample_weight)

    def _targets(self, y: Any) -> tuple[Array, Array | None]:
        return np.zeros(len(y)), None

    def _train_exactly(self, task: Task, use: GramUse) -> Fit:
        use = replace(use, balanced=False)
        fit = train_one(task, self._chosen_kernel(), use, self._problem, cost=1.0)
        self.offset_ = -fit.intercepts
        return self._finish_one(task, fit)

    @lazy
    def decision_function(self, X: Data) -> Floats:
        """Positive for inliers and negative for outliers."""
        return self._raw_values(X)[:, 0]

    @lazy
    def score_samples(self, X: Data) -> Floats:
        """The decision function before `offset_` is subtracted."""
        return self.decision_function(X) + self.offset_

    @lazy
    def predict(self, X: Data) -> Indices:
        """+1 for inliers and -1 for outliers."""
        return np.where(self.decision_function(X) > 0, 1, -1)
