"""Fits on a cluster of worker processes give the local model."""

import os
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import (
    noisy_classes,
    noisy_targets,
    outputs,
    true_violation,
)
from scipy import sparse
from sklearn.base import clone, is_classifier

from widemargin import SVC, SVR, LinearSVC, LinearSVR, NuSVC, OneClassSVM, SearchCV, load, save
from widemargin.estimators import violators

distributed = pytest.importorskip("dask.distributed")
dask, da, dd = map(pytest.importorskip, ("dask", "dask.array", "dask.dataframe"))
pytestmark = pytest.mark.extras
CHUNKS = (0, 700, 500, 0, 799, 1)


@pytest.fixture(scope="module")
def cluster():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "dashboard_address": None,
        "host": "127.0.0.1",
    }
    with (
        distributed.LocalCluster(**options) as local,
        distributed.Client(local, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def client(cluster):
    with cluster.as_current():
        yield cluster


def sorted_rows(model, n_classes=2):
    """Sorted by label, so that most partitions have one class."""
    X, y = (
        noisy_classes(2000, 4, n_classes=n_classes)
        if is_classifier(model)
        else noisy_targets(2000, 4)
    )
    return X[np.argsort(y)] + 3, np.sort(y)


def spread(X, y):
    return da.from_array(X, (CHUNKS, 2)), da.from_array(y, 600)


@pytest.mark.parametrize("model", [SVC(C=3, class_weight="balanced"), SVR(epsilon=0.3)])
def test_the_exact_model(client, model, tmp_path):
    X, y = sorted_rows(model)
    weights = np.arange(2000) % 3
    local, remote = (
        clone(model).fit(X, y, weights),
        clone(model).fit(*spread(X, y), da.from_array(weights, 999)),
    )
    costs = local.class_weight_[y] if is_classifier(model) else 1
    assert remote.kernel_.gamma == pytest.approx(local.kernel_.gamma, rel=1e-12)
    assert true_violation(remote, X, y, weights * costs) == pytest.approx(
        remote.certificate_.violation, abs=1e-8
    )
    assert remote.certificate_.converged
    assert_allclose(outputs(remote, X), outputs(local, X), atol=5e-3)
    assert_array_equal(X[remote.support_], remote.support_vectors_)
    save(remote, tmp_path / "model")
    assert vars(load(tmp_path / "model")).keys() == vars(local).keys()


@pytest.mark.parametrize("model", [SVC(n_landmarks=40, tol=1e-6), SVR(n_landmarks=40, tol=1e-6)])
def test_landmarks(client, model):
    X, y = sorted_rows(model)
    local, remote = clone(model).fit(X, y), clone(model).fit(*spread(X, y))
    assert_array_equal(remote.support_, local.support_)
    assert_allclose(outputs(remote, X), outputs(local, X), atol=2e-2)


@pytest.mark.parametrize(
    "model",
    [
        LinearSVC(),
        LinearSVC(loss="hinge", intercept_scaling=2, class_weight={0: 3}),
        LinearSVR(epsilon=0.1, fit_intercept=False),
        LinearSVR(),
    ],
)
def test_hyperplanes(client, model):
    X, y = sorted_rows(model)
    local, remote = clone(model).fit(X, y), clone(model).fit(*spread(X, y))
    objective, gap = remote.certificate_.objective, remote.certificate_.duality_gap
    assert objective - gap <= local.certificate_.objective * (1 + 1e-12)
    assert objective == pytest.approx(local.certificate_.objective, rel=model.tol)
    assert_allclose(outputs(remote, X), outputs(local, X), atol=2e-2, rtol=1e-2)


def test_wide_sparse_rows_and_many_classes():
    X = sparse.random_array((300, 3000), density=0.01, format="csr", rng=0)
    y = np.argmax((X @ np.random.default_rng(0).normal(size=(3000, 3))), axis=1)
    with dask.config.set(scheduler="synchronous"):
        remote = LinearSVC().fit(da.from_array(sparse.csr_matrix(X), (100, -1), asarray=False), y)
    assert remote.certificate_.objective == pytest.approx(
        LinearSVC().fit(X, y).certificate_.objective, rel=1e-4
    )


@pytest.mark.parametrize("model", [SVC(probability=True), LinearSVC(probability=True)])
def test_data_frames_with_text_labels_predict_lazily(model):
    X, y = sorted_rows(model, 3)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=np.array(["a", "b", "c"])[y])
    parts = dd.from_pandas(frame, 5).query("x0 > 2 and y != 'b' or x1 > 3.5")
    frame, features = parts.compute(), list(frame.columns[:-1])
    with dask.config.set(scheduler="synchronous"):
        local, remote = (
            clone(model).fit(frame[features], frame.y),
            clone(model).fit(parts[features], parts.y),
        )
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("it computed")):
            labels, chances = remote.predict(parts[features]), remote.predict_proba(parts[features])
        assert_array_equal(labels.compute(), remote.predict(frame[features]))
        assert abs(chances.compute() - local.predict_proba(frame[features])).mean() < 0.02
        assert remote.score(parts[features], parts.y) == remote.score(frame[features], frame.y)


