"""The splits of a search's data, each prepared once for the SVMs that will be fitted on it."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags  # both are public

from widemargin.runtime.arrays import Data, Floats, Indices, count_rows
from widemargin.search.candidates import Candidate
from widemargin.training import TrainingSet


@dataclass(frozen=True)
class Sample:
    """What the user passed to `fit`."""

    X: Data
    y: Any
    weights: Any  # for the SVM
    step_parameters: dict[str, Any]  # for the earlier steps' `fit`

    def rows(self, values: Any, rows: Indices) -> Any:
        """Part of whatever has an item for each row."""
        is_long = isinstance(values, list | tuple) or len(getattr(values, "shape", ())) > 0
        is_per_row = is_long and count_rows(values) == count_rows(self.X)
        return _safe_indexing(values, rows) if is_per_row else values


@dataclass(frozen=True)
class Fold:
    data: TrainingSet
    train: Indices  # rows of `data`, which may repeat
    head: list[tuple[str, Any]]  # fitted
    name: str  # of the SVM's step, or empty if there is no pipeline
    inputs: dict[str, Any]  # the attributes that tell an SVM what input it was fitted on
    raw: Callable[[Indices], Data]  # rows of the user's X
    prepared: Callable[[Indices], Data]  # the same, as the SVM takes them
    test_X: Data  # prepared

    @cached_property
    def _by_priority(self) -> Indices:
        """The training rows in an order whose every beginning is a stratified sample."""
        rows = np.random.default_rng(0).permutation(self.train)
        if self.data.classes is None:
            return rows
        y = self.data.examples.y[rows]
        order, counts = np.argsort(y, kind="stable"), np.bincount(y)
        ranks = np.arange(len(y)) - (np.cumsum(counts) - counts)[y[order]]
        return rows[order[np.argsort(ranks / counts[y[order]], kind="stable")]]

    def weights(self, most_rows: int) -> Floats:
        rows = self.train if len(self.train) <= most_rows else self._by_priority[:most_rows]
        weights = self.data.examples.weights
        return weights * np.bincount(rows, minlength=len(weights))


class Folds:
    """Without earlier steps, all folds share one training set."""

    def __init__(self, sample: Sample, splits: list[tuple[Indices, Indices]]) -> None:
        self.sample, self.splits = sample, splits
        self._folds: dict[Hashable, list[Fold]] = {}

    def keep_only(self, candidate: Candidate) -> None:
        """Free the data of other candidates."""
        self._folds = {key: each for key, each in self._folds.items() if key == candidate.data_key}

    def __call__(self, candidate: Candidate) -> list[Fold]:
        if candidate.data_key not in self._folds:
            if candidate.head:
                folds = [self._transformed(candidate, *split) for split in self.splits]
            else:
                folds = self._shared(candidate)
            self._folds[candidate.data_key] = folds
        return self._folds[candidate.data_key]

    def _shared(self, candidate: Candidate) -> list[Fold]:
        sample = self.sample
        data, inputs = _checked(candidate, sample.X, sample.y, sample.weights)
        raw, prepared = partial(sample.rows, sample.X), partial(_safe_indexing, data.examples.X)
        return [
            Fold(data, train, [], candidate.name, inputs, raw, prepared, prepared(test))
            for train, test in self.splits
        ]

    def _transformed(self, candidate: Candidate, train: Indices, test: Indices) -> Fold:
        sample, reader = self.sample, copy.copy(candidate.svm)
        head = clone(Pipeline([*candidate.head, ("/", "passthrough")]))
        steps = [step for _, step in head.steps if step not in (None, "passthrough")]
        is_pairwise = get_tags([*steps, reader][0]).input_tags.pairwise

        def raw(rows: Indices) -> Data:
            X = sample.rows(sample.X, rows)
            return _safe_indexing(X, train, axis=1) if is_pairwise else X

        def prepared(rows: Indices) -> Data:
            X = raw(rows)
            for _, step in head.steps:
                X = X if step in (None, "passthrough") else step.transform(X)
            return reader._checked_X(X, reset=False)

        y, weights = sample.rows(sample.y, train), sample.rows(sample.weights, train)
        parameters = {
            name: sample.rows(each, train) for name, each in sample.step_parameters.items()
        }
        data, inputs = _checked(
            candidate, head.fit_transform(raw(train), y, **parameters), y, weights
        )
        reader.__dict__.update(inputs)
        return Fold(
            data,
            np.arange(len(train)),
            head.steps[:-1],
            candidate.name,
            inputs,
            raw,
            prepared,
            prepared(test),
        )


def _checked(
    candidate: Candidate, X: Data, y: Any, weights: Any
) -> tuple[TrainingSet, dict[str, Any]]:
    reader = copy.copy(candidate.svm)
    data = reader._training_set(X, y, weights)
    data.is_searched = True
    return data, {name: value for name, value in vars(reader).items() if name.endswith("_in_")}
