"""Rows that are visited a part at a time, because they are many or lie on other machines."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from widemargin.runtime.arrays import Array, Data, Floats, Indices, spans, stack_rows
from widemargin.runtime.threads import Workers

_PART_VALUES, _MOST_PART_ROWS = 2**23, 2**17


@dataclass(frozen=True)
class Part:
    X: Data
    y: Array  # class numbers or targets
    weights: Floats
    rows: Indices  # their numbers among all rows
    workers: Workers = field(default_factory=Workers)

    def take(self, places: Indices) -> Part:
        return Part(
            self.X[places], self.y[places], self.weights[places], self.rows[places], self.workers
        )

    def weighted(self, weights: Floats) -> Part:
        """With other weights, and without the rows that get none."""
        part = replace(self, weights=weights)
        return part if weights.all() else part.take(np.flatnonzero(weights))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "workers"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, workers=Workers())

    def __add__(self, other: Part) -> Part:
        pairs = (
            (getattr(self, name), getattr(other, name)) for name in ("X", "y", "weights", "rows")
        )
        return Part(*map(stack_rows, pairs))


def merged(join: Callable[[Any, Any], Any], results: Iterable[Any]) -> Any:
    """None stands for a part without rows."""
    total = None
    for result in results:
        total = result if total is None else total if result is None else join(total, result)
    return total


def visit(
    work: Callable[[Part], Any], filters: Iterable[Callable[[Part], Floats]], part: Part
) -> Any:
    part = part.weighted(part.weights)
    for weigh in filters:
        part = part.weighted(weigh(part)) if len(part.y) else part
    return work(part) if len(part.y) else None


@dataclass(frozen=True, kw_only=True)
class Partitions(ABC):
    """Work keeps no state between visits, so a lost part can be visited again."""

    filters: tuple[Callable[[Part], Floats], ...] = ()

    def reweighted(self, weigh: Callable[[Part], Floats]) -> Partitions:
        return replace(self, filters=(*self.filters, weigh))

    @abstractmethod
    def reduce[Result](self, work: Callable[[Part], Result], join: Callable[..., Any]) -> Result:
        """Join the results in the parts' order. Work sees only rows that have weight."""


@dataclass(frozen=True)
class LocalPartitions(Partitions):
    """Views of arrays, which may be mapped from files."""

    X: Data
    y: Array
    weights: Floats
    workers: Workers

    def reduce[Result](self, work: Callable[[Part], Result], join: Callable[..., Any]) -> Result:
        n_rows = len(self.y)
        step = min(_MOST_PART_ROWS, 1 + _PART_VALUES * n_rows // (self.X.size + 1))
        parts = (
            Part(
                self.X[tile],
                self.y[tile],
                self.weights[tile],
                np.arange(tile.start, tile.stop),
                self.workers,
            )
            for tile in spans(n_rows, step)
        )
        return merged(join, (visit(work, self.filters, part) for part in parts))