@pytest.mark.parametrize("model", [SVC(), LinearSVC(), SVC(n_landmarks=40)])
def test_a_worker_that_dies_changes_nothing(client, model, tmp_path):
    X, y = sorted_rows(model)
    log = str(tmp_path / "visits")

    def visited(block):
        """One visit, which falls in the middle of a fit, kills its process."""
        with Path(log).open("a") as file:
            file.write(".")
            file.flush()
            if file.tell() == 22:
                Path(log + "-died").touch()
                os._exit(1)
        return block

    features, labels = spread(X, y)
    remote = clone(model).fit(features.rechunk({1: -1}).map_blocks(visited, meta=X[:0]), labels)
    assert Path(log + "-died").exists()
    assert_array_equal(outputs(remote, X), outputs(clone(model).fit(features, labels), X))


def test_only_rows_near_the_margin_are_gathered(monkeypatch):
    X = np.random.default_rng(0).normal(size=(30_000, 2))
    y, sizes, train = X[:, 0] > X[:, 1] ** 2, [], SVC._train
    monkeypatch.setattr(
        SVC, "_train", lambda self, task: sizes.append(len(task.weights)) or train(self, task)
    )
    SVC().fit(da.from_array(X, (5000, -1)), y)
    assert max(sizes) < 6000
    monkeypatch.setattr(violators, "available_bytes", lambda: 300_000)
    with pytest.raises(ValueError, match=r"outgrow.*n_landmarks"):
        SVC().fit(da.from_array(X, (5000, -1)), y)


@pytest.mark.parametrize(
    ("model", "way_out"),
    [
        (NuSVC(), "Use SVC or SVR"),
        (OneClassSVM(), "X.compute"),
        (LinearSVC(penalty="l1"), 'penalty="l2"'),
        (SVC(kernel="precomputed"), "X.compute"),
        (SearchCV(SVC()), "on a sample"),
    ],
)
def test_what_cannot_be_spread_names_the_way_out(model, way_out):
    with pytest.raises(ValueError, match=way_out):
        model.fit(*spread(*sorted_rows(SVC())))


@pytest.mark.parametrize("model", [SVC(), LinearSVR(), SVC(class_weight={0: 0})])
@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_shuffled_frame_keeps_its_labels(model, on_cluster, cluster):
    X, y = sorted_rows(model, 3)
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y, key=np.arange(2000) % 7)
    features = list(frame.columns[:4])
    local = clone(model).fit(frame[features], y)
    with cluster.as_current() if on_cluster else nullcontext():
        parts = dd.from_pandas(frame, 4).set_index("key")
        remote = clone(model).fit(parts[features], parts.y)
        score = remote.score(parts[features], parts.y)
    assert remote.certificate_.objective == pytest.approx(local.certificate_.objective, rel=1e-4)
    assert score == pytest.approx(local.score(frame[features], y), abs=2e-3)


def test_rows_may_change_their_order_but_not_their_values():
    X, y = sorted_rows(SVC())
    random, table = np.random.default_rng(0), da.from_array(np.column_stack([X, y]), (500, -1))
    mixed = table.map_blocks(lambda block: random.permutation(block), meta=X[:0], name="mixed")
    noisy = table.map_blocks(lambda block: block + random.random(), meta=X[:0], name="noisy")
    with dask.config.set(scheduler="synchronous"):
        remote = SVC().fit(mixed[:, :4], mixed[:, 4])
        with pytest.raises(ValueError, match="persist"):
            SVC().fit(noisy[:, :4], y)
    assert_allclose(outputs(remote, X), outputs(SVC().fit(X, y), X), atol=5e-3)
