"""LIBSVM's model files: a header of `name values` lines, "SV", and a line for each support vector.

LIBSVM lists classes in the order in which it met them, and a pair's function is positive for the
one that it lists first. Our classes are sorted, and a lone pair's function has the other sign.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.estimators import SVC, SVR, NuSVC, NuSVR, OneClassSVM
from widemargin.estimators.common import public_sparse
from widemargin.formats.atomic import replacing
from widemargin.kernels.gamma import Spread
from widemargin.models.pairs import by_vector, packed, pair_number, pairs_of
from widemargin.runtime.arrays import Array, Floats, Indices, dense
from widemargin.tables.files import text_lines
from widemargin.tables.libsvm import batches, parse_lines, stacked
from widemargin.training.classes import MOST_CLASSES_IN_PAIRS

# In the order of LIBSVM's -s and -t.
ESTIMATORS = {
    "c_svc": SVC,
    "nu_svc": NuSVC,
    "one_class": OneClassSVM,
    "epsilon_svr": SVR,
    "nu_svr": NuSVR,
}
KERNELS = {
    "linear": "linear",
    "polynomial": "poly",
    "rbf": "rbf",
    "sigmoid": "sigmoid",
    "precomputed": "precomputed",
}
_KERNEL_SETTINGS = {
    "poly": ["degree", "gamma", "coef0"],
    "rbf": ["gamma"],
    "sigmoid": ["gamma", "coef0"],
}


@dataclass(frozen=True)
class _Duels:
    """A classifier in which each pair's function is positive for the pair's first class."""

    coefficients: Any
    intercepts: Floats
    slopes: Floats  # LIBSVM's probA and probB, or empty
    offsets: Floats
    counts: Array

    def reordered(self, order: Indices) -> tuple[_Duels, Indices]:
        """With class `order[k]` in place k. Also the support vectors' new order."""
        first, second = (order[side] for side in pairs_of(len(order)))
        pairs, signs = pair_number(first, second, len(order)), np.where(first < second, 1.0, -1.0)
        places = np.repeat(np.argsort(order), self.counts)
        vectors = np.argsort(places, kind="stable")
        coefficients = sparse.diags_array(signs) @ self.coefficients.tocsr()[pairs][:, vectors]
        sigmoids = (self.slopes, self.offsets)
        if len(self.slopes):
            sigmoids = (self.slopes[pairs], signs * self.offsets[pairs])
        intercepts = signs * self.intercepts[pairs]
        return _Duels(coefficients, intercepts, *sigmoids, self.counts[order]), vectors


def _spelt(numbers: Any) -> list[str]:
    return [repr(number).removesuffix(".0") for number in np.ravel(numbers).tolist()]


def write_libsvm_model(estimator: Any, path: Path, serial_numbers: Floats | None) -> None:
    """For an estimator that was fitted on a matrix whose column numbers are LIBSVM's indices.

    Under a precomputed kernel, the file names each training row by its serial number.
    """
    header = {
        "svm_type": [name for name, kind in ESTIMATORS.items() if kind is type(estimator)],
        "kernel_type": [name for name, kernel in KERNELS.items() if kernel == estimator.kernel],
    }
    for name in _KERNEL_SETTINGS.get(estimator.kernel, ()):
        header[name] = _spelt(getattr(estimator.kernel_, name))
    vectors, coefficients = np.arange(len(estimator.support_)), dense(estimator.dual_coef_)
    header |= {"nr_class": ["2"], "total_sv": _spelt(len(vectors))}
    header["rho"] = _spelt(-estimator.intercept_)
    if hasattr(estimator, "classes_"):
        sign, order = -1 if len(estimator.classes_) == 2 else 1, estimator.class_order_
        functions = sign * estimator._coefficients(), sign * estimator.intercept_
        duels = _Duels(*functions, estimator.probA_, estimator.probB_, estimator.n_support_)
        duels, vectors = duels.reordered(order)
        coefficients = packed(duels.coefficients.tocoo(), duels.counts)
        header |= {"nr_class": _spelt(len(order)), "rho": _spelt(-duels.intercepts)}
        header |= {"label": _spelt(estimator.classes_[order]), "probA": _spelt(duels.slopes)}
        header |= {"probB": _spelt(duels.offsets), "nr_sv": _spelt(duels.counts)}
    if serial_numbers is not None:
        X = sparse.csr_array(serial_numbers[estimator.support_[vectors], None])
    else:
        X = sparse.csr_array(estimator.support_vectors_)[vectors]
    pairs = list(map("{}:{}".format, X.indices.tolist(), _spelt(X.data)))
    lines = [" ".join([name, *values]) for name, values in header.items() if values] + ["SV"]
    for line, (start, stop) in zip(coefficients.T, pairwise(X.indptr.tolist()), strict=True):
        lines.append(" ".join([*_spelt(line), *pairs[start:stop], ""]))
    with replacing(path) as file:
        file.write("\n".join([*lines, ""]).encode())


