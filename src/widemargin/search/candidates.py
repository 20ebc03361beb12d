"""A setting of the parameters, split into the earlier steps of a pipeline and its SVM."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from widemargin.estimators.common import Estimator

# Candidates that differ only in these have the same kernel, and each can start from the last.
PATH_PARAMETERS = ("epsilon", "C", "nu")


def split(estimator: Any) -> tuple[list[tuple[str, Any]], str, Estimator]:
    """The earlier steps, the prefix of the SVM's parameters, and the SVM."""
    if isinstance(estimator, Pipeline):
        *head, (name, last) = estimator.steps
        inner, prefix, svm = split(last)
        return head + [(f"{name}/{each}", step) for each, step in inner], f"{name}__{prefix}", svm
    if not isinstance(estimator, Estimator):
        raise TypeError(
            "SearchCV takes one of widemargin's estimators, or a Pipeline that ends in one, not "
            f"{type(estimator).__module__}.{type(estimator).__name__}. Use GridSearchCV for that."
        )
    return [], "", estimator


def configured(estimator: Any, parameters: dict[str, Any]) -> Any:
    return clone(estimator).set_params(**clone(parameters, safe=False))


def _key(parameters: dict[str, Any]) -> Hashable:
    """Objects are told apart by identity, as a grid holds each of its values once."""
    return frozenset(
        (name, value if isinstance(value, str | int | float | None) else id(value))
        for name, value in parameters.items()
    )


@dataclass(frozen=True, eq=False)
class Candidate:
    parameters: dict[str, Any]
    head: list[tuple[str, Any]]
    name: str
    svm: Estimator
    data_key: Hashable  # equal for candidates whose SVMs get the same input
    path_key: Hashable

    @classmethod
    def of(cls, estimator: Any, parameters: dict[str, Any]) -> Candidate:
        head, prefix, svm = split(configured(estimator, parameters))
        earlier = {name: value for name, value in parameters.items() if not name.startswith(prefix)}
        on_path = [prefix + name for name in PATH_PARAMETERS]
        path_key = _key({name: value for name, value in parameters.items() if name not in on_path})
        return cls(
            parameters,
            head,
            prefix.partition("__")[0],
            svm,
            (_key(earlier), type(svm).__name__, svm._takes()),
            path_key,
        )

    @property
    def place_on_path(self) -> tuple[float, ...]:
        """Easy problems come first: a wide tube, a low C, a high nu."""
        pairs = zip((-1, 1, -1), PATH_PARAMETERS, strict=True)
        return tuple(sign * getattr(self.svm, name, 0) for sign, name in pairs)
