"""From a grid in which some values are "auto", to families of settings."""

from collections.abc import Iterator, Mapping
from typing import Any

from sklearn.model_selection import ParameterGrid

from widemargin.search.candidates import Candidate, configured, split
from widemargin.search.folds import Folds
from widemargin.search.ranges import AUTO, KERNELS, Family, Readings

_RANGED = ("kernel", "C", "gamma", "epsilon", "nu")


def _ranged_names(grid: Any) -> list[str]:
    items = grid.items() if isinstance(grid, Mapping) else ()
    return [name for name, values in items if isinstance(values, str) and values == AUTO]


def has_ranges(grid: Any) -> bool:
    return bool(_ranged_names(grid))


def families_of(estimator: Any, grid: Mapping[str, Any], folds: Folds) -> Iterator[Family]:
    _, prefix, _ = split(estimator)
    names = _ranged_names(grid)
    if others := [name for name in names if name not in [prefix + each for each in _RANGED]]:
        raise ValueError(
            f'Only {", ".join(prefix + each for each in _RANGED)} can be "auto" in a grid, not '
            f'{others[0]}. To pass the value "auto" itself, put it in a list.'
        )
    lists = {name: values for name, values in grid.items() if name not in names}
    chooses_kernel = f"{prefix}kernel" in names
    if chooses_kernel:
        names.remove(f"{prefix}kernel")
        lists[f"{prefix}kernel"] = KERNELS
    for fixed in ParameterGrid(lists):
        if chooses_kernel and fixed[f"{prefix}kernel"] == "poly":
            fixed.setdefault(f"{prefix}coef0", 1.0)  # so that it has the terms of lower degree
        configured(estimator, fixed | dict.fromkeys(names, 1.0))  # refuses names that it lacks
        candidate = Candidate.of(estimator, fixed)
        readings = Readings(candidate.svm, folds(candidate))
        ladders = {name: readings.ladder(name.removeprefix(prefix)) for name in names}
        if f"{prefix}C" in names and (tol := readings.tolerance()):
            fixed.setdefault(f"{prefix}tol", tol)
        yield Family(fixed, {name: ladder for name, ladder in ladders.items() if ladder})
