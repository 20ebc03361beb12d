"""The search over ladders: try widely on a few rows, and let the best go on to more.

At each size a family climbs from its best setting to better neighbours, which is what widens a
range at its edge. See Jamieson and Talwalkar, "Non-stochastic best arm identification", 2016.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from widemargin.search.candidates import Candidate
from widemargin.search.ranges import Family
from widemargin.search.trials import ALL_ROWS, Judge, Trial

_FEWEST_ROWS, _GROWTH = 500, 3
_STEPS_PER_ROW = 60  # a fit that needs more has a C that is too high to be of use
_MOST_CLIMBS = 10


class Spot(NamedTuple):
    family: Family
    place: tuple[int, ...]


def _sizes(n_rows: int) -> list[int]:
    n_earlier = max(0, math.floor(math.log(n_rows / _FEWEST_ROWS, _GROWTH)))
    return [n_rows // _GROWTH**power for power in range(n_earlier, 0, -1)] + [ALL_ROWS]


class _Round:
    """The trials at one size."""

    def __init__(self, judge: Callable[[list[Spot]], list[Trial]], metric: str) -> None:
        self._judge, self._metric = judge, metric
        self.trials: dict[Spot, Trial] = {}

    def add(self, spots: Iterable[Spot]) -> None:
        new = [spot for spot in dict.fromkeys(spots) if spot not in self.trials]
        self.trials.update(zip(new, self._judge(new), strict=True))

    def score(self, spot: Spot) -> float:
        return self.trials[spot].mean(self._metric)

    def leaders(self) -> list[Spot]:
        """Each family's best spot, from the best down."""
        leaders: dict[Family, Spot] = {}
        for spot in sorted(self.trials, key=self.score, reverse=True):
            leaders.setdefault(spot.family, spot)
        return list(leaders.values())

    def contenders(self, n_errors: float) -> list[Spot]:
        """The leaders that are within so many standard errors of the best."""
        best, *others = leaders = self.leaders()
        if self.score(best) == -np.inf:
            return leaders

        def scores(spot: Spot) -> Any:
            return np.array([cell.test[self._metric] for cell in self.trials[spot].cells])

        def is_close(spot: Spot) -> bool:
            lead = scores(best) - scores(spot)
            return lead.mean() <= n_errors * lead.std() / math.sqrt(max(len(lead) - 1, 1))

        return [best, *(spot for spot in others if self.score(spot) > -np.inf and is_close(spot))]

    def climb(self, n_errors: float) -> None:
        for _ in range(_MOST_CLIMBS):
            n_trials = len(self.trials)
            self.add(
                Spot(family, near)
                for family, place in self.contenders(n_errors)
                for near in family.neighbours(place)
            )
            if len(self.trials) == n_trials:
                return


def halve(estimator: Any, families: list[Family], judge: Judge, metric: str) -> list[Trial]:
    """Each setting's trial on the most rows that it reached."""
    judge.steps_per_row = _STEPS_PER_ROW
    spots = [Spot(family, place) for family in families for place in family.first_places()]
    latest: dict[Spot, Trial] = {}
    for size in _sizes(min(len(train) for train, _ in judge.folds.splits)):

        def try_spots(spots: list[Spot], size: int = size) -> list[Trial]:
            return judge(
                [Candidate.of(estimator, family.parameters(place)) for family, place in spots], size
            )

        current = _Round(try_spots, metric)
        current.add(spots)
        current.climb(2 if size == ALL_ROWS else 3)
        for spot, trial in current.trials.items():
            if spot not in latest or trial.mean(metric) > -np.inf:
                latest[spot] = trial
        if judge.run.out_of_time:
            break
        spots = current.contenders(4)
    return list(latest.values())
