"""Fits in the span of some rows, the landmarks (Nyström's method).

An exact fit on a sample shows where the function needs detail. The landmarks are the rows that,
one after another, best express that fit: the f/P-greedy rule of Wirtz and Haasdonk, "A vectorial
kernel orthogonal greedy algorithm" (2013). The sample's function is also the start.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from widemargin.gram import Gram
from widemargin.gram.spans import Landmarks
from widemargin.kernels import Kernel
from widemargin.kernels.points import Source
from widemargin.models import Decisions, Expansion, decisions_for
from widemargin.problems import classification, regression
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compiler import compiled
from widemargin.runtime.memory import available_bytes
from widemargin.runtime.partitions import Part
from widemargin.solvers import Certificate, Limits, Solution, solve
from widemargin.solvers.cholesky import factorise_nearly, substitute
from widemargin.solvers.partition_sums import Objective
from widemargin.training.streaming import Problem, Stream, draw

_SAMPLE_SHARE, _LEAST_SAMPLE, _MOST_SAMPLE = 10, 2000, 20_000
_CANDIDATE_SHARE = 2.5
_DEPENDENT_BELOW = 1e-8  # of the largest K(x, x): a row so near the others' span adds nothing
_MOST_FUNCTIONS = 32


@dataclass(frozen=True)
class LandmarkFit:
    kernel: Kernel
    landmarks: Part
    coefficients: Any  # a CSC matrix, with a row for each problem
    intercepts: Floats
    certificates: list[Certificate]

    def decisions(self, device: str) -> Decisions:
        vectors, everyone = self.landmarks.X, np.arange(len(self.landmarks.y))
        return decisions_for(
            Expansion(self.kernel, vectors, everyone, self.coefficients, self.intercepts, device)
        )


def _for_pilots(sample: Part, total_weight: float) -> Part:
    """Each row stands for a like share of those not drawn, unless its own weight is more."""
    weights = np.maximum(sample.weights, (total_weight - sample.weights.sum()) / len(sample.y))
    return sample.weighted(weights * (sample.weights.sum() / weights.sum()))


def _pilot(stream: Stream, sample: Part, gram: Gram, problem: Problem) -> Solution | None:
    """Its costs are rounded, so that the order in which weights were summed changes nothing."""
    bounds = problem.row_costs(sample).astype(np.float32).astype(np.float64)
    rows = np.flatnonzero(bounds)
    targets = problem.targets(sample)[rows]
    if len(np.unique(targets)) < 2:
        return None
    if problem.duel:
        dual = classification(rows, targets, bounds[rows])
    else:
        dual = regression(rows, targets, bounds[rows], stream.epsilon)
    return solve(
        dual, gram, Limits(0.02 * float(targets.std()), 20 * len(rows)), stream.run.branch()
    )


@compiled
def _remove_parts(line: Floats, factor: Floats, pivot: int) -> None:
    for earlier in range(len(factor)):
        share = factor[earlier, pivot]
        for place in range(len(line)):
            line[place] -= share * factor[earlier, place]


def _greedy(stream: Stream, matrix: Floats, values: Floats, count: int) -> Indices:
    """Cholesky's factorisation, in which the next pivot is the row that best explains what is left
    of the functions' values. Once nothing is left, it is the first that is not yet spanned."""
    if len(values) > _MOST_FUNCTIONS:
        values = (
            np.sin(np.outer(np.arange(1, 1 + _MOST_FUNCTIONS), np.arange(len(values)) ** 2))
            @ values
        )
    left, floor = matrix.diagonal().copy(), _DEPENDENT_BELOW * matrix.diagonal().max()
    factor, chosen = np.empty((count, len(left))), list[int]()
    least_gain = 1e-12 * np.square(values).sum(axis=0).max() / (left.max() or 1.0) + 1e-300
    while len(chosen) < count and (left > floor).any():
        stream.run.check()
        gains = np.square(values).sum(axis=0) / np.maximum(left, floor)
        pivot = int(np.where(left > floor, np.maximum(gains, least_gain), 0).argmax())
        line, length = matrix[pivot].copy(), np.sqrt(left[pivot])
        _remove_parts(line, factor[: len(chosen)], pivot)
        factor[len(chosen)] = line = line / length
        values, left = values - np.outer(values[:, pivot] / length, line), left - line**2
        chosen.append(pivot)
    return np.sort(chosen or [0])


def _choose(stream: Stream, kernel: Kernel, count: int) -> tuple[Part, Floats, Floats]:
    """The landmarks, their kernel matrix, and a start for each problem."""
    size = max(min(_SAMPLE_SHARE * count, _MOST_SAMPLE), _LEAST_SAMPLE, 2 * count)
    sample = _for_pilots(draw(stream.rows, size, stream.census.totals), stream.census.totals.sum())
    gram = Gram(kernel.bind(Source(sample.X, np.arange(len(sample.y)))), stream.run)
    pilots = stream.run.map(lambda problem: _pilot(stream, sample, gram, problem), stream.problems)
    is_spare = np.ones(len(sample.y), bool)
    for solution in filter(None, pilots):
        is_spare[solution.rows] = False
    n_candidates = int(np.clip((~is_spare).sum(), 1.5 * count, _CANDIDATE_SHARE * count + 500))
    candidates = np.sort(np.argsort(is_spare, kind="stable")[:n_candidates])
    values, intercepts = np.zeros((len(pilots), len(candidates))), np.zeros(len(pilots))
    for number, pilot in enumerate(pilots):
        if pilot:
            gram.add_sums(candidates, pilot.rows, pilot.coefficients, np.float64, values[number])
            intercepts[number] = pilot.intercept
    matrix = gram.own_block(candidates, np.float64)[:, : len(candidates)]
    chosen = _greedy(stream, matrix, values, count)
    if stream.problems[0].duel:  # class by class, as support vectors stand
        chosen = chosen[np.argsort(sample.y[candidates[chosen]], kind="stable")]
    penalty = matrix[np.ix_(chosen, chosen)] + (not matrix.any())
    factor = factorise_nearly(penalty)
    starts = np.array([substitute(factor, line[chosen]) for line in values])
    return sample.take(candidates[chosen]), penalty, np.column_stack([starts, intercepts])


def train_on_landmarks(stream: Stream, kernel: Kernel, count: int, device: str) -> LandmarkFit:
    """`kernel` is resolved."""
    if not kernel.is_positive_definite:
        raise ValueError(f"n_landmarks needs a positive definite kernel, which {kernel!r} is not.")
    if (n_bytes := 100 * count**2) > available_bytes():
        raise ValueError(f"n_landmarks={count:,} needs {n_bytes / 2**30:,.0f} GB. Lower it.")
    landmarks, penalty, starts = _choose(stream, kernel, count)
    lines, certificates = stream.solve(
        Objective(Landmarks(kernel, landmarks.X, device)), penalty, starts
    )
    return LandmarkFit(
        kernel, landmarks, sparse.csc_array(lines[:, :-1]), lines[:, -1].copy(), certificates
    )
