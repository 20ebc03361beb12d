"""Ranges of settings, read off the data. Each is a ladder of powers, which a search can extend."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier, is_regressor

from widemargin.estimators.common import Estimator
from widemargin.estimators.weights import class_weights
from widemargin.kernels.gamma import Spread
from widemargin.kernels.points import Source
from widemargin.runtime.arrays import spaced
from widemargin.search.folds import Fold
from widemargin.training import ClassRule

AUTO = "auto"
KERNELS = ("linear", "rbf", "laplacian", "poly")  # of equal scores, the first wins


class Ladder(NamedTuple):
    """The values centre * ratio ** rung."""

    centre: float
    ratio: float
    first_rungs: tuple[int, ...]
    lowest: int = -12
    highest: int = 12

    def value(self, rung: int) -> float:
        return float(f"{self.centre * self.ratio**rung:.3g}")


@dataclass(frozen=True, eq=False)
class Family:
    """Settings that share all but the parameters that have a ladder."""

    fixed: dict[str, Any]
    ladders: dict[str, Ladder]

    def first_places(self) -> list[tuple[int, ...]]:
        return list(product(*(ladder.first_rungs for ladder in self.ladders.values())))

    def parameters(self, place: tuple[int, ...]) -> dict[str, Any]:
        rungs = zip(self.ladders.items(), place, strict=True)
        return {**self.fixed, **{name: ladder.value(rung) for (name, ladder), rung in rungs}}


def automatic_grid(svm: Estimator, prefix: str) -> dict[str, Any]:
    """A kernel other than the default was the user's choice."""
    names = [name for name in ("C", "gamma", "epsilon") if hasattr(svm, name)]
    names += ["nu"] * (is_classifier(svm) and hasattr(svm, "nu"))
    names += ["kernel"] * (getattr(svm, "kernel", None) == "rbf")
    return {prefix + name: AUTO for name in names}


class Readings:
    """What the ranges depend on, mostly from the training rows of the first fold."""

    def __init__(self, svm: Estimator, folds: list[Fold]) -> None:
        self._folds, fold = folds, folds[0]
        self._svm, weights = svm, fold.weights(len(fold.train))
        self._rows = rows = np.flatnonzero(weights)
        self._X, self._y, self._weights = (
            fold.data.examples.X,
            fold.data.examples.y[rows],
            weights[rows],
        )
        self._spread = Spread(self._X, rows, self._weights)
        self._target_scale = 1.0
        if is_regressor(svm):
            deviations = np.abs(self._y - np.median(self._y))
            self._target_scale = float(np.average(deviations, weights=self._weights)) or 1.0

    def _kernel_scale(self) -> float:
        """The rows' variance in feature space. C times this means the same for any kernel."""
        svm, rows = self._svm, spaced(self._rows, 200)
        if not hasattr(svm, "kernel") or svm.kernel == "linear":
            return self._spread.variance() or 1.0
        if svm.kernel in ("rbf", "laplacian", "poly", "sigmoid"):
            return 1.0
        kernel = svm._chosen_kernel().resolved(self._spread)
        points, index = kernel.bind(Source(self._X, rows)), np.arange(len(rows))
        block = points.block(index, points.columns(index, np.float64))
        return abs(float(block.diagonal().mean() - block.mean())) or 1.0

    def tolerance(self) -> float | None:
        """A kernel regression's `tol` is in the target's units, so its default follows them."""
        is_absolute = hasattr(self._svm, "kernel") and not getattr(self._svm, "n_landmarks", None)
        is_default = is_absolute and self._svm.tol == type(self._svm)().tol
        return (
            float(f"{self._svm.tol * self._target_scale:.1g}")
            if is_default and is_regressor(self._svm)
            else None
        )

    def ladder(self, name: str) -> Ladder | None:
        """None if the parameter plays no part."""
        svm, kernel = self._svm, getattr(self._svm, "kernel", "linear")
        if name == "C":
            is_squared = getattr(svm, "loss", "").startswith("squared")
            centre = (1.0 if is_squared else self._target_scale) / self._kernel_scale()
            centre /= float(self._weights.mean())
            if kernel != "linear":
                return Ladder(centre, 2.5, (-2, 0, 2) if kernel == "poly" else (0, 2, 4))
            # On unscaled data the largest feature sets the centre, and the others need far more.
            last = max(4, round(math.log(svm.C / centre, 2.5)))
            return Ladder(centre, 2.5, (0, 2, *range(4, last + 2, 3)), highest=last + 8)
        if name == "epsilon":
            return Ladder(self._target_scale / 6, 3.0, (0,), lowest=-3, highest=2)
        if name == "nu":
            largest = min(map(self._largest_nu, self._folds)) if is_classifier(svm) else 1.0
            return Ladder(0.9 * largest, 0.6, (0, 2, 4), lowest=0)
        if kernel in ("poly", "sigmoid"):
            return Ladder(1 / (self._spread.mean_square() or 1.0), 2.0, (0,), lowest=-4, highest=3)
        if kernel == "laplacian":
            return Ladder(1 / (self._mean_l1_distance() or 1.0), 2.0, (-1, 1, 3))
        return (
            Ladder(1 / (self._spread.variance() or 1.0), 2.0, (-3, -1, 1, 3))
            if kernel == "rbf"
            else None
        )

    def _largest_nu(self, fold: Fold) -> float:
        y, weights, classes = fold.data.examples.y, fold.weights(len(fold.train)), fold.data.classes
        assert classes is not None
        factors = class_weights(self._svm.class_weight, classes, y, weights)
        rule = ClassRule(classes, factors, self._svm.multi_class == "ovr")
        return rule.largest_nu(np.bincount(y, weights, len(classes)) * factors)[0]

    def _mean_l1_distance(self) -> float:
        rows = spaced(self._rows, 400)
        differences = self._X[rows] - self._X[np.roll(rows, len(rows) // 3 + 1)]
        return float(abs(differences).sum()) / len(rows)
