import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, noisy_classes, outputs
from sklearn.base import clone
from sklearn.datasets import load_iris

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, load, save

FIVE = [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM()]


def never_called(X, Z):
    raise AssertionError("a kernel value was computed")


@pytest.mark.parametrize("absent", range(3))
@pytest.mark.parametrize("model", [SVC(), NuSVC(), SVC(multi_class="ovr", class_weight="balanced")])
def test_a_class_without_weight_keeps_its_column_and_is_never_predicted(model, absent):
    X, y = load_iris(return_X_y=True)
    kept, far = y != absent, np.random.default_rng(0).normal(0, 20, (200, 4))
    weighted = clone(model).fit(X, y, sample_weight=kept)
    assert_array_equal(weighted.predict(X), clone(model).fit(X[kept], y[kept]).predict(X))
    assert weighted.decision_function(X).shape == (150, 3)
    assert absent not in weighted.predict(far)
    assert absent not in weighted.decision_function(far).argmax(axis=1)


@pytest.mark.parametrize("model", FIVE)
def test_support_points_at_the_callers_rows(model):
    X, y = data_for(model, 200, 3)
    weights = np.arange(200) % 3
    model = clone(model).fit(X, y, weights)
    assert_array_equal(X[model.support_], model.support_vectors_)
    assert weights[model.support_].all()


@pytest.mark.parametrize(
    "model",
    [*FIVE, SVC(class_weight="balanced"), NuSVC(class_weight="balanced"), SVC(kernel="laplacian")],
)
def test_whole_weights_are_repeats(model):
    X, y = data_for(model, 400, 3)
    counts = np.random.default_rng(0).integers(0, 4, 400)
    rows = np.random.default_rng(1).permutation(np.repeat(np.arange(400), counts))
    weighted, repeated = clone(model).fit(X, y, counts), clone(model).fit(X[rows], y[rows])
    assert_allclose(outputs(weighted, X), outputs(repeated, X), atol=1e-10)


def test_repeated_rows_keep_their_own_bounds():
    X, y = noisy_classes(100, 2)
    model = SVC(C=0.1).fit(np.tile(X, (7, 1)), np.tile(y, 7))
    assert abs(model.dual_coef_).max() == 0.1
    assert np.mean(abs(model.dual_coef_) == 0.1) > 0.9
    assert model.dual_coef_.sum() == pytest.approx(0, abs=1e-12)


def test_class_weights_under_nu_are_sample_weights():
    X, y = noisy_classes(300, 3)
    by_class = NuSVC(nu=0.3, class_weight={0: 3}).fit(X, y)
    by_row = NuSVC(nu=0.3).fit(X, y, np.where(y == 0, 3, 1))
    assert_array_equal(by_class.decision_function(X), by_row.decision_function(X))


@pytest.mark.parametrize("model", FIVE)
@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([1, np.nan, 1, 1], "NaN for row 1"),
        ([1, 1, np.inf, 1], "infinite for row 2"),
        ([1, 1, 1, -1], "negative for row 3"),
        ([0, 0, 0, 0], "all are 0"),
        ([1, 1], "4 rows"),
    ],
)
def test_bad_weights_say_what_is_wrong(model, weights, cause):
    with pytest.raises(ValueError, match=cause):
        clone(model).fit([[0], [1], [2], [3]], [0, 1, 0, 1], weights)


@pytest.mark.parametrize(
    ("class_weight", "y", "cause"),
    [
        (None, ["a", "a"], "only one class, 'a'"),
        (None, ["a", None], "row 1 has None"),
        ({"a": 0}, ["a", "b"], "one class is not enough"),
        ({"b": -1}, ["a", "b"], "negative for class 'b'"),
        ({"A": 2}, ["a", "b"], r"instead names \['A'\]"),
    ],
)
def test_bad_classes_say_what_is_wrong(class_weight, y, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(class_weight=class_weight).fit([[0], [1]], y)


def test_an_infeasible_nu_is_refused_before_any_kernel_value():
    X, y = noisy_classes(100, 2)[0], np.arange(100) < 10
    with pytest.raises(ValueError, match=r"largest feasible nu is 0\.2,"):
        NuSVC(nu=0.5, kernel=never_called).fit(X, y)
    assert NuSVC(nu=0.2, gamma=5).fit(X, y).n_support_[1] == 10


@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_too_many_classes_are_refused_at_once():
    with pytest.raises(ValueError, match=r'47,000 classes.*1,000.*SVR.*multi_class="ovr"'):
        SVC(kernel=never_called).fit(np.zeros((47_000, 1)), np.arange(47_000))


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["né", "=1"]),
        np.array(["b", "a"], object),
        np.array([True, False]),
        pd.Series(["low", "high"], dtype="category"),
        pd.Series([7, 3], dtype="category"),
        pd.Series(["x", "y"], dtype="string"),
        pd.Series([True, False], dtype="boolean"),
    ],
)
def test_labels_come_back_as_they_went_in(labels, tmp_path):
    model = SVC().fit([[0], [1]], labels)
    save(model, tmp_path / "model.wm")
    for each in (model, load(tmp_path / "model.wm")):
        assert repr(each.predict([[0], [1]]).tolist()) == repr(labels.tolist())
