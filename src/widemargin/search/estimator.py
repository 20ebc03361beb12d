"""`SearchCV`."""

import time
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    ParameterGrid,
    StratifiedGroupKFold,
    StratifiedKFold,
    check_cv,
)
from sklearn.utils import indexable

from widemargin.estimators.convergence import time_limit
from widemargin.estimators.lazy import is_lazy
from widemargin.estimators.parameters import (
    BOOLEAN,
    RULES,
    Rule,
    check_parameters,
    instance,
    one_of,
    store_arguments,
)
from widemargin.estimators.weights import sample_weights
from widemargin.runtime import clock
from widemargin.runtime.arrays import Data, count_rows
from widemargin.runtime.run import Run
from widemargin.search.candidates import Candidate, configured, split
from widemargin.search.families import families_of, has_ranges
from widemargin.search.folds import Folds, Sample
from widemargin.search.halving import halve
from widemargin.search.ranges import automatic_grid
from widemargin.search.results import metrics_of, report_trouble, tabulate
from widemargin.search.scoring import SOLE, Scoring
from widemargin.search.trials import ALL_ROWS, Judge, Trial

_REFIT_SHARE = 0.25  # of `max_time`
_LEFT_TO_OTHERS = Rule("", lambda _: True)
_RULES = {
    **dict.fromkeys(("estimator", "param_grid", "scoring", "cv", "pre_dispatch"), _LEFT_TO_OTHERS),
    **{name: RULES[name] for name in ("n_jobs", "verbose", "max_time")},
    "refit": BOOLEAN | instance("a metric's name", str) | Rule("a function", callable),
    "error_score": one_of("raise") | instance("a number", Real),
    "return_train_score": BOOLEAN,
}


