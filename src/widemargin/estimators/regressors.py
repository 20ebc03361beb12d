"""`SVR` and `NuSVR`."""

from typing import Any

from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.documentation import documented
from widemargin.estimators.parameters import store_arguments
from widemargin.estimators.regression import RegressorBase
from widemargin.problems import DualProblem, nu_regression, regression
from widemargin.runtime.arrays import Floats, Indices
from widemargin.training import Fit, GramUse, Task, train_one


class _KernelRegressor(RegressorBase, KernelEstimator):
    def _problem(self, rows: Indices, y: Floats, bounds: Floats) -> DualProblem:
        raise NotImplementedError

    def _train_exactly(self, task: Task, use: GramUse) -> Fit:
        fit = train_one(task, self._chosen_kernel(), use, self._problem, float(self.C))
        if not hasattr(self, "epsilon"):
            self.epsilon_ = max(fit.warm.solutions[0].tube, 0.0)
        return self._finish_one(task, fit)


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
        n_landmarks: int | None = None,
        device: str = "cpu",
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
        device: str = "cpu",
    ) -> None:
        store_arguments(self, locals())

    def _problem(self, rows: Indices, y: Floats, bounds: Floats) -> DualProblem:
        return nu_regression(rows, y, bounds, float(self.nu))
