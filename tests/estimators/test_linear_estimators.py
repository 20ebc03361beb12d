"""`LinearSVC` and `LinearSVR` as users meet them."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import noisy_classes, noisy_targets, outputs
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import LinearSVC, LinearSVR, load, save

SETTINGS = [
    ("LinearSVC", {}),
    ("LinearSVC", {"loss": "hinge"}),
    ("LinearSVC", {"penalty": "l1"}),
    ("LinearSVC", {"multi_class": "crammer_singer"}),
    ("LinearSVR", {"epsilon": 0.1}),
    ("LinearSVR", {"loss": "squared_epsilon_insensitive"}),
]
MODELS = [(LinearSVC if name == "LinearSVC" else LinearSVR)(**each) for name, each in SETTINGS]
CLASSIFIERS = MODELS[:4]


@parametrize_with_checks(MODELS)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("more", [{}, {"fit_intercept": False}, {"class_weight": {0: 3, 1: 0.5}}])
def test_a_penalised_intercept_gives_scikit_learns_model(model, n_classes, more):
    X, y = noisy_classes(120, 4, n_classes=n_classes)
    more = {name: value for name, value in more.items() if name in model.get_params()}
    ours = clone(model).set_params(intercept_scaling=1.5, **more)
    names = getattr(svm, type(model).__name__)().get_params()
    shared = {name: value for name, value in ours.get_params().items() if name in names}
    theirs = getattr(svm, type(model).__name__)(**shared | {"tol": 1e-9, "max_iter": 10**6})
    ours.fit(X, y), theirs.fit(X, y)
    for name in ("coef_", "intercept_"):
        assert np.shape(getattr(ours, name)) == np.shape(getattr(theirs, name))
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-4)
    assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-3)


@pytest.mark.parametrize("estimator", [LinearSVC, LinearSVR])
def test_only_the_intercept_has_another_default(estimator):
    ours, theirs = estimator().get_params(), getattr(svm, estimator.__name__)().get_params()
    assert [name for name in theirs if ours[name] != theirs[name]] == ["intercept_scaling"]
    assert all(f"\n{name} :" in estimator.__doc__ for name in ours)


@pytest.mark.parametrize("model", MODELS)
def test_dual_changes_nothing(model):
    X, y = noisy_classes(100, 3)
    assert_array_equal(
        *(clone(model).set_params(dual=dual).fit(X, y).coef_ for dual in (True, False))
    )


@pytest.mark.parametrize("offset", [1e3, 1.7e12])
def test_targets_far_from_zero_get_their_intercept(offset):
    X, y = noisy_targets(200, 3)
    near, far = LinearSVR().fit(X, y), LinearSVR().fit(X, y + offset)
    assert_allclose(far.intercept_ - offset, near.intercept_, atol=1e-3)
    assert_allclose(far.coef_, near.coef_, atol=1e-3)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_an_offset_changes_no_decision(model, container):
    X, y = noisy_classes(200, 3, n_classes=3)
    near, far = clone(model).fit(X, y), clone(model).fit(container(X + 1.7e9), y)
    assert_allclose(outputs(far, X + 1.7e9), outputs(near, X), atol=1e-3)


def test_targets_inside_the_tube_give_a_constant():
    X, y = noisy_targets(50, 3)
    model = LinearSVR(epsilon=np.ptp(y) / 1.99).fit(X, y + 40)
    assert not model.coef_.any()
    assert np.abs(model.predict(X) - y - 40).max() <= model.epsilon


@pytest.mark.parametrize("model", CLASSIFIERS)
@pytest.mark.parametrize("by_class", [False, True])
def test_a_class_without_weight_keeps_its_column_and_never_wins(model, by_class):
    X, y = load_iris(return_X_y=True)
    model = clone(model).set_params(class_weight={1: 0} if by_class else None)
    model.fit(X, y, None if by_class else y != 1)
    anywhere = np.random.default_rng(0).normal(0, 100, (500, 4))
    assert model.score(X[y != 1], y[y != 1]) == 1
    assert set(model.predict(anywhere)) == {0, 2}
    assert_array_equal(model.decision_function(anywhere).argmax(axis=1), model.predict(anywhere))


@pytest.mark.parametrize("model", [*MODELS, LinearSVC(class_weight="balanced")])
def test_whole_weights_are_repeats(model):
    X, y = noisy_classes(150, 4, n_classes=3)
    counts = np.random.default_rng(0).integers(0, 4, len(y))
    repeated = clone(model).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(outputs(clone(model).fit(X, y, counts), X), outputs(repeated, X), atol=1e-6)


@pytest.mark.parametrize("shape", [(300, 30), (60, 900)])
def test_untidy_sparse_input_is_read_as_meant_and_left_alone(shape):
    X, y = noisy_classes(*shape, density=0.3)
    tidy = sparse.csr_array(X[:, ::-1])
    unsorted = (
        tidy.data,
        shape[1] - 1 - tidy.indices.astype(np.int64),
        tidy.indptr.astype(np.int64),
    )
    doubled = (tidy.data.repeat(2) / 2, unsorted[1].repeat(2), 2 * unsorted[2])
    for parts in (unsorted, doubled):
        for part in parts:
            part.flags.writeable = False
        model = LinearSVC(tol=1e-12).fit(sparse.csr_array(parts, shape), y)
        assert_allclose(model.coef_, LinearSVC(tol=1e-12).fit(X, y).coef_, atol=1e-5)


def test_hashed_features_work_and_absurdly_many_are_refused():
    def one_hot(n_features):
        return sparse.csr_array((np.ones(3), [0, 5, n_features - 1], range(4)), (3, n_features))

    model = LinearSVC(C=100).fit(one_hot(2**22), [0, 1, 2])
    assert_array_equal(model.predict(one_hot(2**22)), [0, 1, 2])
    with pytest.raises(ValueError, match="does not fit in memory"):
        LinearSVC().fit(one_hot(2**40), [0, 1, 2])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("is_sparse", [False, True])
def test_float32_is_not_copied_and_sparse_stays_sparse(model, is_sparse):
    X, y = noisy_classes(30_000, 200, density=0.05 if is_sparse else 1)
    X = (sparse.csr_array if is_sparse else np.asarray)(X.astype(np.float32))
    model = clone(model).set_params(n_jobs=1, tol=0.1)
    model.fit(X, y)  # compiles
    tracemalloc.start()
    model.fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30_000 * 200 * 2


@pytest.mark.parametrize("model", MODELS)
def test_a_saved_model_keeps_its_labels_and_values(model, tmp_path):
    X, y = noisy_classes(90, 3, n_classes=3)
    X = pd.DataFrame(X, columns=list("abc"))
    model = clone(model).fit(X, np.array(list("xyz"))[y] if isinstance(model, LinearSVC) else y)
    save(model, tmp_path / "model.wm")
    assert_array_equal(load(tmp_path / "model.wm").predict(X), model.predict(X))
    assert load(tmp_path / "model.wm").certificate_ == model.certificate_


def test_verbose_shows_a_bar(capsys):
    LinearSVC(verbose=1).fit(*noisy_classes(9000, 3, n_classes=3))
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearSVC(penalty="l1", loss="hinge"), "Use loss='squared_hinge'"),
        (LinearSVC(intercept_scaling=0), "fit_intercept=False"),
        (LinearSVC(C=np.inf), "'C' parameter"),
        (LinearSVR(loss="hinge"), "'loss' parameter"),
        (LinearSVC(multi_class="ovo"), "'multi_class' parameter"),
    ],
)
def test_bad_settings_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*noisy_classes(20, 2))


@pytest.mark.parametrize("model", MODELS)
def test_an_overflow_says_to_scale(model):
    X, y = noisy_classes(50, 2, n_classes=3)
    with pytest.raises(ValueError, match="Scale the features"):
        clone(model).fit(X * 1e200, y)
