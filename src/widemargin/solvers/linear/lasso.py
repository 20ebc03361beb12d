"""The L1 penalty on a squared loss: proximal Newton steps on a working set of features.

Each step minimises the loss's quadratic model plus |w|_1, as in Yuan, Ho and Lin, "An improved
GLMNET for L1-regularized logistic regression" (JMLR 13, 2012). Coordinate descent finds the signs.
With the signs fixed the model is a quadratic in a box, where exact steps help on unscaled data.
The *price* of a weight starts high and falls to 1, which keeps the set in use small on the way.
"""

import numpy as np

from widemargin.gram.design import mirrored
from widemargin.gram.products import dot, non_zeros
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.compiler import compiled
from widemargin.solvers.linear.course import Course
from widemargin.solvers.linear.hessian import RunningOuter, suits_factoring
from widemargin.solvers.newton import newton_steps
from widemargin.solvers.variables import Variables

_LEAST_SET, _MOST_SET = 64, 1536
_SWEEPS = 20
_MOST_ROUNDS = 10
_DISCOUNT = 0.1


@compiled
def _sweep(block: Floats, prices: Floats, weights: Floats, pulls: Floats, goal: float) -> bool:
    """Coordinate descent, in which `pulls` is the model's negative gradient.

    Returns whether no pull was further than the goal from balancing its price.
    """
    for _ in range(_SWEEPS):
        worst = 0.0
        for j in range(len(weights)):
            aim = pulls[j] + block[j, j] * weights[j]
            excess = aim - min(max(aim, -prices[j]), prices[j])
            change = (excess / block[j, j] if block[j, j] > 0 else 0.0) - weights[j]
            if change != 0:
                worst = max(worst, abs(change) * block[j, j])
                weights[j] += change
                for k in range(len(weights)):
                    pulls[k] -= change * block[j, k]
        if worst <= goal:
            return True
    return False


def _step_within_signs(block: Floats, prices: Floats, weights: Floats, pulls: Floats) -> None:
    used = np.flatnonzero((weights != 0) & (block.diagonal() > 0))
    if not len(used):
        return
    scales, signs = np.sqrt(block.diagonal()[used]), np.sign(weights[used]) * prices[used]
    lower, upper = np.where(signs > 0, 0, -np.inf), np.where(signs < 0, 0, np.inf)
    residual, no_groups = (pulls[used] - signs) / scales, np.zeros(1, np.intp)
    face = Variables(used, weights[used] * scales, residual, lower, upper, no_groups)
    newton_steps(face, block[np.ix_(used, used)] / scales / scales[:, None], 1e-14 * len(used))
    pulls -= ((face.beta / scales - weights[used])[:, None] * block[used]).sum(axis=0)
    weights[used] = face.beta / scales


def _working_set(weights: Floats, violations: Floats) -> Indices:
    """Features in use, the worst violators among the others, and last the constant."""
    used, wanting = (
        non_zeros(weights[:-1]),
        np.flatnonzero((weights == 0)[:-1] & (violations[:-1] > 0)),
    )
    room = max(_LEAST_SET, len(used) // 2)
    if len(wanting) > room:
        wanting = wanting[np.argpartition(violations[wanting], -room)[-room:]]
    chosen = np.concatenate([used, wanting])
    if len(chosen) > _MOST_SET:
        chosen = chosen[np.argpartition(violations[chosen], -_MOST_SET)[-_MOST_SET:]]
    return np.append(np.sort(chosen), len(weights) - 1)


def _line_search(
    course: Course, chosen: Indices, prices: Floats, aim: Floats, change: Floats
) -> float:
    """The whole step, which keeps its zeros, unless that raises the objective."""
    loss, (weights, scores, beta) = course.problem.loss, course.state

    def objective(step: float) -> float:
        penalty = dot(prices, np.abs(weights[chosen] + step * (aim - weights[chosen])))
        return penalty + float(loss.measure(scores + step * change, beta, course.run)[0])

    limit = objective(0.0) * (1 + 1e-14)
    return next((step for step in 0.5 ** np.arange(40) if objective(step) <= limit), 0.0)


def descend_lasso(course: Course) -> None:
    problem, state, run = course.problem, course.state, course.run
    design, loss, bends = problem.design, problem.loss, np.empty(len(state.beta))
    is_priced, price = problem.penalised(np.ones(design.n_weights)), np.inf
    outer = RunningOuter(design) if suits_factoring(problem) else None
    while True:
        loss.respond(state, bends, run)
        pulls = design.combination(state.beta, share=0.5)
        course.assess(pulls)
        if course.is_over:
            return
        price = max(1.0, min(price, _DISCOUNT * np.abs(is_priced * pulls).max()))
        all_prices = price * is_priced
        violations = np.abs(pulls - all_prices * np.sign(state.weights))
        violations -= all_prices * (state.weights == 0)
        chosen = _working_set(state.weights, violations)
        if outer is not None:
            block = loss.stiffness * mirrored(
                outer(bends, 1 / loss.stiffness)[np.ix_(chosen, chosen)]
            )
        else:
            rows = non_zeros(bends)
            block = design.subset(rows).columns(chosen[:-1]).outer(loss.stiffness * bends[rows])
        prices, aim, pulls = all_prices[chosen], state.weights[chosen], pulls[chosen]
        goal = max(0.03 * min(violations[chosen].max(), 3 * price), 0.1 * course.goal)
        for _ in range(_MOST_ROUNDS):
            run.check()
            if _sweep(block, prices, aim, pulls, goal) or run.out_of_time:
                break
            _step_within_signs(block, prices, aim, pulls)
        direction = np.zeros(design.n_weights)
        direction[chosen] = aim - state.weights[chosen]
        change = design.times(direction)
        step = _line_search(course, chosen, prices, aim, change)
        if price > 1:
            course.forgive()
        state.weights[:] += step * direction
        state.scores[:] += step * change
