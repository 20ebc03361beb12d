"""From decision values to the classes' probabilities."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from widemargin.models.pairs import pairs_of
from widemargin.models.voting import Classifier
from widemargin.runtime.arrays import Data, Floats
from widemargin.runtime.compiler import compiled_with
from widemargin.solvers import cholesky

LEAST_CHANCE = 1e-7  # no duel is certain, which keeps the coupling's equations solvable


@compiled_with(cholesky)
def couple(wins: Floats, n_classes: int) -> Floats:
    """The distributions p that best agree with wins[row, duel] = p[first] / (p[first] + p[second]).

    This is the second method of Wu, Lin and Weng (JMLR 5, 2004), solved exactly. It minimises
    p' Q p with p summing to 1, so (Q + 1 1') p is constant.
    """
    shares, ones = np.empty((len(wins), n_classes)), np.ones(n_classes)
    system, diagonal = np.empty((n_classes, n_classes)), np.empty(n_classes)
    for row, line in enumerate(wins):
        duel = 0
        diagonal[:] = 1.0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                win = min(max(line[duel], LEAST_CHANCE), 1 - LEAST_CHANCE)
                system[second, first] = 1 - win * (1 - win)
                diagonal[first] += (1 - win) ** 2
                diagonal[second] += win**2
                duel += 1
        cholesky.factorise(system, 1.0, diagonal, system)
        solution = np.maximum(cholesky.substitute(system, ones), 0.0)
        for place in range(n_classes):
            shares[row, place] = solution[place]
        shares[row] /= solution.sum()
    return shares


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
            first, second = pairs_of(len(was_seen))
            wins = special.expit(log_odds[:, was_seen[first] & was_seen[second]])
            result[:, was_seen] = couple(np.ascontiguousarray(wins), int(was_seen.sum()))
        return result

    def __call__(self, X: Data, n_jobs: int | None) -> Floats:
        """A column for each class. One that had no weight gets 0."""
        return self.classifier.decisions.by_tiles(self._probabilities, X, n_jobs)
