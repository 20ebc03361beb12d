"""What the five kernel estimators share: checking input, and the fitted attributes."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from widemargin.estimators.convergence import warn_unless_converged
from widemargin.estimators.parameters import RULES, Rule, check_parameters
from widemargin.kernels import RBF, Kernel, Laplacian, Linear, Polynomial, Sigmoid
from widemargin.kernels.base import canonical
from widemargin.kernels.external import ExternalKernel, Function, Precomputed
from widemargin.models import Decisions, Expansion, decisions_for
from widemargin.models.decisions import linear_weights
from widemargin.runtime.arrays import Array, Data, count_rows, read_only, take_rows
from widemargin.solvers import Certificate, Limits
from widemargin.training import Fit, Settings

_ARRAY_CHECKS = {"accept_sparse": "csr", "dtype": [np.float64, np.float32], "order": "C"}


def public_sparse(matrix: Any) -> Any:
    """The kind of CSR container that scikit-learn is set to return."""
    wants_array = get_config()["sparse_interface"] == "sparray"
    return (sparse.csr_array if wants_array else sparse.csr_matrix)(matrix, dtype=np.float64)


def _dense(matrix: Any) -> Array:
    return matrix.toarray() if sparse.issparse(matrix) else matrix


class KernelEstimator(BaseEstimator):
    """The public attributes are the whole fitted state: `_assemble` builds the model from them."""

    _rules: ClassVar[Mapping[str, Rule]] = RULES
    n_iter_: Any

    def _store(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's arguments under their own names."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "certificate_")

    def _chosen_kernel(self) -> Kernel:
        if callable(self.kernel):
            return self.kernel if isinstance(self.kernel, Kernel) else Function(self.kernel)
        return {
            "linear": Linear(),
            "poly": Polynomial(self.degree, self.gamma, self.coef0),
            "rbf": RBF(self.gamma),
            "sigmoid": Sigmoid(self.gamma, self.coef0),
            "laplacian": Laplacian(self.gamma),
            "precomputed": Precomputed(),
        }[self.kernel]

    def _checked_X(self, X: Data, kernel: Kernel, reset: bool) -> Data:
        if isinstance(kernel, Function):
            return X.tocsr() if sparse.issparse(X) else X
        if isinstance(kernel, Precomputed) and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported: pass a dense matrix.")
        return canonical(validate_data(self, X, reset=reset, **_ARRAY_CHECKS))

    def _begin(self, X: Data, y: Any) -> tuple[Data, Settings]:
        """Forget any earlier fit, and check the parameters and X."""
        check_parameters(self, self._rules)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        if y is None and self.__sklearn_tags__().target_tags.required:
            raise ValueError(
                f"This {type(self).__name__} estimator requires y to be passed, but the target y "
                "is None."
            )
        kernel = self._chosen_kernel()
        X = self._checked_X(X, kernel, reset=True)
        if isinstance(kernel, Precomputed) and X.shape[0] != X.shape[1]:
            raise ValueError(
                "Precomputed matrix must be a square matrix. Input is a "
                f"{X.shape[0]}x{X.shape[1]} matrix."
            )
        check_consistent_length(X, y if y is None else np.asarray(y))
        limits = Limits(float(self.tol), int(self.max_iter))
        verbose = bool(self.verbose)
        return X, Settings(kernel, limits, self.cache_size, self.n_jobs, self.max_time, verbose)

    def _finish(self, X: Data, fit: Fit, dual_coef: Array) -> None:
        self.kernel_ = fit.kernel
        self.shape_fit_ = X.shape if hasattr(X, "shape") else (len(X),)
        self.support_ = fit.support.astype(np.int32)
        self.dual_coef_, self.intercept_ = dual_coef, fit.intercepts
        if isinstance(fit.kernel, ExternalKernel):
            self.support_vectors_ = np.empty((0, 0))
        elif sparse.issparse(X):
            self.support_vectors_ = public_sparse(X[fit.support])
            self.dual_coef_ = public_sparse(dual_coef)
        else:
            self.support_vectors_ = X[fit.support].astype(np.float64, copy=False)
        self.certificate_ = Certificate.combine(fit.certificates)
        self.fit_status_ = int(not self.certificate_.converged)
        self._assemble(take_rows(X, fit.support) if isinstance(fit.kernel, Function) else None)
        warn_unless_converged(self, self.certificate_)

    def _finish_one(self, X: Data, fit: Fit) -> None:
        """For a model of one problem."""
        self.n_support_ = np.array([len(fit.support)], np.int32)
        self.n_iter_ = fit.certificates[0].iterations
        self._finish(X, fit, fit.coefficients.toarray())

    def _coefficients(self) -> Any:
        """`dual_coef_` as a CSC matrix with a row for each decision function."""
        return sparse.csc_array(_dense(self.dual_coef_))

    def _assemble(self, function_input: Data = None) -> None:
        vectors = self.support_vectors_ if function_input is None else function_input
        rows = np.arange(count_rows(vectors))
        if isinstance(self.kernel_, Precomputed):
            rows = self.support_.astype(np.intp)
        expansion = Expansion(self.kernel_, vectors, rows, self._coefficients(), self.intercept_)
        self._decisions: Decisions = decisions_for(expansion)

    def _restore(self) -> None:
        """Assemble attributes that came from a file. The compiled loops trust their shapes."""
        check_parameters(self, self._rules)
        n_functions, n_vectors = self._coefficients().shape
        if isinstance(self.kernel_, Precomputed):
            fits = all(0 <= row < self.n_features_in_ for row in self.support_)
        else:
            self.support_vectors_ = vectors = canonical(self.support_vectors_)
            fits = vectors.shape == (n_vectors, self.n_features_in_) and vectors.dtype == float
        if not (fits and len(self.support_) == n_vectors and len(self.intercept_) == n_functions):
            raise ValueError("its arrays do not fit together")
        self._assemble()

    def _checked_query(self, X: Data) -> Data:
        check_is_fitted(self)
        return self._checked_X(X, self.kernel_, reset=False)

    def _decision_values(self, X: Data) -> Array:
        X = self._checked_query(X)
        return self._decisions(X, self.n_jobs)

    @property
    def coef_(self) -> Any:
        """Under a linear kernel: the features' weights, with a row for each decision function."""
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = linear_weights(self.support_vectors_, self._coefficients())
        if not sparse.issparse(weights):
            return read_only(weights)
        weights = public_sparse(weights)
        weights.data.flags.writeable = False
        return weights
