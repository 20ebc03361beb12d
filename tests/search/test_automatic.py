"""With no grid, the search finds its own ranges."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import noisy_classes, noisy_targets
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_breast_cancer, make_circles
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM, SearchCV
from widemargin.kernels import RBF


@pytest.mark.parametrize(
    ("estimator", "chosen", "least_score"),
    [
        (SVC(), {"kernel", "C"}, 0.8),
        (NuSVC(), {"kernel", "nu"}, 0.8),
        (SVR(), {"kernel", "C", "epsilon"}, 0.9),
        (NuSVR(), {"kernel", "C"}, 0.9),
        (LinearSVC(), {"C"}, 0.8),
        (LinearSVR(), {"C", "epsilon"}, 0.7),
        (make_pipeline(StandardScaler(), SVC()), {"svc__kernel", "svc__C"}, 0.8),
    ],
)
def test_every_estimator_gets_its_settings(estimator, chosen, least_score):
    X, y = (noisy_targets if is_regressor(estimator) else noisy_classes)(400, 3)
    search = SearchCV(estimator, cv=3).fit(X[:200], y[:200])
    assert chosen <= set(search.best_params_)
    assert search.best_score_ == np.nanmax(search.cv_results_["mean_test_score"])
    assert search.score(X[200:], y[200:]) > least_score


def test_outliers_need_only_a_scorer():
    X, y = make_circles(200, noise=0.05, factor=0.2, random_state=0)
    cv = [(np.flatnonzero(y)[:60], np.arange(140, 200))]
    assert SearchCV(OneClassSVM(nu=0.1), scoring="roc_auc", cv=cv).fit(X, y).best_score_ == 1


def test_all_four_kernels_are_tried_and_a_curved_one_wins_on_circles():
    search = SearchCV(SVC()).fit(*make_circles(200, noise=0.1, factor=0.4, random_state=0))
    assert set(search.cv_results_["param_kernel"]) == {"linear", "rbf", "laplacian", "poly"}
    assert search.best_params_["kernel"] != "linear"
    assert search.best_score_ > 0.97


def test_units_do_not_matter():
    X, y = noisy_targets(150, 2)
    plain, scaled = (SearchCV(SVR(), cv=3).fit(X * unit, y / unit) for unit in (1, 1e4))
    assert_allclose(1e4 * scaled.predict(1e4 * X), plain.predict(X), atol=0.01)


def test_a_range_widens_past_its_edge():
    x = np.random.default_rng(0).uniform(-1, 1, (500, 1))
    search = SearchCV(SVR(C=10, epsilon=0.01), {"gamma": "auto"}).fit(x, np.sin(25 * x[:, 0]))
    gammas = search.cv_results_["param_gamma"]
    assert gammas[:4].max() < search.best_params_["gamma"] < gammas.max()
    assert set(search.best_params_) == {"gamma"}
    assert search.best_score_ > 0.99


def test_hopeless_settings_stop_on_part_of_the_rows():
    X, y = make_circles(6000, noise=0.15, factor=0.5, random_state=0)
    search = SearchCV(SVC(), cv=ShuffleSplit(3, test_size=0.2, random_state=0)).fit(X, y)
    sizes, kernels = search.cv_results_["n_resources"], search.cv_results_["param_kernel"]
    assert sizes[kernels == "linear"].max() < 1500
    assert sizes[search.best_index_] == 6000
    assert np.mean(sizes == 6000) < 0.25


@pytest.mark.parametrize("kernel", [RBF(gamma=0.3), rbf_kernel, "precomputed", "linear"])
def test_the_users_kernel_is_kept(kernel):
    X, y = noisy_classes(100, 2)
    search = SearchCV(SVC(kernel=kernel), cv=3).fit(
        rbf_kernel(X) if kernel == "precomputed" else X, y
    )
    assert set(search.best_params_) == {"C"}
    assert search.best_score_ > 0.75


def test_a_sorted_table_is_shuffled():
    X, y = noisy_targets(150, 2)
    assert SearchCV(SVR()).fit(X[np.argsort(y)], np.sort(y)).best_score_ > 0.8


def test_it_is_repeatable_on_any_number_of_threads():
    search, (X, y) = SearchCV(SVC(), cv=3), noisy_classes(300, 3)
    one, three = (clone(search).set_params(n_jobs=n_jobs).fit(X, y) for n_jobs in (1, 3))
    assert one.cv_results_["params"] == three.cv_results_["params"]
    assert one.best_params_ == three.best_params_


def test_time_may_run_out_at_once():
    X, y = noisy_classes(3000, 2)
    with pytest.warns(ConvergenceWarning, match="max_time"):
        assert SearchCV(SVC(), max_time=1e-6).fit(X, y).score(X, y) > 0.7


def test_any_way_of_naming_the_metric_steers_alike():
    def tried(**options):
        return SearchCV(SVR(), cv=3, **options).fit(*noisy_targets(100, 2)).cv_results_["params"]

    assert tried() == tried(scoring="r2", refit="r2")
    assert tried() == tried(scoring=lambda model, X, y: {"own": model.score(X, y)}, refit=False)


def test_a_search_without_any_result_says_why():
    def broken(model, X, y):
        return 1 / (len(y) - 20)

    cv = [(np.arange(60), np.arange(60, stop)) for stop in (80, 100)]
    with pytest.raises(ZeroDivisionError):
        SearchCV(SVC(), scoring=broken, cv=cv).fit(*noisy_classes(100, 2))
    with pytest.warns(ConvergenceWarning, match="Time ran out"):
        SearchCV(SVC(), max_time=1e-6, refit=False).fit(*noisy_classes(100, 2))


@pytest.mark.parametrize(("class_weight", "largest_nu"), [("balanced", 0.9), ({0: 10, 1: 1}, 0.02)])
def test_the_range_of_nu_follows_the_class_weights(class_weight, largest_nu):
    X = noisy_classes(300, 2)[0]
    search = SearchCV(NuSVC(class_weight=class_weight), {"nu": "auto"}, cv=3)
    search.fit(X, (X[:, 0] > np.quantile(X[:, 0], 0.9)).astype(int))
    assert search.cv_results_["param_nu"].max() == pytest.approx(largest_nu, rel=0.05)


def test_unscaled_data_gets_a_high_enough_c():
    assert SearchCV(LinearSVC()).fit(*load_breast_cancer(return_X_y=True)).best_score_ > 0.955


@pytest.mark.parametrize("grid", [None, {"gamma": [1]}])
def test_groups_stay_together_without_a_splitter(grid):
    """Rows of a group are alike, and its label is noise, so only a leak scores well."""
    random, groups = np.random.default_rng(0), np.arange(600) % 60
    X = random.normal(size=(60, 5))[groups] + random.normal(0, 0.01, (600, 5))
    search = SearchCV(SVC(), grid).fit(X, random.integers(2, size=60)[groups], groups=groups)
    assert search.best_score_ < 0.75
