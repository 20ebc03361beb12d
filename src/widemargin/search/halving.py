"""The search over ladders: try widely on a few rows, and let the best go on to more.

At each size a family climbs from its best setting to better neighbours, which is what widens a
range at its edge. See Jamieson and Talwalkar, "Non-stochastic best arm identification", 2016.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from widemargin.runtime.arrays import Floats
from widemargin.search.candidates import Candidate
from widemargin.search.ranges import Family
from widemargin.search.trials import ALL_ROWS, Judge, Trial

_FEWEST_ROWS, _GROWTH = 500, 3
_STEPS_PER_ROW = 60  # a fit that needs more has a C that is too high to be of use
_MOST_CLIMBS = 10
_COSTLY_ROWS = 3000
_PROBED = ("C", "gamma", "nu")


class Spot(NamedTuple):
    family: Family
    place: tuple[int, ...]

    def neighbours(self, names: tuple[str, ...] = ("",)) -> list[Spot]:
        """One rung up or down a ladder whose parameter's name ends in one of these."""
        return [
            Spot(self.family, (*self.place[:axis], rung, *self.place[axis + 1 :]))
            for axis, (name, ladder) in enumerate(self.family.ladders.items())
            for rung in (self.place[axis] + 1, self.place[axis] - 1)
            if name.endswith(names) and ladder.lowest <= rung <= ladder.highest
        ]


def _sizes(n_rows: int) -> list[int]:
    n_earlier = max(0, math.floor(math.log(n_rows / _FEWEST_ROWS, _GROWTH)))
    return [n_rows // _GROWTH**power for power in range(n_earlier, 0, -1)] + [ALL_ROWS]


class _Round:
    """The trials at one size."""

    def __init__(self, judge: Callable[[list[Spot]], list[Trial]], metric: Any) -> None:
        self._judge, self._metric = judge, metric
        self.trials: dict[Spot, Trial] = {}

    def add(self, spots: Iterable[Spot]) -> None:
        new = [spot for spot in dict.fromkeys(spots) if spot not in self.trials]
        self.trials.update(zip(new, self._judge(new), strict=True))

    def score(self, spot: Spot) -> float:
        return self.trials[spot].mean(self._metric) if spot in self.trials else -np.inf

    def leaders(self) -> list[Spot]:
        """Each family's best spot, from the best down."""
        leaders: dict[Family, Spot] = {}
        for spot in sorted(self.trials, key=self.score, reverse=True):
            leaders.setdefault(spot.family, spot)
        return list(leaders.values())

    def _fold_scores(self, spot: Spot) -> Floats:
        return np.array([cell.score(self._metric) for cell in self.trials[spot].cells])

    def contenders(self, n_errors: float) -> list[Spot]:
        """The leaders that are within so many standard errors of the best."""
        best, *others = leaders = self.leaders()
        if self.score(best) == -np.inf:
            return leaders

        def is_close(spot: Spot) -> bool:
            lead = self._fold_scores(best) - self._fold_scores(spot)
            return bool(lead.mean() <= n_errors * lead.std() / math.sqrt(max(len(lead) - 1, 1)))

        return [best, *(spot for spot in others if self.score(spot) > -np.inf and is_close(spot))]

    def climb(self) -> None:
        """Until each contender is better than all its neighbours."""
        for _ in range(_MOST_CLIMBS):
            n_trials = len(self.trials)
            self.add(near for spot in self.contenders(3) for near in spot.neighbours())
            if len(self.trials) == n_trials:
                return

    def probe(self, earlier: _Round) -> None:
        """Where fits are costly: try the best spot's likeliest neighbours, and go on if it pays."""
        spot = self.leaders()[0]
        nearby = sorted(spot.neighbours(_PROBED), key=earlier.score, reverse=True)[:2]
        for _ in range(_MOST_CLIMBS):
            self.add(nearby)
            best = max([spot, *nearby], key=self.score)
            if self.score(spot) == -np.inf:
                return
            if self.score(best) - self.score(spot) <= self._fold_scores(spot).std() / 5:
                return
            onward = tuple(2 * new - old for new, old in zip(best.place, spot.place, strict=True))
            spot, nearby = best, [each for each in best.neighbours() if each.place == onward]


def halve(estimator: Any, families: list[Family], judge: Judge, metric: Any) -> list[Trial]:
    """Each setting's trial on the most rows that it reached."""
    judge.steps_per_row = _STEPS_PER_ROW
    spots = [Spot(family, place) for family in families for place in family.first_places()]
    latest: dict[Spot, Trial] = {}
    n_rows, earlier = min(len(train) for train, _ in judge.folds.splits), None
    for size in _sizes(n_rows):

        def try_spots(spots: list[Spot], size: int = size) -> list[Trial]:
            return judge(
                [Candidate.of(estimator, family.parameters(place)) for family, place in spots], size
            )

        current = _Round(try_spots, metric)
        current.add(spots)
        if earlier and min(size, n_rows) > _COSTLY_ROWS:
            current.probe(earlier)
        else:
            current.climb()
        for spot, trial in current.trials.items():
            if spot not in latest or trial.mean(metric) > -np.inf:
                latest[spot] = trial
        if judge.run.out_of_time:
            break
        spots, earlier = current.contenders(4), current
    return list(latest.values())
