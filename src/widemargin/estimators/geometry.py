"""What the textbook draws, for a fitted estimator: margin, slack, multipliers and gradients."""

from numbers import Integral
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.common import Estimator
from widemargin.estimators.explanation import Explanation, explain
from widemargin.estimators.lazy import computed
from widemargin.estimators.weights import quantities
from widemargin.models import Decisions, Expansion, geometry
from widemargin.models.pairs import pairs_of
from widemargin.runtime.arrays import Array, Data, Floats, take_rows


class Undefined(ValueError, AttributeError):
    """The model has no such thing. It is also an AttributeError, so `hasattr` can ask."""


def _squeezed(values: Array) -> Any:
    """Without the axis of the problems, if there is one problem."""
    axis = min(1, values.ndim - 1)
    return values.squeeze(axis)[()] if values.shape[axis] == 1 else values


class Geometry(Estimator):
    """With more than two classes, each result has an axis for the items of `problems_`."""

    _decisions: Decisions

    @property
    def problems_(self) -> list[tuple[Any, Any]]:
        """A classifier's two-class problems: the class on the positive side, and that on the
        negative side, which is None for all the rest."""
        classes = self.classes_.tolist()
        if len(classes) == 2:
            return [(classes[1], classes[0])]
        if self._classifier.one_vs_rest:
            return [(each, None) for each in classes]
        pairs = zip(*pairs_of(len(classes)), strict=True)
        return [(classes[first], classes[second]) for first, second in pairs]

    def _place_of(self, problem: Any) -> int:
        problems: list[Any] = self.problems_ if is_classifier(self) else [None]
        if isinstance(problem, tuple) and problem in problems:
            return problems.index(problem)
        if not (isinstance(problem, Integral) and 0 <= int(problem) < len(problems)):
            raise ValueError(
                f"problem must be an item of problems_, or from 0 to {len(problems) - 1}."
            )
        return int(problem)

    def _squared_norms(self) -> Floats:
        return geometry.squared_norms(self._decisions, self.n_jobs)

    @property
    def margin_(self) -> Any:
        """The margin's full width, 2 / |w|, in the kernel's feature space."""
        check_is_fitted(self)
        with np.errstate(divide="ignore"):
            return _squeezed(2 / np.sqrt(self._squared_norms()))

    def _raw_values(self, X: Data) -> Floats:
        X = self._checked_query(X)
        return self._decisions(X, self.n_jobs)

    def distance(self, X: Data) -> Floats:
        """Each row's signed distance from the hyperplane, in the kernel's feature space."""
        with np.errstate(invalid="ignore"):
            return _squeezed(self._raw_values(X) * self.margin_ / 2)

    def _sides(self, y: Any) -> Floats:
        """result[row, problem] is +1, -1, or 0 if the row's class takes no part."""
        numbers = {name: number for number, name in enumerate(self.classes_.tolist())}
        labels = np.ravel(y).tolist()
        if unknown := [label for label in labels if label not in numbers]:
            raise ValueError(f"y holds {unknown[0]!r}, which is not one of the model's classes.")
        sides = np.zeros((len(numbers), len(problems := self.problems_)))
        for place, (positive, negative) in enumerate(problems):
            sides[slice(None) if negative is None else numbers[negative], place] = -1
            sides[numbers[positive], place] = 1
        return sides[[numbers[label] for label in labels]]

    def _excess(self, X: Data, y: Any) -> Floats:
        """How far each row is past its margin, or the tube. NaN if it takes no part."""
        X, y = computed(X, y)
        values = self._raw_values(X)
        if not (is_classifier(self) or is_regressor(self)):
            return -values
        if y is None:
            raise ValueError("y is needed, to say on which side each row belongs.")
        check_consistent_length(values, y)
        if is_regressor(self):
            return np.abs(values - quantities(y)[:, None]) - self._tube
        sides = self._sides(y)
        return np.where(sides, 1 - sides * values, np.nan)

    @property
    def _tube(self) -> float:
        return self.epsilon if hasattr(self, "epsilon") else self.epsilon_

    def slack(self, X: Data, y: Any = None) -> Floats:
        """max(0, 1 - y f(x)) or, in regression, how far a target lies outside the tube."""
        return _squeezed(np.fmax(self._excess(X, y), 0))

    def position(self, X: Data, y: Any = None) -> Array:
        """Whether each row is "outside" the margin, "on" it, "inside" it or on the "wrong side".

        In regression, a row is "inside" the tube, "on" it or "outside" it, and likewise for the
        region of `OneClassSVM`. A row that takes no part in a problem gets "".
        """
        excess, tolerance = self._excess(X, y), self.tol if hasattr(self, "kernel") else 1e-3
        clear, past = ("outside", "inside") if is_classifier(self) else ("inside", "outside")
        is_wrong = (excess > 1) & is_classifier(self)
        tests = [is_wrong, excess > tolerance, excess >= -tolerance, excess < 0]
        return _squeezed(np.select(tests, ["wrong side", past, "on", clear], ""))

    def gradient(self, X: Data) -> Floats:
        """The slope of the raw decision function, or the prediction, along each feature."""
        X = self._checked_query(X)
        functions = range(len(self._decisions.intercepts))
        return _squeezed(geometry.gradients(self._decisions, X, functions))

    def explain(self, x: Any, *, problem: Any = None, baseline: Any = None) -> Explanation:
        """The support vectors and features that weigh most in the prediction for one row.

        With many classes, `problem` is an item of `problems_`, or its place. By default it is
        that of the winner against the runner-up. The features are measured from `baseline`: by
        default the mean of the support vectors, or zero for sparse data and linear estimators.
        """
        check_is_fitted(self)
        return explain(self, x, problem, baseline)


