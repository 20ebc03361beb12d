import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, noisy_classes, noisy_targets, outputs
from scipy import sparse
from sklearn.base import clone

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM


@pytest.mark.parametrize(("dtype", "offset"), [(np.float32, 1e4), (np.float64, 1.7e9)])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
@pytest.mark.parametrize("n_features", [3, 30])
def test_an_offset_changes_no_decision(dtype, offset, kernel, n_features):
    X, y = noisy_classes(500, n_features)
    X = (np.round(X * 256) / 256).astype(dtype)  # so that adding the offset is exact
    model = SVC(kernel=kernel, gamma=1 / n_features, tol=1e-6)
    plain = clone(model).fit(X, y).decision_function(X)
    assert_allclose(model.fit(X + offset, y).decision_function(X + offset), plain, atol=1e-4)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_time_stamp_does_not_spoil_gamma(container):
    X, y = noisy_classes(600, 4)
    stamped = container(X + np.array([1.7e9, 0, 0, 0]))
    model = SVC().fit(stamped, y)
    assert model.kernel_.gamma == pytest.approx(1 / X.var(axis=0).sum())
    assert model.score(stamped, y) == pytest.approx(SVC().fit(X, y).score(X, y), abs=0.005)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_unit_of_the_features_does_not_matter(scale):
    X, y = noisy_classes(400, 4)
    plain = SVC(tol=1e-7).fit(X, y).decision_function(X)
    assert_allclose(SVC(tol=1e-7).fit(X * scale, y).decision_function(X * scale), plain, atol=1e-5)


@pytest.mark.parametrize("gamma", ["scale", "auto"])
def test_a_polynomial_on_two_raw_rows(gamma):
    X = [[3, 2e5], [4, 2e5]]
    assert_array_equal(SVC(kernel="poly", gamma=gamma).fit(X, [0, 1]).predict(X), [0, 1])


@pytest.mark.parametrize(
    ("scale", "model"), [(1e6, SVC(kernel="poly", degree=60, gamma=1)), (1e200, SVC())]
)
def test_overflow_says_to_scale(scale, model):
    X, y = noisy_classes(50, 2)
    with pytest.raises(ValueError, match="Scale"):
        clone(model).fit(X * scale, y)


def test_a_tiny_nu_keeps_the_inside_inside():
    X, _ = noisy_classes(1000, 2)
    model = OneClassSVM(nu=1e-6, gamma=0.05).fit(X)
    assert (model.predict(X[np.linalg.norm(X, axis=1) < 1.5]) == 1).all()


def test_a_nu_of_one_has_a_finite_offset():
    X, _ = noisy_classes(300, 2)
    model = OneClassSVM(nu=1).fit(X)
    assert model.offset_[0] == pytest.approx(model.score_samples(X).max())


@pytest.mark.filterwarnings("ignore:The classes overlap too much")
@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
@pytest.mark.parametrize("kind", ["indefinite", "contradictory", "constant column", "constant"])
def test_degenerate_problems_end_with_finite_values(estimator, kind):
    model = estimator(kernel="sigmoid", gamma=2, coef0=-1) if kind == "indefinite" else estimator()
    X, y = data_for(model, 500, 3)
    if kind == "contradictory":
        X, y = np.tile(X, (2, 1)), np.concatenate([y, 1 - y])
    elif kind != "indefinite":
        X[:, : 3 if kind == "constant" else 1] = 0.1
    assert np.isfinite(outputs(model.fit(X, y), X)).all()
    assert (model.certificate_.duality_gap is None) == (kind == "indefinite")


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_targets_inside_the_tube_need_no_support_vectors(kernel):
    X, y = noisy_targets(300, 2)
    model = SVR(kernel=kernel, epsilon=10).fit(X, y + 50)
    assert model.support_vectors_.shape == (0, 2)
    assert_allclose(model.predict(X), 50 + (y.min() + y.max()) / 2)


def test_an_offset_in_the_targets_moves_only_the_intercept():
    X, y = noisy_targets(800, 3)
    assert_allclose(SVR().fit(X, y + 1e9).predict(X) - 1e9, SVR().fit(X, y).predict(X), atol=5e-3)
