"""The loss of Crammer and Singer, "On the algorithmic implementation of multiclass kernel-based
vector machines" (JMLR 2, 2001), which has an output for each class.

A row of class y pays C times its largest *excess*, score[k] - score[y] + (1 if k is not y). Its
multipliers are beta = C (e_y - p), where the *blame* p is a distribution over the classes.
"""

from typing import NamedTuple, Self

import numpy as np

from widemargin.gram.design import Design
from widemargin.runtime.arrays import Floats, Indices, Span, ends
from widemargin.runtime.compiler import compiled, inlined
from widemargin.runtime.matrix import Matrix, add_row, dot_row, shuffle
from widemargin.runtime.threads import Workers
from widemargin.solvers.linear.loss import Loss, State, SweepPlan

_VALUE_NS = 3.0


class Labels(NamedTuple):
    y: Indices
    costs: Floats
    n_classes: int


@inlined
def _project(values: Floats, own: int, cost: float) -> int:
    """Replace values by the nearest beta, and return how many classes share the blame.

    That is min(values + shift, caps) with a sum of zero, where the row's own class is capped at the
    cost and the others at 0. Michelot's method finds the shift, from below.
    """
    least = np.inf
    for k in range(len(values)):
        least = min(least, values[k] - cost * (k == own))
    shift, n_blamed = -cost - least, len(values) + 1
    while True:
        total, count = 0.0, 0
        for k in range(len(values)):
            cap = cost * (k == own)
            is_blamed = values[k] + shift < cap
            total, count = total + (values[k] if is_blamed else cap), count + is_blamed
        if not 0 < count < n_blamed:
            break
        shift, n_blamed = -total / count, count
    is_free, total = values[own] + shift < cost, 0.0
    for k in range(len(values)):
        values[k] = 0.0 if k == own else min(values[k] + shift, 0.0)
        total -= values[k]
    if total > cost or (total > 0 and not is_free):  # so that rounding leaves beta feasible
        for k in range(len(values)):
            values[k] *= cost / total
        total = cost
    values[own] = total
    return count


@compiled
def _respond(
    labels: Labels, aims: Floats, stiffness: float, state: State, bends: Floats, span: Span
) -> None:
    values = np.empty(labels.n_classes)
    for i in range(span[0], span[1]):
        own, cost, first = labels.y[i], labels.costs[i], np.uintp(i * len(values))
        for k in range(np.uintp(len(values))):
            values[k] = cost * stiffness * (aims[first + k] - state.scores[first + k])
        bend = cost * (_project(values, own, cost) > 1)
        for k in range(np.uintp(len(values))):
            state.beta[first + k], bends[first + k] = (
                values[k],
                bend * (values[k] < cost * (k == own)),
            )


@compiled
def _along(
    labels: Labels, aims: Floats, stiffness: float, line: tuple[Floats, Floats, float], span: Span
) -> Floats:
    (scores, change, step), values, result = line, np.empty(labels.n_classes), np.zeros(2)
    for i in range(span[0], span[1]):
        own, cost, first = labels.y[i], labels.costs[i], np.uintp(i * len(values))
        for k in range(np.uintp(len(values))):
            at = first + k
            values[k] = cost * stiffness * (aims[at] - scores[at] - step * change[at])
        count, total, squares = _project(values, own, cost), 0.0, 0.0
        for k in range(np.uintp(len(values))):
            result[0] -= values[k] * change[first + k]
            blamed = change[first + k] * (values[k] < cost * (k == own))
            total, squares = total + blamed, squares + blamed * blamed
        result[1] += cost * stiffness * (squares - total * total / max(count, 1))
    return result


@compiled
def _measure(labels: Labels, scores: Floats, beta: Floats, span: Span) -> Floats:
    result = np.zeros(2)
    for i in range(span[0], span[1]):
        first, largest, bound = i * labels.n_classes, 0.0, 0.0
        for k in range(labels.n_classes):
            excess = scores[first + k] - scores[first + labels.y[i]] + (k != labels.y[i])
            largest, bound = max(largest, excess), bound - beta[first + k] * excess
        result[0] += labels.costs[i] * largest
        result[1] += labels.costs[i] * largest - bound
    return result


