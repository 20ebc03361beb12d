import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, dense, noisy_classes, outputs
from scipy import sparse
from sklearn.base import clone

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM, kernels, load, save

RELEASED = Path(__file__).parent / "released"


@pytest.fixture
def path(tmp_path):
    save(SVC().fit(*noisy_classes(60, 2, n_classes=3)), tmp_path / "model.wm")
    return tmp_path / "model.wm"


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize(
    "model",
    [
        SVC(gamma=1 / 3, class_weight={0: 2}),
        SVC(C=np.inf, gamma=9),
        NuSVC(kernel=kernels.RBF(sigma=2) + 0.5 * kernels.Linear()),
        SVR(kernel="linear"),
        SVR(epsilon=99),
        NuSVR(kernel="poly"),
        OneClassSVM(kernel="laplacian"),
    ],
)
def test_a_model_comes_back_whole(model, container, path):
    X, y = data_for(model, 80, 3)
    X = container(X).add_prefix("x") if container is pd.DataFrame else container(X)
    model = clone(model).fit(X, y)
    save(model, path)
    loaded = load(path)
    assert_array_equal(outputs(loaded, X), outputs(model, X))
    assert vars(loaded).keys() == vars(model).keys()
    for name, value in vars(model).items():
        if isinstance(value, np.ndarray) or sparse.issparse(value):
            assert_array_equal(dense(getattr(loaded, name)), dense(value), strict=True)
        elif name not in ("_decisions", "_expansion"):
            assert repr(getattr(loaded, name)) == repr(value)


def test_a_precomputed_model_comes_back(path):
    X, y = noisy_classes(50, 2)
    model = SVC(kernel="precomputed").fit(X @ X.T, y)
    save(model, path)
    assert_array_equal(load(path).decision_function(X @ X.T), model.decision_function(X @ X.T))


def test_a_model_that_cannot_be_saved_leaves_the_old_file(path):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="holds no code"):
        save(SVC(kernel=np.inner).fit([[0], [1]], [0, 1]), path)
    with pytest.raises(ValueError, match="not fitted"):
        save(SVC(), path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [before]


def test_a_truncated_or_flipped_file_is_refused(path):
    content = path.read_bytes()
    for damaged in (content[:-30], b"", content.replace(b'"rbf"', b'"rbg"')):
        path.write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            load(path)


@pytest.mark.parametrize(
    ("alter", "cause"),
    [
        (lambda document: document.update(version=2), "upgrade widemargin"),
        (lambda document: document["model"].update({"class": "eval"}), "eval"),
        (lambda document: document["model"]["fitted"].update(n_features_in_=9), "fit together"),
    ],
)
def test_an_altered_document_is_refused(path, alter, cause):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"])
    alter(document)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "model.json": json.dumps(document)}.items():
            archive.writestr(name, content)
    with pytest.raises(ValueError, match=cause):
        load(path)


@pytest.mark.parametrize("record", sorted(RELEASED.glob("*/*.json")), ids=lambda path: path.stem)
def test_released_models_still_open(record):
    """Each model lies beside some rows and what it gave for them when it was saved."""
    model, expected = load(record.with_suffix(".wm")), json.loads(record.read_text())
    X = (pd.DataFrame if isinstance(expected["X"], dict) else np.array)(expected["X"])
    result = getattr(model, expected["method"])(X)
    (assert_allclose if result.dtype == float else assert_array_equal)(result, expected["result"])


def test_what_is_saved_can_be_opened(path, monkeypatch):
    save(SVC().fit([[0], [1]], np.array(["a", "b"], np.dtypes.StringDType())), path)
    monkeypatch.setattr("widemargin.formats.model_file._LONGEST_DOCUMENT", 5000)
    with pytest.raises(ValueError, match="cannot be saved"):
        save(SVC(kernel=kernels.Spectrum(1)).fit(["a" * 5000, "b"], [0, 1]), path)
    assert load(path).predict([[1]]).tolist() == ["b"]
