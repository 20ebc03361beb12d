"""From a study to a model: search, score on held-out rows, and refit on all."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from widemargin.estimators import SVC, SVR, OneClassSVM
from widemargin.estimators.convergence import time_limit
from widemargin.kernels import Mismatch, Spectrum
from widemargin.runtime import clock
from widemargin.runtime.arrays import Array, Data, Indices
from widemargin.runtime.device import CPU
from widemargin.search import SearchCV
from widemargin.search.ranges import AUTO
from widemargin.search.results import listed_trials
from widemargin.tables.encoders import Sequences
from widemargin.tables.encoding import Encoding, take
from widemargin.tables.labels import Target, tally
from widemargin.tables.model import TableModel
from widemargin.tables.scores import HEADLINES, scores_of
from widemargin.tables.splits import Splitter
from widemargin.tables.study import Study

MOST_SEARCHED_ROWS = 40_000
_FEWEST_SEARCHED_ROWS = 10
_ESTIMATORS = {"classification": SVC, "regression": SVR, "outliers": OneClassSVM}
_FLAGS = {"class_weight": "balanced", "n_landmarks": "landmarks"}
_KERNELS_WITH = {"degree": ["poly"], "gamma": ["rbf", "laplacian", "poly", "sigmoid"]}
_STRING_KERNELS = {
    "spectrum": [Spectrum(k) for k in (2, 3, 4, 6, 8)],
    "mismatch": [Mismatch(k) for k in (4, 5)],
}


@dataclass(frozen=True)
class Wishes:
    fixed: dict[str, Any] = field(default_factory=dict)  # parameters of the estimator
    probabilities: bool = True
    max_time: float | None = None
    verbose: bool = False
    announce: Callable[[str], None] = field(default=lambda _: None)


@dataclass(frozen=True)
class Encoded:
    """Some of a study's rows, under an encoding that was learnt from them."""

    encoding: Encoding
    target: Target
    X: Data
    y: Array
    splitter: Splitter

    @classmethod
    def of(cls, study: Study, rows: Indices) -> Encoded:
        frame, y = take(study.frame, rows), study.y[rows]
        encoding, target = (
            Encoding.learn(study.plan, frame),
            Target.learn(study.target, study.task, y),
        )
        splitter = study.splitter.take(rows)
        return cls(encoding, target, encoding.encode(frame), target.encode(y), splitter)


