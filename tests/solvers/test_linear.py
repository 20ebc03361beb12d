"""The linear solvers reach the optimum, and their certificates are true."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    linear_objective,
    linear_optimum,
    noisy_classes,
    noisy_targets,
    outputs,
    true_violation,
)
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_wine
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVR, load, save
from widemargin.gram.factored import FactoredGram
from widemargin.solvers import linear
from widemargin.solvers.linear import course, dual, hessian, lasso

KINDS = {
    "squared hinge": LinearSVC(),
    "hinge": LinearSVC(loss="hinge"),
    "l1": LinearSVC(penalty="l1"),
    "crammer-singer": LinearSVC(multi_class="crammer_singer"),
    "absolute": LinearSVR(),
    "tube": LinearSVR(epsilon=0.3),
    "squared tube": LinearSVR(epsilon=0.3, loss="squared_epsilon_insensitive"),
}
INTERCEPTS = {"free": {}, "penalised": {"intercept_scaling": 2.0}, "none": {"fit_intercept": False}}
every_kind = pytest.mark.parametrize("model", KINDS.values(), ids=KINDS)


def data_for(model, n_rows, n_features, seed=0):
    if isinstance(model, LinearSVR):
        X, y = noisy_targets(n_rows, n_features, seed)
    else:
        X, y = noisy_classes(n_rows, n_features, seed, 2 + (model.multi_class != "ovr"))
    return X + 0.5, y


@pytest.fixture(params=["cholesky", "coordinates", "conjugate gradients"])
def method(request, monkeypatch):
    """Small problems would all take the first."""
    monkeypatch.setattr(course, "_POLISHED_VALUES", 0)
    if request.param != "cholesky":
        monkeypatch.setattr(hessian, "factoring_ns", lambda _: np.inf)
        monkeypatch.setattr(dual, "_PATIENCE", np.inf if request.param == "coordinates" else 0)
    if request.param == "conjugate gradients":
        monkeypatch.setattr(linear, "descend_dual", lambda _: 1.0)


@every_kind
@pytest.mark.parametrize("intercept", INTERCEPTS.values(), ids=INTERCEPTS)
@pytest.mark.usefixtures("method")
def test_the_optimum_is_scipys_and_the_gap_brackets_it(model, intercept):
    X, y = data_for(model, 30, 3)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    model = clone(model).set_params(C=0.7, max_iter=-1, **intercept)
    optimum = linear_optimum(model, X, y, weights)
    for tol in (0.1, 1e-3, 1e-7):
        certificate = model.set_params(tol=tol).fit(X, y, weights).certificate_
        assert certificate.objective == pytest.approx(linear_objective(model, X, y, weights))
        assert -1e-7 <= certificate.objective - optimum <= certificate.duality_gap + 1e-7
        assert certificate.duality_gap <= tol * certificate.objective


@every_kind
@pytest.mark.parametrize("shape", [(9000, 6), (150, 500)], ids=["tall", "wide"])
def test_neither_threads_nor_storage_change_the_model(model, shape):
    X, y = data_for(model, *shape)
    X = X.astype(np.float32)
    one, three = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.coef_, three.coef_)
    assert one.certificate_ == three.certificate_
    for data in (X.astype(float), sparse.csr_array(X)):
        other = clone(model).fit(data, y)
        assert other.certificate_.objective == pytest.approx(one.certificate_.objective, rel=1e-4)
        assert other.certificate_.objective == pytest.approx(linear_objective(other, X, y))


@pytest.mark.parametrize("model", [KINDS["squared hinge"], KINDS["hinge"]])
def test_threads_do_not_change_sums_over_many_tiles(model):
    X, y = noisy_classes(60_000, 40)
    one, three = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_array_equal(one.coef_, three.coef_)


@every_kind
@pytest.mark.parametrize("intercept_scaling", [None, 1])
@pytest.mark.parametrize("table", [load_breast_cancer, load_wine, load_digits])
def test_raw_tables_converge(model, intercept_scaling, table):
    X, y = table(return_X_y=True)
    if isinstance(model, LinearSVR):
        X, y = np.delete(X, 3, axis=1), 100 * X[:, 3]
    stamps = 1.7e9 + np.random.default_rng(0).uniform(0, 1e7, len(y))
    for data in (X[:600], np.column_stack([X, stamps])[:600]):
        model = clone(model).set_params(intercept_scaling=intercept_scaling).fit(data, y[:600])
        assert model.certificate_.converged
        assert model.certificate_.objective == pytest.approx(linear_objective(model, data, y[:600]))


@every_kind
def test_wide_data_with_a_few_raw_columns_converges(model):
    X, y = data_for(model, 400, 4)
    words = sparse.random_array((400, 3000), density=0.005, rng=0)
    X = sparse.hstack([X * [1, 30, 1e3, 1e5], words])
    assert clone(model).fit(X, y).certificate_.converged


@pytest.mark.parametrize("C", [1e-8, 1e6])
@every_kind
def test_an_extreme_c_converges(model, C):
    for shape in [(2000, 10), (40, 100)]:
        assert clone(model).set_params(C=C).fit(*data_for(model, *shape)).certificate_.converged


def test_l1_finds_exact_zeros_also_when_its_set_cannot_hold_all_features(monkeypatch):
    X, y = noisy_classes(600, 60)
    whole = LinearSVC(penalty="l1", C=0.02, tol=1e-8).fit(X, y)
    monkeypatch.setattr(lasso, "_MOST_SET", 16)
    assert 16 < np.count_nonzero(whole.coef_) < 55
    assert_allclose(clone(whole).fit(X, y).coef_, whole.coef_, rtol=1e-4)


@every_kind
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_time": 1e-9}])
def test_a_limit_leaves_a_usable_model_and_a_true_gap(model, limit):
    X, y = data_for(model, 3000, 4)
    (name,) = limit
    with pytest.warns(ConvergenceWarning, match=f"duality gap.*Raise {name}"):
        early = clone(model).set_params(**limit).fit(X, y)
    certificate, optimum = early.certificate_, clone(model).fit(X, y).certificate_.objective
    assert (certificate.reason, early.n_iter_) == (name, 1)
    assert certificate.objective - certificate.duality_gap <= optimum
    assert early.coef_.any()


def test_a_tolerance_beyond_float64_ends_with_a_warning():
    X, y = load_diabetes(return_X_y=True, scaled=False)
    with pytest.warns(ConvergenceWarning, match="limit of float64"):
        model = LinearSVR(tol=1e-30, max_iter=-1).fit(X, y)
    assert model.certificate_.violation < 1e-10


@pytest.mark.parametrize("model", [SVC(kernel="linear"), SVR(kernel="linear")])
@pytest.mark.parametrize("density", [1.0, 0.2])
def test_the_linear_kernel_keeps_its_support_vectors_without_kernel_rows(
    model, density, monkeypatch
):
    monkeypatch.setattr(FactoredGram, "_add_columns", None)
    X, y = noisy_classes(4000, 20, density=density)
    model = clone(model).fit(X, y)
    twin = LinearSVC(loss="hinge") if isinstance(model, SVC) else LinearSVR(epsilon=0.1)
    assert true_violation(model, X, y) <= model.tol
    assert abs(model.dual_coef_.sum()) < 1e-9
    assert -model.certificate_.objective == pytest.approx(
        twin.fit(X, y).certificate_.objective, 1e-4
    )
    assert_array_equal(model.support_vectors_, X[model.support_])


def with_time_stamps(X, span, unit=1):
    return np.column_stack([X, unit * (1.7e9 + np.random.default_rng(0).uniform(0, span, len(X)))])


@pytest.mark.parametrize("span", [2.6e6, 3e7])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_linear_kernel_returns_the_model_that_it_certifies(span, container, tmp_path):
    for model, twin, (X, y) in [
        (
            SVC(kernel="linear"),
            LinearSVC(loss="hinge", tol=1e-9),
            load_breast_cancer(return_X_y=True),
        ),
        (
            SVR(kernel="linear"),
            LinearSVR(epsilon=0.1),
            load_diabetes(return_X_y=True, scaled=False),
        ),
    ]:
        X = with_time_stamps(X, span)
        save(model.fit(container(X), y), tmp_path / "model.wm")
        model = load(tmp_path / "model.wm")
        assert_allclose(outputs(model, X), outputs(twin.fit(X, y), X), atol=2e-3)
        assert -model.certificate_.objective == pytest.approx(twin.certificate_.objective, 1e-4)


def test_a_violation_that_float64_cannot_show_is_not_certified():
    X, y = noisy_classes(60, 2)
    with pytest.warns(ConvergenceWarning, match="scale the features"):
        NuSVR(kernel="linear", max_iter=20_000).fit(with_time_stamps(X, 3e7), y)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_time_stamps_may_be_in_nanoseconds(loss):
    X, y = load_breast_cancer(return_X_y=True)
    fits = [LinearSVC(loss=loss).fit(with_time_stamps(X, 3e7, unit), y) for unit in (1, 1e9)]
    assert fits[1].certificate_.objective == pytest.approx(fits[0].certificate_.objective, 1e-4)


@every_kind
def test_wide_data_need_not_be_centred(model):
    random = np.random.default_rng(1)
    X, y = random.normal(size=(40, 600)), np.arange(40) % 4
    near, far = (clone(model).fit(data, y) for data in (X, X + random.uniform(0, 1000, 600)))
    assert far.certificate_.objective == pytest.approx(near.certificate_.objective, 2e-4)
