"""Landmarks and the GPU, as Markdown tables. See docs/scale.md."""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import workloads
from contenders import median_seconds, seconds, seconds_and_peak
from run import in_own_process, print_row
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from widemargin import SVC

SETTINGS, N_LANDMARKS = {"C": 1, "gamma": 1 / 16}, 1000


def _generated(n_rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Sixteen normal features, a curved boundary, and noise."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 16))
    score = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] ** 2 - 1 + X[:, 4:8].sum(axis=1) / 2
    return X, score + random.normal(0, 0.3, n_rows) > 0


def _fit_mapped(folder: Path) -> tuple[float, float, float]:
    X, y = (np.load(folder / f"{name}.npy", mmap_mode="r") for name in "Xy")
    model = SVC(n_landmarks=N_LANDMARKS, **SETTINGS).fit(*_generated(3000, 2))
    duration, peak = seconds_and_peak(lambda: model.fit(X, y))
    assert model.certificate_.converged
    return duration, peak, model.score(*_generated(100_000, 1))


def growth(_: argparse.Namespace) -> None:
    print_row("rows", "seconds", "MB, with the mapped rows", "accuracy")
    for n_rows in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder:
            for name, array in zip("Xy", _generated(n_rows, 0), strict=True):
                np.save(Path(folder) / name, array)
            duration, peak, score = in_own_process(_fit_mapped, Path(folder))
        print_row(f"{n_rows:,}", f"{duration:.3g}", f"{peak:.0f}", f"{score:.4f}")


def nystroem(arguments: argparse.Namespace) -> None:
    print_row("200,000 rows", "scikit-learn", "widemargin", "speed", "accuracies")
    sets = {"generated": (*_generated(200_000, 0), *_generated(100_000, 1), SETTINGS)}
    if arguments.folder:
        X, y, *test = workloads.vectors(arguments.folder, "skin")
        sets["skin"] = (X[:200_000], y[:200_000], *test, {"C": 10, "gamma": 1})
    for name, (X, y, X_test, y_test, settings) in sets.items():
        features = Nystroem(gamma=settings["gamma"], n_components=N_LANDMARKS, random_state=0)
        models = (
            make_pipeline(features, LinearSVC(C=settings["C"])),
            SVC(n_landmarks=N_LANDMARKS, **settings),
        )
        models[1].fit(X[::50], y[::50])
        theirs, ours = (
            median_seconds(lambda each=each, X=X, y=y: each.fit(X, y)) for each in models
        )
        scores = " / ".join(f"{each.score(X_test, y_test):.4f}" for each in models)
        print_row(name, f"{theirs:.3g}", f"{ours:.3g}", f"**{theirs / ours:.1f}x**", scores)


def exact(arguments: argparse.Namespace) -> None:
    print_row("data", "exact", "seconds", "1,000 landmarks", "seconds")
    for name, C, gamma in [("cod-rna", 8, 0.5), ("a9a", 1, 0.05)] if arguments.folder else []:
        (X, y, *test), cells = workloads.vectors(arguments.folder, name), []
        for model in (SVC(C=C, gamma=gamma, n_landmarks=count) for count in (None, N_LANDMARKS)):
            duration = median_seconds(lambda model=model, X=X, y=y: model.fit(X, y))
            cells += [f"{model.score(*test):.4f}", f"{duration:.3g}"]
        print_row(name, *cells)


def gpu(arguments: argparse.Namespace) -> None:
    X, y, X_test, y_test = workloads.fashion(arguments.fashion, 60_000, 10_000)
    scaler = StandardScaler().fit(X)
    X, X_test = scaler.transform(X), scaler.transform(X_test)
    print_row("Fashion-MNIST", "threads", "fit", "predict", "accuracy", "violation")
    for device, n_jobs in [("cuda", None), ("cuda", 2), ("cpu", None), ("cpu", 2)]:
        model = SVC(C=10, gamma=1 / 784, device=device, n_jobs=n_jobs).fit(X[:9000], y[:9000])
        fit = median_seconds(lambda model=model: model.fit(X, y), long=8)
        score, predict = (
            model.score(X_test, y_test),
            seconds(lambda model=model: model.predict(X_test)),
        )
        print_row(
            device,
            n_jobs or "all",
            f"{fit:.3g}",
            f"{predict:.3g}",
            score,
            f"{model.certificate_.violation:.1e}",
        )


def main() -> None:
    jobs = {job.__name__: job for job in (growth, nystroem, exact, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="data sets")
    parser.add_argument("--only", nargs="+", choices=jobs, default=list(jobs)[:3])
    parser.add_argument("--fashion", type=Path, default=workloads.FASHION)
    arguments = parser.parse_args()
    for name in arguments.only:
        jobs[name](arguments)
        print()


if __name__ == "__main__":
    main()
