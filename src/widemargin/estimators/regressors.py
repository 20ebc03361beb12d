"""`SVR` and `NuSVR`."""

from typing import Any

from sklearn.base import RegressorMixin

from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.documentation import documented
from widemargin.estimators.parameters import store_arguments
from widemargin.problems import DualProblem, nu_regression, regression
from widemargin.runtime.arrays import Data, Floats, Indices
from widemargin.training import GramUse, Task, train_one


class _KernelRegressor(RegressorMixin, KernelEstimator):
    def _problem(self, rows: Indices, y: Floats, bounds: Floats) -> DualProblem:
        raise NotImplementedError

    def _train(self, task: Task) -> Any:
        use = GramUse(self.cache_size)
        fit = train_one(task, self._chosen_kernel(), use, self._problem, float(self.C))
        if not hasattr(self, "epsilon"):
            self.epsilon_ = max(fit.warm.solutions[0].tube, 0.0)
        self._finish_one(task, fit)
        return fit.warm

    def predict(self, X: Data) -> Floats:
        """The predicted target of each row."""
        return self._raw_values(X)[:, 0]


@documented
class SVR(_KernelRegressor):
    """Support vector regression, with a tube of half-width `epsilon`."""

    def __init__(
        self,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        shrinking: bool = True,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_arguments(self, locals())

    def _problem(self, rows: Indices, y: Floats, bounds: Floats) -> DualProblem:
        return regression(rows, y, bounds, float(self.epsilon))


@documented
class NuSVR(_KernelRegressor):
    """Support vector regression, in which `nu` sets the share of rows outside the tube."""

    def __init__(
        self,
        *,
        nu: float = 0.5,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        verbose: bool | int = False,
        max_iter: int = -1,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_arguments(self, locals())

    def _problem(self, rows: Indices, y: Floats, bounds: Floats) -> DualProblem:
        return nu_regression(rows, y, bounds, float(self.nu))
