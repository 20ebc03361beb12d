"""Kernels as objects: call them on two arrays, add, multiply and scale them, or fit with them.

>>> kernel = RBF(gamma=0.1) + 0.5 * Linear()
>>> kernel([[0.0, 2.0]], [[0.0, 2.0]])
array([[3.]])
"""

from widemargin.kernels.base import Kernel, Product, Scaled, Sum
from widemargin.kernels.histograms import ChiSquared, Intersection
from widemargin.kernels.standard import RBF, Laplacian, Linear, Polynomial, Sigmoid
from widemargin.kernels.strings import Mismatch, Spectrum

__all__ = [
    "RBF",
    "ChiSquared",
    "Intersection",
    "Kernel",
    "Laplacian",
    "Linear",
    "Mismatch",
    "Polynomial",
    "Product",
    "Scaled",
    "Sigmoid",
    "Spectrum",
    "Sum",
]
