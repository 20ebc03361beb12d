"""Kernels on histograms: rows of counts or shares, none of which is negative."""

from widemargin.kernels.base import Kernel
from widemargin.kernels.gamma import Spread
from widemargin.kernels.loops import DECAY, HARMONIC, MINIMUM, POWER, Formula
from widemargin.kernels.points import Points, Source
from widemargin.kernels.standard import VectorKernel
from widemargin.kernels.vectors import bind_formula
from widemargin.runtime.arrays import Data


class _HistogramKernel(VectorKernel):
    def _checked(self, X: Data) -> Data:
        if X.min() < 0:
            raise ValueError(
                f"The {type(self).__name__} kernel takes histograms, but X has negative values. "
                "Do not centre the features."
            )
        return X

    def bind(self, source: Source) -> Points:
        self._checked(source.data)
        return bind_formula(self.formula(), source, self._checked)


class Intersection(_HistogramKernel):
    """K(x, z) = the sum of min(x, z)"""

    def resolved(self, spread: Spread) -> Kernel:
        return Intersection()

    def formula(self) -> Formula:
        return Formula(MINIMUM, POWER)


class ChiSquared(_HistogramKernel):
    """K(x, z) = exp(-gamma * the sum of (x - z)^2 / (x + z))

    "scale" is 1 / the sum of each column's variance over its mean: about the usual distance.
    """

    def __init__(self, gamma: float | str = "scale") -> None:
        self.gamma = gamma

    def resolved(self, spread: Spread) -> Kernel:
        if self.gamma != "scale":
            return ChiSquared(self._number("gamma", least=0))
        means, variances = spread.columns
        return ChiSquared(1 / (float((variances[means > 0] / means[means > 0]).sum()) or 1.0))

    def formula(self) -> Formula:
        """(x - z)^2 / (x + z) = x + z - 4 x z / (x + z), and the last term is 0 if x or z is."""
        gamma = float(self.gamma)
        return Formula(HARMONIC, DECAY, -4 * gamma, row_norm_scale=gamma, column_norm_scale=gamma)
