"""Textbook computations that the fast code is checked against."""

import numpy as np
from scipy import optimize, sparse
from scipy.spatial.distance import cdist

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, kernels


def dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def kernel_matrix(kernel, X, Z):
    X, Z = dense(X).astype(float), dense(Z).astype(float)
    match kernel:
        case kernels.Linear():
            return X @ Z.T
        case kernels.Polynomial():
            return (kernel.gamma * X @ Z.T + kernel.coef0) ** kernel.degree
        case kernels.RBF():
            return np.exp(-kernel.gamma * cdist(X, Z, "sqeuclidean"))
        case kernels.Laplacian():
            return np.exp(-kernel.gamma * cdist(X, Z, "cityblock"))
        case kernels.Sigmoid():
            return np.tanh(kernel.gamma * X @ Z.T + kernel.coef0)
        case kernels.Sum():
            return kernel_matrix(kernel.left, X, Z) + kernel_matrix(kernel.right, X, Z)
        case kernels.Product():
            return kernel_matrix(kernel.left, X, Z) * kernel_matrix(kernel.right, X, Z)
    return kernel.factor * kernel_matrix(kernel.kernel, X, Z)


def noisy_classes(n_rows, n_features, seed=0, n_classes=2, density=1.0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    X *= random.random(X.shape) < density
    signal = X @ random.normal(size=n_features)
    signal = signal / signal.std() + np.sin(2 * X[:, 0]) / 2 + random.normal(0, 0.3, n_rows)
    return X, np.searchsorted(np.quantile(signal, np.arange(1, n_classes) / n_classes), signal)


def noisy_targets(n_rows, n_features, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_features))
    return X, np.sin(X[:, 0]) + X[:, -1] / 2 + random.normal(0, 0.2, n_rows)


def data_for(model, n_rows, n_features, seed=0):
    make = noisy_targets if isinstance(model, SVR | NuSVR) else noisy_classes
    return make(n_rows, n_features, seed)


def outputs(model, X):
    return getattr(model, "decision_function", model.predict)(X)


def coefficients(model, n_rows):
    beta = np.zeros(n_rows)
    beta[model.support_] = dense(model.dual_coef_)[0]
    return beta


def true_violation(model, X, y, weights=1.0):
    """The KKT violation of a model of one problem, from its public attributes, on every row."""
    beta = coefficients(model, X.shape[0])
    values = kernel_matrix(model.kernel_, X, X[model.support_]) @ beta[model.support_]
    weights = np.broadcast_to(weights, beta.shape)

    def worst(residual, beta, lower, upper):
        can_rise, can_fall = beta < upper - 1e-12 * abs(beta), beta > lower + 1e-12 * abs(beta)
        return residual[can_rise].max(initial=-np.inf) - residual[can_fall].min(initial=np.inf)

    if isinstance(model, OneClassSVM):
        return max(worst(-values, beta, 0, weights) / min(1, beta.sum()), 0)
    if isinstance(model, SVC | NuSVC):
        signs = np.where(y == model.classes_[1], 1.0, -1.0)
        C = model.C if isinstance(model, SVC) else (abs(beta) / weights).max()
        lower, upper = np.minimum(signs * C * weights, 0), np.maximum(signs * C * weights, 0)
        parts, split = [signs - values, beta, lower, upper], signs > 0
    else:
        epsilon, bound = getattr(model, "epsilon", 0), model.C * weights
        parts = [
            np.concatenate([y - values - epsilon, y - values + epsilon]),
            np.concatenate([np.maximum(beta, 0), np.minimum(beta, 0)]),
            np.concatenate([0 * bound, -bound]),
            np.concatenate([bound, 0 * bound]),
        ]
        split = np.arange(2 * len(y)) < len(y)
    groups = [split, ~split] if isinstance(model, NuSVC | NuSVR) else [slice(None)]
    return max(0, *(worst(*(part[group] for part in parts)) for group in groups))


def solve_qp(Q, linear, bounds, equalities, totals):
    """Minimise 1/2 a'Qa + linear'a with 0 <= a <= bounds and equalities @ a = totals."""
    result = optimize.minimize(
        lambda alpha: (alpha @ Q @ alpha / 2 + linear @ alpha, Q @ alpha + linear),
        np.zeros(len(linear)),
        jac=True,
        method="SLSQP",
        bounds=optimize.Bounds(0, bounds),
        constraints=optimize.LinearConstraint(np.array(equalities), totals, totals),
        options={"ftol": 1e-13, "maxiter": 2000},
    )
    return result.x, result.fun


def _linear_parts(model, X, y):
    """Each row's slack is at least 0 and at least every item of `excesses(scores)`."""
    if hasattr(model, "epsilon"):
        return (
            1,
            lambda scores: np.hstack([y[:, None] - scores, scores - y[:, None]]) - model.epsilon,
        )
    is_own = y[:, None] == np.unique(y)
    if model.multi_class == "crammer_singer" and is_own.shape[1] > 2:
        return is_own.shape[1], lambda scores: scores - scores[is_own][:, None] + ~is_own
    signs = np.where(is_own, 1, -1)[:, (is_own.shape[1] == 2) :]
    return signs.shape[1], lambda scores: 1 - signs * scores


def _is_squared(model):
    return model.loss.startswith("squared") and getattr(model, "multi_class", "ovr") == "ovr"


def _is_l1(model):
    return getattr(model, "penalty", "l2") == "l1"


def linear_objective(model, X, y, weights=1.0):
    """The primal objective of a linear estimator, from its public attributes."""
    coef, is_joint = np.atleast_2d(model.coef_), getattr(model, "multi_class", "") != "ovr"
    slacks = np.maximum(_linear_parts(model, X, y)[1](X @ coef.T + model.intercept_), 0)
    slacks = (slacks.max(axis=1, keepdims=True) if is_joint else slacks) ** (1 + _is_squared(model))
    coef = np.append(coef, np.divide(model.intercept_, model.intercept_scaling or np.inf))
    penalty = np.abs(coef).sum() if _is_l1(model) else coef @ coef / 2
    if getattr(model, "multi_class", "") == "crammer_singer" and len(model.classes_) == 2:
        penalty /= 2
    return penalty + model.C * (weights * slacks.sum(axis=1)).sum()


def linear_optimum(model, X, y, weights):
    """The least objective of one problem, over slacks and weights = plus - minus."""
    n_outputs, excesses = _linear_parts(model, X, y)
    X = np.column_stack([X, np.full(len(y), model.fit_intercept * (model.intercept_scaling or 1))])
    prices = np.tile(np.append(np.ones(X.shape[1] - 1), bool(model.intercept_scaling)), n_outputs)

    def objective(point):
        plus, minus, slacks = np.split(point, [len(prices), 2 * len(prices)])
        penalty = plus + minus if _is_l1(model) else (plus**2 + minus**2) / 2
        return prices @ penalty + model.C * weights @ slacks ** (1 + _is_squared(model))

    def room(point):
        plus, minus, slacks = np.split(point, [len(prices), 2 * len(prices)])
        return (slacks[:, None] - excesses(X @ (plus - minus).reshape(n_outputs, -1).T)).ravel()

    return optimize.minimize(
        objective,
        np.ones(2 * len(prices) + len(y)),
        method="SLSQP",
        jac="3-point",
        bounds=optimize.Bounds(0, np.inf),
        constraints={"type": "ineq", "fun": room},
        options={"ftol": 1e-11, "maxiter": 500},
    ).fun
