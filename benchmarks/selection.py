"""Jobs of many fits: grids, searches with no grid, and probabilities."""

import time
import warnings
from importlib import import_module
from multiprocessing import get_context
from typing import Any, NamedTuple

import joblib
import numpy as np
from contenders import OURS, Contender, median_seconds
from joblib.externals.loky import get_reusable_executor
from sklearn import svm
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from workloads import Workload

GRID = {"C": 2.0 ** np.arange(-1, 10, 2), "gamma": 2.0 ** np.arange(-9, 0, 2)}


class Outcome(NamedTuple):
    seconds: float
    scores: Any


def _timed(contender: Contender, workload: Workload, wrap: Any) -> tuple[float, Any, Any]:
    """The seconds, the fitted model, and the test rows."""
    warnings.simplefilter("ignore", FutureWarning)  # scikit-learn deprecates `probability`
    X, y, X_test, y_test = workload.load()
    X, X_test = X.astype(contender.dtype), X_test.astype(contender.dtype)
    estimator = getattr(import_module(contender.module), workload.estimator)
    model = wrap(estimator(**workload.parameters, **contender.parameters))
    some = slice(None, None, 1 + len(y) // 300)
    model.fit(X[some], y[some])  # loads code and starts workers
    return median_seconds(lambda: model.fit(X, y)), model, (X_test, y_test)


def time_grid(contender: Contender, workload: Workload) -> Outcome:
    """The scores are each setting's mean."""
    search = import_module("widemargin").SearchCV if contender == OURS else GridSearchCV
    seconds, model, _ = _timed(contender, workload, lambda each: search(each, GRID, n_jobs=-1))
    get_reusable_executor().shutdown()  # or this process waits minutes for idle workers
    return Outcome(seconds, model.cv_results_["mean_test_score"])


def time_probabilities(contender: Contender, workload: Workload) -> Outcome:
    """The score is the test log loss."""
    seconds, model, (X, y) = _timed(
        contender, workload, lambda each: each.set_params(probability=True)
    )
    return Outcome(seconds, log_loss(y, model.predict_proba(X)))


def time_automatic(workload: Workload) -> Outcome:
    """The score is the test accuracy or R2."""
    seconds, model, test = _timed(OURS, workload, import_module("widemargin").SearchCV)
    return Outcome(seconds, model.score(*test))


def _run_reference_grid(workload: Workload, begun: Any) -> None:
    X, y, _, _ = workload.load()
    y = (y - y.mean()) / y.std() if workload.estimator == "SVR" else y
    begun.set()
    with joblib.parallel_config("threading"):  # LIBSVM releases the GIL, and threads die with us
        GridSearchCV(getattr(svm, workload.estimator)(cache_size=2000), GRID, n_jobs=-1).fit(X, y)


def time_reference_grid(workload: Workload, most_seconds: float) -> float | None:
    """scikit-learn on the whole grid, which can take hours. None if it was stopped."""
    context = get_context("spawn")
    begun = context.Event()
    process = context.Process(target=_run_reference_grid, args=(workload, begun))
    process.start()
    begun.wait(60)
    start = time.perf_counter()
    process.join(most_seconds)
    process.kill()
    seconds = time.perf_counter() - start
    return seconds if seconds < most_seconds else None
