import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, kernel_matrix, noisy_classes, outputs
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import log_loss

from widemargin import SVC, SVR, SearchCV, kernels, load, save
from widemargin.runtime import run as runs

MODELS = [SVC(C=3, n_landmarks=50), SVR(n_landmarks=50)]


@pytest.mark.parametrize("model", MODELS)
def test_the_optimum_of_the_span_is_certified(model):
    """The exact solver finds it too, on the rows' projections into the span."""
    X, y = data_for(model, 1500, 4)
    model = clone(model).fit(X, y)
    assert_array_equal(X[model.support_], model.support_vectors_)
    values = kernel_matrix(model.kernel_, X, model.support_vectors_)
    projected = values @ np.linalg.solve(values[model.support_], values.T)
    best = clone(model).set_params(kernel="precomputed", n_landmarks=None, tol=1e-6)
    optimum, certificate = -best.fit(projected, y).certificate_.objective, model.certificate_
    objective = 2 / model.margin_**2 + model.C * model.slack(X, y).sum()
    assert certificate.objective == pytest.approx(objective, rel=1e-8)
    assert objective - certificate.duality_gap <= optimum <= objective <= optimum * (1 + 1.01e-3)


@pytest.mark.parametrize("model", MODELS)
def test_order_threads_and_sparseness_change_nothing(model):
    X, y = data_for(model, 3000, 4)
    one, two = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 2))
    assert_array_equal(one.dual_coef_, two.dual_coef_)
    other = clone(model).fit(sparse.csr_array(X[::-1]), y[::-1])
    assert_array_equal(other.support_, 2999 - one.support_)
    assert_allclose(outputs(other, X), outputs(one, X), atol=1e-4)


@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_classes_weights_probabilities_and_saving(multi_class, tmp_path):
    X, y = noisy_classes(3000, 3, n_classes=4)
    exact = SVC(probability=True, multi_class=multi_class, class_weight={3: 0, 0: 2})
    save(clone(exact).set_params(n_landmarks=80).fit(X[:2000], y[:2000]), tmp_path / "model")
    model, exact, test = (
        load(tmp_path / "model"),
        exact.fit(X[:2000], y[:2000]),
        2000 + np.flatnonzero(y[2000:] < 3),
    )
    assert model.dual_coef_.shape == (len(model.problems_), model.n_landmarks_)
    assert 3 not in model.predict(X)
    losses = [log_loss(y[test], each.predict_proba(X[test])[:, :3]) for each in (model, exact)]
    assert losses[0] == pytest.approx(losses[1], rel=0.05)


def test_a_mapped_file_is_streamed(tmp_path):
    X, y = noisy_classes(200_000, 2)
    np.save(tmp_path / "X", X)
    model = SVC(n_landmarks=200, gamma=3).fit(X[:300], y[:300])
    tracemalloc.start()
    model.fit(np.load(tmp_path / "X.npy", mmap_mode="r"), y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * len(y) * model.n_landmarks_ / 4


def test_a_search_strings_and_the_command(run):
    X, y = noisy_classes(600, 2)
    search = SearchCV(SVC(n_landmarks=20), {"C": [1e-4, 1]}).fit(X, y)
    assert (search.best_params_, search.best_estimator_.n_landmarks_) == ({"C": 1}, 20)
    texts = [f"{n:b}" for n in range(300)]
    model = SVC(kernel=kernels.Spectrum(3), n_landmarks=8, C=99)
    assert model.fit(texts, labels := ["111" in text for text in texts]).score(texts, labels) == 1
    np.savetxt("data.csv", np.column_stack([X, y]), delimiter=",")
    run("train", "data.csv", "--landmarks", 20, "--kernel", "rbf", "-C", 1)
    assert len(load("data.wm").estimator.support_) <= 20


def test_with_no_more_rows_than_landmarks_the_fit_is_exact():
    X, y = noisy_classes(50, 2)
    assert_array_equal(SVC(n_landmarks=50).fit(X, y).dual_coef_, SVC().fit(X, y).dual_coef_)


@pytest.mark.parametrize("settings", [{"C": np.inf}, {"kernel": "sigmoid"}, {"kernel": np.inner}])
def test_what_has_no_span_is_refused(settings):
    with pytest.raises(ValueError, match="n_landmarks needs"):
        SVC(n_landmarks=5, **settings).fit(*noisy_classes(50, 2))


@pytest.mark.parametrize("patience", [0, 99])
def test_only_a_long_exact_fit_suggests_landmarks(patience, monkeypatch, capsys):
    monkeypatch.setattr(runs, "_PATIENCE_SECONDS", patience)
    monkeypatch.setattr(runs, "_LONG_SECONDS", patience)
    model = SVC(verbose=True).fit(*noisy_classes(21_000, 2))
    assert ("n_landmarks" in capsys.readouterr().err) == (patience == 0)
    assert not hasattr(model, "n_landmarks_")


@pytest.mark.parametrize("as_counts", [False, True])
def test_probabilities_of_rows_that_repeat(as_counts):
    random, weights = np.random.default_rng(0), None
    X = random.integers(2, size=(4000, 3))
    y = random.random(4000) < 0.1 + 0.8 * X[:, 0]
    if as_counts:
        table, weights = np.unique(np.column_stack([X, y]), axis=0, return_counts=True)
        X, y = table[:, :3], table[:, 3]
    model = SVC(probability=True, n_landmarks=8).fit(X, y, weights)
    assert_allclose(model.predict_proba(X)[:, 1], 0.1 + 0.8 * X[:, 0], atol=0.05)


def test_landmarks_go_where_the_weight_is():
    X, y = data_for(SVR(), 20_000, 2)
    weights = np.where(X[:, 0] > 2, 1, 1e-6)
    assert np.mean(SVR(n_landmarks=20).fit(X, y, weights).support_vectors_[:, 0] > 2) > 0.5


def test_a_late_fit_keeps_its_start():
    X, y = noisy_classes(3000, 3, n_classes=3)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = SVC(n_landmarks=50, max_time=1e-9).fit(X, y)
    assert not model.n_iter_.any()
    assert model.score(X, y) > 0.5


def test_a_linear_kernel_needs_no_landmarks():
    X, y = noisy_classes(500, 4)
    models = (SVC(kernel="linear", n_landmarks=count).fit(X + 1e5, y) for count in (9, None))
    assert_array_equal(*(model.coef_ for model in models))
