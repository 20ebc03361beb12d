"""What the five kernel estimators share: their kernel, and the fitted attributes."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from widemargin.estimators.common import public_sparse, row_numbers
from widemargin.estimators.geometry import KernelGeometry
from widemargin.estimators.landmarks import fit_on_landmarks
from widemargin.estimators.parameters import check_parameters
from widemargin.kernels import RBF, Kernel, Laplacian, Linear, Polynomial, Sigmoid
from widemargin.kernels.base import canonical, checked_strings
from widemargin.kernels.external import ExternalKernel, Function, Precomputed
from widemargin.kernels.storage import onto_features
from widemargin.models import Decisions, Expansion, Hyperplanes, decisions_for
from widemargin.models.decisions import linear_weights
from widemargin.models.pairs import by_vector
from widemargin.runtime.arrays import Array, Data, Indices, count_rows, read_only, take_rows
from widemargin.runtime.device import CPU, torch_device
from widemargin.runtime.partitions import LocalPartitions
from widemargin.solvers import Certificate
from widemargin.training import Fit, GramUse, Task
from widemargin.training.landmarks import LandmarkFit
from widemargin.training.streaming import Census

_MANY_ROWS = 20_000


class KernelEstimator(KernelGeometry):
    """`_assemble` builds the model from the public attributes."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = self.kernel != "precomputed"
        return tags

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

    def _checked_X(self, X: Data, reset: bool) -> Data:
        kernel = getattr(self, "kernel_", None) or self._chosen_kernel()
        if kernel.takes == "strings":
            return checked_strings(X)
        if isinstance(kernel, Function):
            return X.tocsr() if sparse.issparse(X) else X
        if isinstance(kernel, Precomputed) and sparse.issparse(X):
            raise TypeError("Sparse precomputed kernels are not supported: pass a dense matrix.")
        X = super()._checked_X(X, reset)
        if not hasattr(self, "n_features_in_"):
            return self._of_any_width(X)
        if reset and isinstance(kernel, Precomputed) and X.shape[0] != X.shape[1]:
            raise ValueError(
                "Precomputed matrix must be a square matrix. Input is a "
                f"{X.shape[0]}x{X.shape[1]} matrix."
            )
        return X

    def _of_any_width(self, X: Data) -> Data:
        """LIBSVM's models do not say how many features there are."""
        if not isinstance(self.kernel_, Precomputed):
            return onto_features(X, self.support_vectors_.shape[1] - 1)
        if X.shape[1] < (n_needed := int(self.support_.max(initial=-1)) + 1):
            raise ValueError(f"Each row needs {n_needed} kernel values, but has {X.shape[1]}.")
        return X

    def _takes(self) -> str:
        if callable(self.kernel):
            return self._chosen_kernel().takes
        return Precomputed.takes if self.kernel == "precomputed" else Kernel.takes

    def _forget(self, y: Any) -> None:
        super()._forget(y)
        if self.device != CPU:
            torch_device(self.device)

    def _checked_query(self, X: Data) -> Data:
        X = super()._checked_query(X)
        if self._expansion.device != self.device and self._takes() == "vectors":
            self._assemble()
        return X

    def _needs_landmarks(self, n_rows: int) -> bool:
        """The exact solver is the faster in the span of all rows, and under a linear kernel."""
        is_many = n_rows > (getattr(self, "n_landmarks", None) or n_rows)
        return is_many and not isinstance(self._chosen_kernel(), Linear)

    def _train_exactly(self, task: Task, use: GramUse) -> Fit:
        raise NotImplementedError

    def _train(self, task: Task) -> Any:
        X, y, classes = task.examples.X, task.examples.y, task.data.classes
        self.shape_fit_, is_live = X.shape if hasattr(X, "shape") else (len(X),), task.weights > 0
        self.n_rows_ = (
            is_live.sum(keepdims=True)
            if classes is None
            else np.bincount(y[is_live], minlength=len(classes))
        )
        if not self._needs_landmarks(int(self.n_rows_.sum())):
            if getattr(self, "n_landmarks", 0) is None and len(y) > _MANY_ROWS:
                task.run.advice = "n_landmarks=1000 (--landmarks) approximates it far faster"
            return self._train_exactly(task, GramUse(self.cache_size, device=self.device)).warm
        totals: Array = (
            np.bincount(y, task.weights, len(classes))
            if classes is not None
            else task.weights.sum(keepdims=True)
        )

        rows = LocalPartitions(X, y, task.weights, task.run)
        stream = self._stream(rows, Census(self.n_rows_, totals), task.run)
        fit_on_landmarks(self, stream, task.data.folds)
        return None

    def _keep(
        self, fit: Fit | LandmarkFit, support: Indices, vectors: Data, dual_coef: Array
    ) -> None:
        self.kernel_, self.dual_coef_, self.intercept_ = fit.kernel, dual_coef, fit.intercepts
        self.support_ = row_numbers(support)
        if isinstance(fit.kernel, ExternalKernel):
            self.support_vectors_ = np.empty((0, 0))
        elif sparse.issparse(vectors):
            self.support_vectors_, self.dual_coef_ = (
                public_sparse(vectors),
                public_sparse(dual_coef),
            )
        else:
            self.support_vectors_ = vectors.astype(
                np.float64 if vectors.ndim > 1 else object, copy=False
            )
        self.certificate_ = Certificate.combine(fit.certificates)
        self.fit_status_ = int(not self.certificate_.converged)
        self._assemble(vectors if isinstance(fit.kernel, Function) else None)

    def _finish(self, task: Task, fit: Fit, dual_coef: Array) -> Fit:
        is_precomputed = isinstance(fit.kernel, Precomputed)
        if is_precomputed and fit.kernel.is_positive_definite:
            self.squared_norms_ = np.array([each.squared_norm for each in fit.warm.solutions])
        if fit.weights is not None:
            self.primal_coef_ = fit.weights
        vectors = None if is_precomputed else take_rows(task.examples.X, fit.support)
        self._keep(fit, fit.support, vectors, dual_coef)
        return fit

    def _finish_one(self, task: Task, fit: Fit) -> Fit:
        """For a model of one problem."""
        self.n_support_ = np.array([len(fit.support)], np.int32)
        self.n_iter_ = fit.certificates[0].iterations
        return self._finish(task, fit, fit.coefficients.dense())

    def _coefficients(self) -> Any:
        """`dual_coef_` as a CSC matrix with a row for each decision function."""
        return by_vector(self.dual_coef_)

    def _assemble(self, function_input: Data = None) -> None:
        vectors = self.support_vectors_ if function_input is None else function_input
        rows = np.arange(count_rows(vectors))
        if isinstance(self.kernel_, Precomputed):
            rows = self.support_.astype(np.intp)
        self.__dict__.pop("_norms", None)
        self._expansion = expansion = Expansion(
            self.kernel_, vectors, rows, self._coefficients(), self.intercept_, self.device
        )
        self._decisions: Decisions = (
            Hyperplanes(self.primal_coef_, self.intercept_)
            if hasattr(self, "primal_coef_")
            else decisions_for(expansion)
        )

    def _restore(self) -> None:
        """Assemble attributes that came from a file. The compiled loops trust their shapes."""
        check_parameters(self, self._rules)
        n_functions, n_vectors = self._coefficients().shape
        n_features = getattr(self, "n_features_in_", None)
        if isinstance(self.kernel_, Precomputed):
            fits = all(0 <= row < (n_features or np.inf) for row in self.support_)
        elif self.kernel_.takes == "strings":
            fits = len(checked_strings(["", *self.support_vectors_])) == 1 + n_vectors
        else:
            self.support_vectors_ = vectors = canonical(self.support_vectors_)
            fits = (
                vectors.shape == (n_vectors, n_features or vectors.shape[1])
                and vectors.dtype == float
            )
        if not (fits and len(self.support_) == n_vectors and len(self.intercept_) == n_functions):
            raise ValueError("its arrays do not fit together")
        self._assemble()

    @property
    def coef_(self) -> Any:
        """Under a linear kernel: the features' weights, with a row for each decision function."""
        if not isinstance(self.kernel_, Linear):
            raise AttributeError("coef_ is only available when using a linear kernel")
        weights = getattr(self, "primal_coef_", None)
        if weights is None:
            weights = linear_weights(self.support_vectors_, self._coefficients())
        if not sparse.issparse(self.support_vectors_):
            return read_only(weights)
        weights = public_sparse(weights)
        weights.data.flags.writeable = False
        return weights
