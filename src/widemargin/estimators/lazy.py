"""Dask collections as input. Dask itself is imported only once one has been met."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast


def is_lazy(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def lazy[Method: Callable[..., Any]](method: Method) -> Method:
    """Given a Dask collection, the method returns a Dask array, and computes nothing yet."""

    @wraps(method)
    def dispatch(self: Any, X: Any) -> Any:
        if not is_lazy(X):
            return method(self, X)
        from widemargin.estimators.collections import apply_lazily

        return apply_lazily(self, method.__name__, X)

    return cast(Method, dispatch)


def computed(*values: Any) -> list[Any]:
    if not any(map(is_lazy, values)):
        return list(values)
    from widemargin.estimators.collections import gathered

    return gathered(values)
