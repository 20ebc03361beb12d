"""Limits, progress, interruption and threads."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from oracles import data_for, noisy_classes, outputs, true_violation
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.solvers import kernel as kernel_solver
from widemargin.solvers.descent import Descent

FIVE = [SVC(), NuSVC(), SVR(), NuSVR(), OneClassSVM()]


def assert_same_bits(first, second):
    for name in ("support_", "dual_coef_", "intercept_", "n_iter_"):
        assert_array_equal(getattr(first, name), getattr(second, name))
    assert first.certificate_ == second.certificate_


@pytest.mark.parametrize("model", FIVE)
@pytest.mark.parametrize("limit", [{"max_iter": 20}, {"max_time": 1e-9}])
def test_a_limit_leaves_a_usable_model_and_names_itself(model, limit):
    X, y = data_for(model, 3000, 4)
    (name,) = limit
    with pytest.warns(ConvergenceWarning, match=f"Raise {name}"):
        model = clone(model).set_params(**limit).fit(X, y)
    assert (model.certificate_.reason, model.fit_status_) == (name, 1)
    assert 0 < model.certificate_.iterations <= limit.get("max_iter", np.inf)
    assert np.isfinite(outputs(model, X)).all()


def test_an_early_stop_reports_its_true_violation():
    X, y = noisy_classes(3000, 4)
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_iter=500).fit(X, y)
    assert model.certificate_.violation == pytest.approx(true_violation(model, X, y), rel=1e-8)


def test_every_pair_is_trained_however_late_it_is():
    X, y = noisy_classes(4000, 2, n_classes=4)
    with pytest.warns(ConvergenceWarning):
        model = SVC(max_time=1e-9).fit(X, y)
    assert model.n_iter_.min() > 0
    assert model.score(X, y) > 0.6


def test_time_can_run_out_before_the_first_step(monkeypatch):
    monkeypatch.setattr(kernel_solver, "_SWEEP_NS", 1e4)
    X, _ = noisy_classes(2000, 2)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        model = OneClassSVM(max_time=1e-9).fit(X)
    assert model.certificate_.violation == np.inf
    assert_array_equal(model.predict([[0, 0], [9, 9]]), [1, -1])


def test_verbose_shows_a_bar_on_standard_error(capsys):
    X, y = noisy_classes(600, 3, n_classes=3)
    SVC().fit(X, y)
    assert capsys.readouterr() == ("", "")
    SVC(verbose=True).fit(X, y)
    printed = capsys.readouterr()
    assert "100%" in printed.err
    assert printed.out == ""


def test_ctrl_c_stops_every_thread(monkeypatch):
    rounds, optimise = [], Descent._optimise

    def interrupted(*arguments):
        rounds.append(None)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        optimise(*arguments)

    monkeypatch.setattr(Descent, "_optimise", interrupted)
    model, n_threads = NuSVC(n_jobs=2, nu=0.05), threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*noisy_classes(20_000, 3, n_classes=40))
    assert len(rounds) < 390  # there are 780 pairs
    assert threading.active_count() == n_threads
    assert not hasattr(model, "support_")


@pytest.mark.parametrize("model", FIVE)
def test_threads_do_not_change_a_bit(model):
    X, y = data_for(model, 4000, 6)
    one, three = (clone(model).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert_same_bits(one, three)
    assert_array_equal(outputs(one, X), outputs(three, X))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_neither_threads_nor_the_cache_change_a_bit(n_classes):
    X, y = noisy_classes(2600, 260, n_classes=n_classes)
    reference = SVC(n_jobs=1).fit(X, y)
    for cache_size in ("auto", 3, 1e-3):
        assert_same_bits(SVC(n_jobs=3, cache_size=cache_size).fit(X, y), reference)


def test_fits_can_overlap():
    X, y = noisy_classes(3000, 5, n_classes=3)
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda _: SVC().fit(X, y), range(3)))
        values = list(pool.map(lambda _: models[0].decision_function(X), range(3)))
    for model, value in zip(models, values, strict=True):
        assert_same_bits(model, SVC(n_jobs=1).fit(X, y))
        assert_array_equal(value, model.decision_function(X))
