"""Fitting and scoring candidates on every fold. Along a path, each starts from the last."""

import copy
import sys
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from widemargin.estimators.parameters import check_parameters
from widemargin.runtime.run import Run
from widemargin.search.candidates import Candidate
from widemargin.search.folds import Folds
from widemargin.search.scoring import Scoring
from widemargin.solvers import Limits
from widemargin.training import Task

ALL_ROWS = sys.maxsize


@dataclass
class Cell:
    """One candidate on one fold. It has no scores if it failed, or if time ran out."""

    fit_time: float = 0.0
    score_time: float = 0.0
    test: dict[str, float] = field(default_factory=dict)
    train: dict[str, float] = field(default_factory=dict)
    failure: Exception | None = None
    unconverged: Any = None  # the estimator, if it fell short of `tol`

    def score(self, metric: Any) -> float:
        """By the named metric if there is one, and else by the first."""
        return self.test.get(metric, next(iter(self.test.values()), np.nan))


@dataclass
class Trial:
    candidate: Candidate
    most_rows: int
    cells: list[Cell]

    def fail(self, failure: Exception) -> None:
        for cell in self.cells:
            cell.failure = failure

    def mean(self, metric: Any) -> float:
        """-inf unless every fold has a score."""
        mean = sum(cell.score(metric) for cell in self.cells) / len(self.cells)
        return -np.inf if np.isnan(mean) else mean


class Judge:
    def __init__(self, folds: Folds, scoring: Scoring, run: Run, scores_train: bool) -> None:
        self.folds, self.run = folds, run
        self._scoring, self._scores_train = scoring, scores_train
        self._starts: dict[Hashable, Any] = {}
        self.steps_per_row: int | None = None  # set by a search that picks its own settings

    def __call__(self, candidates: Sequence[Candidate], most_rows: int = ALL_ROWS) -> list[Trial]:
        n_folds = len(self.folds.splits)
        trials = [Trial(each, most_rows, [Cell() for _ in range(n_folds)]) for each in candidates]
        groups: dict[Hashable, dict[Hashable, list[Trial]]] = defaultdict(lambda: defaultdict(list))
        for trial in trials:
            try:
                check_parameters(trial.candidate.svm, trial.candidate.svm._rules)
            except ValueError as failure:
                trial.fail(failure)
            else:
                groups[trial.candidate.data_key][trial.candidate.path_key].append(trial)
                self.run.expect(n_folds, "searching")
        for paths in groups.values():
            self._try_paths(
                [
                    sorted(path, key=lambda each: each.candidate.place_on_path)
                    for path in paths.values()
                ]
            )
        return trials

    def _try_paths(self, paths: list[list[Trial]]) -> None:
        trials = [trial for path in paths for trial in path]
        if self.run.out_of_time:
            return
        try:
            if self.steps_per_row is None:
                self.folds.keep_only(trials[0].candidate)
            n_folds = len(self.folds(trials[0].candidate))
        except Exception as failure:
            for trial in trials:
                trial.fail(failure)
            return
        jobs = [(path, number) for path in paths for number in range(n_folds)]
        self.run.map(lambda job: self._follow(*job), jobs)

    def _follow(self, path: list[Trial], number: int) -> None:
        key = (path[0].candidate.path_key, number)
        for trial in path:
            if self.run.out_of_time:
                return
            try:
                self._starts[key] = self._try(trial, number, self._starts.get(key))
            except Exception as failure:
                self.run.check()
                trial.cells[number].failure = failure
            self.run.advance(1, "")
        if self.steps_per_row is None:  # a plain grid never comes back to a path
            self._starts.pop(key, None)

    def _try(self, trial: Trial, number: int, start: Any) -> Any:
        """Fill in a cell, and return what the next fit can start from."""
        cell, fold = trial.cells[number], self.folds(trial.candidate)[number]
        begun, svm = time.perf_counter(), copy.copy(trial.candidate.svm)
        svm.__dict__.update(fold.inputs, n_jobs=1)
        svm.__dict__.pop("feature_names_in_", None)  # the fold's arrays have no names
        limits, run = svm._limits(), self.run.branch(svm.max_time)
        # If the user's step limit may end a kernel fit, its result depends on the way that it took.
        is_capped = hasattr(svm, "kernel") and limits.max_iter >= 0
        if self.steps_per_row and limits.max_iter < 0:
            n_rows = max(1000, min(trial.most_rows, len(fold.train)))
            limits = Limits(limits.tol, self.steps_per_row * n_rows)
        weights = fold.weights(trial.most_rows)
        warm = svm._train(
            Task(fold.data, weights, run, limits, None if is_capped else start, not is_capped)
        )
        cell.fit_time = time.perf_counter() - begun
        if not svm.certificate_.converged:
            cell.unconverged = None if self.run.out_of_time else svm
            if self.run.out_of_time or (self.steps_per_row and not is_capped):
                return warm
        train, test = self.folds.splits[number]
        cell.test = self._scoring(svm, fold, test, fold.test_X)
        cell.score_time = time.perf_counter() - begun - cell.fit_time
        if self._scores_train:
            cell.train = self._scoring(svm, fold, train, fold.prepared(train))
        return warm
