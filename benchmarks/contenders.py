"""Who is timed, and how one of them is measured on one workload."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import is_classifier, is_regressor
from sklearn.metrics import r2_score
from workloads import Workload

_PROCESS = Path("/proc/self")


@dataclass(frozen=True)
class Contender:
    name: str
    module: str
    dtype: type = np.float64
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module.partition(".")[0]) is not None


OURS = Contender("widemargin", "widemargin")
REFERENCE = Contender("scikit-learn", "sklearn.svm", parameters={"cache_size": 2000})
PEERS = [
    REFERENCE,
    Contender("oneDAL-64", "sklearnex.svm", np.float64, {"cache_size": 2000}),
    Contender("oneDAL-32", "sklearnex.svm", np.float32, {"cache_size": 2000}),
]


@dataclass(frozen=True)
class Measurement:
    fit_seconds: float
    predict_seconds: float
    peak_megabytes: float
    score: float
    is_certified: bool


def seconds(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median_seconds(
    work: Callable[[], Any], first: float | None = None, long: float = 20, enough: float = 1
) -> float:
    """Of three runs, or up to nine short ones. A first run that is long is not repeated."""
    times = [seconds(work) if first is None else first]
    while times[0] < long and len(times) < 9 and (len(times) < 3 or sum(times) < enough):
        times.append(seconds(work))
    return statistics.median(times)


def _peak_megabytes() -> float:
    fields = dict(line.split(":", 1) for line in (_PROCESS / "status").read_text().splitlines())
    return int(fields["VmHWM"].split()[0]) / 1024


def seconds_and_peak(work: Callable[[], Any]) -> tuple[float, float]:
    """The peak is how far resident memory rose, in megabytes. Only Linux says."""
    if not _PROCESS.exists():
        return seconds(work), math.nan
    (_PROCESS / "clear_refs").write_text("5")  # resets the peak
    before = _peak_megabytes()
    return seconds(work), _peak_megabytes() - before


def measure(contender: Contender, workload: Workload) -> Measurement | None:
    """None if the contender lacks the estimator. Meant for a process of its own."""
    estimator = getattr(import_module(contender.module), workload.estimator, None)
    if estimator is None:
        return None
    X, y, X_test, y_test = workload.load()
    X, X_test = X.astype(contender.dtype), X_test.astype(contender.dtype)
    model = estimator(**workload.parameters, **contender.parameters)
    some = slice(None, None, 1 + len(y) // 1000)
    model.fit(X[some], y[some]).predict(X[some])  # loads code, which is not what is measured
    first_seconds, peak = seconds_and_peak(lambda: model.fit(X, y))
    fit_seconds = median_seconds(lambda: model.fit(X, y), first_seconds)
    start, predictions = time.perf_counter(), model.predict(X_test)
    predict_seconds = median_seconds(lambda: model.predict(X_test), time.perf_counter() - start, 2)
    if is_regressor(model):
        score = r2_score(y_test, predictions)
    else:  # for outliers, the share of inliers
        score = np.mean(predictions == (y_test if is_classifier(model) else 1))
    is_certified = contender == OURS and model.certificate_.converged
    return Measurement(fit_seconds, predict_seconds, peak, float(score), is_certified)