class Tuner:
    def __init__(self, study: Study, wishes: Wishes) -> None:
        self.study, self.wishes, self._begun = study, wishes, clock.seconds()
        self.trials: list[dict[str, Any]] = []
        self._fixed, kind = dict(wishes.fixed), _ESTIMATORS[study.task]
        kernel = self._fixed.get("kernel")
        for name in self._fixed:
            flag = _FLAGS.get(name, name)
            if name not in kind().get_params():
                raise ValueError(f"--{flag} does not apply to {study.task}.")
            if kernel and kernel not in _KERNELS_WITH.get(name, [kernel]):
                raise ValueError(f"--{flag} does not apply to --kernel {kernel}.")
        self._kernels: Any = AUTO
        if any(choice.encoder is Sequences for choice in study.plan.values()):
            if (kernels := _STRING_KERNELS.get(self._fixed.pop("kernel", "spectrum"))) is None:
                raise ValueError(f"--kernel {kernel} takes numbers. Use spectrum or mismatch.")
            self._kernels = kernels
        elif kernel in _STRING_KERNELS:
            raise ValueError(f"--kernel {kernel} takes FASTA, or a lone column of sequences.")
        defaults: dict[str, Any] = {"nu": 0.05} if study.task == "outliers" else {}
        defaults |= {"coef0": 1.0} if kernel == "poly" else {}
        defaults |= {} if self._kernels == AUTO else {"kernel": self._kernels[1]}
        self._estimator = kind(**defaults | self._fixed)

    def _time_for(self, share: float) -> float | None:
        """A share of the time that is left."""
        if self.wishes.max_time is None:
            return None
        return max(share * (self.wishes.max_time - (clock.seconds() - self._begun)), 1e-3)

    def _in_units(self, data: Encoded) -> Any:
        """The user's epsilon is in the target's unit."""
        estimator = clone(self._estimator)
        if "epsilon" in self._fixed:
            estimator.set_params(epsilon=self._fixed["epsilon"] / data.target.scale)
        return estimator

    def search(self, data: Encoded) -> None:
        """Choose the settings that were not fixed."""
        grid = {"kernel": self._kernels, "C": AUTO, "gamma": AUTO, "epsilon": AUTO}
        parameters = self._estimator.get_params()
        if parameters["kernel"] == "linear":
            del parameters["gamma"]
        grid = {name: grid[name] for name in grid if name in parameters and name not in self._fixed}
        rows = np.arange(len(data.y))
        if len(rows) > MOST_SEARCHED_ROWS:
            rows = np.sort(np.random.default_rng(0).permutation(rows)[:MOST_SEARCHED_ROWS])
        folds = data.splitter.take(rows).folds()
        if (
            self.study.task == "outliers"
            or not (grid and folds)
            or len(rows) < _FEWEST_SEARCHED_ROWS
        ):
            return
        self.wishes.announce(f"Searching on {len(rows):,} rows")
        scoring = "balanced_accuracy" if self._fixed.get("class_weight") else None
        if self.study.task == "regression":  # R2 is wild on small folds
            scoring = "neg_mean_squared_error"
        search = SearchCV(
            self._in_units(data),
            grid,
            scoring=scoring,
            cv=folds,
            refit=False,
            verbose=self.wishes.verbose,
            max_time=self._time_for(0.5),
        )
        y = data.splitter.classes if self.study.task == "classification" else data.y
        self.trials = listed_trials(search.fit(data.X[rows], y[rows]), len(rows))
        for trial in self.trials if self.study.task == "regression" else ():
            trial["score"] += 1  # which gives R2, as the target's variance is 1
        if self.trials:
            self._estimator.set_params(**search.best_params_)

    def fit(self, data: Encoded, time_share: float = 1.0) -> TableModel:
        self.wishes.announce(f"Fitting on {len(data.y):,} rows")
        estimator = self._in_units(data)
        estimator.set_params(verbose=self.wishes.verbose, max_time=self._time_for(time_share))
        if self.study.task == "classification":
            estimator.set_params(probability=self.wishes.probabilities)
        training_set = estimator._training_set(data.X, data.y, None)
        if data.splitter.groups is not None or data.splitter.order is not None:
            training_set.folds = data.splitter.parts()
        with time_limit.set(("--max-time", self.wishes.max_time)):
            estimator._fit(training_set)
        estimator.set_params(verbose=False, max_time=None, n_jobs=None, device=CPU)
        return TableModel(self.study.source, data.encoding, data.target, estimator)


def settings_of(model: TableModel) -> dict[str, Any]:
    """Those that play a part."""
    estimator = model.estimator
    kernel = getattr(estimator, "kernel", "linear")
    settings = {"kernel": kernel if isinstance(kernel, str) else repr(kernel)}
    if isinstance(kernel, str) and hasattr(estimator, "kernel_"):
        settings |= {k: v for k, v in estimator.kernel_.get_params().items() if v is not None}
    names = [name for name in ("C", "nu", "n_landmarks") if getattr(estimator, name, None)]
    settings |= {name: getattr(estimator, name) for name in names}
    if hasattr(estimator, "epsilon"):
        settings["epsilon"] = estimator.epsilon * model.target.scale
    return settings


def _baseline(study: Study, train: Indices, test: Indices) -> dict[str, Any]:
    """The score of always giving the same answer."""
    guess: Any = study.y[train].mean() if study.task == "regression" else None
    if study.task == "classification":
        _, values, counts = tally(study.y[train])
        guess = values[int(counts.argmax())]
    scores = scores_of(study.task, study.y[test], np.full(len(test), guess), np.unique(study.y))
    return {"always": guess, HEADLINES[study.task]: scores[HEADLINES[study.task]]}


def train(study: Study, wishes: Wishes) -> TableModel:
    tuner, everyone = Tuner(study, wishes), np.arange(len(study.y))
    record: dict[str, Any] = {"held_out": None, "baseline": None}
    if study.split is not None:
        rows, test = study.split
        tuner.search(data := Encoded.of(study, rows))
        trial = tuner.fit(data, 0.4)
        predictions, probabilities = trial.outputs(trial.encoding.encode(take(study.frame, test)))
        classes = getattr(trial, "classes_", None)
        record["held_out"] = scores_of(
            study.task, study.y[test], predictions, classes, probabilities
        )
        if study.task != "outliers":
            record["baseline"] = _baseline(study, rows, test)
    model = tuner.fit(Encoded.of(study, everyone))
    record |= {
        "rows": len(everyone),
        "columns": {name: choice.reason for name, choice in study.plan.items()},
        "settings": settings_of(model),
        "search": tuner.trials,
    }
    return replace(model, record=record)
