"""`LinearSVC` and `LinearSVR`."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from widemargin.estimators.classification import ClassifierBase
from widemargin.estimators.common import public_sparse
from widemargin.estimators.documentation import documented
from widemargin.estimators.geometry import Geometry
from widemargin.estimators.lazy import lazy
from widemargin.estimators.parameters import RULES, Rule, check_parameters, one_of, store_arguments
from widemargin.estimators.regression import RegressorBase
from widemargin.kernels.base import canonical
from widemargin.models import Classifier, Hyperplanes
from widemargin.runtime.arrays import Data, Floats, Indices, dense
from widemargin.solvers import Certificate
from widemargin.training import Task
from widemargin.training.classes import Duel
from widemargin.training.linear import (
    LinearFit,
    LinearRule,
    train_crammer_singer,
    train_linear_regressor,
    train_one_vs_rest,
)
from widemargin.training.linear_calibration import calibrate
from widemargin.training.streaming import Problem


class _LinearEstimator(Geometry):
    """Predictions read `coef_` and `intercept_` as they stand, so users may change them."""

    coef_: Any
    intercept_: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _checked_X(self, X: Data, reset: bool) -> Data:
        """A product does not mind duplicate entries, and no solver minds their order."""
        X = self._validated(X, reset)
        return canonical(X, sort=False) if reset else X

    def _rule(self, l1: bool = False) -> LinearRule:
        scaling = self.intercept_scaling if self.fit_intercept else 0.0
        if self.fit_intercept and scaling is not None and scaling <= 0:
            raise ValueError(
                f"The 'intercept_scaling' parameter of {type(self).__name__} must be None or above "
                f"0. Got {scaling!r} instead. For no intercept, set fit_intercept=False."
            )
        return LinearRule(float(self.C), self.loss.startswith("squared"), scaling, l1)

    def _finish(self, fit: LinearFit, coef: Floats) -> None:
        self.coef_, self.intercept_ = coef, fit.intercepts if self.fit_intercept else 0.0
        self.n_iter_ = max(certificate.iterations for certificate in fit.certificates)
        self.certificate_ = Certificate.combine(fit.certificates)

    @property
    def _decisions(self) -> Hyperplanes:  # type: ignore[override]
        weights = np.atleast_2d(dense(self.coef_))
        return Hyperplanes(weights, np.zeros(len(weights)) + self.intercept_)

    def _restore(self) -> None:
        """Check attributes that came from a file."""
        check_parameters(self, self._rules)
        n_classes = len(getattr(self, "classes_", ()))
        shape = (n_classes if n_classes > 2 else 1, self.n_features_in_)
        if self._decisions.weights.shape != shape:
            raise ValueError("its arrays do not fit together")


@documented
class LinearSVC(ClassifierBase, _LinearEstimator):
    """Linear support vector classification, for text, genes and very many rows."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        "loss": one_of("hinge", "squared_hinge"),
        "multi_class": one_of("ovr", "crammer_singer"),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        class_weight: Any = None,
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        probability: bool = False,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_arguments(self, locals())

    def _train(self, task: Task) -> Any:
        if (self.multi_class, self.penalty, self.loss) == ("ovr", "l1", "hinge"):
            raise ValueError(
                "Unsupported set of arguments: The combination of penalty='l1' and loss='hinge' is "
                "not supported. Use loss='squared_hinge'."
            )
        self._weigh_classes(task)
        train = train_one_vs_rest if self.multi_class == "ovr" else train_crammer_singer
        train_task = partial(
            train, class_weights=self.class_weight_, rule=self._rule(self.penalty == "l1")
        )
        fit = train_task(task)
        if self._calibrates:
            fit = calibrate(task, fit, train_task, self.class_weight_)
        self.class_count_ = np.bincount(task.examples.y, task.weights, len(self.classes_))
        self._keep_sigmoids(fit.sigmoids)
        self._finish(fit, fit.weights)
        return fit

    def _problems(self) -> list[Problem]:
        """As in `train_one_vs_rest`."""
        weights, numbers = self.class_weight_, np.arange(len(self.classes_))
        if len(numbers) == 2:
            return [Problem(Duel(1, 0), self.C * weights)]
        return [
            Problem(Duel(own, None), self.C * np.where(numbers == own, weights, weights > 0))
            for own in range(len(numbers))
        ]

    @property
    def _classifier(self) -> Classifier:
        was_seen = np.ones(len(self.classes_), bool)
        if hasattr(self, "class_count_"):  # a model that was put together by hand has none
            was_seen = self.class_count_ * self.class_weight_ > 0
        return Classifier(self._decisions, True, was_seen)

    @lazy
    def decision_function(self, X: Data) -> Floats:
        """For two classes, one value for each row, which is positive for `classes_[1]`.

        For more, a column for each class.
        """
        X = self._checked_query(X)
        if len(self.classes_) > 2 and not self._classifier.was_seen.all():
            return self._classifier.scores(X, self.n_jobs)
        values = self._decisions(X, self.n_jobs)
        return values[:, 0] if len(self.classes_) == 2 else values

    def _winners(self, X: Data) -> Indices:
        values = self.decision_function(X)
        return values.argmax(axis=1) if values.ndim > 1 else (values > 0).astype(np.intp)

    def sparsify(self) -> Self:
        """Store `coef_` as a sparse matrix, which saves room under the L1 penalty."""
        check_is_fitted(self)
        self.coef_ = public_sparse(self.coef_)
        return self

    def densify(self) -> Self:
        """Store `coef_` as an array."""
        check_is_fitted(self)
        self.coef_ = dense(self.coef_)
        return self


@documented
class LinearSVR(RegressorBase, _LinearEstimator):
    """Linear support vector regression, for text, genes and very many rows."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        "loss": one_of("epsilon_insensitive", "squared_epsilon_insensitive"),
    }

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float | None = None,
        dual: bool | str = "auto",
        verbose: bool | int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
    ) -> None:
        store_arguments(self, locals())

    def _train(self, task: Task) -> Any:
        fit = train_linear_regressor(task, float(self.epsilon), self._rule())
        self._finish(fit, fit.weights[0])
        return fit
