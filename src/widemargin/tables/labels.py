"""When two cells are the same category, and the target as classes or a quantity."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from widemargin.runtime.arrays import Array, Indices
from widemargin.tables.spelling import Parser
from widemargin.tables.table import listed
from widemargin.training.classes import MOST_CLASSES_IN_PAIRS

type Task = Literal["classification", "regression", "outliers"]

_MOST_NUMBERED_CLASSES = 10
_WHOLE = re.compile(r"(?:\+|(-))?([0-9]+)(?:\.0*)?").fullmatch


def key_of(cell: str, keeps_case: bool = False) -> str:
    """Equal for spellings of one value: "Yes" and "yes", "+1" and "1.0", ">50K" and ">50K."."""
    cell = " ".join(unicodedata.normalize("NFKC", cell).split())
    if len(cell) < 64 and (number := _WHOLE(cell)):
        return "".join(number.groups(""))
    cell = cell.removesuffix(".") or cell
    return cell if keeps_case else cell.casefold()


def case_matters(cells: Iterable[str]) -> bool:
    """It does among short codes, such as letters or genotypes, unless they are a yes and a no."""
    codes = {cell for cell in cells if cell}
    return max(map(len, codes), default=0) <= 2 and len(set(map(key_of, codes))) != 2


def tally(cells: Array) -> tuple[Indices, list[str], Indices]:
    """Each cell's number among the distinct ones, those, and how often each occurs."""
    codes, distinct = pd.factorize(cells)
    return codes, distinct.tolist(), np.bincount(codes, minlength=len(distinct))


def rows_with_target(parser: Parser, column: int, say: Callable[[str], None]) -> Indices:
    is_missing = parser.text(column) == ""
    if is_missing.all():
        raise ValueError(f"the target, {parser.table.title(column)}, is missing in every row")
    if is_missing.any():
        first = parser.table.where(int(is_missing.argmax()))
        say(f"Left out {is_missing.sum():,} row(s) without a target, from {first} on.")
    return np.flatnonzero(~is_missing)


def _named_classes(cells: Array, say: Callable[[str], None]) -> Array:
    """Each class gets its commonest spelling."""
    codes, distinct, counts = tally(cells)
    keeps_case, names = case_matters(distinct), dict[str, str]()
    for place in np.lexsort((np.array(distinct, object), -counts)):
        names.setdefault(key_of(distinct[place], keeps_case), distinct[place])
    spelt = [names[key_of(cell, keeps_case)] for cell in distinct]
    _say_respellings(distinct, spelt, say)
    return np.array([unicodedata.normalize("NFC", name) for name in spelt], object)[codes]


def _say_respellings(
    cells: list[str], names: list[object] | list[str], say: Callable[[str], None]
) -> None:
    changes = [
        f"{cell!r} as {name!r}"
        for cell, name in zip(cells, names, strict=True)
        if isinstance(name, str) and cell != name
    ]
    if changes:
        say(f"Read the label {', '.join(changes[:5])}{', ...' * (len(changes) > 5)}.")


def matched_classes(
    parser: Parser, column: int, classes: Array, say: Callable[[str], None]
) -> Array:
    """A column as a model's classes. A label that it does not know keeps its first spelling."""
    if classes.dtype.kind in "if":
        with suppress(ValueError):
            codes, values = pd.factorize(parser.numbers(column), use_na_sentinel=False)
            return np.array(
                [int(each) if each.is_integer() else each for each in values.tolist()], object
            )[codes]
    codes, distinct, _ = tally(parser.text(column))
    known = classes.tolist()
    exact, loose = ({key_of(str(name), case): name for name in known} for case in (True, False))
    for cell in distinct:
        exact.setdefault(key_of(cell, True), loose.get(key_of(cell), cell))
    names = [exact[key_of(cell, True)] for cell in distinct]
    _say_respellings(distinct, names, say)
    return np.array(names, object)[codes]


@dataclass(frozen=True)
class Target:
    """A quantity is learnt as (value - offset) / scale, so that C does not depend on its unit."""

    name: str
    task: Task
    offset: float = 0.0
    scale: float = 1.0

    @classmethod
    def learn(cls, name: str, task: Task, y: Array) -> Target:
        if task != "regression":
            return cls(name, task)
        return cls(name, task, float(y.mean()), float(y.std()) or 1.0)

    def encode(self, y: Array) -> Array:
        return (y - self.offset) / self.scale if self.task == "regression" else y

    def decode(self, predictions: Array) -> Array:
        if self.task == "outliers":
            return np.array(["no", "yes"], object)[(predictions < 0).astype(int)]
        return predictions * self.scale + self.offset if self.task == "regression" else predictions


def _quantity_or_classes(parser: Parser, column: int, task: Task | None) -> Array | None:
    """The target as floats for a quantity or whole numbers for classes, or None if it is text."""
    if task == "regression":
        return parser.numbers(column)
    try:
        values = parser.inferred(column)
    except ValueError:
        if task == "classification":
            return None
        raise
    if values.dtype.kind != "f":
        return None
    is_whole = bool((values == np.round(values)).all() and np.abs(values).max() < 2**53)
    most = MOST_CLASSES_IN_PAIRS if parser.table.format == "LIBSVM" else _MOST_NUMBERED_CLASSES
    if task is None and (np.isnan(values).any() or not is_whole or len(np.unique(values)) > most):
        return values
    is_padded = any(re.match("0[0-9]", cell) for cell in set(parser.text(column)))
    return values.astype(np.int64) if is_whole and not is_padded else None


def read_target(
    parser: Parser, column: int, task: Task | None, say: Callable[[str], None]
) -> tuple[Task, Array]:
    """The task, and each row's class or value."""
    y, title = _quantity_or_classes(parser, column, task), parser.table.title(column)
    if y is None:
        y = _named_classes(parser.text(column), say)
        if parser.is_declared(column) and all(
            re.fullmatch("-?[1-9][0-9]{,8}|0", c) for c in set(y)
        ):
            y = y.astype(np.int64)
        elif set(map(key_of, pd.unique(y))) == {"true", "false"}:
            y = np.char.lower(y.astype(str)) == "true"
    elif y.dtype.kind == "f" and np.isnan(y).any():
        raise parser.fault(
            column, np.isnan(y), "is no value. Name it with --missing to skip its row"
        )
    values = pd.unique(y).tolist()
    if len(values) == 1:
        raise ValueError(f"every row has the target {values[0]!r}, so there is nothing to learn")
    if y.dtype.kind == "f":
        return "regression", y
    if len(values) > MOST_CLASSES_IN_PAIRS or (len(values) > 20 and len(values) > 0.9 * len(y)):
        is_fasta = parser.table.format == "FASTA"
        advice = (
            "A header must hold its label alone" if is_fasta else "Is --target the right column?"
        )
        raise ValueError(
            f"the target, {title}, has {len(values):,} classes in {len(y):,} rows "
            f"({listed(values, 3)}). The limit is {MOST_CLASSES_IN_PAIRS:,}, and each class needs "
            f"several rows. {advice}"
        )
    return "classification", y
