"""What every estimator shares: checking its parameters and input, and its settings for a fit."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from widemargin.estimators.parameters import RULES, Rule, check_parameters
from widemargin.kernels.base import canonical
from widemargin.runtime.arrays import Array, Data
from widemargin.solvers import Limits
from widemargin.training import Settings

_ARRAY_CHECKS = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C"}


def public_sparse(matrix: Any) -> Any:
    """The kind of CSR container that scikit-learn is set to return."""
    wants_array = get_config()["sparse_interface"] == "sparray"
    return (sparse.csr_array if wants_array else sparse.csr_matrix)(matrix, dtype=np.float64)


def dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


class Estimator(BaseEstimator):
    """The public attributes are the whole fitted state."""

    _rules: ClassVar[Mapping[str, Rule]] = RULES
    _sorts_features: ClassVar[bool] = True
    n_iter_: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments under their own names."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def _checked_X(self, X: Data, reset: bool) -> Data:
        return canonical(validate_data(self, X, reset=reset, **_ARRAY_CHECKS), self._sorts_features)

    def _checked_query(self, X: Data) -> Data:
        check_is_fitted(self)
        return self._checked_X(X, reset=False)

    def _begin(self, X: Data, y: Any) -> Data:
        """Forget any earlier fit, and check the parameters and X."""
        check_parameters(self, self._rules)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise ValueError(
                f"This {type(self).__name__} estimator requires y to be passed, but the target y "
                "is None."
            )
        X = self._checked_X(X, reset=True)
        check_consistent_length(X, y if y is None else np.asarray(y))
        return X

    def _settings(self) -> Settings:
        limits = Limits(float(self.tol), int(self.max_iter))
        return Settings(limits, self.n_jobs, self.max_time, bool(self.verbose))
