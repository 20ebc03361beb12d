"""The textbook kernels on vectors. Each is a measure and a profile."""

import math
from abc import abstractmethod
from collections import Counter
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from widemargin.kernels.base import Kernel
from widemargin.kernels.gamma import Spread
from widemargin.kernels.loops import (
    DECAY,
    DOT,
    L1_DISTANCE,
    LINEAR,
    POWER,
    SQUARED_DISTANCE,
    TANH,
    Formula,
)
from widemargin.kernels.points import Points, Source
from widemargin.kernels.slopes import formula_gradient
from widemargin.kernels.vectors import bind_formula
from widemargin.runtime.arrays import Data, Floats, dense
from widemargin.runtime.memory import available_bytes


class VectorKernel(Kernel):
    gamma: Any

    @abstractmethod
    def formula(self) -> Formula: ...

    def bind(self, source: Source) -> Points:
        return bind_formula(self.formula(), source)

    def gradient(self, X: Floats, vectors: Data, weights: Floats) -> Floats:
        return formula_gradient(self.formula(), X, vectors, self(X, vectors), weights)

    @property
    def is_positive_definite(self) -> bool:
        return True

    def _gamma(self, spread: Spread, l1: bool = False) -> float:
        if self.gamma in ("scale", "auto"):
            return spread.gamma(self.gamma, l1)
        return self._number("gamma", least=0)


class Linear(VectorKernel):
    """K(x, z) = x . z"""

    def resolved(self, spread: Spread) -> Kernel:
        return Linear()

    def formula(self) -> Formula:
        return LINEAR


class Polynomial(VectorKernel):
    """K(x, z) = (gamma x . z + coef0) ** degree"""

    def __init__(self, degree: int = 3, gamma: float | str = "scale", coef0: float = 0.0) -> None:
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0

    def resolved(self, spread: Spread) -> Kernel:
        degree = self._number("degree", least=0)
        if not degree.is_integer():
            raise ValueError(f"Polynomial's degree must be a whole number, not {degree}.")
        return Polynomial(int(degree), self._gamma(spread), self._number("coef0"))

    def formula(self) -> Formula:
        return Formula(DOT, POWER, self.gamma, self.coef0, self.degree)

    @property
    def is_positive_definite(self) -> bool:
        return self.coef0 >= 0

    def features(self, X: Data) -> Floats:
        """The rows in feature space, where the kernel is their dot product.

        There is a column for each product of `degree` factors, each a feature or, if `coef0` is
        not 0, the constant. `gamma="scale"` is read from X, so give a number to map several sets.
        """
        X = np.ascontiguousarray(dense(X), np.float64)
        if X.ndim != 2 or not X.size or not np.isfinite(X).all():
            raise ValueError("X must be a matrix of finite numbers.")
        kernel: Any = self.resolved(Spread.of(X))
        if not kernel.is_positive_definite:
            raise ValueError(
                "With coef0 below 0 the kernel is not positive definite: it has no map."
            )
        factors = math.sqrt(kernel.gamma) * X
        if kernel.coef0:
            factors = np.column_stack([factors, np.full(len(X), math.sqrt(kernel.coef0))])
        n_products = math.comb(factors.shape[1] + kernel.degree - 1, kernel.degree)
        if 24 * n_products * (len(X) + 10 + kernel.degree) > available_bytes():
            raise ValueError(f"The map has {n_products:,} features, too many for the memory.")
        products = list(combinations_with_replacement(range(factors.shape[1]), kernel.degree))
        n_orders = [
            math.factorial(len(each)) / math.prod(map(math.factorial, Counter(each).values()))
            for each in products
        ]
        result = np.tile(np.sqrt(n_orders), (len(X), 1))
        for places in zip(*products, strict=True):
            result *= factors[:, places]
        return result


class RBF(VectorKernel):
    """K(x, z) = exp(-gamma |x - z|^2). Give `gamma`, or `sigma` for gamma = 1 / (2 sigma^2)."""

    def __init__(self, gamma: float | str = "scale", sigma: float | None = None) -> None:
        self.gamma = gamma
        self.sigma = sigma

    def resolved(self, spread: Spread) -> Kernel:
        if self.sigma is None:
            return RBF(self._gamma(spread))
        if self.gamma != "scale":
            raise ValueError("Give RBF either gamma or sigma, not both.")
        return RBF(0.5 * self._number("sigma", least=1e-150) ** -2)

    def formula(self) -> Formula:
        return Formula(SQUARED_DISTANCE, DECAY, self.gamma)


class Laplacian(VectorKernel):
    """K(x, z) = exp(-gamma |x - z|_1). "scale" is 1 / the sum of the columns' deviations."""

    def __init__(self, gamma: float | str = "scale") -> None:
        self.gamma = gamma

    def resolved(self, spread: Spread) -> Kernel:
        return Laplacian(self._gamma(spread, l1=True))

    def formula(self) -> Formula:
        return Formula(L1_DISTANCE, DECAY, self.gamma)


class Sigmoid(VectorKernel):
    """K(x, z) = tanh(gamma x . z + coef0), which is not positive definite."""

    def __init__(self, gamma: float | str = "scale", coef0: float = 0.0) -> None:
        self.gamma = gamma
        self.coef0 = coef0

    def resolved(self, spread: Spread) -> Kernel:
        return Sigmoid(self._gamma(spread), self._number("coef0"))

    def formula(self) -> Formula:
        return Formula(DOT, TANH, self.gamma, self.coef0)

    @property
    def is_positive_definite(self) -> bool:
        return False
