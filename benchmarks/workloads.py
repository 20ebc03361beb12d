"""The data sets and settings that the benchmark runs."""

import csv
import gzip
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tables
from scipy import sparse
from sklearn.datasets import make_classification, make_friedman1
from sklearn.feature_extraction.text import TfidfVectorizer

FASHION = Path("/usr/share/datasets/fashion-mnist")  # from Debian's dataset-fashion-mnist


class Split(NamedTuple):
    X_train: Any
    y_train: Any
    X_test: Any
    y_test: Any


@dataclass(frozen=True)
class Workload:
    name: str
    group: str
    load: Callable[[], Split]
    estimator: str
    parameters: dict[str, Any] = field(default_factory=dict)


def vectors(folder: Path, name: str) -> Split:
    with np.load(folder / "vectors" / f"{name}.npz") as arrays:
        X_train, y_train, X_test, y_test = (arrays[part] for part in Split._fields)
    return Split(X_train.astype(float), y_train, X_test.astype(float), y_test)


def fashion(folder: Path = FASHION, n_train: int = 20_000, n_test: int = 5_000) -> Split:
    def read(name: str, header: int) -> Any:
        content = gzip.decompress((folder / f"{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    parts = []
    for prefix, n_rows in (("train", n_train), ("t10k", n_test)):
        parts.append(read(f"{prefix}-images-idx3", 16).reshape(-1, 784)[:n_rows] / 255)
        parts.append(read(f"{prefix}-labels-idx1", 8)[:n_rows])
    return Split(*parts)


def _reuters(folder: Path, whole: bool = False) -> Split:
    with gzip.open(folder / "text" / "reuters.csv.gz", "rt", newline="") as file:
        stories = list(csv.DictReader(file))
    train = [story for story in stories if whole or story["split"] == "train"]
    test = [story for story in stories if story["split"] != "train"]
    words = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    X_train = words.fit_transform(story["text"] for story in train)
    X_test = words.transform(story["text"] for story in test)
    y_train, y_test = (np.array([story["topic"] for story in part]) for part in (train, test))
    return Split(X_train, y_train, X_test, y_test)


def _one_against_rest(load: Callable[[], Split], classes: Any) -> Split:
    X_train, y_train, X_test, y_test = load()
    return Split(X_train, np.isin(y_train, classes), X_test, np.isin(y_test, classes))


def _generated(make: Callable[..., Any], n_rows: int, **options: Any) -> Split:
    X, y = make(n_rows * 5 // 4, random_state=0, **options)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return Split(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:])


def _first_rows(load: Callable[[], Split], n_rows: int | None) -> Split:
    X, y, X_test, y_test = load()
    return Split(X[:n_rows], y[:n_rows], X_test, y_test)


def _table(folder: Path, name: str) -> Split:
    return Split(*tables.encoded(folder, name))


def _as_csr(load: Callable[[], Split]) -> Split:
    split = load()
    return split._replace(X_train=sparse.csr_matrix(split.X_train))


def _linear(sets: list[tuple[str, Any, float]], regression: tuple[str, Any]) -> list[Workload]:
    """Each set is a name, its loader and C."""
    workloads = [
        Workload(name, group, load, "LinearSVC", {"C": C, "loss": loss})
        for group, loss in (("linear", "squared_hinge"), ("linear-hinge", "hinge"))
        for name, load, C in sets
    ]
    for prefix in ("", "squared_"):
        parameters = {"C": 1, "loss": f"{prefix}epsilon_insensitive"}
        name = regression[0] + (", squared" if prefix else "")
        workloads.append(Workload(name, "linear-svr", regression[1], "LinearSVR", parameters))
    return workloads


def real(folder: Path) -> list[Workload]:
    def stored(name: str) -> Callable[[], Split]:
        return partial(vectors, folder, name)

    def rbf(name: str, C: float, gamma: float, load: Any = None) -> Workload:
        return Workload(name, "kernel", load or stored(name), "SVC", {"C": C, "gamma": gamma})

    def other(name: str, load: Any, estimator: str, **parameters: Any) -> Workload:
        return Workload(name, "other", load, estimator, parameters)

    letter2 = partial(_one_against_rest, stored("letter"), range(13))
    workloads = [
        rbf("spam", 10, 1 / 57),
        rbf("dna", 8, 2**-6),
        rbf("satimage", 16, 1),
        rbf("letter", 16, 4),
        rbf("letter2", 16, 4, letter2),
        rbf("shuttle", 2048, 8),
        rbf("a9a", 1, 0.05),
        rbf("w8a", 16, 1 / 32),
        rbf("cod-rna", 8, 0.5),
        rbf("skin", 10, 1),
    ]
    linear = [
        ("reuters", partial(_reuters, folder, whole=True), 1),
        *((name, partial(_as_csr, stored(name)), 1) for name in ("a9a", "w8a")),
        *((name, stored(name), 1) for name in ("cod-rna", "letter")),
    ]
    if FASHION.exists():
        linear.append(("fashion", fashion, 0.1))
        tops = partial(_one_against_rest, fashion, [0, 2, 6])
        workloads += [rbf("fashion-tops", 10, 0.0102, tops), rbf("fashion", 10, 0.0102, fashion)]
    return [
        *workloads,
        other("svr-cadata", stored("cadata"), "SVR", C=4, gamma=0.5),
        other("nu-letter2", letter2, "NuSVC", nu=0.1, gamma=4),
        other("one-class-cod-rna", stored("cod-rna"), "OneClassSVM", nu=0.1, gamma=0.5),
        other("poly-satimage", stored("satimage"), "SVC", kernel="poly", gamma=0.25, coef0=1),
        other("linear-kernel-a9a", stored("a9a"), "SVC", kernel="linear"),
        other("sparse-reuters", partial(_reuters, folder), "SVC", C=10, gamma=1),
        *_linear(linear, ("cadata", stored("cadata"))),
        *(
            Workload(name, "grid", partial(_first_rows, stored(name), n_rows), estimator)
            for name, n_rows, estimator in [
                ("spam", None, "SVC"),
                ("satimage", None, "SVC"),
                ("a9a", 8_000, "SVC"),
                ("cadata", 5_000, "SVR"),
            ]
        ),
        *(
            replace(each, group="probability")
            for each in workloads
            if each.name in ("letter", "letter2", "a9a")
        ),
        *(
            Workload(name, "automatic", partial(_table, folder, name), estimator)
            for name, (estimator, _) in tables.REFERENCES.items()
        ),
    ]


def generated() -> list[Workload]:
    def classes(name: str, n_rows: int, n_features: int, n_classes: int) -> Workload:
        shape = {"n_features": n_features, "n_informative": min(n_features - 2, 20)}
        load = partial(_generated, make_classification, n_rows, n_classes=n_classes, **shape)
        return Workload(name, "kernel", load, "SVC", {"C": 4, "gamma": 1 / n_features})

    friedman = partial(_generated, make_friedman1, 8_000, noise=1.0)
    kernel = [
        classes("small", 2_000, 20, 2),
        classes("tall", 20_000, 8, 2),
        classes("wide", 5_000, 400, 2),
        classes("ten-classes", 8_000, 30, 10),
    ]
    return [
        *kernel,
        Workload("regression", "other", friedman, "SVR", {"C": 4, "gamma": 0.1}),
        *_linear([(each.name, each.load, 0.1) for each in kernel[1:]], ("regression", friedman)),
        replace(kernel[0], group="grid"),
        replace(kernel[0], group="probability"),
    ]
