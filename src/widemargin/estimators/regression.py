"""What all regressors share."""

from typing import Any

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from widemargin.estimators.geometry import Geometry
from widemargin.estimators.lazy import computed, lazy
from widemargin.runtime.arrays import Data, Floats


class RegressorBase(RegressorMixin, Geometry):
    @lazy
    def predict(self, X: Data) -> Floats:
        """The predicted target of each row."""
        return self._raw_values(X)[:, 0]

    def score(self, X: Data, y: Any, sample_weight: Any = None) -> float:
        """R2."""
        y, predictions, sample_weight = computed(y, self.predict(X), sample_weight)
        return r2_score(y, predictions, sample_weight=sample_weight)
