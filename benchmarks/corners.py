"""Every estimator, kernel and kind of input, on generated data of many shapes, slowest first."""

import argparse
import statistics
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from contenders import OURS, PEERS, REFERENCE, Contender, median_seconds
from run import in_own_process, print_row, unpin_blas
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.metrics import pairwise
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, scale
from xopen import xopen

from widemargin import kernels

# What scikit-learn's users write for kernels that it lacks.
_PEER_KERNELS = {"laplacian": pairwise.laplacian_kernel, "chi-squared": pairwise.chi2_kernel}


def classes(n_rows: int, n_features: int, n_classes: int = 2, noise: float = 0.02) -> Any:
    n_useful = min(n_features, 12)
    X, y = datasets.make_classification(
        n_rows, n_features, n_informative=n_useful, n_redundant=0, n_classes=n_classes,
        n_clusters_per_class=2 if n_useful > 4 else 1, flip_y=noise, class_sep=1.5, random_state=1,
    )  # fmt: skip
    return scale(X), y


def targets(n_rows: int, n_features: int) -> Any:
    X, y = datasets.make_friedman1(n_rows, n_features, noise=1, random_state=1)
    return scale(X), scale(y)


def words(n_rows: int, n_features: int, n_classes: int = 2) -> Any:
    """Sixty words a row, as common as Zipf's law says. Each class has its favourites."""
    random = np.random.default_rng(1)
    y = random.integers(n_classes, size=n_rows)
    columns = (n_features ** random.random((n_rows, 60))).astype(np.int32) - 1
    columns[:, :10] = (columns[:, :10] + 500 * (y[:, None] + 1)) % n_features
    X = sparse.csr_matrix(
        (np.ones(columns.size), columns.ravel(), 60 * np.arange(n_rows + 1)), (n_rows, n_features)
    )
    X.sum_duplicates()
    return Normalizer().transform(X), y


def histograms(n_rows: int, n_features: int) -> Any:
    X, y = classes(n_rows, n_features)
    return Normalizer("l1").transform(np.exp(X)), y


def strings(n_rows: int, length: int) -> Any:
    letters = np.random.default_rng(1).choice(list("ACDEFGHIKLMNPQRSTVWY"), (n_rows, length))
    texts = np.array(["".join(row) for row in letters], object)
    return texts, np.array([text.count("AC") + text.count("WY") > length / 200 for text in texts])


def proteins(folder: Path) -> Any:
    with xopen(folder / "bio" / "scop-2.1-train.fasta.gz") as file:
        records = [record.split() for record in file.read().split(">")[1:]]
    return np.array(["".join(each[1:]) for each in records], object), np.array(
        [each[0] for each in records]
    )


def matrix(n_rows: int) -> Any:
    X, y = classes(n_rows, 20)
    return pairwise.rbf_kernel(X), y


@dataclass(frozen=True)
class Corner:
    estimator: str
    make: Callable[..., Any]
    shape: tuple[Any, ...]
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self.parameters.items())
        shape = " x ".join(f"{each:,}" for each in self.shape if not isinstance(each, Path))
        return f"{self.estimator}({settings}), {self.make.__name__} {shape}"

    def model(self, contender: Contender) -> Any:
        kind = getattr(import_module(contender.module), self.estimator, None)
        parameters, kernel = dict(self.parameters), self.parameters.get("kernel")
        is_ours = contender == OURS
        if kind is None or (
            contender not in (OURS, REFERENCE) and kernel not in (None, "poly", "linear", "sigmoid")
        ):
            return None
        parameters |= {} if self.estimator.startswith("Linear") else contender.parameters
        if kernel == "spectrum" and not is_ours:
            counts = CountVectorizer(analyzer="char", ngram_range=(3, 3), lowercase=False)
            return make_pipeline(counts, Normalizer(), kind(**parameters | {"kernel": "linear"}))
        own = {
            "spectrum": kernels.Spectrum(3),
            "chi-squared": kernels.ChiSquared(1.0),
            "laplacian": kernels.Laplacian(1 / 30),
        }
        if kernel in own:
            parameters["kernel"] = (own if is_ours else _PEER_KERNELS)[kernel]
        return kind(**parameters)