class KernelGeometry(Geometry):
    """What needs support vectors."""

    _expansion: Expansion

    def _squared_norms(self) -> Floats:
        if not (self.kernel_.is_positive_definite or hasattr(self, "squared_norms_")):
            raise Undefined(
                f"{self.kernel_!r} is not known to be positive definite, so there is no feature "
                "space, and no margin or distance in it."
            )
        if hasattr(self, "squared_norms_"):
            return self.squared_norms_
        if "_norms" not in vars(self):
            self._norms = super()._squared_norms()
        return self._norms

    def _multipliers(self) -> Any:
        """Of the support vectors, with a row for each problem."""
        check_is_fitted(self)
        if hasattr(self, "n_landmarks_") or not hasattr(self, "n_rows_"):
            raise Undefined("A model on landmarks, or from LIBSVM, has no multiplier for each row.")
        return sparse.csr_array(abs(self._expansion.coefficients))

    @property
    def alpha_(self) -> Floats:
        """Each training row's multiplier, which is above 0 for a support vector."""
        multipliers = self._multipliers()
        result = np.zeros((self.shape_fit_[0], multipliers.shape[0]))
        result[self.support_] = multipliers.toarray().T
        return _squeezed(result)

    def _problem_sizes(self) -> Floats:
        return (
            self.n_rows_ @ np.abs(self._sides(self.classes_))
            if is_classifier(self)
            else self.n_rows_
        )

    def leave_one_out_bound(self) -> Any:
        """The share of support vectors. Leaving out any other row changes nothing."""
        return _squeezed(np.diff(self._multipliers().indptr) / self._problem_sizes())

    def _xi_alpha(self) -> Any:
        multipliers, expansion = self._multipliers(), self._expansion
        self._squared_norms()  # the estimate holds only where there is a feature space
        if self._takes() == "kernel values":
            raise Undefined("The estimate needs kernel values that a precomputed model lacks.")
        counts = np.zeros(multipliers.shape[0])
        for problem in np.flatnonzero(np.diff(multipliers.indptr)):
            line = expansion.coefficients[[problem]].tocsr()
            vectors, intercept = line.indices.astype(np.intp), expansion.intercepts[[problem]]
            own = Expansion(
                expansion.kernel, expansion.data, expansion.rows, line.tocsc(), intercept
            )
            values = own(take_rows(expansion.data, vectors), self.n_jobs)[:, 0]
            slacks = np.maximum(1 - np.sign(line.data) * values, 0)
            pulls = 2 * np.abs(line.data) * geometry.kernel_range(expansion, vectors)
            counts[problem] = np.count_nonzero(pulls + slacks >= 1)
        return _squeezed(counts / self._problem_sizes())
