import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, noisy_classes, noisy_targets
from sklearn.base import clone, is_classifier
from sklearn.datasets import dump_svmlight_file

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, OneClassSVM, kernels, load, save

onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.extras


def outputs(X):
    onnx.checker.check_model("model.onnx", full_check=True)
    return runtime.InferenceSession("model.onnx").run(None, {"X": X})


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "model",
    [
        SVC(C=2000),
        SVC(kernel="laplacian", probability=True),
        SVC(kernel="poly", coef0=1, break_ties=True),
        SVC(kernel="sigmoid", gamma=0.05, multi_class="ovr"),
        NuSVC(nu=0.2, kernel=kernels.RBF() * kernels.Laplacian() + 2 * kernels.Linear()),
        LinearSVC(probability=True),
        LinearSVR(),
        SVR(epsilon=99),
        OneClassSVM(),
    ],
)
def test_an_estimator_agrees(run, model, n_classes):
    X, y = (
        noisy_classes(400, 4, n_classes=n_classes)
        if is_classifier(model)
        else data_for(model, 400, 4)
    )
    save(model := clone(model).fit(X[:200], y[:200]), "model.wm")
    run("export", "model.wm", "--float64")
    first, *others = outputs(X[200:])
    assert_allclose(first, model.predict(X[200:]), atol=1e-9)
    if getattr(model, "probability", False):
        assert_allclose(others[0], model.predict_proba(X[200:]), atol=1e-9)


@pytest.mark.parametrize("is_regression", [False, True])
def test_a_trained_table_agrees_with_its_scaling_and_gaps(run, is_regression):
    X, y = noisy_targets(150, 3)
    X = (X * [1000, 1, 0.01] + [5, -70, 0]).astype(np.float32)
    X[::9, 1] = np.nan
    y = 100 * y if is_regression else np.array(["a", "bé", "c"])[np.digitize(y, [-0.5, 0.5])]
    pd.DataFrame(X).add_prefix("x").assign(y=y).to_csv("model.csv")
    run("train", "model.csv")
    run("export", "model.wm")
    expected = load("model.wm").predict(X)
    assert outputs(X)[0].tolist() == (
        pytest.approx(expected, abs=1e-4) if is_regression else list(expected)
    )


def test_a_libsvm_file_has_a_column_for_each_index(run):
    X, y = noisy_classes(200, 4)
    dump_svmlight_file(X * [1, 0, 9, 1], y, "model.txt", zero_based=False)
    run("train", "model.txt", "--kernel", "rbf")
    run("export", "model.wm", "--float64")
    assert_array_equal(outputs(X)[0], load("model.wm").predict(X))


def test_what_onnx_lacks_is_named(run, written):
    run("train", written("c,n,y\nu,1,p\nv,2,q\n"))
    assert "Column 'c' needs category encoding" in run("export", "data.wm", fails=True).stderr
    save(SVC(kernel=kernels.ChiSquared()).fit([[0], [1]], [0, 1]), "model.wm")
    assert "lacks the ChiSquared kernel" in run("export", "model.wm", fails=True).stderr
