"""What all classifiers share: their labels, and probabilities."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if

from widemargin.estimators.common import Estimator
from widemargin.estimators.lazy import computed, lazy
from widemargin.estimators.weights import class_numbers, class_weights
from widemargin.models import Calibrated, Classifier
from widemargin.runtime.arrays import Array, Data, Floats, Indices
from widemargin.training import Sigmoid, Task
from widemargin.training.examples import check_two_classes


def _has_probabilities(estimator: Any) -> bool:
    if not estimator._calibrates:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class ClassifierBase(ClassifierMixin, Estimator):
    def _targets(self, y: Any) -> tuple[Array, Array | None]:
        classes, numbers = class_numbers(y)
        return numbers, classes

    def _weigh_classes(self, task: Task) -> None:
        assert task.data.classes is not None
        self.classes_ = task.data.classes
        y = task.data.examples.y
        self.class_weight_ = class_weights(self.class_weight, self.classes_, y, task.weights)
        check_two_classes(np.bincount(y, task.weights, len(self.classes_)) * self.class_weight_)

    @property
    def _calibrates(self) -> bool:
        """scikit-learn's `get_params` gives "deprecated" for its default."""
        return self.probability not in (False, "deprecated")

    @property
    def _offset_sign(self) -> int:
        """`probA_` and `probB_` follow LIBSVM, whose binary decision has the other sign."""
        return 1 if len(self.classes_) == 2 else -1

    def _keep_sigmoids(self, sigmoids: list[Sigmoid]) -> None:
        slopes, offsets = np.reshape(sigmoids, (-1, 2)).T
        self.probA_, self.probB_ = -slopes, self._offset_sign * offsets

    @property
    def _classifier(self) -> Classifier:
        raise NotImplementedError

    def _winners(self, X: Data) -> Indices:
        """The class numbers that the raw decision values pick."""
        raise NotImplementedError

    @property
    def _is_calibrated(self) -> bool:
        return self._calibrates and len(getattr(self, "probA_", ())) > 0

    @property
    def _calibrated(self) -> Calibrated:
        return Calibrated(self._classifier, -self.probA_, self._offset_sign * self.probB_)

    @available_if(_has_probabilities)
    @lazy
    def predict_proba(self, X: Data) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        X = self._checked_query(X)
        if not self._is_calibrated:
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False"
            )
        return self._calibrated(X, self.n_jobs)

    @available_if(_has_probabilities)
    @lazy
    def predict_log_proba(self, X: Data) -> Floats:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @lazy
    def predict(self, X: Data) -> Array:
        """The class of each row. With `probability=True`, it is the most probable one."""
        winners = self.predict_proba(X).argmax(axis=1) if self._is_calibrated else self._winners(X)
        return self.classes_[winners]

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """The accuracy."""
        y, predictions, sample_weight = computed(y, self.predict(X), sample_weight)
        return accuracy_score(y, predictions, sample_weight=sample_weight)