class _Header:
    def __init__(self, lines: Iterator[str]) -> None:
        self.values: dict[str, list[str]] = {}
        for self.n_lines, line in enumerate(lines, 1):
            if line.strip() == "SV":
                return
            if words := line.split():
                self.values[words[0]] = words[1:]
        raise ValueError('it ends before the line "SV"')

    def choice(self, name: str, choices: dict[str, Any]) -> Any:
        if (word := " ".join(self.values.get(name, ()))) not in choices:
            raise ValueError(f"its {name} is {word[:40]!r}, not one of {', '.join(choices)}")
        return choices[word]

    def numbers(self, name: str, count: int, kind: type = float) -> Array:
        try:
            numbers: Array = np.array([kind(word) for word in self.values[name]], kind)
            if len(numbers) == count and np.isfinite(numbers).all():
                return numbers
        except KeyError, ValueError, OverflowError:
            pass
        wanted = "whole" if kind is int else "finite"
        raise ValueError(f"its header needs a line {name!r} with {count} {wanted} number(s)")


def _support_vectors(header: _Header, lines: Iterator[str], n_leading: int) -> tuple[Floats, Any]:
    def whole_lines() -> Iterator[str]:
        for line in lines:
            if not line.endswith("\n"):
                raise ValueError("its last line is cut short")
            yield line

    parts = [parse_lines(*each, n_leading) for each in batches(whole_lines(), header.n_lines + 1)]
    parts.append((np.empty((0, n_leading)), sparse.csr_array((0, 1))))
    coefficients = np.concatenate([leading for leading, _ in parts])
    if len(coefficients) != (total := header.numbers("total_sv", 1, int)[0]):
        raise ValueError(f"it has {len(coefficients):,} support vectors, not total_sv = {total:,}")
    if np.isnan(coefficients).any():
        raise ValueError(f"a support vector lacks one of its {n_leading} coefficient(s)")
    return coefficients.T, stacked([X for _, X in parts])


def _read_classes(estimator: Any, header: _Header, n_classes: int) -> Indices:
    """Sort the classes, and return the support vectors' new order."""
    labels, counts = (header.numbers(name, n_classes, int) for name in ("label", "nr_sv"))
    if (
        len(set(labels)) < n_classes
        or counts.min() < 0
        or counts.sum() != estimator.dual_coef_.shape[1]
    ):
        raise ValueError("its labels repeat, or its nr_sv do not add up to total_sv")
    estimator.probability = "probA" in header.values
    n_sigmoids = len(estimator.intercept_) * estimator.probability
    slopes, offsets = (
        header.numbers(name, n_sigmoids) if n_sigmoids else np.empty(0)
        for name in ("probA", "probB")
    )
    duels = _Duels(
        by_vector(estimator.dual_coef_, counts), estimator.intercept_, slopes, offsets, counts
    )
    duels, vectors = duels.reordered(order := np.argsort(labels))
    sign = -1 if n_classes == 2 else 1
    estimator.classes_, estimator.class_order_ = labels[order], np.argsort(order)
    estimator.dual_coef_ = sign * packed(duels.coefficients.tocoo(), duels.counts)
    estimator.intercept_, estimator.n_support_ = sign * duels.intercepts, duels.counts
    estimator.probA_, estimator.probB_ = duels.slopes, duels.offsets
    return vectors


def read_libsvm_model(path: str | os.PathLike[str], first_index: int = 1) -> Any:
    """An estimator whose column 0 is the feature `first_index`, or 0 if the model uses that one."""
    with text_lines(Path(path)) as lines:
        header = _Header(lines)
        kernel = header.choice("kernel_type", KERNELS)
        estimator = header.choice("svm_type", ESTIMATORS)(kernel=kernel)
        for name in _KERNEL_SETTINGS.get(kernel, ()):
            setattr(
                estimator, name, header.numbers(name, 1, int if name == "degree" else float).item()
            )
        is_classifier = isinstance(estimator, SVC | NuSVC)
        n_classes = header.numbers("nr_class", 1, int).item() if is_classifier else 2
        if not 2 <= n_classes <= MOST_CLASSES_IN_PAIRS:
            raise ValueError(f"its nr_class must be from 2 to {MOST_CLASSES_IN_PAIRS:,}")
        estimator.intercept_ = -header.numbers("rho", n_classes * (n_classes - 1) // 2)
        estimator.dual_coef_, X = _support_vectors(header, lines, n_classes - 1)
        estimator.n_support_ = np.array([X.shape[0]])
        if is_classifier:
            X = X[_read_classes(estimator, header, n_classes)]
        if isinstance(estimator, OneClassSVM):
            estimator.offset_ = -estimator.intercept_
        estimator.kernel_ = estimator._chosen_kernel()
        if kernel == "precomputed":
            estimator.support_ = X[:, [0]].toarray().ravel().clip(0, 2**31).astype(np.intp) - 1
            estimator.support_vectors_ = np.empty((0, 0))
        else:
            estimator.kernel_ = estimator.kernel_.resolved(Spread.of(X))
            estimator.first_index_ = first = int(X.indices.min(initial=first_index))
            shape = (X.shape[0], X.shape[1] - first + 1)  # with a spare column for other features
            X = sparse.csr_array((X.data, X.indices - first, X.indptr), shape)
            estimator.support_, estimator.support_vectors_ = np.arange(X.shape[0]), public_sparse(X)
        estimator._restore()
    return estimator
