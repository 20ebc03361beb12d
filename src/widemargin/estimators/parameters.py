"""The valid values of every parameter, in one table."""

import inspect
import math
import re
from collections.abc import Callable, Mapping
from functools import cache
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np


class Rule(NamedTuple):
    wanted: str
    accepts: Callable[[Any], Any]

    def __or__(self, other: Rule) -> Rule:
        return Rule(
            f"{self.wanted} or {other.wanted}",
            lambda value: self.accepts(value) or other.accepts(value),
        )


def number(wanted: str, holds: Callable[[Any], Any], kind: type = Real) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, kind) and holds(value))


def one_of(*names: str) -> Rule:
    wanted = ", ".join(map(repr, names))
    return Rule(wanted, lambda value: isinstance(value, str) and value in names)


def instance(wanted: str, *kinds: Any) -> Rule:
    return Rule(wanted, lambda value: isinstance(value, kinds))


NONE = Rule("None", lambda value: value is None)
BOOLEAN = instance("True or False", bool, np.bool_)
POSITIVE = number("a finite number above 0", lambda value: 0 < value < math.inf)
NOT_NEGATIVE = number("a finite number of at least 0", lambda value: 0 <= value < math.inf)
COUNT = number("a whole number of at least 0", lambda value: value >= 0, Integral)

RULES: Mapping[str, Rule] = {
    "C": POSITIVE,
    "nu": number("a number above 0 and at most 1", lambda value: 0 < value <= 1),
    "epsilon": NOT_NEGATIVE,
    "kernel": one_of("linear", "poly", "rbf", "sigmoid", "laplacian", "precomputed")
    | Rule(
        "a kernel object or a function",
        lambda value: callable(value) and not isinstance(value, type),
    ),
    "degree": COUNT,
    "gamma": one_of("scale", "auto") | NOT_NEGATIVE,
    "coef0": number("a finite number", math.isfinite),
    "tol": POSITIVE,
    "penalty": one_of("l1", "l2"),
    "dual": one_of("auto") | BOOLEAN,
    "fit_intercept": BOOLEAN,
    "intercept_scaling": number("a finite number", math.isfinite) | NONE,
    "shrinking": BOOLEAN,
    "probability": Rule(BOOLEAN.wanted, (BOOLEAN | one_of("deprecated")).accepts),
    "warm_start": BOOLEAN,
    "cache_size": one_of("auto") | number("a number of megabytes above 0", lambda value: value > 0),
    "class_weight": one_of("balanced") | instance("a dict", Mapping) | NONE,
    "verbose": BOOLEAN | COUNT,
    "max_iter": number("a whole number, with -1 for no limit", lambda value: value >= -1, Integral),
    "max_time": number("a number of seconds above 0", lambda value: value > 0) | NONE,
    "n_jobs": number("a whole number other than 0", bool, Integral) | NONE,
    "decision_function_shape": one_of("ovr", "ovo"),
    "multi_class": one_of("ovo", "ovr"),
    "n_landmarks": number("a whole number above 0", lambda value: value > 0, Integral) | NONE,
    "device": Rule(
        "'cpu', 'cuda', 'cuda:N' or 'torch:cpu'",
        lambda value: isinstance(value, str) and re.fullmatch(r"cpu|cuda(:\d+)?|torch:cpu", value),
    ),
    "break_ties": BOOLEAN,
    "random_state": COUNT | instance("a RandomState", np.random.RandomState) | NONE,
}


def store_arguments(estimator: Any, arguments: dict[str, Any]) -> None:
    """Keep a constructor's arguments under their own names."""
    for name, value in arguments.items():
        if name != "self":
            setattr(estimator, name, value)


@cache
def _defaults(kind: type) -> dict[str, Any]:
    return {name: each.default for name, each in inspect.signature(kind).parameters.items()}


def check_parameters(estimator: Any, rules: Mapping[str, Rule]) -> None:
    for name, default in _defaults(estimator.__class__).items():
        if (value := getattr(estimator, name)) is not default and not rules[name].accepts(value):
            raise ValueError(
                f"The {name!r} parameter of {type(estimator).__name__} must be "
                f"{rules[name].wanted}. Got {value!r} instead."
            )
