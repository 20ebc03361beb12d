"""A search's `scoring` argument, applied to an SVM and the fold that it was fitted on."""

import copy
import warnings
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import check_scoring
from sklearn.pipeline import Pipeline

from widemargin.runtime.arrays import Data, Indices
from widemargin.search.folds import Fold, Sample

SOLE = "score"


class Scoring:
    def __init__(self, estimator: Any, scoring: Any, sample: Sample, weights: Any) -> None:
        self._sample, self._weights = sample, weights
        self.has_names = isinstance(scoring, list | tuple | set | Mapping)
        if self.has_names:
            check_scoring(estimator, scoring)
            scoring = scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}
        choices = scoring if self.has_names else {SOLE: scoring}
        self.scorers = {name: check_scoring(estimator, each) for name, each in choices.items()}
        # scikit-learn's own scorers only ask for predictions, so they can skip the earlier steps.
        self._wants_raw_input = any(
            not type(scorer).__module__.startswith("sklearn.metrics")
            for scorer in self.scorers.values()
        )
        self._unweighted: set[str] = set()
        self._is_accuracy = scoring in (None, "accuracy") and is_classifier(estimator)

    def __call__(self, svm: Any, fold: Fold, rows: Indices, prepared_X: Data) -> dict[str, float]:
        if self._is_accuracy:  # scikit-learn's checks would take longer than a small fit
            return {SOLE: self._accuracy(svm, rows, prepared_X)}
        model, X = copy.copy(svm), prepared_X
        if self._wants_raw_input:
            vars(model).update(fold.inputs)
            model = Pipeline([*fold.head, (fold.name, model)]) if fold.name else model
            X = fold.raw(rows)
        y, weights = (self._sample.rows(each, rows) for each in (self._sample.y, self._weights))
        scores: dict[str, Any] = {}
        for name in self.scorers:
            score = self._score(name, (model, X, y), weights)
            scores |= score if isinstance(score, Mapping) else {name: score}
        if not all(isinstance(score, Real) for score in scores.values()):
            raise TypeError(f"scoring must return a number, or a dict of numbers, not {scores!r}.")
        return scores

    def _accuracy(self, svm: Any, rows: Indices, X: Data) -> float:
        is_right = svm.predict(X) == np.asarray(self._sample.y).ravel()[rows]
        return float(np.average(is_right, weights=self._sample.rows(self._weights, rows)))

    def _score(self, name: str, arguments: tuple[Any, Data, Any], weights: Any) -> Any:
        if weights is not None and name not in self._unweighted:
            try:
                return self.scorers[name](*arguments, sample_weight=weights)
            except TypeError as fault:
                if "sample_weight" not in str(fault):
                    raise
                self._unweighted.add(name)
                warnings.warn(
                    f"The scorer {name!r} takes no sample_weight, so only the fits are weighted.",
                    stacklevel=2,
                )
        return self.scorers[name](*arguments)
