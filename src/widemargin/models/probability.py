"""From decision values to the classes' probabilities."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from widemargin.models.voting import Classifier
from widemargin.runtime.arrays import Data, Floats, Indices

LEAST_CHANCE = 1e-7  # no duel is certain, which keeps the coupling's equations solvable


@lru_cache(4)
def _pairs(n_classes: int) -> tuple[Indices, ...]:
    return np.triu_indices(n_classes, 1)


def couple(wins: Floats, n_classes: int) -> Floats:
    """The distributions p that best agree with wins[row, duel] = p[first] / (p[first] + p[second]).

    This is the second method of Wu, Lin and Weng (JMLR 5, 2004), solved exactly. It minimises
    p' Q p with p summing to 1, so (Q + 1 1') p is constant.
    """
    first, second = _pairs(n_classes)
    beats = np.zeros((len(wins), n_classes, n_classes))
    beats[:, first, second] = wins = np.clip(wins, LEAST_CHANCE, 1 - LEAST_CHANCE)
    beats[:, second, first] = 1 - wins
    system, own = 1 - beats * beats.transpose(0, 2, 1), np.arange(n_classes)
    system[:, own, own] += np.einsum("rjk,rjk->rk", beats, beats)
    shares = np.maximum(np.linalg.solve(system, np.ones(n_classes)), 0)
    return shares / shares.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class Calibrated:
    """Each decision value f is the log odds `slope * f + offset` for its positive side."""

    classifier: Classifier
    slopes: Floats
    offsets: Floats

    def _probabilities(self, tile: Data) -> Floats:
        was_seen = self.classifier.was_seen
        log_odds = self.classifier.decisions.exact(tile).T * self.slopes + self.offsets
        if len(was_seen) == 2:
            return special.expit(np.hstack([-log_odds, log_odds]))
        result = np.zeros((len(log_odds), len(was_seen)))
        if self.classifier.one_vs_rest:
            result[:, was_seen] = special.softmax(special.log_expit(log_odds[:, was_seen]), axis=1)
        else:
            first, second = _pairs(len(was_seen))
            wins = special.expit(log_odds[:, was_seen[first] & was_seen[second]])
            result[:, was_seen] = couple(wins, int(was_seen.sum()))
        return result

    def __call__(self, X: Data, n_jobs: int | None) -> Floats:
        """A column for each class. One that had no weight gets 0."""
        return self.classifier.decisions.by_tiles(self._probabilities, X, n_jobs)
