"""Class pairs that are solved together give what they give one by one."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import noisy_classes, true_violation
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SearchCV
from widemargin.training import tournament


@pytest.fixture
def n_alone(monkeypatch):
    calls, fight = [], tournament._Tournament.fight
    monkeypatch.setattr(
        tournament._Tournament, "fight", lambda *given: calls.append(0) or fight(*given)
    )
    return calls


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian", "poly"])
@pytest.mark.parametrize(("n_rows", "n_classes"), [(90, 5), (1500, 8)])
def test_a_batch_changes_nothing(kernel, n_rows, n_classes, monkeypatch, n_alone):
    X, y = noisy_classes(n_rows, 8, n_classes=n_classes)
    weights = np.random.default_rng(0).integers(0, 3, n_rows) * (y != 2)
    model = SVC(kernel=kernel, tol=1e-5, probability=True, decision_function_shape="ovo")
    model.set_params(class_weight={0: 2}).fit(X, y, weights)
    assert len(n_alone) < n_classes + 3  # the pairs of the class without weight, and stiff ones
    together = model.decision_function(X), model.predict_proba(X), model.certificate_.objective
    monkeypatch.setattr(tournament, "plan_batches", lambda *_: [])
    model.fit(X, y, weights)
    assert_allclose(together[0], model.decision_function(X), atol=2e-3)
    assert_allclose(together[1], model.predict_proba(X), atol=2e-2)
    assert together[2] == pytest.approx(model.certificate_.objective, rel=1e-5)


def test_the_violation_is_true_for_the_worst_pair(n_alone):
    X, y = noisy_classes(900, 4, n_classes=4)
    model, violations = SVC(C=5, gamma=0.5).fit(X, y), []
    assert not n_alone
    rows = model._coefficients().toarray()
    for row, first, second in zip(rows, *np.triu_indices(4, 1), strict=True):
        own, pair = np.flatnonzero((y == first) | (y == second)), SVC(C=5)
        pair.kernel_, pair.classes_ = model.kernel_, np.array([False, True])
        pair.support_ = np.searchsorted(own, model.support_[row != 0])
        pair.dual_coef_, pair.class_weight_ = row[None, row != 0], np.ones(2)
        violations.append(true_violation(pair, X[own], (y[own] == first).astype(int)))
    assert model.certificate_.violation == pytest.approx(max(violations), abs=1e-9)


def test_a_search_on_one_held_matrix_scores_as_separate_fits():
    X, y = noisy_classes(600, 4, n_classes=5)
    split = (np.arange(450), np.arange(450, 600))
    results = SearchCV(SVC(tol=1e-6), {"C": [1, 1e4, 30]}, cv=[split]).fit(X, y).cv_results_
    fits = [SVC(C=C, tol=1e-6).fit(X[:450], y[:450]) for C in (1, 1e4, 30)]
    assert_array_equal(results["mean_test_score"], [fit.score(X[450:], y[450:]) for fit in fits])


@pytest.mark.parametrize("probability", [False, True])
def test_late_pairs_stay_in_their_batches(probability, n_alone):
    with pytest.warns(ConvergenceWarning, match="max_time"):
        SVC(max_time=1e-9, probability=probability).fit(*noisy_classes(1500, 8, n_classes=8))
    assert not n_alone
