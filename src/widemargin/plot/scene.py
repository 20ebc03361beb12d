"""What the pictures of a model share: its SVM, the rows as that sees them, and how they look."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.utils import check_consistent_length, get_tags

from widemargin.estimators.geometry import Geometry
from widemargin.runtime.arrays import Array, Data, Floats, count_rows, dense, spaced, take_rows
from widemargin.runtime.threads import Workers
from widemargin.tables.labels import Target
from widemargin.tables.model import TableModel
from widemargin.training.fingerprints import fingerprints

INK = "#222222"
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c", "#b8a800"]
MARKERS = "os^Dv"


def axes_for(ax: Any, **options: Any) -> Any:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # it picks a backend, which a caller's own axes do not need

    return pyplot.figure(figsize=(7, 5.2), layout="constrained").add_subplot(**options)


def plain(text: object) -> str:
    """So that Matplotlib reads no formula into a user's text, nor hides it from a legend."""
    text = str(text).replace("$", r"\$")[:40]
    return f" {text}" if text.startswith("_") else text


def add_legend(ax: Any) -> None:
    """Below the axes, where it hides no point."""
    options = {"frameon": False, "fontsize": "small", "columnspacing": 1.2}
    ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=4, **options)


@dataclass(frozen=True)
class Scene:
    svm: Any
    X: Data
    y: Array
    names: list[str]
    target: Target

    @classmethod
    def of(cls, model: Any, X: Data, y: Any) -> Scene:
        names, target = list(getattr(X, "columns", ())), Target("target", "regression")
        while (model := getattr(model, "best_estimator_", model)) is not None and hasattr(
            model, "steps"
        ):
            X, model, names = model[:-1].transform(X) if len(model) > 1 else X, model[-1], []
        if isinstance(model, TableModel):
            X, names, target = model.transform(X), model.feature_names, model.target
            model, y = model.estimator, None if y is None else target.encode(np.ravel(y))
        if not isinstance(model, Geometry):
            raise TypeError(f"Only widemargin's models can be drawn, not {type(model).__name__}.")
        if y is None and get_tags(model).target_tags.required:
            raise ValueError("y is needed, to say where each row belongs.")
        y = np.zeros(count_rows(X)) if y is None else np.ravel(y)
        check_consistent_length(X := model._checked_query(X), y)
        return cls(_without_names(model), X, y, list(map(plain, names)), target)

    @property
    def n_features(self) -> int:
        return self.X.shape[1] if self.svm._takes() == "vectors" else 0

    def name(self, feature: int) -> str:
        return self.names[feature] if self.names else f"feature {feature + 1}"

    def take(self, rows: Array) -> Scene:
        return replace(self, X=take_rows(self.X, rows), y=self.y[rows])

    def is_support(self, problem: int | None) -> Array:
        """Which rows are support vectors of one problem, or of any. Among other rows, none is."""
        svm, result = self.svm, np.zeros(len(self.y), bool)
        if not hasattr(svm, "support_"):  # a linear estimator's are the rows that reach the margin
            is_reached = svm._excess(self.X, self.y) > -1e-3
            return is_reached.any(axis=1) if problem is None else is_reached[:, problem]
        if svm._takes() in ("kernel values", "anything"):
            is_training = len(self.y) == svm.shape_fit_[0]
            result[svm.support_[self._own_vectors(problem)] if is_training else []] = True
            return result
        vectors = svm.support_vectors_[self._own_vectors(problem)]
        return np.isin(_keys(self.X), _keys(vectors))

    def _own_vectors(self, problem: int | None) -> Array:
        coefficients = self.svm._expansion.coefficients
        return np.unique(
            (coefficients if problem is None else coefficients[[problem]]).tocsr().indices
        )

    def component(self, n_components: int = 1) -> Floats:
        """The rows' principal components. Strings are first described by their kernel values."""
        X = self.X
        if self.svm._takes() in ("strings", "anything"):
            kernel = getattr(self.svm.kernel_, "function", self.svm.kernel_)
            X = kernel(X, take_rows(X, spaced(np.arange(len(self.y)), 200)))
        X = dense(X) if min(X.shape) <= n_components + 1 else X
        n_found = min(n_components, *X.shape)
        return np.pad(
            PCA(n_found, random_state=0).fit_transform(X), [(0, 0), (0, n_components - n_found)]
        )


def _keys(X: Data) -> Array:
    from_rows = sparse.csr_array(X, dtype=np.float64) if X.ndim > 1 else X
    return fingerprints(from_rows, np.zeros(X.shape[0]), Workers()) if X.ndim > 1 else X


def _without_names(svm: Any) -> Any:
    svm = copy.copy(svm)
    vars(svm).pop("feature_names_in_", None)
    return svm
