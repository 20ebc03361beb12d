"""Landmarks, Dask, cores, the tile loop and the GPU, as Markdown tables. See docs/scale.md."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from contenders import median_seconds, seconds, seconds_and_peak
from run import in_own_process, print_row
from sklearn.base import clone
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from widemargin import SVC, SVR, kernels
from widemargin.kernels.points import Source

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


def dask(_: argparse.Namespace) -> None:
    """Two worker processes on this machine, so it shows what spreading costs."""
    import dask.array as da
    from distributed import Client

    print_row("fit", "rows", "local", "on Dask", "largest difference")
    X_test = _generated(10_000, 1)[0]
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None):
        for name, n_rows, n_landmarks in [("exact", 50_000, None), ("landmarks", 200_000, 1000)]:
            X, y = _generated(n_rows, 0)
            lazy = [da.array(each).rechunk({0: n_rows // 8}).persist() for each in (X, y)]
            spread = clone(local := SVC(n_landmarks=n_landmarks, **SETTINGS))
            fits = partial(local.fit, X, y), partial(spread.fit, *lazy)
            times = [f"{median_seconds(fit):.3g}" for fit in fits]
            difference = local.decision_function(X_test) - spread.decision_function(X_test)
            print_row(name, f"{n_rows:,}", *times, f"{np.abs(difference).max():.0e}")


def cores(arguments: argparse.Namespace) -> None:
    print_row("fit", "one thread", "two", "speed")
    (X, y), (pictures, kinds, *_) = _generated(100_000, 0), workloads.fashion(arguments.fashion)
    for name, model, data in [
        ("`SVC`, 100,000 x 16", SVC(**SETTINGS), (X, y)),
        ("`SVR`, 40,000 x 16", SVR(**SETTINGS), (X[:40_000], y[:40_000] + X[:40_000, 8])),
        ("fashion", SVC(C=10), (pictures, kinds)),
        ("fashion-tops", SVC(C=10), (pictures, np.isin(kinds, (0, 2, 6)))),
    ]:
        fits = [partial(clone(model).set_params(n_jobs=count).fit, *data) for count in (1, 2)]
        one, two = map(median_seconds, fits)
        print_row(name, f"{one:.3g}", f"{two:.3g}", f"**{one / two:.2f}x**")


def tiles(_: argparse.Namespace) -> None:
    """Nanoseconds for an RBF value on one thread, beside NumPy's product and `exp` for one."""
    print_row("features", "tile loop", "matrix product", "exp")
    n_rows, n_columns = 2000, 384
    for n_features in (2, 16, 64, 784):
        X, rows = (
            np.random.default_rng(0).random((n_rows, n_features), np.float32),
            np.arange(n_rows),
        )
        points = kernels.RBF(1 / n_features).bind(Source(X, rows))
        columns = points.columns(rows[:n_columns], np.float32)
        block = X @ (Z := X[:n_columns].T.copy()) / n_features
        jobs = (
            partial(points.add_sums, rows, columns, np.ones(n_columns), np.zeros(n_rows)),
            partial(np.matmul, X, Z, out=np.empty_like(block)),
            partial(np.exp, block, out=np.empty_like(block)),
        )
        with threadpool_limits(1):
            print_row(
                n_features, *(f"{1e9 * median_seconds(job) / block.size:.2f}" for job in jobs)
            )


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
    jobs = {job.__name__: job for job in (growth, nystroem, exact, dask, cores, tiles, gpu)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="data sets")
    parser.add_argument("--only", nargs="+", choices=jobs, default=list(jobs)[:-1])
    parser.add_argument("--fashion", type=Path, default=workloads.FASHION)
    arguments = parser.parse_args()
    for name in arguments.only:
        jobs[name](arguments)
        print()


if __name__ == "__main__":
    main()
