"""Fast support vector machines with a certified optimum.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from widemargin import kernels, plot
    from widemargin.estimators import SVC, SVR, LinearSVC, LinearSVR, NuSVC, NuSVR, OneClassSVM
    from widemargin.formats import load, save
    from widemargin.search import SearchCV

__all__ = [
    "SVC",
    "SVR",
    "LinearSVC",
    "LinearSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "SearchCV",
    "kernels",
    "load",
    "plot",
    "save",
]


def __getattr__(name: str) -> Any:
    if name in ("kernels", "plot"):
        return import_module(f"widemargin.{name}")
    if name in ("load", "save"):
        return getattr(import_module("widemargin.formats"), name)
    if name == "SearchCV":
        return import_module("widemargin.search").SearchCV
    if name in __all__:
        return getattr(import_module("widemargin.estimators"), name)
    raise AttributeError(f"module 'widemargin' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
