"""The textbook kernels on vectors. Each is a measure and a profile."""

from abc import abstractmethod
from typing import Any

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
from widemargin.kernels.vectors import bind_formula


class _VectorKernel(Kernel):
    gamma: Any

    @abstractmethod
    def formula(self) -> Formula: ...

    def bind(self, source: Source) -> Points:
        return bind_formula(self.formula(), source)

    @property
    def is_positive_definite(self) -> bool:
        return True

    def _gamma(self, spread: Spread, l1: bool = False) -> float:
        if self.gamma in ("scale", "auto"):
            return spread.gamma(self.gamma, l1)
        return self._number("gamma", least=0)


class Linear(_VectorKernel):
    """K(x, z) = x . z"""

    def resolved(self, spread: Spread) -> Kernel:
        return Linear()

    def formula(self) -> Formula:
        return LINEAR


class Polynomial(_VectorKernel):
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


class RBF(_VectorKernel):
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


class Laplacian(_VectorKernel):
    """K(x, z) = exp(-gamma |x - z|_1). "scale" is 1 / the sum of the columns' deviations."""

    def __init__(self, gamma: float | str = "scale") -> None:
        self.gamma = gamma

    def resolved(self, spread: Spread) -> Kernel:
        return Laplacian(self._gamma(spread, l1=True))

    def formula(self) -> Formula:
        return Formula(L1_DISTANCE, DECAY, self.gamma)


class Sigmoid(_VectorKernel):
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
