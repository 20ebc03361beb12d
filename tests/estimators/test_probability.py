"""Probabilities, and warm starts."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, noisy_classes, outputs, true_violation
from scipy import optimize, special
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, load, save
from widemargin.models.probability import couple
from widemargin.training import tournament
from widemargin.training.calibration import Holdout, fit_sigmoid

MODELS = [
    SVC(probability=True),
    SVC(probability=True, multi_class="ovr", kernel="linear"),
    NuSVC(probability=True, nu=0.3),
    LinearSVC(probability=True),
    LinearSVC(probability=True, multi_class="crammer_singer"),
]
every_model = pytest.mark.parametrize("model", MODELS)


def expected_failures(_):
    reason = "copies of a row go to several folds, and a weighted row to one"
    return {
        f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")
    }


@parametrize_with_checks([MODELS[0]], expected_failed_checks=expected_failures)
def test_estimator_checks(estimator, check):
    check(estimator)


@every_model
@pytest.mark.parametrize("n_classes", [2, 4])
def test_predict_is_the_most_probable_class_and_decisions_stay_raw(model, n_classes, tmp_path):
    X, y = noisy_classes(1200, 3, n_classes=n_classes)
    plain = clone(model).set_params(probability=False).fit(X[:80], y[:80])
    save(clone(model).fit(X[:80], y[:80]), tmp_path / "model.wm")
    model = load(tmp_path / "model.wm")
    probabilities = model.predict_proba(X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.predict(X), probabilities.argmax(axis=1))
    assert_array_equal(model.decision_function(X), plain.decision_function(X))
    assert not hasattr(plain, "predict_proba")
    with pytest.raises(NotFittedError, match="probability=False"):
        plain.set_params(probability=True).predict_proba(X)


@pytest.mark.parametrize("model", [SVC(kernel="linear", probability=True), MODELS[3]])
def test_probabilities_are_the_true_ones_and_weights_shift_the_odds(model):
    random = np.random.default_rng(0)
    X = random.normal(size=(6000, 2))
    y = random.random(6000) < special.expit(2 * X[:, 0] - 1)
    plain = clone(model).fit(X, y)
    by_class, by_row = (
        clone(model).set_params(class_weight={True: 3}).fit(X, y),
        clone(model).fit(X, y, 1 + 2 * y),
    )
    assert_allclose(plain.predict_proba(X)[:, 1], special.expit(2 * X[:, 0] - 1), atol=0.05)
    assert_allclose(
        by_class.predict_proba(X)[:, 1], special.expit(2 * X[:, 0] - 1 + np.log(3)), atol=0.06
    )
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize(
    "model", [SVC(C=1e3, gamma=3), NuSVC(gamma=3), SVC(C=np.inf, gamma=3), LinearSVC(C=100)]
)
def test_a_model_that_memorises_noise_is_not_sure_of_it(model):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 400 if isinstance(model, LinearSVC) else 8)), np.arange(300) % 2
    model = clone(model).set_params(probability=True).fit(X, y)
    assert_array_equal(model.decision_function(X) > 0, y)
    assert np.abs(model.predict_proba(random.normal(size=X.shape)) - 0.5).mean() < 0.06


@pytest.mark.parametrize("n_rows", [100, 600, 4500])
def test_held_out_values_are_those_of_separate_fits(n_rows, monkeypatch):
    X, y = noisy_classes(n_rows, 2)
    seen = {}

    def note(distinct, *others, of=Holdout.of):
        seen.update(rows=distinct.rows, holdout=of(distinct, *others))
        return seen["holdout"]

    monkeypatch.setattr(Holdout, "of", note)
    monkeypatch.setattr(
        tournament, "fit_sigmoid", lambda *given: seen.update(values=given[0]) or (1, 0)
    )
    SVC(gamma=1, tol=1e-7, probability=True).fit(X, y)
    for values, is_held in zip(seen["values"], seen["holdout"].weights > 0, strict=True):
        kept, held = seen["rows"][~is_held], seen["rows"][is_held]
        expected = SVC(gamma=1, tol=1e-7).fit(X[kept], y[kept]).decision_function(X[held])
        assert_allclose(values[is_held], expected, atol=1e-4)


@pytest.mark.parametrize("model", [MODELS[0], MODELS[3]])
@pytest.mark.parametrize("n_features", [1, 6])
def test_categories_with_many_copies_get_their_true_shares(model, n_features):
    random = np.random.default_rng(0)
    X = random.integers(0, 2, (4000, n_features))
    y = random.random(4000) < 0.15 + 0.7 * X[:, 0]
    tallied, counts = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
    for data in [(X, y), (tallied[:, :-1], tallied[:, -1], counts)]:
        assert_allclose(
            clone(model).fit(*data).predict_proba(X)[:, 1], 0.15 + 0.7 * X[:, 0], atol=0.04
        )


@pytest.mark.parametrize("model", [MODELS[0], MODELS[3]])
def test_a_class_of_one_row_can_win(model):
    X, y = load_digits(return_X_y=True)
    rows = np.concatenate([np.flatnonzero(y == digit)[: 1 + (digit == 3)] for digit in range(10)])
    assert clone(model).set_params(C=100).fit(X[rows], y[rows]).score(X[rows], y[rows]) == 1


@every_model
@pytest.mark.parametrize("counts", [(1, 1), (2, 2), (1, 2), (2, 7), (1, 1, 1), (2, 2, 2)])
@pytest.mark.parametrize("seed", range(4))
def test_a_row_or_two_in_a_class_cause_no_reversal(model, counts, seed):
    random = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(counts)), counts)
    model = clone(model).fit(random.normal(size=(len(y), 2)), y)
    assert (model.probA_ < 0).all()
    if len(counts) == 2:
        anywhere = random.normal(size=(50, 2))
        order = np.argsort(model.decision_function(anywhere))
        assert (np.diff(model.predict_proba(anywhere)[order, 1]) >= 0).all()


@every_model
def test_tiny_classes_are_still_told_apart(model):
    X = np.array([[0.0], [1], [5], [6]])
    for rows in ([0, 3], [0, 1, 2, 3]):
        assert_array_equal(clone(model).fit(X[rows], X[rows, 0] > 3).predict(X), X[:, 0] > 3)


@every_model
def test_a_class_without_weight_has_no_probability(model):
    X, y = load_iris(return_X_y=True)
    model = clone(model).fit(X, y, y != 1)
    assert not model.predict_proba(X)[:, 1].any()
    assert model.score(X[y != 1], y[y != 1]) == 1


@every_model
def test_threads_change_no_probability(model):
    X, y = noisy_classes(300, 3, n_classes=3)
    counts = np.random.default_rng(0).integers(0, 3, len(y))
    one, three = (clone(model).set_params(n_jobs=n_jobs).fit(X, y, counts) for n_jobs in (1, 3))
    assert_array_equal(one.predict_proba(X), three.predict_proba(X))


def test_the_sigmoid_is_scipys():
    random = np.random.default_rng(0)
    values, weights = random.normal(3, 2, 200), random.uniform(0.1, 3, 200)
    is_positive = values + random.normal(size=200) > 4
    n_positive = is_positive.sum()
    targets = np.where(is_positive, (n_positive + 1) / (n_positive + 2), 1 / (202 - n_positive))

    def loss(line):
        log_odds = line[0] * values + line[1]
        return weights @ (np.logaddexp(0, log_odds) - targets * log_odds)

    assert_allclose(
        fit_sigmoid(values[None], is_positive, Holdout(weights[None], np.ones(200)), None),
        optimize.minimize(loss, [0, 0]).x,
        1e-5,
    )


def test_coupling_recovers_a_consistent_distribution():
    shares = np.random.default_rng(0).dirichlet(np.ones(6), 20)
    first, second = (shares[:, side] for side in np.triu_indices(6, 1))
    assert_allclose(couple(first / (first + second), 6), shares)


@pytest.mark.parametrize(
    ("model", "name", "values"),
    [
        (SVC(), "C", [1, 1.1, 30, 0.1]),
        (SVR(), "C", [1, 1.1, 10, 0.1]),
        (NuSVR(), "C", [1, 1.1, 10, 0.1]),
        (NuSVC(), "nu", [0.5, 0.48, 0.8, 0.35]),
        (OneClassSVM(), "nu", [0.3, 0.31, 0.8, 0.01]),
    ],
)
def test_a_warm_start_saves_steps_and_stays_certified(model, name, values):
    X, y = data_for(model, 1500, 3)
    warm = clone(model).set_params(warm_start=True)
    for value in values:
        assert true_violation(warm.set_params(**{name: value}).fit(X, y), X, y) <= warm.tol
    cold = clone(warm).fit(X, y)
    assert warm.fit(X, y).certificate_.iterations < cold.certificate_.iterations / 10
    X, y = data_for(model, 1500, 3, seed=1)
    assert_array_equal(warm.fit(X, y).dual_coef_, clone(warm).fit(X, y).dual_coef_)


@pytest.mark.parametrize(
    "model", [LinearSVC(), LinearSVC(penalty="l1"), LinearSVC(loss="hinge"), LinearSVR()]
)
def test_linear_estimators_start_warm_too(model):
    X, y = noisy_classes(3000, 8, n_classes=3)
    warm = clone(model).set_params(warm_start=True, tol=1e-8).fit(X, y).set_params(C=2)
    cold = clone(warm).fit(X, y)
    assert warm.fit(X, y).certificate_.iterations < cold.certificate_.iterations
    assert_allclose(outputs(warm, X), outputs(cold, X), atol=1e-2)
    assert warm.fit(X[:, :3], y > 0).certificate_.converged
