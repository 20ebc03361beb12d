"""What every estimator shares: checking its parameters and input, and running a fit."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from widemargin.estimators.convergence import warn_unless_converged
from widemargin.estimators.lazy import computed, is_lazy
from widemargin.estimators.parameters import RULES, Rule, check_parameters
from widemargin.estimators.plain import is_plain
from widemargin.estimators.weights import quantities, sample_weights
from widemargin.kernels.base import ARRAY_CHECKS, canonical
from widemargin.runtime.arrays import Array, Data, Indices, count_rows
from widemargin.runtime.partitions import Partitions
from widemargin.runtime.run import Run
from widemargin.solvers import Limits
from widemargin.training import Examples, Task, TrainingSet
from widemargin.training.streaming import Census, Problem, Stream

_TINY_ROWS, _TINY_VALUES = 500, 50_000


def public_sparse(matrix: Any) -> Any:
    """The kind of CSR container that scikit-learn is set to return."""
    wants_array = get_config()["sparse_interface"] == "sparray"
    return (sparse.csr_array if wants_array else sparse.csr_matrix)(matrix, dtype=np.float64)


def row_numbers(rows: Indices) -> Array:
    """In 32 bits, as scikit-learn has them, if they fit."""
    return rows.astype(np.int32 if rows.max(initial=0) < 2**31 else np.int64)


class Estimator(BaseEstimator):
    """The public attributes are the whole fitted state."""

    _rules: ClassVar[Mapping[str, Rule]] = RULES
    n_iter_: Any

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "intercept_")

    def _validated(self, X: Data, reset: bool) -> Data:
        if is_plain(X, 2) and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = X.shape[1]
            if X.shape[1] == getattr(self, "n_features_in_", None):
                return X if sparse.issparse(X) else np.asarray(X)
        return validate_data(self, X, reset=reset, **ARRAY_CHECKS)

    def _checked_X(self, X: Data, reset: bool) -> Data:
        return canonical(self._validated(X, reset))

    def _checked_query(self, X: Data) -> Data:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._checked_X(X, reset=False)

    def _targets(self, y: Any) -> tuple[Array, Array | None]:
        """The checked targets or class numbers, and the classes."""
        return quantities(y), None

    def _forget(self, y: Any) -> None:
        """Drop any earlier fit, and check the parameters."""
        check_parameters(self, self._rules)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise ValueError(
                f"This {type(self).__name__} estimator requires y to be passed, but the target y "
                "is None."
            )

    def _training_set(self, X: Data, y: Any, sample_weight: Any) -> TrainingSet:
        self._forget(y)
        X = self._checked_X(X, reset=True)
        y = np.zeros(count_rows(X)) if y is None else y
        if getattr(y, "shape", ())[:1] != (count_rows(X),):
            check_consistent_length(X, np.asarray(y))
        y, classes = self._targets(y)
        return TrainingSet(Examples(X, y, sample_weights(sample_weight, len(y))), classes)

    def _train(self, task: Task) -> Any:
        """Set the fitted attributes, and return what a later task can start from."""
        raise NotImplementedError

    def _takes(self) -> str:
        """The kind of input, as in `Kernel.takes`."""
        return "vectors"

    def _calls_users_code(self) -> bool:
        """If so, it runs on one thread."""
        return self._takes() == "anything"

    def _limits(self) -> Limits:
        return Limits(float(self.tol), int(self.max_iter))

    def fit(self, X: Data, y: Any, sample_weight: Any = None) -> Self:
        """Train on the rows of X. A whole-number weight acts as that many copies of its row."""
        if not is_lazy(X):
            return self._fit(self._training_set(X, *computed(y, sample_weight)))
        import_module("widemargin.estimators.distributed").fit_on_partitions(
            self, X, y, sample_weight
        )
        warn_unless_converged(self)
        return self

    def _problems(self) -> list[Problem]:
        """For a fit that visits partitions."""
        return [Problem(None, np.array([float(self.C)]))]

    def _stream(self, rows: Partitions, census: Census, run: Run) -> Stream:
        epsilon = float(getattr(self, "epsilon", 0))
        return Stream(rows, census, self._problems(), epsilon, self._limits(), run)

    def _is_tiny(self, X: Data) -> bool:
        """Whether threads would only wait for each other."""
        return count_rows(X) <= _TINY_ROWS and X.size <= _TINY_VALUES

    def _fit(self, data: TrainingSet) -> Self:
        start = self.__dict__.pop("_warm", None)
        is_serial = self._calls_users_code() or self._is_tiny(data.examples.X)
        with Run(1 if is_serial else self.n_jobs, self.max_time, bool(self.verbose)) as run:
            task = Task(
                data, data.examples.weights, run, self._limits(), start if self.warm_start else None
            )
            warm = self._train(task)
        if self.warm_start:
            self._warm = warm
        warn_unless_converged(self)
        return self
