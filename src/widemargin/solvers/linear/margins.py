"""The four losses of one output: hinge and epsilon-insensitive, each plain or squared.

With r = target - score, and the cost C, each is

    max over beta of   beta r - epsilon |beta| - (beta^2 / 4 C, if squared),

where |beta| <= C unless it is squared. For a hinge, the target is +1 or -1, beta has its sign, and
epsilon is 0. Coordinate descent on beta follows Hsieh and others, "A dual coordinate descent method
for large-scale linear SVM", ICML 2008.
"""

from typing import NamedTuple, Self

import numpy as np

from widemargin.gram.design import Design
from widemargin.gram.products import dot
from widemargin.runtime.arrays import Floats, Indices, Span, ends
from widemargin.runtime.compiler import compiled, compiled_sum, inlined
from widemargin.runtime.lanes import prefetch
from widemargin.runtime.matrix import Matrix, add_row, dot_row, look_ahead, shuffle
from widemargin.runtime.threads import Workers
from widemargin.solvers.linear.loss import Loss, State, SweepPlan

_ROW_NS = 0.7
_REACH = 0.3


class Terms(NamedTuple):
    targets: Floats
    costs: Floats
    is_hinge: bool
    is_squared: bool
    epsilon: float


@inlined
def _clip(value: float, low: float, high: float) -> float:
    value = value if value > low else low
    return value if value < high else high


@inlined
def _limits(terms: Terms, target: float, cap: float) -> tuple[float, float]:
    return (
        0.0 if terms.is_hinge & (target > 0) else -cap,
        0.0 if terms.is_hinge & (target < 0) else cap,
    )


@inlined
def _pull(terms: Terms, target: float, residual: float, stiffness: float) -> tuple[float, bool]:
    """Beta for each unit of cost, and whether it changes with the residual."""
    low, high = _limits(terms, target, np.inf if terms.is_squared else 1.0)
    free = stiffness * (residual - _clip(residual, -terms.epsilon, terms.epsilon))
    return _clip(free, low, high), (low < free) & (free < high) & (abs(residual) >= terms.epsilon)


@inlined
def _loss_and_gap(
    terms: Terms, target: float, cost: float, score: float, beta: float
) -> tuple[float, float]:
    residual, (low, high) = target - score, _limits(terms, target, np.inf)
    slack = abs(_clip(residual - _clip(residual, -terms.epsilon, terms.epsilon), low, high))
    loss = cost * slack * (slack if terms.is_squared else 1.0)
    bound = beta * residual - terms.epsilon * abs(beta)
    return loss, loss - bound + (beta * beta / (4 * cost) if terms.is_squared else 0.0)


@compiled
def _respond(
    terms: Terms, aims: Floats, stiffness: float, state: State, bends: Floats, span: Span
) -> None:
    for i in range(np.uintp(span[0]), np.uintp(span[1])):
        pull, is_curved = _pull(terms, terms.targets[i], aims[i] - state.scores[i], stiffness)
        state.beta[i], bends[i] = terms.costs[i] * pull, terms.costs[i] * is_curved


@compiled_sum
def _along(
    terms: Terms,
    aims: Floats,
    stiffness: float,
    line: tuple[Floats, Floats, float],
    span: Span,
) -> Floats:
    scores, change, step = line
    slope = curvature = 0.0
    for i in range(np.uintp(span[0]), np.uintp(span[1])):
        residual = aims[i] - scores[i] - step * change[i]
        pull, is_curved = _pull(terms, terms.targets[i], residual, stiffness)
        slope -= terms.costs[i] * change[i] * pull
        curvature += terms.costs[i] * change[i] * change[i] * is_curved
    result = np.empty(2)
    result[0], result[1] = slope, stiffness * curvature
    return result


@compiled_sum
def _measure(terms: Terms, scores: Floats, beta: Floats, span: Span) -> Floats:
    total_loss = total_gap = 0.0
    for i in range(np.uintp(span[0]), np.uintp(span[1])):
        loss, gap = _loss_and_gap(terms, terms.targets[i], terms.costs[i], scores[i], beta[i])
        total_loss, total_gap = total_loss + loss, total_gap + gap
    result = np.empty(2)
    result[0], result[1] = total_loss, total_gap
    return result


@inlined
def _best_beta(terms: Terms, i: int, score: float, beta: float, norm: float) -> tuple[float, float]:
    """The best beta while the others stay, and how far the score must move to disturb it."""
    target, cost, epsilon = terms.targets[i], terms.costs[i], terms.epsilon
    low, high = _limits(terms, target, np.inf if terms.is_squared else cost)
    residual = target - score + norm * beta
    curvature = norm + (0.5 / cost if terms.is_squared else 1e-300)
    excess = residual - _clip(residual, -epsilon, epsilon)
    best = _clip(excess / curvature, low, high)
    return best, max(abs(excess - best * curvature), epsilon - abs(residual))


