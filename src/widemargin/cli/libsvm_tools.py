"""What `svm-train` and `svm-predict` do. They print LIBSVM's lines, which scripts read."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np
from sklearn.base import clone, is_classifier, is_regressor

from widemargin.cli.libsvm_flags import PREDICT_FLAGS, TRAIN_FLAGS, Arguments, parse
from widemargin.cli.options import check_output
from widemargin.formats.atomic import replacing
from widemargin.formats.libsvm_model import (
    ESTIMATORS,
    KERNELS,
    read_libsvm_model,
    write_libsvm_model,
)
from widemargin.runtime.arrays import Array, Data, Floats
from widemargin.tables.files import text_lines
from widemargin.tables.libsvm import batches, parse_lines, stacked
from widemargin.tables.splits import Splitter

_MOST_PRECOMPUTED_VALUES = 2**31


def _examples(path: Path) -> Iterator[tuple[Floats, Data]]:
    with text_lines(path) as lines:
        is_empty = True
        for batch, numbers in batches(lines):
            labels, X = parse_lines(batch, numbers, 1)
            if (is_unlabelled := np.isnan(labels[:, 0])).any():
                raise ValueError(f"line {numbers[is_unlabelled.argmax()]} has no label")
            is_empty = False
            yield labels[:, 0], X
        if is_empty:
            raise ValueError("it has no rows")


def _kernel_values(X: Data, path: Path) -> Floats:
    """With -t 4, index 0 holds a row's serial number, and index j its kernel value with row j."""
    if X.shape[0] * X.shape[1] > min(_MOST_PRECOMPUTED_VALUES, 100 * X.nnz):
        raise ValueError(f"{path}: it is too large or too empty to be a precomputed kernel.")
    return X.toarray()


def _check_probabilities(estimator: Any, arguments: Arguments) -> None:
    if arguments.values["-b"] and not is_classifier(estimator):
        name = next(name for name, kind in ESTIMATORS.items() if kind is type(estimator))
        raise click.UsageError(f"-b 1 is for c_svc and nu_svc (-s 0 and 1), not for {name}.")


def _estimator(arguments: Arguments) -> Any:
    values = arguments.values
    estimator = list(ESTIMATORS.values())[int(values["-s"])]()
    _check_probabilities(estimator, arguments)
    parameters = {
        "kernel": list(KERNELS.values())[int(values["-t"])],
        "degree": int(values["-d"]),
        "coef0": values["-r"],
        "C": values["-c"],
        "nu": values["-n"],
        "epsilon": values["-p"],
        "cache_size": values["-m"] or "auto",
        "tol": values["-e"],
        "probability": bool(values["-b"]),
    }
    return estimator.set_params(**{k: v for k, v in parameters.items() if hasattr(estimator, k)})


def _classes(estimator: Any, y: Floats, arguments: Arguments, path: Path) -> Array:
    if (is_odd := (y != np.round(y)) | (np.abs(y) >= 2**31)).any():
        raise ValueError(
            f"{path}: the label {y[is_odd][0]:g} is not a class's whole number. For regression, "
            "use -s 3."
        )
    y, weights = y.astype(np.int64), dict(arguments.weights)
    for label in sorted(weights.keys() - set(y.tolist())):
        click.echo(f"Warning: no row has the label of -w{label}.", err=True)
        del weights[label]
    if hasattr(estimator, "C"):  # as in LIBSVM, the weights only multiply C
        estimator.set_params(class_weight=weights or None)
    return y


def _errors(y: Floats, predictions: Floats) -> tuple[float, float]:
    """The mean squared error, and the squared correlation."""
    is_varied = np.ptp(y) and np.ptp(predictions)
    correlation = np.corrcoef(y, predictions)[0, 1] if is_varied else np.nan
    return float(np.mean((y - predictions) ** 2)), correlation**2


def _cross_validate(estimator: Any, X: Data, y: Array, n_folds: int) -> None:
    classes = np.unique(y, return_inverse=True)[1] * is_classifier(estimator)
    parts, predictions = Splitter(classes).parts(min(n_folds, len(y))), np.empty(len(y))
    for part in range(parts.max() + 1):
        is_held = parts == part
        if is_classifier(estimator) and len(set(y[~is_held])) == 1:
            predictions[is_held] = y[~is_held][0]
        else:
            predictions[is_held] = clone(estimator).fit(X, y, ~is_held).predict(X[is_held])
    if is_regressor(estimator):
        error, correlation = _errors(y, predictions)
        click.echo(f"Cross Validation Mean squared error = {error:g}")
        click.echo(f"Cross Validation Squared correlation coefficient = {correlation:g}")
    else:
        click.echo(f"Cross Validation Accuracy = {100 * np.mean(predictions == y):g}%")


