"""The solver's answers against SciPy's, and its certificates against every row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import (
    coefficients,
    data_for,
    kernel_matrix,
    noisy_classes,
    noisy_targets,
    solve_qp,
    true_violation,
)
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, kernels

SEEDS = range(3)
FIVE = [SVC(C=5), NuSVC(nu=0.4), SVR(C=3), NuSVR(C=3, nu=0.4), OneClassSVM(nu=0.2)]


def small_problem(make, seed):
    X, y = make(30, 3, seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, 30)
    return X, y, weights, kernel_matrix(kernels.RBF(0.7), X, X)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("C", [0.1, 10, np.inf])
def test_svc_solves_its_qp(seed, C):
    X, y, weights, K = small_problem(noisy_classes, seed)
    signs = 2.0 * y - 1
    alpha, objective = solve_qp(K * np.outer(signs, signs), -np.ones(30), C * weights, [signs], 0)
    model = SVC(C=C, gamma=0.7).fit(X, y, weights)
    assert_allclose(coefficients(model, 30), alpha * signs, atol=1e-4 * alpha.max())
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_nu_svc_solves_its_qp(seed):
    X, y, weights, K = small_problem(noisy_classes, seed)
    signs, total = 2.0 * y - 1, 0.5 * weights.sum()
    Q = K * np.outer(signs, signs)
    alpha, _ = solve_qp(Q, np.zeros(30), weights, [signs, np.ones(30)], [0, total])
    beta = coefficients(NuSVC(gamma=0.7).fit(X, y, weights), 30)
    assert_allclose(beta * total / abs(beta).sum(), alpha * signs, atol=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("model", [SVR(C=2, gamma=0.7), NuSVR(C=2, nu=0.3, gamma=0.7)])
def test_regressors_solve_their_qp(seed, model):
    X, y, weights, K = small_problem(noisy_targets, seed)
    signs, bounds = np.repeat([1.0, -1.0], 30), np.tile(2 * weights, 2)
    Q, linear = np.tile(K, (2, 2)) * np.outer(signs, signs), -signs * np.tile(y, 2)
    if isinstance(model, SVR):
        alpha, objective = solve_qp(Q, linear + 0.1, bounds, [signs], 0)
    else:
        totals = [0, 0.3 * 2 * weights.sum()]
        alpha, objective = solve_qp(Q, linear, bounds, [signs, np.ones(60)], totals)
    model = clone(model).fit(X, y, weights)
    assert_allclose(coefficients(model, 30), alpha[:30] - alpha[30:], atol=1e-4)
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-7)


@pytest.mark.parametrize("seed", SEEDS)
def test_one_class_solves_its_qp(seed):
    X, _, weights, K = small_problem(noisy_classes, seed)
    alpha, objective = solve_qp(K, np.zeros(30), weights, [np.ones(30)], 0.3 * weights.sum())
    model = OneClassSVM(nu=0.3, gamma=0.7).fit(X, sample_weight=weights)
    assert_allclose(coefficients(model, 30), alpha, atol=1e-4)
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-7)


def assert_certified(model, X, y, weights=1.0):
    violation = true_violation(model, X, y, weights)
    assert violation <= model.tol
    assert model.certificate_.converged
    assert model.certificate_.violation == pytest.approx(violation, abs=1e-11 + model.tol * 1e-4)


@pytest.mark.parametrize("tol", [1e-2, 1e-3, 1e-6, 1e-10])
@pytest.mark.parametrize("model", FIVE)
def test_the_violation_is_true_on_every_row(model, tol):
    X, y = data_for(model, 2500, 5)
    weights = np.random.default_rng(1).uniform(0.2, 2, len(y))
    assert_certified(clone(model).set_params(tol=tol).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize("seed", range(24))
def test_random_settings_are_certified(seed):
    random = np.random.default_rng(seed)
    choices = ["linear", "poly", "rbf", "laplacian", kernels.RBF() * kernels.Polynomial(2, coef0=1)]
    kernel = [*choices, kernels.Laplacian() + 0.1 * kernels.Linear()][seed % 6]
    n_features, density = [(3, 1), (40, 1), (300, 1), (200, 0.05)][seed // 6]
    X, y = noisy_classes(int(random.integers(200, 1800)), n_features, seed, density=density)
    X = np.concatenate([X, X[:50]]).astype(random.choice(["f4", "f8"]))
    y = np.concatenate([y, y[:25], 1 - y[25:50]])
    model = SVC(kernel=kernel, C=10 ** random.uniform(-1, 2))
    assert_certified(model.fit(sparse.csr_array(X) if seed % 2 else X, y), X, y)


def test_a_c_too_large_for_float32_is_certified():
    X, y = noisy_classes(3000, 4)
    assert_certified(SVC(C=1e4, gamma=0.02).fit(X, y), X, y)


def test_raw_breast_cancer_needs_few_steps():
    X, y = load_breast_cancer(return_X_y=True)
    model = SVC(kernel="linear").fit(X, y)
    assert true_violation(model, X, y) <= 1e-3
    assert model.n_iter_[0] < 300_000  # SMO alone takes millions


@pytest.mark.parametrize("model", [SVC(C=np.inf), NuSVC(nu=0.1)])
def test_shrinking_does_not_zigzag_on_a_stiff_problem(model):
    random = np.random.default_rng(0)
    X = random.normal(size=(2000, 5))
    y = X[:, 0] + 0.7 * random.normal(size=2000) > 0
    assert clone(model).set_params(max_iter=4_000_000).fit(X, y).certificate_.converged


def test_the_gap_is_primal_less_dual():
    X, y = noisy_classes(1500, 4)
    model = SVC(C=3, tol=0.05).fit(X, y)
    beta, K = coefficients(model, len(y)), kernel_matrix(model.kernel_, X, X)
    slack = np.maximum(0, 1 - (2 * y - 1) * model.decision_function(X))
    primal, dual = beta @ K @ beta / 2 + 3 * slack.sum(), abs(beta).sum() - beta @ K @ beta / 2
    assert model.certificate_.objective == pytest.approx(-dual, rel=1e-6)
    assert model.certificate_.duality_gap == pytest.approx(primal - dual, rel=1e-3)


@pytest.mark.parametrize("n_rows", [50, 600])
def test_a_tol_beyond_float64_ends_with_a_warning(n_rows):
    with pytest.warns(ConvergenceWarning, match="Raise tol"):
        model = SVC(tol=1e-20).fit(*noisy_classes(n_rows, 4))
    assert model.certificate_.reason == "precision"
    assert model.certificate_.violation < 1e-12


@pytest.mark.parametrize("n_rows", [40, 20_000])
def test_a_narrow_hard_margin_is_found(n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    model = SVC(kernel="linear", C=np.inf).fit(X, X[:, 0] > 0)
    margins = np.sign(X[:, 0]) * model.decision_function(X)
    assert margins.min() == pytest.approx(1, abs=1e-3)
    assert_allclose(margins[model.support_], 1, atol=1e-3)


def test_the_hard_margin_of_two_points():
    model = SVC(kernel="linear", C=np.inf).fit([[0], [1e-3], [5]], ["a", "b", "b"])
    assert_allclose(model.coef_, [[2000]])
    assert_allclose(model.intercept_, [-1])


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_overlapping_classes_are_not_separable(kernel):
    with pytest.raises(ValueError, match="classes 0 and 1 are not separable"):
        SVC(kernel=kernel, C=np.inf).fit(*noisy_classes(1500, 2))


def test_one_point_in_both_classes_is_not_separable():
    with pytest.raises(ValueError, match="not separable"):
        SVC(C=np.inf).fit([[0], [1], [1], [3]], [0, 0, 1, 1])


def test_a_nu_that_leaves_no_margin_says_so():
    X, y = noisy_classes(600, 2)
    with pytest.warns(ConvergenceWarning, match="Raise nu"):
        model = NuSVC(kernel="linear", nu=0.02).fit(X, y)
    assert np.isfinite(model.decision_function(X)).all()
