"""A model for a user's table: how to read its columns, their encoding, and an estimator."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from widemargin.estimators.explanation import Explanation
from widemargin.runtime.arrays import Array, Data, Floats, Indices, dense
from widemargin.tables.encoders import Frame, Indexed, Numbers, Scaling, Sequences
from widemargin.tables.encoding import Encoding
from widemargin.tables.labels import Target, Task, matched_classes, rows_with_target
from widemargin.tables.spelling import Parser, Spelling
from widemargin.tables.study import INDEXED, Source
from widemargin.tables.table import Names, Table, listed


@dataclass(frozen=True, repr=False)
class TableModel:
    """What `widemargin train` makes. It predicts on a data frame with the training file's columns.

    Attributes
    ----------
    estimator : the fitted SVM, which takes what `transform` returns
    record : dict of what `train` found: the columns' treatment, the search and the scores
    """

    source: Source
    encoding: Encoding
    target: Target
    estimator: Any
    record: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def around(cls, estimator: Any) -> TableModel:
        """For an estimator that was fitted elsewhere, and takes its columns as they are."""
        estimator = copy.copy(estimator)
        names = vars(estimator).pop("feature_names_in_", None)
        if estimator._takes() == "kernel values":
            raise ValueError("A model of a precomputed kernel takes kernel values, not a table.")
        task: Task = "regression" if is_regressor(estimator) else "outliers"
        task = "classification" if is_classifier(estimator) else task
        target = Target("outlier" if task == "outliers" else "label", task)
        if estimator._takes() == "strings":
            source = Source(["sequence", target.name], True)
            return cls(source, Encoding([Sequences(["sequence"], True)]), target, estimator)
        n_features = getattr(estimator, "n_features_in_", None)
        if n_features is None:  # from LIBSVM
            width = estimator.support_vectors_.shape[1]
            indices = estimator.first_index_ + np.arange(width - 1)
            encoder = Indexed([INDEXED], indices, Scaling(np.zeros(width), np.ones(width)))
            return cls(Source([target.name], True), Encoding([encoder]), target, estimator)
        columns = [f"column {n + 1}" for n in range(n_features)] if names is None else list(names)
        unchanged = Scaling(np.zeros(n_features), np.ones(n_features))
        encoding = Encoding([Numbers(columns, np.full(n_features, np.nan), unchanged)])
        return cls(Source([*columns, target.name], names is not None), encoding, target, estimator)

    def __repr__(self) -> str:
        return f"TableModel({self.target.name!r} by {self.estimator!r})"

    @property
    def columns(self) -> list[str]:
        """Those that the model reads, in the training file's order."""
        used = set(self.encoding.columns)
        return [name for name in self.source.names if name in used]

    @property
    def feature_names(self) -> list[str]:
        """Of the matrix that `transform` returns."""
        return [f"{name}: {part}" if part else name for name, part in self.encoding.features()]

    @property
    def classes_(self) -> Array:
        return self.estimator.classes_

    def places(self, table: Table) -> dict[str, int]:
        """The training file's columns: by name if both have a header, else by position."""
        names, columns, width = self.source.names, self.columns, len(table.columns)
        if (table.indexed is None) == isinstance(self.encoding.encoders[0], Indexed):
            wanted = "LIBSVM lines" if table.indexed is None else "columns"
            advice = "" if self.record else ". For LIBSVM files, train with `train` or `svm-train`"
            raise ValueError(f"it is {table.format}, but the model takes {wanted}{advice}")
        if table.header and self.source.has_header:
            known = Names(table.names)
            places = {name: known.place(name) for name in [*columns, self.target.name]}
            if lacking := [name for name in columns if places[name] is None]:
                raise ValueError(f"it lacks the model's column(s) {listed(lacking)}")
            return {name: place for name, place in places.items() if place is not None}
        for layout in (names, [name for name in names if name != self.target.name], columns):
            if len(layout) == width:
                return {name: place for place, name in enumerate(layout)}
        raise ValueError(
            f"it has {width} column(s). Without names to match, the model needs the {len(names)} "
            f"of its training file, with or without the target, or the {len(columns)} that it uses"
        )

    def habits_for(self, table: Table) -> Spelling:
        """Another delimiter is a sign of another decimal mark."""
        habits = copy.deepcopy(self.source.spelling)
        is_alike = table.delimiter in ("", self.source.delimiter)
        return habits if is_alike else replace(habits, decimal=None)

    def frame(self, parser: Parser) -> Frame:
        places = self.places(parser.table)
        if parser.table.indexed is not None:
            return {INDEXED: parser.table.indexed}
        return {
            name: getattr(parser, encoder.reads)(places[name])
            for encoder in self.encoding.encoders
            for name in encoder.columns
        }

    def truth(self, parser: Parser, say: Callable[[str], None]) -> tuple[Indices, Array]:
        """The rows that have a target, and those targets."""
        if (column := self.places(parser.table).get(self.target.name)) is None:
            raise ValueError(f"it lacks the target column {self.target.name!r}")
        rows = rows_with_target(parser, column, say)
        if self.target.task == "classification":
            return rows, matched_classes(parser, column, self.classes_, say)[rows]
        values = parser.numbers(column)
        if (is_unknown := np.isnan(values[rows])).any():
            raise parser.fault(
                column, np.isin(np.arange(len(values)), rows[is_unknown]), "is no value"
            )
        return rows, values[rows]

    def _is_row(self, X: Any) -> bool:
        return isinstance(X, pd.Series) and self.columns[0] in X.index

    def transform(self, X: Any) -> Data:
        """The features of a data frame, or of a matrix whose columns are those in `columns`."""
        encoder = self.encoding.encoders[0]
        if isinstance(encoder, Indexed):
            X = sparse.csr_array(X if sparse.issparse(X) else np.asarray(X, float))
            shape = (X.shape[0], X.shape[1] + encoder.first_index)
            X = sparse.csr_array((X.data, X.indices + encoder.first_index, X.indptr), shape)
            return self.encoding.encode({INDEXED: X})
        try:
            table = Table.of_frame(X.to_frame().T if self._is_row(X) else pd.DataFrame(dense(X)))
            return self.encoding.encode(
                self.frame(Parser(table, Spelling(), self.habits_for(table)))
            )
        except ValueError as fault:
            raise ValueError(f"X: {fault}.") from None

    def predict(self, X: Any) -> Array:
        """The class or value of each row or, for outliers, "yes" or "no"."""
        return self.target.decode(self.estimator.predict(self.transform(X)))

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        return self.estimator.predict_proba(self.transform(X))

    def decision_function(self, X: Any) -> Floats:
        return self.estimator.decision_function(self.transform(X))

    def explain(self, row: Any, *, problem: Any = None) -> Explanation:
        """For one row of a data frame. The features are named as in `feature_names`."""
        X, scale, offset = self.transform(row), self.target.scale, self.target.offset
        found = self.estimator.explain(X, problem=problem)
        names = np.array(self.feature_names, object)
        return replace(
            found,
            prediction=self.target.decode(np.array([found.prediction])).tolist()[0],
            features=found.features if X.ndim == 1 else names[found.features.astype(int)],
            support_contributions=scale * found.support_contributions,
            feature_contributions=scale * found.feature_contributions,
            **{
                k: scale * getattr(found, k) + offset
                for k in ("value", "intercept", "baseline_value")
            },
        )

    @property
    def has_probabilities(self) -> bool:
        return bool(getattr(self.estimator, "_is_calibrated", False))

    def outputs(self, features: Data) -> tuple[Array, Floats | None]:
        """The predictions and, if the model has them, the probabilities, from one pass."""
        if not self.has_probabilities:
            return self.target.decode(self.estimator.predict(features)), None
        probabilities = self.estimator.predict_proba(features)
        return self.classes_[probabilities.argmax(axis=1)], probabilities
