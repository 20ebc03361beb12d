"""A user changes one import."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.svm
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, dense, noisy_classes, outputs
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import widemargin
from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM

FIVE = [SVC, NuSVC, SVR, NuSVR, OneClassSVM]


def expected_failures(estimator):
    if isinstance(estimator, NuSVC):
        return {"check_class_weight_classifiers": "its weights make nu infeasible once they count"}
    return {}


@pytest.mark.filterwarnings("ignore:The classes overlap too much")
@parametrize_with_checks(
    [
        *(estimator() for estimator in (SVC, SVR, NuSVR, OneClassSVM)),
        NuSVC(nu=0.3),  # the classes of the sample weight checks allow at most 0.35
        SVC(kernel="linear", multi_class="ovr"),
        SVC(kernel="precomputed"),
    ],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", FIVE)
def test_every_parameter_is_there_with_its_default(estimator):
    theirs = getattr(svm, estimator.__name__)().get_params()
    ours = estimator().get_params()
    assert {name for name in theirs if ours[name] != theirs[name]} <= {"cache_size", "probability"}
    assert all(f"\n{name} :" in inspect.getdoc(estimator) for name in ours)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf"])
@pytest.mark.parametrize(
    ("estimator", "n_classes"), [*((each, 2) for each in FIVE), (SVC, 4), (NuSVC, 4)]
)
def test_attributes_and_outputs_agree(estimator, n_classes, kernel, container):
    X, y = data_for(estimator(), 160, 4)
    if n_classes > 2:
        X, y = noisy_classes(160, 4, n_classes=n_classes)
    X = container(X + 0.5)
    settings = {"kernel": kernel, "coef0": 1, "tol": 1e-9}
    if estimator is NuSVC:
        settings["nu"] = 0.71  # nu times a class's size is not whole, so the optimum is unique
    ours = estimator(**settings).fit(X, y)
    theirs = getattr(svm, estimator.__name__)(**settings).fit(X, y)
    names = [name for name in vars(theirs) if name.endswith("_") and name[0] != "_"]
    for name in [*names, "n_support_", *(["coef_"] if kernel == "linear" else [])]:
        mine, other = getattr(ours, name), getattr(theirs, name)
        assert type(mine) is type(other), name
        assert (np.shape(mine), dense(mine).dtype) == (np.shape(other), dense(other).dtype), name
        if name != "n_iter_":
            assert_allclose(dense(mine), dense(other), atol=2e-3, rtol=1e-3, err_msg=name)
    assert_allclose(outputs(ours, X * 0.9), outputs(theirs, X * 0.9), atol=1e-3, rtol=1e-4)
    assert_allclose(ours.predict(X * 0.9), theirs.predict(X * 0.9), atol=1e-3)


@pytest.mark.parametrize("settings", [{"decision_function_shape": "ovo"}, {"break_ties": True}, {}])
def test_duels_and_ties_agree(settings):
    X, y = noisy_classes(150, 2, n_classes=5)
    y = np.random.default_rng(0).permutation(y)
    ours, theirs = (each(tol=1e-9, **settings).fit(X, y) for each in (SVC, svm.SVC))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_one_against_the_rest_has_a_row_for_each_class():
    X, y = noisy_classes(300, 3, n_classes=4)
    ours = SVC(multi_class="ovr", tol=1e-8).fit(X, y)
    theirs = OneVsRestClassifier(svm.SVC(tol=1e-8)).fit(X, y)
    assert (ours.dual_coef_.shape, ours.intercept_.shape) == ((4, len(ours.support_)), (4,))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-4)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_pipelines_frames_and_pickles():
    X, y = noisy_classes(300, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), SVC())
    assert cross_val_score(pipeline, frame, y).mean() > 0.8
    expected = pipeline.fit(frame, y).decision_function(frame)
    assert_array_equal(pickle.loads(pickle.dumps(pipeline)).decision_function(frame), expected)
    with pytest.raises(ValueError, match="same order"):
        pipeline[-1].predict(frame[list("bac")])


@pytest.mark.parametrize(
    "model",
    [
        SVC(C=0),
        SVR(C=np.inf),
        NuSVR(C=np.inf),
        NuSVC(nu=1.5),
        SVC(kernel="gaussian"),
        SVC(gamma=-1),
        SVC(tol=np.nan),
        SVC(n_jobs=0),
        SVC(max_time=-1),
        SVC(cache_size="big"),
        SVC(multi_class="all"),
    ],
)
def test_a_bad_parameter_is_named(model):
    name = repr(model).split("(")[1].split("=")[0]
    with pytest.raises(ValueError, match=f"'{name}' parameter"):
        clone(model).fit([[0], [1]], [0, 1])


def test_a_failed_refit_leaves_no_mixture_of_two_models():
    model = SVC().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="one class"):
        model.fit([[0, 1], [1, 1]], [1, 1])
    with pytest.raises(NotFittedError):
        model.predict([[0, 1]])


@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM", "LinearSVC"])
def test_scikit_learns_own_parameters_are_taken(name):
    model = getattr(widemargin, name)(**getattr(sklearn.svm, name)().get_params())
    assert model.fit([[0], [1]], [0, 1]).certificate_.converged
    assert not hasattr(model, "predict_proba")
