import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, kernel_matrix, noisy_classes, noisy_targets
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut, cross_val_score

from widemargin import (
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    kernels,
    load,
    save,
)

XOR, XOR_CLASSES = np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]]), np.array([0, 0, 1, 1])


def test_a_hard_margin_on_paper():
    X, y = [[0, 0], [2, 2], [5, 4]], ["a", "b", "b"]
    model = SVC(kernel="linear", C=np.inf).fit(X, y)  # f = (x1 + x2) / 2 - 1
    assert model.margin_ == pytest.approx(8**0.5)
    assert_allclose(model.distance([[0, 0], [1, 1], [3, 3]]), [-(2**0.5), 0, 8**0.5], atol=1e-9)
    assert_allclose(model.alpha_, [0.25, 0.25, 0])
    rows = [[3, 3], [2, 2], [1.5, 1.5], [0, 0]]
    assert_allclose(model.slack(rows, ["b"] * 4), [0, 0, 0.5, 2], atol=1e-9)
    assert model.position(rows, ["b"] * 4).tolist() == ["outside", "on", "inside", "wrong side"]
    assert model.leave_one_out_bound() == model.xi_alpha_estimate() == 2 / 3
    assert model.problems_ == [("b", "a")]


@pytest.mark.parametrize("is_precomputed", [False, True])
def test_xor_on_paper(is_precomputed):
    kernel = kernels.Polynomial(2, 1.0, 1.0)  # every alpha is 1/8, so |w|^2 is 1/2
    X = kernel(XOR) if is_precomputed else XOR
    model = SVC(kernel="precomputed" if is_precomputed else kernel, C=9).fit(X, XOR_CLASSES)
    assert_allclose(model.alpha_, 1 / 8, rtol=1e-5)
    assert model.margin_ == pytest.approx(8**0.5, rel=1e-5)


def test_a_tube_on_paper():
    X, y = [[0], [1], [2]], [0, 1, 2]
    model = SVR(kernel="linear", C=99, epsilon=0.5).fit(X, y)  # the flattest line has slope 1/2
    assert_allclose(model.gradient([[7]]), [[0.5]], rtol=1e-6)
    assert model.position(X, y).tolist() == ["on", "inside", "on"]
    assert_allclose(model.slack([[1]], [3]), [1.5], rtol=1e-6)


def test_nu_svr_finds_the_tube_of_an_equal_svr():
    X, y = noisy_targets(200, 2)
    model = NuSVR(nu=0.3, tol=1e-6).fit(X, y)
    assert_allclose(
        SVR(epsilon=model.epsilon_, tol=1e-6).fit(X, y).slack(X, y), model.slack(X, y), atol=1e-4
    )


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_many_classes_are_their_two_class_problems(multi_class, tmp_path):
    X, y = noisy_classes(240, 3, n_classes=4)
    save(SVC(gamma=0.3, tol=1e-6, multi_class=multi_class).fit(X, y), tmp_path / "model")
    model = load(tmp_path / "model")
    for place, (positive, negative) in enumerate(model.problems_):
        own = (y == positive) | (y == negative) | (negative is None)
        alone = SVC(gamma=0.3, tol=1e-6).fit(X[own], y[own] == positive)
        beta = alone.dual_coef_[0]
        squared_norm = beta @ kernel_matrix(alone.kernel_, *[alone.support_vectors_] * 2) @ beta
        assert model.margin_[place] == pytest.approx(2 / squared_norm**0.5, rel=1e-4)
        assert_allclose(model.distance(X)[:, place], alone.distance(X), atol=1e-4)
        assert_allclose(
            model.slack(X, y)[own, place], alone.slack(X[own], y[own] == positive), atol=1e-4
        )
        assert_allclose(model.alpha_[own, place], alone.alpha_, atol=1e-2)
        assert_array_equal(model.position(X, y)[:, place] == "", ~own)
        assert model.leave_one_out_bound()[place] == pytest.approx(
            alone.leave_one_out_bound(), abs=0.01
        )


def test_the_bounds_hold():
    X, y = noisy_classes(80, 2)
    model = SVC(C=0.3, gamma=0.1).fit(X, y)
    error = 1 - cross_val_score(model, X, y, cv=LeaveOneOut()).mean()
    assert error <= model.xi_alpha_estimate() < model.leave_one_out_bound()


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "model",
    [
        SVC(),
        SVC(kernel="linear"),
        NuSVC(kernel="poly", coef0=1),
        SVC(kernel="sigmoid"),
        SVR(kernel="laplacian"),
        OneClassSVM(kernel=kernels.ChiSquared()),
        SVR(kernel=kernels.RBF() * kernels.Polynomial(2) + 0.5 * kernels.Intersection()),
        LinearSVC(),
        LinearSVR(),
    ],
)
def test_gradients_match_finite_differences_and_explanations_add_up(model, container):
    X, y = data_for(model, 105, 3)
    X = X - X.min() + 0.1
    model, rows = clone(model).fit(container(X[5:]), y[5:]), X[:5]
    value = getattr(model, "decision_function", model.predict)
    expected = [(value(rows + step) - value(rows - step)) / 2e-6 for step in 1e-6 * np.eye(3)]
    assert_allclose(model.gradient(container(rows)), np.transpose(expected), atol=1e-5)
    found = model.explain(container(rows[:1] * [1, 0, 1]))
    assert found.value == pytest.approx(value(rows[:1] * [1, 0, 1])[0])
    assert found.feature_contributions.sum() == pytest.approx(found.value - found.baseline_value)
    if hasattr(model, "support_"):
        assert found.support_contributions.sum() + found.intercept == pytest.approx(found.value)


def test_an_explanation_names_the_feature_that_matters_and_the_closest_rival():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 3)), columns=["a", "b", "c"])
    model = SVC().fit(X, np.array(["low", "mid", "top"])[np.digitize(X.b, [-0.5, 0.5])])
    found = model.explain(pd.Series({"a": 0.1, "b": 1.0, "c": 0.0}))
    assert (found.prediction, found.problem, found.features[0]) == ("top", ("mid", "top"), "b")
    assert "'mid' against 'top'" in repr(found)


@pytest.mark.parametrize(
    "kernel", [kernels.Spectrum(2), 2 * kernels.Spectrum(2) + kernels.Spectrum(4)]
)
def test_an_explanation_of_a_string_names_its_substring(kernel):
    model = SVC(kernel=kernel).fit(["xab", "aby", "xy", "yx"], [1, 1, 0, 0])
    found = model.explain("zabz")
    assert found.features.tolist() == ["ab"]
    assert found.feature_contributions.sum() + found.intercept == pytest.approx(found.value)


def test_an_indefinite_kernel_has_no_margin():
    model = SVC(kernel="sigmoid").fit(XOR, XOR_CLASSES)
    with pytest.raises(ValueError, match="positive definite"):
        model.distance(XOR)
    assert not hasattr(model, "margin_")