@compiled
def _sweep(labels: Labels, X: Matrix, norms: Floats, state: State, plan: SweepPlan) -> int:
    """Only classes that have blame, or were near to getting some, are scored."""
    (weights, scores, beta), n_classes, totals = state, labels.n_classes, plan.totals
    is_live, order, count = np.empty(len(beta), np.bool_), np.empty(len(norms) + 1, np.intp), 0
    for i, own in enumerate(labels.y):
        first, level, n_live = i * n_classes, np.inf, 0
        for k in range(n_classes):
            if beta[first + k] < labels.costs[i] * (k == own):
                level = min(level, scores[first + k] - (k == own))
        for k in range(n_classes):
            is_live[first + k] = scores[first + k] - (k == own) >= level - 0.05
            n_live += is_live[first + k]
        is_live[first + own], order[count] = True, i
        count += n_live > 1
    n_visits, seed = 0, plan.seed
    values, excesses, live = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes, np.intp)
    while count and n_visits < plan.most_visits * n_classes:
        seed, gap = shuffle(order, count, seed), 0.0
        for i in order[:count]:
            first, cost, n_live, own = i * n_classes, labels.costs[i], 0, 0
            for k in range(n_classes):
                own = n_live if k == labels.y[i] else own
                live[n_live] = k
                n_live += is_live[first + k]
            level, largest = np.inf, -np.inf
            for place in range(n_live):
                excess = excesses[place] = dot_row(X, i, weights, live[place]) - (place == own)
                blame = cost * (place == own) - beta[first + live[place]]
                values[place] = beta[first + live[place]] - excess / (norms[i] + 1e-100)
                level, largest = min(level, excess) if blame > 0 else level, max(largest, excess)
                gap -= blame * excess
            gap, n_visits = gap + cost * largest, n_visits + n_live
            if largest > level:
                _project(values[:n_live], own, cost)
            for place in range(n_live):
                k = live[place]
                change = values[place] - beta[first + k]
                if largest > level and change != 0:
                    add_row(X, i, change, weights, k)
                    totals[k], beta[first + k] = totals[k] + change, values[place]
                elif place != own and excesses[place] < level - 0.2:
                    is_live[first + k] = False
        if plan.has_free_intercept:
            for k in range(n_classes):
                weights[(k + 1) * (X.n_features + 1) - 1] += X.constant * totals[k]
        if gap <= plan.goal:
            break
    return n_visits // n_classes


class CrammerSingerLoss(Loss):
    def __init__(self, labels: Labels) -> None:
        self.labels, self.costs, self.n_outputs = labels, labels.costs, labels.n_classes
        self.smooth(None, 1.0)

    def subset(self, rows: Indices, factor: float) -> Self:
        return type(self)(Labels(self.labels.y[rows], factor * self.costs[rows], self.n_outputs))

    def first_intercept(self) -> float:
        return 0.0

    def scale(self, scores: Floats) -> float:
        return 1.0

    def smooth(self, anchor: Floats | None, width: float) -> None:
        aims = np.zeros((len(self.costs), self.n_outputs))
        aims[np.arange(len(aims)), self.labels.y] = 1
        if anchor is not None:
            aims += anchor.reshape(aims.shape) * (width / self.costs)[:, None]
        self.width, self._aims = width, aims.ravel()

    def respond(self, state: State, bends: Floats, workers: Workers) -> None:
        workers.spread(
            lambda tile: _respond(
                self.labels, self._aims, self.stiffness, state, bends, ends(tile)
            ),
            len(self.costs),
            _VALUE_NS * self.n_outputs,
        )

    def along(self, scores: Floats, change: Floats, step: float, workers: Workers) -> Floats:
        line = (scores, change, step)
        return workers.total(
            lambda tile: _along(self.labels, self._aims, self.stiffness, line, ends(tile)),
            len(self.costs),
            _VALUE_NS * self.n_outputs,
        )

    def measure(self, scores: Floats, beta: Floats, workers: Workers) -> Floats:
        return workers.total(
            lambda tile: _measure(self.labels, scores, beta, ends(tile)),
            len(self.costs),
            self.n_outputs,
        )

    def surplus(self, beta: Floats) -> Floats:
        """Each class's rows are scaled, so that as much blame leaves each class as reaches it."""
        y, beta = self.labels.y, beta.reshape(-1, self.n_outputs)
        flows = np.array([np.bincount(y, column, self.n_outputs) for column in beta.T])
        cuts = np.linalg.lstsq(flows, flows.sum(axis=1), rcond=1e-12)[0]
        kept = np.clip(1 - cuts, 0, None)
        return (beta * (1 - kept / max(kept.max(), 1.0))[y, None]).ravel()

    def sweep(self, design: Design, norms: Floats, state: State, plan: SweepPlan) -> int:
        return _sweep(self.labels, design.matrix, norms, state, plan)
