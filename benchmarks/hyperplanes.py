"""Linear estimators, timed to within 0.1% of the optimum. Peers get their loosest tolerance."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np
from contenders import median_seconds, seconds
from scipy import sparse
from sklearn import svm
from workloads import Workload

import widemargin

_SLACK = 1e-3
_TOLERANCES = [factor * 10.0**power for power in range(1, -7, -1) for factor in (1, 0.5, 0.2)]
_LIBLINEAR_SOLVERS = {
    "squared_hinge": (1, 2),
    "hinge": (3,),
    "squared_epsilon_insensitive": (11, 12),
    "epsilon_insensitive": (13,),
}


class Timing(NamedTuple):
    liblinear: float
    scikit_learn: float
    ours: float
    ours_free: float  # with a free intercept


class _Task:
    def __init__(self, workload: Workload) -> None:
        self.X, y = workload.load()[:2]
        self.estimator, self.parameters = workload.estimator, workload.parameters
        self.classes, self.y = np.unique(y, return_inverse=True)
        if self.estimator == "LinearSVR":
            self.classes, self.y = None, y
        self.optimum = self.objective(self.weights(self.model(widemargin, tol=1e-7)))

    def model(self, library: Any, **parameters: Any) -> Any:
        parameters = {"intercept_scaling": 1, **self.parameters, **parameters}
        return getattr(library, self.estimator)(**parameters).fit(self.X, self.y)

    @staticmethod
    def weights(model: Any) -> Any:
        return np.column_stack([np.atleast_2d(model.coef_), model.intercept_])

    def objective(self, weights: Any) -> float:
        scores = self.X @ weights[:, :-1].T + weights[:, -1]
        if self.classes is None:
            slacks = np.abs(self.y - scores[:, 0])
        else:
            is_own = self.y[:, None] == np.arange(len(self.classes))[-len(weights) :]
            slacks = np.maximum(1 - np.where(is_own, scores, -scores), 0)
        power = 2 if self.parameters["loss"].startswith("squared") else 1
        return (weights**2).sum() / 2 + self.parameters["C"] * (slacks**power).sum()

    def is_close(self, weights: Any) -> bool:
        return self.objective(weights) <= (1 + _SLACK) * self.optimum


def _best_seconds(
    task: _Task, solvers: list[Callable[[float], Any]], weights: Any, rival: float = np.inf
) -> float:
    """Of solvers that take a tolerance. Infinite if none gets there in twice the rival's time."""
    best = np.inf
    for solver in solvers:
        for tol in _TOLERANCES:
            models = []
            taken = seconds(lambda: models.append(solver(tol)))  # noqa: B023
            if taken > 2 * min(best, rival):
                break
            if task.is_close(weights(models[0])):
                best = min(best, taken if taken > 20 else median_seconds(partial(solver, tol)))
                break
    return best


def _liblinear_seconds(task: _Task) -> float:
    if find_spec("liblinear") is None:
        return np.inf
    from liblinear import liblinearutil as liblinear

    problem = liblinear.problem(task.y.astype(float), sparse.csr_matrix(task.X), bias=1)

    def fit(solver: int, tol: float) -> Any:
        options = f"-q -B 1 -p 0 -s {solver} -c {task.parameters['C']} -e {tol:.10f}"
        return liblinear.train(problem, liblinear.parameter(options))

    def weights(model: Any) -> Any:
        n_classes = 0 if task.classes is None else len(task.classes)
        shape = (task.X.shape[1] + 1, n_classes if n_classes > 2 else 1)
        found = np.ctypeslib.as_array(model.w, shape).T
        if n_classes == 2:  # the weights are those of the label that it lists first
            return found if model.get_labels()[0] == 1 else -found
        return found[np.argsort(model.get_labels())] if n_classes else found

    solvers = _LIBLINEAR_SOLVERS[task.parameters["loss"]]
    return _best_seconds(task, [partial(fit, solver) for solver in solvers], weights)


def _scikit_learn_solvers(task: _Task) -> Iterator[Callable[[float], Any]]:
    for dual in [True] + [False] * task.parameters["loss"].startswith("squared"):
        yield lambda tol, dual=dual: task.model(svm, tol=tol, dual=dual, max_iter=10**5)


def time_hyperplanes(workload: Workload, with_scikit_learn: bool) -> Timing | None:
    """None if our own fit misses the objective. Meant for a process of its own."""
    warnings.simplefilter("ignore")
    task = _Task(workload)
    if not task.is_close(task.weights(task.model(widemargin))):
        return None
    solvers = list(_scikit_learn_solvers(task)) if with_scikit_learn else []
    liblinear = _liblinear_seconds(task)
    return Timing(
        liblinear,
        _best_seconds(task, solvers, task.weights, liblinear),
        median_seconds(partial(task.model, widemargin)),
        median_seconds(partial(task.model, widemargin, intercept_scaling=None)),
    )
