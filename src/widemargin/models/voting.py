"""From decision values to classes.

Classes are first chosen from float32 values. Rows whose winner could change within the rounding
bound are evaluated again in float64, so the result is always that of the exact values.
"""

from dataclasses import dataclass

import numpy as np

from widemargin.models.decisions import Decisions, Estimate
from widemargin.runtime.arrays import Array, Data, Floats, Indices, take_rows
from widemargin.runtime.compiler import compiled


@compiled
def _count_votes(estimate: Estimate, least: Floats, most: Floats, confidence: Floats) -> None:
    """Add each duel to its classes' sure votes, possible votes and summed decision values."""
    values, reach, doubt = estimate
    duel = 0
    for first in range(len(least)):
        for second in range(first + 1, len(least)):
            for row in range(len(doubt)):
                value, error = values[duel, row], reach[duel] * doubt[row]
                least[first, row] += value > error
                most[first, row] += value > -error
                confidence[first, row] += value
            for row in range(len(doubt)):
                value, error = values[duel, row], reach[duel] * doubt[row]
                least[second, row] += value <= -error
                most[second, row] += value <= error
                confidence[second, row] -= value
            duel += 1


def _certain(values: Floats) -> Estimate:
    return Estimate(np.ascontiguousarray(values), np.zeros(len(values)), np.zeros(values.shape[1]))


@dataclass(frozen=True)
class Classifier:
    """Two classes have one function, which is positive for the second.

    More classes have one for each against the rest, or one for each pair (0, 1), (0, 2), ...,
    which is positive for the pair's first class.
    """

    decisions: Decisions
    one_vs_rest: bool
    was_seen: Array  # for each class, whether any of its rows had weight
    class_order: Indices | None = None  # in which classes win a tied vote, if not their own

    @property
    def handicaps(self) -> Floats:
        """Shares of a vote, which settle ties."""
        if self.class_order is None or len(self.class_order) == 2:
            return np.zeros(len(self.was_seen))
        return np.argsort(self.class_order) / (2 * len(self.class_order))

    def _tally(self, estimate: Estimate) -> tuple[Floats, Floats, Floats]:
        """The least and the most that each class can score, and what breaks ties."""
        values, reach, doubt = estimate
        if len(self.was_seen) > 2 and not self.one_vs_rest:
            least, most, confidence = np.zeros((3, len(self.was_seen), len(doubt)))
            _count_votes(estimate, least, most, confidence)
            return least, most, confidence / (3 * (np.abs(confidence) + 1))
        if len(self.was_seen) == 2:
            values = np.concatenate([np.where(values == 0, -1.0, -values), values])
        elif self.was_seen.any():
            lowest = values[self.was_seen].min(axis=0)
            values = np.where(self.was_seen[:, None], values, np.minimum(lowest, 0) - 1)
        error = reach[:, None] * doubt
        return values - error, values + error, np.zeros_like(values)

    def _scores(self, tile: Data) -> Floats:
        votes, _, tie_breaks = self._tally(_certain(self.decisions.exact(tile)))
        return (votes + tie_breaks).T

    def _winners(self, tile: Data) -> Indices:
        estimate = self.decisions.estimate(tile)
        if len(self.was_seen) == 2 and not estimate.reach.any():
            return (estimate.values[0] >= 0).astype(np.intp)
        least, most, _ = self._tally(estimate)
        handicaps = self.handicaps[:, None]
        winners = (least - handicaps).argmax(axis=0)
        if estimate.reach.any():
            unsure = np.flatnonzero((most >= least.max(axis=0)).sum(axis=0) > 1)
            if len(unsure):
                exact = _certain(self.decisions.exact(take_rows(tile, unsure)))
                winners[unsure] = (self._tally(exact)[0] - handicaps).argmax(axis=0)
        return winners

    def scores(self, X: Data, n_jobs: int | None) -> Floats:
        """A column for each class. After duels: its votes, plus under a third that breaks ties."""
        return self.decisions.by_tiles(self._scores, X, n_jobs)

    def predict(self, X: Data, n_jobs: int | None) -> Indices:
        """The winning class's number. A tie goes to the first."""
        return self.decisions.by_tiles(self._winners, X, n_jobs)
