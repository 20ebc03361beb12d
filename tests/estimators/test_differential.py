"""Random shapes, kernels, weights and settings give scikit-learn's decision values."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import data_for, noisy_classes, outputs
from scipy import sparse
from sklearn import svm
from sklearn.base import is_classifier

import widemargin


def drawn(random, **choices):
    return {name: values[random.integers(len(values))] for name, values in choices.items()}


@pytest.mark.parametrize("seed", range(16))
@pytest.mark.parametrize("name", ["SVC", "NuSVC", "SVR", "NuSVR", "OneClassSVM"])
def test_kernel_estimators(name, seed):
    random, ours = np.random.default_rng([seed, len(name)]), getattr(widemargin, name)()
    settings = drawn(
        random, kernel=["rbf", "poly", "linear"], gamma=[0.02, 0.1, "auto"], degree=[2, 3],
        coef0=[0.5, 1], C=[0.3, 1, 8], nu=[0.4, 0.5], epsilon=[0.02, 0.3], tol=[1e-5],
        class_weight=[None, {0: 2}], decision_function_shape=["ovo"],
    )  # fmt: skip
    settings = {key: value for key, value in settings.items() if hasattr(ours, key)}
    settings |= {"class_weight": None} if name == "NuSVC" else {}  # scikit-learn ignores it
    shape = drawn(random, n_rows=[60, 150, 500], n_features=[2 + 3 * (name == "NuSVC"), 7, 30])
    X, y = data_for(ours, **shape, seed=seed)
    if is_classifier(ours):
        X, y = noisy_classes(**shape, seed=seed, n_classes=random.choice([2, 3, 5]))
        if name == "NuSVC":  # or the margin may vanish
            settings |= {"nu": 0.6, "kernel": "rbf", "gamma": 1.0}
    X = sparse.csr_array(X) if seed % 3 == 0 else X
    weights = random.uniform(0.5, 2, len(y)) if seed % 2 else None
    theirs = getattr(svm, name)(**settings, max_iter=10**7).fit(X, y, weights)
    expected = outputs(theirs, X)
    assert_allclose(
        outputs(ours.set_params(**settings).fit(X, y, weights), X),
        expected,
        atol=5e-3 * max(1, abs(expected).max()),
    )


@pytest.mark.parametrize("seed", range(12))
def test_linear_estimators(seed):
    random, name = np.random.default_rng(seed), ["LinearSVC", "LinearSVR"][seed % 2]
    settings = drawn(random, C=[0.01, 0.3], fit_intercept=[True, False], intercept_scaling=[1, 3])
    settings |= {"tol": 1e-9, "max_iter": 10**6}
    ours = getattr(widemargin, name)(**settings)
    shape = drawn(random, n_rows=[40, 400], n_features=[3, 60])
    X, y = noisy_classes(**shape, seed=seed, n_classes=2 + seed % 3)
    weights = random.uniform(0.5, 2, len(y))
    theirs = getattr(svm, name)(**settings).fit(X, y, weights)
    assert_allclose(outputs(ours.fit(X, y, weights), X), outputs(theirs, X), atol=1e-3)