def _class_order(y: Array) -> Array:
    """As the classes first occur, but +1 before -1."""
    classes, firsts = np.unique(y, return_index=True)
    return np.array([1, 0]) if classes.tolist() == [-1, 1] else np.argsort(firsts)


def _describe(estimator: Any) -> None:
    certificate = estimator.certificate_
    click.echo(f"optimization finished, #iter = {certificate.iterations}")
    if len(estimator.intercept_) == 1:
        is_turned = is_classifier(estimator) and estimator.class_order_[0] == 0
        rho = estimator.intercept_[0] * (1 if is_turned else -1)
        click.echo(f"obj = {certificate.objective:f}, rho = {rho:f}")
    click.echo(f"Total nSV = {len(estimator.support_)}")


def train(words: Sequence[str]) -> None:
    arguments = parse(words, TRAIN_FLAGS)
    if len(arguments.files) not in (1, 2):
        raise click.UsageError("svm-train takes flags, DATA and perhaps MODEL. --help lists them.")
    path, output, *_ = map(Path, [*arguments.files, f"{Path(arguments.files[0]).name}.model"])
    estimator, n_folds = _estimator(arguments), int(arguments.values["-v"])
    check_output(output, path)
    labels, parts = zip(*_examples(path), strict=True)
    X, y = stacked(list(parts)), np.concatenate(labels)
    estimator.set_params(gamma=arguments.values["-g"] or 1 / max(X.shape[1] - 1, 1))
    if is_classifier(estimator):
        y = _classes(estimator, y, arguments, path)
    serial_numbers = None
    if estimator.kernel == "precomputed":
        X = _kernel_values(X, path)
        if not np.isin(serial_numbers := X[:, 0], np.arange(1, X.shape[1])).all():
            raise ValueError(f"{path}: with -t 4, each line must start with 0:its serial number.")
        X = X[:, serial_numbers.astype(np.intp)]
    if n_folds:
        _cross_validate(estimator, X, y, n_folds)
        return
    estimator.fit(X, y)
    if is_classifier(estimator):
        estimator.class_order_ = _class_order(y)
    write_libsvm_model(estimator, output, serial_numbers)
    if not arguments.is_quiet:
        _describe(estimator)


def _lines(estimator: Any, X: Data) -> tuple[Array, list[str]]:
    if not getattr(estimator, "probability", False):
        predictions = estimator.predict(X)
        return predictions, [f"{each:.17g}\n" for each in predictions.tolist()]
    chances = estimator.predict_proba(X)[:, estimator.class_order_]
    predictions = estimator.classes_[estimator.class_order_][chances.argmax(axis=1)]
    layout = "{}" + " {:g}" * chances.shape[1] + "\n"
    return predictions, list(map(layout.format, predictions.tolist(), *chances.T.tolist()))


def predict(words: Sequence[str]) -> None:
    arguments = parse(words, PREDICT_FLAGS)
    if len(arguments.files) != 3:
        raise click.UsageError("svm-predict takes flags, DATA, MODEL and OUTPUT.")
    path, model_path, output = map(Path, arguments.files)
    check_output(output, path, model_path)
    estimator, wants_chances = read_libsvm_model(model_path, 0), bool(arguments.values["-b"])
    _check_probabilities(estimator, arguments)
    if is_classifier(estimator):
        if wants_chances and not estimator.probability:
            raise ValueError(f"{model_path} has no probabilities. Train it with -b 1.")
        estimator.probability = wants_chances
    parts = []
    with replacing(output) as file:
        if wants_chances:
            labels = estimator.classes_[estimator.class_order_].tolist()
            file.write(f"labels {' '.join(map(str, labels))}\n".encode())
        for y, X in _examples(path):
            X = _kernel_values(X, path)[:, 1:] if estimator.kernel == "precomputed" else X
            predictions, lines = _lines(estimator, X)
            file.write("".join(lines).encode())
            parts.append((y, predictions))
    y, predictions = map(np.concatenate, zip(*parts, strict=True))
    if arguments.is_quiet:
        return
    if is_regressor(estimator):
        error, correlation = _errors(y, predictions)
        click.echo(f"Mean squared error = {error:g} (regression)")
        click.echo(f"Squared correlation coefficient = {correlation:g} (regression)")
    else:
        n_right = np.count_nonzero(predictions == y)
        click.echo(f"Accuracy = {100 * n_right / len(y):g}% ({n_right}/{len(y)}) (classification)")
