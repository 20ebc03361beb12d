"""The GPU's code, on a GPU if there is one, and else on PyTorch's processor device."""

import pickle
import sys
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, kernel_matrix, noisy_classes, outputs, true_violation
from scipy import sparse
from sklearn.base import clone

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, SearchCV, kernels, load, save
from widemargin.kernels.points import Source
from widemargin.runtime.device import usable_or_cpu

pytestmark = pytest.mark.extras


@pytest.fixture
def device():
    return "cuda" if pytest.importorskip("torch").cuda.is_available() else "torch:cpu"


@pytest.mark.parametrize(
    "model",
    [
        SVC(C=10),
        SVC(C=1000, gamma=0.05),
        NuSVC(kernel="poly", coef0=1),
        SVR(kernel="laplacian"),
        NuSVR(C=0.02, kernel=kernels.RBF() * kernels.Laplacian() + 0.1 * kernels.Linear()),
        SVC(kernel="sigmoid", gamma=0.01),
        OneClassSVM(),
    ],
)
def test_the_same_model_with_a_true_certificate(model, device):
    X, y = data_for(model, 1500, 20)
    local, remote = (clone(model).set_params(device=each).fit(X, y) for each in ("cpu", device))
    assert remote.certificate_.violation == pytest.approx(true_violation(remote, X, y), abs=1e-8)
    assert remote.certificate_.violation <= model.tol
    assert_allclose(outputs(remote, X), outputs(local, X), atol=2e-2)
    there = outputs(remote, X)
    assert_allclose(outputs(remote.set_params(device="cpu"), X), there, atol=1e-8)


@pytest.mark.parametrize(
    "kernel", [kernels.RBF(0.002), kernels.RBF(1e4), kernels.Polynomial(3, 0.01, 1.0)]
)
def test_float32_stays_within_its_bound_even_if_tf32_is_on(kernel, device, request):
    torch, X, index = sys.modules["torch"], noisy_classes(300, 400)[0], np.arange(300)
    matmul = torch.backends.cuda.matmul
    request.addfinalizer(partial(setattr, matmul, "fp32_precision", matmul.fp32_precision))
    for matmul.fp32_precision in ("ieee", "tf32"):
        points = kernel.bind(Source(X, index, device=device))
        size, growth = points.rounding()
        error = abs(
            points.block(index, points.columns(index, np.float32)) - kernel_matrix(kernel, X, X)
        )
        assert (error <= np.finfo(np.float32).eps * np.outer(size * growth, size)).all()


@pytest.mark.parametrize("kernel", ["rbf", kernels.ChiSquared(), kernels.Intersection()])
@pytest.mark.parametrize("n_landmarks", [None, 60])
def test_small_tiles_sparse_rows_many_classes_and_landmarks(
    device, monkeypatch, kernel, n_landmarks
):
    X, y = noisy_classes(700, 8, n_classes=4, density=0.3)
    model, X = SVC(kernel=kernel, n_landmarks=n_landmarks, tol=1e-5), sparse.csr_array(abs(X))
    expected = model.set_params(decision_function_shape="ovo").fit(X, y).decision_function(X)
    monkeypatch.setattr("widemargin.kernels.device._free_bytes", lambda _: 2**26 + 2**20)
    assert_allclose(
        model.set_params(device=device).fit(X, y).decision_function(X), expected, atol=2e-2
    )
    assert_array_equal(model.predict(X), model.set_params(device="cpu").predict(X))


def test_a_search_and_probabilities(device):
    X, y = noisy_classes(400, 5)
    searches = [
        SearchCV(SVC(device=each, probability=True), {"C": [1, 9]}).fit(X, y)
        for each in ("cpu", device)
    ]
    assert_allclose(*(search.predict_proba(X) for search in searches), atol=1e-2)


def test_rows_that_outgrow_the_device_name_the_way_out(device, monkeypatch):
    monkeypatch.setattr("widemargin.kernels.device._free_bytes", lambda _: 1000)
    with pytest.raises(ValueError, match="n_landmarks"):
        SVC(device=device).fit(*noisy_classes(50, 2))


def test_a_model_from_a_device_predicts_without_pytorch(device, monkeypatch, tmp_path):
    X, y = noisy_classes(300, 3)
    model = SVC(device=device).fit(X, y)
    expected, pickled = model.decision_function(X), pickle.dumps(model)
    save(model, tmp_path / "model")
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setattr("widemargin.models.decisions.usable_or_cpu", usable_or_cpu.__wrapped__)
    for loaded in (load(tmp_path / "model"), pickle.loads(pickled)):
        assert_allclose(loaded.decision_function(X), expected, atol=1e-10)


def test_a_missing_gpu_or_pytorch_is_named(monkeypatch):
    with pytest.raises(ValueError, match=r"GPU\(s\)|needs PyTorch"):
        SVC(device="cuda:99").fit([[0], [1]], [0, 1])
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ValueError, match="pip install torch"):
        SVC(device="cuda").fit([[0], [1]], [0, 1])
