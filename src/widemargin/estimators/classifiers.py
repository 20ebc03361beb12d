"""`SVC` and `NuSVC`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from widemargin.estimators.base import KernelEstimator
from widemargin.estimators.classification import ClassifierBase
from widemargin.estimators.documentation import documented
from widemargin.estimators.lazy import lazy
from widemargin.estimators.parameters import RULES, Rule, number, store_arguments
from widemargin.models import Classifier
from widemargin.models.pairs import by_vector, packed
from widemargin.runtime.arrays import Data, Floats, Indices
from widemargin.training import ClassRule, Fit, GramUse, Task, train_classifier
from widemargin.training.streaming import Problem, duel_problem


class _KernelClassifier(ClassifierBase, KernelEstimator):
    def _softened(self, rule: ClassRule) -> ClassRule:
        """The rule with this estimator's C or nu."""
        raise NotImplementedError

    def _rule(self) -> ClassRule:
        one_vs_rest = self.multi_class == "ovr"
        if one_vs_rest and self.decision_function_shape == "ovo":
            raise ValueError('decision_function_shape="ovo" needs multi_class="ovo".')
        return self._softened(
            ClassRule(self.classes_, self.class_weight_, one_vs_rest, self._calibrates)
        )

    def _problems(self) -> list[Problem]:
        costs = np.where(self.class_weight_, float(self.C), 0) * self.class_weight_
        return [duel_problem(duel, costs) for duel in self._rule().duels()]

    def _train(self, task: Task) -> Any:
        self._weigh_classes(task)
        return super()._train(task)

    def _train_exactly(self, task: Task, use: GramUse) -> Fit:
        y, classes, one_vs_rest = task.examples.y, self.classes_, self.multi_class == "ovr"
        fit = train_classifier(task, self._rule(), self._chosen_kernel(), use)
        self._keep_sigmoids(fit.sigmoids)
        self.n_support_ = np.bincount(y[fit.support], minlength=len(classes)).astype(np.int32)
        iterations = [certificate.iterations for certificate in fit.certificates]
        self.n_iter_ = np.minimum(iterations, np.iinfo(np.int32).max).astype(np.int32)
        dual_coef = (
            fit.coefficients.dense()
            if one_vs_rest or len(classes) == 2
            else packed(fit.coefficients, self.n_support_)
        )
        return self._finish(task, fit, dual_coef)

    @property
    def _is_one_vs_rest(self) -> bool:
        if hasattr(self, "n_landmarks_"):
            return self.multi_class_ == "ovr"
        return self.dual_coef_.shape[0] == len(self.classes_)

    def _coefficients(self) -> Any:
        if self._is_one_vs_rest or hasattr(self, "n_landmarks_"):
            return super()._coefficients()
        return by_vector(self.dual_coef_, self.n_support_)

    @property
    def _classifier(self) -> Classifier:
        order = getattr(self, "class_order_", None)  # of a model from LIBSVM
        counts = (
            self.n_rows_ * self.class_weight_ if hasattr(self, "n_landmarks_") else self.n_support_
        )
        return Classifier(self._decisions, self._is_one_vs_rest, counts > 0, order)

    @lazy
    def decision_function(self, X: Data) -> Floats:
        """For two classes, one value for each row, which is positive for `classes_[1]`.

        For more, a column for each class or, with `decision_function_shape="ovo"`, each pair.
        """
        X = self._checked_query(X)
        if len(self.classes_) == 2:
            return self._decisions(X, self.n_jobs)[:, 0]
        if self.decision_function_shape == "ovo" and not self._is_one_vs_rest:
            return self._decisions(X, self.n_jobs)
        return self._classifier.scores(X, self.n_jobs)

    def xi_alpha_estimate(self) -> Any:
        """The share of rows with 2 alpha R^2 + slack >= 1, which bounds the leave-one-out error.

        R^2 is the range of the kernel's values. See Joachims, "Estimating the generalization
        performance of an SVM efficiently" (2000).
        """
        return self._xi_alpha()

    def _winners(self, X: Data) -> Indices:
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        X = self._checked_query(X)
        if not self.break_ties:
            return self._classifier.predict(X, self.n_jobs)
        return self._classifier.scores(X, self.n_jobs).argmax(axis=1)


@documented
class SVC(_KernelClassifier):
    """Support vector classification. `C=np.inf` is the hard margin."""

    _rules: ClassVar[Mapping[str, Rule]] = {
        **RULES,
        "C": number("a number above 0, with np.inf for a hard margin", lambda value: value > 0),
    }

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multi_class: str = "ovo",
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        n_landmarks: int | None = None,
        device: str = "cpu",
    ) -> None:
        store_arguments(self, locals())

    def _softened(self, rule: ClassRule) -> ClassRule:
        return replace(rule, C=float(self.C))


@documented
class NuSVC(_KernelClassifier):
    """Support vector classification, in which `nu` sets the share of support vectors."""

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float | str = "auto",
        class_weight: Any = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        multi_class: str = "ovo",
        n_jobs: int | None = None,
        max_time: float | None = None,
        warm_start: bool = False,
        device: str = "cpu",
    ) -> None:
        store_arguments(self, locals())

    def _softened(self, rule: ClassRule) -> ClassRule:
        return replace(rule, nu=float(self.nu))