class SearchCV(GridSearchCV):
    """Cross-validated search, in which the fits share their work.

    It has the arguments, attributes and methods of `GridSearchCV`, apart from these:

    Parameters
    ----------
    estimator : one of widemargin's estimators, or a Pipeline that ends in one
    param_grid : dict, list of dicts or None, default=None
        None chooses the kernel, C, gamma and epsilon from ranges that are read off the data. In a
        grid, the plain string "auto" asks for the range of one of those, or of nu.
    n_jobs : int or None, default=None
        How many threads to use. None leaves it to the estimator, whose default is every core.
    verbose : bool or int, default=0
        Whether to show a progress bar on standard error.
    pre_dispatch : default="2*n_jobs"
        Accepted for compatibility.
    max_time : float or None, default=None
        Seconds for the search and the refit together.
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any = None,
        *,
        scoring: Any = None,
        n_jobs: int | None = None,
        refit: Any = True,
        cv: Any = None,
        verbose: bool | int = 0,
        pre_dispatch: Any = "2*n_jobs",
        error_score: Any = np.nan,
        return_train_score: bool = False,
        max_time: float | None = None,
    ) -> None:
        store_arguments(self, locals())

    def fit(
        self,
        X: Data,
        y: Any = None,
        *,
        groups: Any = None,
        sample_weight: Any = None,
        **parameters: Any,
    ) -> Self:
        """`sample_weight` weighs the SVM's fits and scores. `step__name` goes to that step."""
        begun = clock.seconds()
        check_parameters(self, _RULES)
        if is_lazy(X):
            raise ValueError(
                "SearchCV cannot be spread over partitions. Search on a sample, "
                "and then fit the estimator with best_params_ on the Dask collection."
            )
        prefix = split(self.estimator)[1]
        X, y, groups = indexable(X, y, groups)
        weights = parameters.pop(f"{prefix}sample_weight", sample_weight)
        if unknown := [name for name in parameters if name.startswith(prefix)]:
            raise TypeError(f"fit() got an unexpected keyword argument {unknown[0]!r}")
        weights = None if weights is None else sample_weights(weights, count_rows(X))
        sample = Sample(X, y, weights, parameters)
        scoring = Scoring(
            self.estimator, self.scoring, sample, None if sample_weight is None else weights
        )
        if scoring.has_names:
            self._deciding_metric(list(scoring.scorers))
        trials = self._search(sample, scoring, groups)

        metrics = metrics_of(trials) or list(scoring.scorers)
        self.multimetric_ = metrics != [SOLE]
        self.scorer_ = scoring.scorers if scoring.has_names else scoring.scorers[SOLE]
        parts = ["test", "train"][: 1 + bool(self.return_train_score)]
        error_score = np.nan if self.error_score == "raise" else self.error_score
        self.cv_results_ = tabulate(trials, metrics, parts, error_score)
        if any(trial.most_rows < ALL_ROWS for trial in trials):
            n_rows = count_rows(X)
            self.cv_results_["n_resources"] = np.minimum(
                [trial.most_rows for trial in trials], n_rows
            )
        if self.refit or not self.multimetric_:
            self._choose(self._deciding_metric(metrics))
        if self.refit:
            self._refit(sample, self.max_time and self.max_time - (clock.seconds() - begun))
        return self

    def _deciding_metric(self, metrics: list[str]) -> str:
        if metrics == [SOLE] or not self.refit or callable(self.refit):
            return metrics[0]
        if self.refit not in metrics:
            raise ValueError(
                f"With several metrics, refit must name one of {metrics}, be a function, or be "
                f"False. Got {self.refit!r} instead."
            )
        return self.refit

    def _splitter(self, y: Any, has_groups: bool, is_automatic: bool) -> Any:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        if not (self.cv is None or isinstance(self.cv, Integral)):
            return splitter
        kind = type(splitter)
        if has_groups:
            kind = StratifiedGroupKFold if kind is StratifiedKFold else GroupKFold
        # Files are often sorted. A plain grid keeps GridSearchCV's folds.
        return kind(
            splitter.n_splits, shuffle=is_automatic, random_state=0 if is_automatic else None
        )

    def _search(self, sample: Sample, scoring: Scoring, groups: Any) -> list[Trial]:
        _, prefix, svm = split(self.estimator)
        grids = automatic_grid(svm, prefix) if self.param_grid is None else self.param_grid
        grids = [grids] if isinstance(grids, Mapping) else grids
        is_automatic = any(map(has_ranges, grids))
        settings = [] if is_automatic else list(ParameterGrid(grids))
        candidates = [Candidate.of(self.estimator, each) for each in settings]
        splitter = self._splitter(sample.y, groups is not None, is_automatic)
        rows = np.arange(count_rows(sample.X))
        splits = [
            (rows[train], rows[test]) for train, test in splitter.split(sample.X, sample.y, groups)
        ]
        if not (splits and (candidates or is_automatic)):
            raise ValueError("No fits were performed: cv gave no splits, or the grid is empty.")
        self.n_splits_, folds = len(splits), Folds(sample, splits)
        svms = [each.svm for each in candidates] or [svm]
        n_jobs = 1 if any(each._calls_users_code() for each in svms) else self.n_jobs or svm.n_jobs
        max_time = self.max_time and self.max_time * (1 - _REFIT_SHARE * bool(self.refit))
        with Run(n_jobs, max_time, bool(self.verbose)) as run:
            judge = Judge(folds, scoring, run, bool(self.return_train_score))
            if is_automatic:
                families = [
                    each for grid in grids for each in families_of(self.estimator, grid, folds)
                ]
                trials = halve(self.estimator, families, judge, self.refit)
            else:
                trials = judge(candidates)
        report_trouble(trials, self.error_score, is_automatic)
        return trials

    def _choose(self, metric: str) -> None:
        results = self.cv_results_
        if callable(self.refit):
            self.best_index_ = self.refit(results)
            if not (
                isinstance(self.best_index_, Integral)
                and 0 <= int(self.best_index_) < len(results["params"])
            ):
                raise IndexError(
                    f"refit must return a candidate's index, not {self.best_index_!r}."
                )
        else:
            self.best_index_ = results[f"rank_test_{metric}"].argmin()
            self.best_score_ = results[f"mean_test_{metric}"][self.best_index_]
        self.best_params_ = results["params"][self.best_index_]

    def _refit(self, sample: Sample, time_left: float | None) -> None:
        begun, model = time.perf_counter(), configured(self.estimator, self.best_params_)
        _, prefix, svm = split(model)
        own = {"max_time": svm.max_time, "n_jobs": svm.n_jobs}
        if time_left is not None:
            svm.set_params(max_time=min(max(time_left, 1e-3), svm.max_time or np.inf))
        svm.set_params(n_jobs=self.n_jobs or svm.n_jobs)
        weights = {} if sample.weights is None else {f"{prefix}sample_weight": sample.weights}
        with time_limit.set(("max_time", self.max_time or svm.max_time)):
            self.best_estimator_ = model.fit(
                sample.X, sample.y, **weights, **sample.step_parameters
            )
        svm.set_params(**own)
        self.refit_time_ = time.perf_counter() - begun
        if hasattr(model, "feature_names_in_"):
            self.feature_names_in_ = model.feature_names_in_