@compiled
def _sweep(terms: Terms, X: Matrix, norms: Floats, state: State, plan: SweepPlan) -> int:
    """Rows drop out while they are settled by a share of the largest recent change of a score."""
    weights, scores, beta = state
    order, count, reach = np.empty(len(beta) + 1, np.intp), 0, 0.0
    for i in range(len(beta)):
        best, _ = _best_beta(terms, i, scores[i], beta[i], norms[i])
        reach = max(reach, abs(best - beta[i]) * norms[i])
    for i in range(len(beta)):
        best, room = _best_beta(terms, i, scores[i], beta[i], norms[i])
        order[count] = i
        count += (best != beta[i]) | (room <= _REACH * reach)
    n_visits, seed, total = 0, plan.seed, plan.totals[0]
    while count and n_visits < plan.most_visits:
        seed = shuffle(order, count, seed)
        n_visits += count
        n_kept, gap, next_reach = 0, 0.0, 0.0
        for place in range(count):
            i, far = order[place], look_ahead(X, order, place, count)
            prefetch(beta, far)
            prefetch(norms, far)
            prefetch(terms.targets, far)
            prefetch(terms.costs, far)
            score = dot_row(X, i, weights, 0)
            best, room = _best_beta(terms, i, score, beta[i], norms[i])
            order[n_kept] = i
            n_kept += (best != beta[i]) | (room <= _REACH * reach)
            if best != beta[i]:
                gap += _loss_and_gap(terms, terms.targets[i], terms.costs[i], score, beta[i])[1]
                next_reach = max(next_reach, abs(best - beta[i]) * norms[i])
                add_row(X, i, best - beta[i], weights, 0)
                total, beta[i] = total + (best - beta[i]), best
        count, reach = n_kept, next_reach
        if plan.has_free_intercept:
            weights[-1] += X.constant * total
        if gap <= plan.goal:
            break
    return n_visits


@compiled
def _surplus(beta: Floats, total: float) -> Floats:
    """A tenth of each of the first few rows that lean that way, or more if that is too little."""
    surplus, share = np.zeros(len(beta)), 0.1
    for _ in range(2):
        for i in range(len(beta)):
            if total == 0:
                return surplus
            if (beta[i] > 0) == (total > 0):
                cut = share * (beta[i] - surplus[i])
                cut = total if abs(cut) >= abs(total) else cut
                surplus[i], total = surplus[i] + cut, total - cut
        share = 1.0
    return surplus


class MarginLoss(Loss):
    def __init__(self, terms: Terms) -> None:
        self.terms, self.costs, self._aims = terms, terms.costs, terms.targets
        self.own_width = 0.5 * terms.is_squared

    def subset(self, rows: Indices, factor: float) -> Self:
        targets, costs = self.terms.targets[rows], factor * self.costs[rows]
        return type(self)(self.terms._replace(targets=targets, costs=costs))

    def first_intercept(self) -> float:
        targets = self.terms.targets
        least, most = targets.min(), targets.max()
        if most - least <= 2 * self.terms.epsilon:
            return (least + most) / 2
        return 0.0 if self.terms.is_hinge else np.average(targets, weights=self.costs)

    def scale(self, scores: Floats) -> float:
        if self.terms.is_hinge:
            return 1.0
        slacks = np.maximum(np.abs(self.terms.targets - scores) - self.terms.epsilon, 0)
        return dot(slacks, self.costs) / self.costs.sum() or 1.0

    def smooth(self, anchor: Floats | None, width: float) -> None:
        self.width, self._aims = width, self.terms.targets
        if anchor is not None:
            self._aims = self._aims + width * anchor / self.costs

    def respond(self, state: State, bends: Floats, workers: Workers) -> None:
        workers.spread(
            lambda tile: _respond(self.terms, self._aims, self.stiffness, state, bends, ends(tile)),
            len(bends),
            _ROW_NS,
        )

    def along(self, scores: Floats, change: Floats, step: float, workers: Workers) -> Floats:
        line = (scores, change, step)
        return workers.total(
            lambda tile: _along(self.terms, self._aims, self.stiffness, line, ends(tile)),
            len(scores),
            _ROW_NS,
        )

    def measure(self, scores: Floats, beta: Floats, workers: Workers) -> Floats:
        return workers.total(
            lambda tile: _measure(self.terms, scores, beta, ends(tile)), len(scores), _ROW_NS
        )

    def surplus(self, beta: Floats) -> Floats:
        return _surplus(beta, float(beta.sum()))

    def sweep(self, design: Design, norms: Floats, state: State, plan: SweepPlan) -> int:
        return _sweep(self.terms, design.matrix, norms, state, plan)
