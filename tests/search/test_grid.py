"""With a grid, `SearchCV` gives `GridSearchCV`'s answers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import noisy_classes, noisy_targets
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import make_moons
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, KernelCenterer, StandardScaler, TargetEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from widemargin import (
    SVC,
    SVR,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    SearchCV,
    load,
    save,
)
from widemargin.gram import measured
from widemargin.kernels import RBF, Linear
from widemargin.training import trainer

TIGHT = {"tol": 1e-7}


def assert_like_grid_search(estimator, grid, X, y, fit=None, **options):
    ours, theirs = (
        search(estimator, grid, **options).fit(X, y, **(fit or {}))
        for search in (SearchCV, GridSearchCV)
    )
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    for name, expected in theirs.cv_results_.items():
        if name.startswith("param"):
            assert list(map(repr, ours.cv_results_[name])) == list(map(repr, expected))
        elif not name.endswith("_time"):
            assert_allclose(ours.cv_results_[name], expected, atol=1e-5, err_msg=name)
    assert {name for name in vars(theirs) if name[-1] == "_"} == {
        name for name in vars(ours) if name[-1] == "_"
    }
    assert getattr(ours, "best_index_", None) == getattr(theirs, "best_index_", None)
    return ours, theirs


def mean_decision(estimator, X, y):
    return float(np.mean(estimator.decision_function(X)))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (
            SVC(**TIGHT),
            {"C": [10, 0.3, 3], "gamma": ["scale", 0.05], "class_weight": [None, "balanced"]},
        ),
        (
            SVC(multi_class="ovr", **TIGHT),
            [{"kernel": ["laplacian"]}, {"gamma": [0.5, 2]}],
        ),
        (NuSVC(**TIGHT), {"nu": [0.4, 0.6]}),
        (SVR(**TIGHT), {"C": [0.5, 5], "epsilon": [0.05, 0.3]}),
        (NuSVR(**TIGHT), {"C": [0.5, 5], "nu": [0.3, 0.6]}),
        (LinearSVC(), {"C": [0.01, 1], "penalty": ["l1", "l2"]}),
        (LinearSVR(), {"C": [0.01, 1]}),
        (SVC(kernel=RBF() + Linear(), **TIGHT), {"kernel__left__gamma": [0.1, 1]}),
        (SVC(kernel=rbf_kernel, **TIGHT), {"C": [1, 5]}),
    ],
)
def test_every_estimator_agrees(estimator, grid, container):
    X, y = noisy_classes(240, 3, n_classes=3)
    ours, theirs = assert_like_grid_search(
        estimator, grid, container(X), y, cv=3, return_train_score=True
    )
    assert_array_equal(ours.predict(container(X)), theirs.predict(container(X)))
    assert ours.score(container(X), y) == theirs.score(container(X), y)


def test_held_out_rows_reach_neither_gamma_nor_the_class_weights():
    X, y = noisy_classes(300, 3)
    X[:100] *= 30
    y[:80] = 1
    estimator = SVC(class_weight="balanced", **TIGHT)
    assert_like_grid_search(estimator, {"C": [1, 4]}, X, y, cv=KFold(3), scoring=mean_decision)


def test_outliers_and_precomputed_kernels():
    X, y = noisy_classes(150, 3)
    assert_like_grid_search(
        OneClassSVM(**TIGHT), {"nu": [0.1, 0.5]}, X, 2 * y - 1, scoring="roc_auc"
    )
    assert_like_grid_search(SVC(kernel="precomputed", **TIGHT), {"C": [1, 5]}, rbf_kernel(X), y)


@pytest.mark.parametrize(
    "options",
    [
        {"cv": TimeSeriesSplit(3), "scoring": "roc_auc"},
        {"cv": [(np.arange(100).repeat(2), np.arange(100, 200))], "scoring": mean_decision},
        {"scoring": ["accuracy", "f1"], "refit": "f1"},
        {"scoring": {"loss": "neg_log_loss", "own": mean_decision}, "refit": False},
        {"scoring": lambda model, X, y: {"a": model.score(X, y), "b": len(y)}, "refit": "a"},
        {"refit": lambda results: 1},
    ],
)
def test_splitters_scorers_and_refit(options):
    estimator = SVC(probability="loss" in str(options), **TIGHT)
    assert_like_grid_search(estimator, {"C": [0.1, 3]}, *noisy_classes(200, 3), **options)


def test_groups_and_weights():
    X, y = noisy_classes(200, 3)
    fit = {
        "groups": np.arange(200) // 7,
        "sample_weight": np.random.default_rng(0).integers(0, 4, 200),
    }
    for scoring in (None, "f1"):
        assert_like_grid_search(
            SVC(**TIGHT), {"C": [0.1, 3]}, X, y, fit, cv=GroupKFold(3), scoring=scoring
        )
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        SearchCV(SVC(), {"C": [1]}, scoring=mean_decision).fit(
            X, y, sample_weight=fit["sample_weight"]
        )


@pytest.mark.parametrize(
    "scoring", [None, lambda model, X, y: model["svm"].n_features_in_ + model.score(X, y)]
)
def test_a_pipeline_may_vary_any_step(scoring):
    X, y = noisy_classes(200, 4)
    pipeline = Pipeline([("scale", StandardScaler()), ("reduce", PCA()), ("svm", SVC(**TIGHT))])
    grids = [
        {"reduce__n_components": [2, 3], "svm__C": [0.3, 3]},
        {"reduce": ["passthrough"], "svm": [LinearSVC(), SVC(**TIGHT)], "svm__C": [0.3, 3]},
    ]
    fit = {"svm__sample_weight": 1 + y, "scale__sample_weight": 2 - y}
    assert_like_grid_search(
        pipeline, grids, pd.DataFrame(X, columns=list("abcd")), y, fit, scoring=scoring
    )


def test_earlier_steps_are_fitted_once_for_each_fold():
    sizes = []
    noting = FunctionTransformer(lambda X: sizes.append(len(X)) or X)
    grid = {"svc__C": [1, 2, 3], "svc__gamma": [0.1, 1]}
    SearchCV(make_pipeline(noting, SVC()), grid, cv=4, refit=False).fit(*noisy_classes(100, 2))
    assert sizes == [75, 25] * 4


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly"])
def test_gammas_share_one_table_of_measures(kernel, monkeypatch):
    tables, block = [], measured.Gram.own_block
    monkeypatch.setattr(
        measured.Gram, "own_block", lambda *given: tables.append(0) or block(*given)
    )
    X, y = noisy_targets(700, 300)
    grid = {"gamma": ["scale", 1e-3, 3e-3], "C": [1, 3]}
    assert_like_grid_search(SVR(kernel=kernel, tol=1e-5), grid, X, y, cv=2)
    assert len(tables) == 1


def test_each_c_starts_from_the_last(monkeypatch):
    is_warm, solve = [], trainer.solve
    monkeypatch.setattr(
        trainer, "solve", lambda *given: is_warm.append(given[0].start.any()) or solve(*given)
    )
    SearchCV(SVC(), {"C": [4, 1, 2]}, cv=2, n_jobs=1, refit=False).fit(*noisy_classes(200, 2))
    assert is_warm == [False, True, True] * 2


def test_threads_change_no_score():
    X, y = noisy_classes(900, 3, n_classes=3)
    search = SearchCV(SVC(), {"C": [1, 10], "gamma": [0.1, 0.3, 1, 3, 10]}, scoring=mean_decision)
    one, three = (
        clone(search).set_params(n_jobs=n_jobs).fit(X, y).cv_results_ for n_jobs in (1, 3)
    )
    assert_array_equal(one["mean_test_score"], three["mean_test_score"])


def test_a_failed_setting_leaves_the_others_alone():
    X, y = noisy_classes(200, 2)
    search = SearchCV(SVC(kernel="linear"), {"C": [1, np.inf, -1]})
    with pytest.warns(FitFailedWarning, match="(?s)10 of 15 fits failed.*not separable"):
        assert_array_equal(search.fit(X, y).cv_results_["rank_test_score"], [1, 2, 2])
    with pytest.raises(ValueError, match="not separable"):
        search.set_params(error_score="raise").fit(X, y)


def test_a_fit_that_is_not_certified_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=3"):
        SearchCV(SVC(), {"max_iter": [3]}, refit=False).fit(*noisy_classes(200, 2))


def test_max_time_leaves_a_usable_model():
    X, y = noisy_classes(2000, 2)
    with pytest.warns(ConvergenceWarning) as caught:
        search = SearchCV(SVC(), {"C": [1, 10]}, max_time=1e-6).fit(X, y)
    assert "10 of 10 fits left" in str(caught[0].message)
    assert search.score(X, y) > 0.7
    assert search.best_estimator_.max_time is None


@pytest.mark.parametrize(
    ("search", "error", "message"),
    [
        (SearchCV(svm.SVC()), TypeError, "Use GridSearchCV"),
        (SearchCV(SVC(), {"tol": "auto"}), ValueError, "not tol"),
        (SearchCV(SVC(), {"c": [1]}), ValueError, "Invalid parameter 'c'"),
        (SearchCV(SVC(), {"epsilon": "auto"}), ValueError, "Invalid parameter 'epsilon'"),
        (SearchCV(SVC(), {"C": [-1]}), ValueError, "'C' parameter"),
        (SearchCV(SVC(), []), ValueError, "grid is empty"),
        (SearchCV(SVC(), scoring=["f1", "accuracy"]), ValueError, "refit must name"),
        (SearchCV(SVC(), max_time=0), ValueError, "'max_time' parameter"),
        (SearchCV(OneClassSVM()), TypeError, "score"),
    ],
)
def test_mistakes_are_named(search, error, message):
    with pytest.raises(error, match=message):
        search.fit(*noisy_classes(50, 2))


def test_it_nests_pickles_and_shows_progress(capsys, tmp_path):
    X, y = noisy_classes(200, 2)
    search = SearchCV(SVC(), {"C": [1, 10]}, verbose=1)
    assert cross_val_score(search, X, y, cv=2).min() > 0.7
    assert "searching 100%" in capsys.readouterr().err
    save(search.fit(X, y).best_estimator_, tmp_path / "best.wm")
    assert_array_equal(
        pickle.loads(pickle.dumps(search)).predict(X), load(tmp_path / "best.wm").predict(X)
    )


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.FitFailedWarning", "ignore:invalid value")
@parametrize_with_checks(
    [SearchCV(SVC(), {"C": [1, 2]}, cv=2), SearchCV(LinearSVR(), {"C": [1, 2]}, cv=2)],
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_a_step_limit_gives_each_setting_its_own_fit():
    with pytest.warns(ConvergenceWarning):
        assert_like_grid_search(SVC(max_iter=20), {"C": [0.1, 1, 10]}, *noisy_classes(150, 3))


def test_steps_may_take_a_kernel_or_transform_otherwise_than_they_fit():
    X, y = noisy_classes(150, 3)
    centred = make_pipeline(KernelCenterer(), SVC(kernel="precomputed", **TIGHT))
    assert_like_grid_search(centred, {"svc__C": [1, 5]}, rbf_kernel(X), y, scoring=mean_decision)
    encoded = make_pipeline(TargetEncoder(cv=KFold(3)), SVC(**TIGHT))
    assert_like_grid_search(encoded, {"svc__C": [1]}, X.round(1), y, return_train_score=True)


def test_a_warm_start_keeps_the_intercept_when_every_row_is_at_its_bound():
    X, y = make_moons(120, noise=0.22, random_state=0)
    assert_like_grid_search(SVC(gamma=1), {"C": 3 * np.logspace(-3, -2, 7)}, X, y)