def corners(folder: Path | None) -> list[Corner]:
    def each(estimator: str, make: Any, *shapes: Any, **parameters: Any) -> list[Corner]:
        return [Corner(estimator, make, shape, parameters) for shape in shapes]

    return [
        *each(
            "SVC",
            classes,
            (30, 2),
            (150, 4, 3),
            (600, 30),
            (3000, 20),
            (20_000, 10),
            (1500, 64, 10),
        ),
        *each(
            "SVC",
            classes,
            (3000, 30, 100),
            (10_000, 30, 100),
            (8000, 20, 2, 0.5),
            (200, 100_000),
            (4000, 1000),
        ),
        *each("SVC", classes, (3000, 10), C=1e5),
        *each("SVC", classes, (8000, 20), gamma=1e-6),
        *each("SVC", classes, (5000, 20), gamma=10),
        *(
            Corner("SVC", classes, (5000, 30), {"kernel": name})
            for name in ("linear", "poly", "sigmoid", "laplacian")
        ),
        *each("SVC", classes, (200, 4), (3000, 20, 5), probability=True),
        *each("SVC", words, (200, 5000), (4000, 100_000), (3000, 20_000, 10)),
        *each("SVC", words, (4000, 100_000), kernel="linear"),
        *each("SVC", histograms, (3000, 64), kernel="chi-squared"),
        *each("SVC", strings, (100, 50), (2000, 200), kernel="spectrum"),
        *each("SVC", proteins, *[(folder,)] * bool(folder), kernel="spectrum"),
        *each("SVC", matrix, (200,), (5000,), kernel="precomputed"),
        *each("NuSVC", classes, (200, 4), (8000, 20), (3000, 30, 20), nu=0.3),
        *each("SVR", targets, (100, 5), (1000, 10), (10_000, 10)),
        *each("SVR", targets, (1500, 10), C=1000),
        *each("SVR", targets, (3000, 10), kernel="linear"),
        *each("NuSVR", targets, (200, 5), (6000, 10)),
        *each("OneClassSVM", classes, (200, 4), (10_000, 10), nu=0.2),
        *each(
            "LinearSVC",
            classes,
            (150, 4, 3),
            (2000, 20),
            (300_000, 30),
            (300, 20_000),
            (10_000, 30, 100),
        ),
        *each("LinearSVC", words, (500, 5000), (50_000, 100_000), (10_000, 50_000, 20)),
        *each("LinearSVC", words, (20_000, 50_000), penalty="l1"),
        *each("LinearSVC", classes, (5000, 30, 5), multi_class="crammer_singer"),
        *each("LinearSVR", targets, (200, 5), (100_000, 20)),
        *each("LinearSVR", words, (10_000, 50_000), epsilon=0.1),
    ]


class Times(NamedTuple):
    fit: float
    bulk: float  # predicting up to 5,000 rows
    values: float
    single: float


def _measure(contender: Contender, corner: Corner) -> Times | None:
    if (model := corner.model(contender)) is None:
        return None
    X, y = corner.make(*corner.shape)
    X = X if X.dtype == object else X.astype(contender.dtype)
    timed = partial(median_seconds, long=1.5, enough=0.2)
    if contender == OURS:
        model.fit(X, y).predict(X[:9])  # compiles, or loads compiled code
    fit, some = timed(lambda: model.fit(X, y)), X[:5000]
    values = getattr(model, "decision_function", model.predict)
    return Times(
        fit,
        *map(
            timed, (lambda: model.predict(some), lambda: values(some), lambda: model.predict(X[:1]))
        ),
    )


def measure_all(contender: Contender, chosen: list[Corner]) -> list[Times | None]:
    warnings.simplefilter("error" if contender == OURS else "ignore")
    return [_measure(contender, corner) for corner in chosen]


def report(chosen: list[Corner], ours: list[Times], theirs: dict[str, list[Times | None]]) -> None:
    """A fit that takes the fastest peer under 50 ms is held against scikit-learn's."""
    rows, equal = (
        [],
        [peer.name for peer in PEERS if peer.dtype is OURS.dtype and peer.name in theirs],
    )
    for place, (corner, own) in enumerate(zip(chosen, ours, strict=True)):
        peers = {name: times[place] for name, times in theirs.items() if times[place]}
        name = min(peers, key=lambda each: peers[each].fit)
        name = name if peers[name].fit > 0.05 else REFERENCE.name
        best = np.min([peers[each] for each in equal if each in peers], axis=0)
        rows.append(
            (
                peers[name].fit / own.fit,
                corner.name,
                name,
                peers[name].fit,
                own.fit,
                best[1:] / own[1:],
            )
        )
    print_row("corner", "peer", "seconds", "widemargin", "fit", "predict", "values", "one row")
    print_row(*["---"] * 8)
    for ratio, corner, name, peer, own, others in sorted(rows, key=lambda row: row[0]):
        print_row(
            corner,
            name,
            f"{peer:.2g}",
            f"{own:.2g}",
            f"**{ratio:.1f}x**",
            *(f"{each:.1f}x" for each in others),
        )
    means = [
        statistics.geometric_mean(each)
        for each in zip(*([row[0], *row[-1]] for row in rows), strict=True)
    ]
    print("\nGeometric means:", ", ".join(f"{mean:.1f}x" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="data sets, for the proteins")
    parser.add_argument("--only", default="", help="text that a corner's name must hold")
    arguments = parser.parse_args()
    unpin_blas()
    chosen = [each for each in corners(arguments.folder) if arguments.only in each.name]
    theirs = {
        peer.name: in_own_process(measure_all, peer, chosen) for peer in PEERS if peer.is_installed
    }
    report(chosen, in_own_process(measure_all, OURS, chosen), theirs)


if __name__ == "__main__":
    main()
