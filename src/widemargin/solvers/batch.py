"""Many small problems on one float64 matrix of kernel values, in a single compiled call.

Steered from Python, a small problem spends most of its time on steering, and holds the GIL for it.
Here the rounds are those of `descent`, but with every value at hand the residuals are always true,
so there is nothing to shrink or to prove. A problem on which SMO crawls is left unsolved.
"""

from typing import NamedTuple

import numpy as np

from widemargin.gram import TINY
from widemargin.problems import DualProblem
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.compiler import compiled_with, inlined
from widemargin.runtime.lanes import aligned, padded
from widemargin.solvers import proof, smo, variables
from widemargin.solvers.certificate import Certificate, Limits, Reason
from widemargin.solvers.kernel import Solution
from widemargin.solvers.variables import Variables

_SET, _KEPT, _ROUND_SHARE = 128, 64, 0.1
_STEPS_PER_VARIABLE, _LATE_STEPS = 20, 50
_VIOLATION, _LEVEL, _OBJECTIVE, _GAP, _STEPS, _ERROR, _SQUARED_NORM = range(7)


@inlined
def _subtract(part: Variables, matrix: Floats, sources: Indices, change: Floats) -> None:
    """The part's rows are two runs, as of two classes, so these loops vectorise."""
    rows, split = part.rows, 1
    while split < len(rows) and rows[split] == rows[0] + split:
        split += 1
    for start, stop in ((0, split), (split, len(rows))):
        residual, first = part.residual[start:stop], rows[min(start, len(rows) - 1)]
        for at in range(0, len(sources), 2):
            other = min(at + 1, len(sources) - 1)
            a, b = matrix[sources[at], first:], matrix[sources[other], first:]
            change_a, change_b = change[at], change[other] * (other > at)
            for i in range(len(residual)):
                residual[i] -= change_a * a[i] + change_b * b[i]


@inlined
def _gather(matrix: Floats, rows: Indices, room: Array) -> Array:
    block = room[: len(rows) * padded(len(rows))].reshape((len(rows), padded(len(rows))))
    for i, row in enumerate(rows):
        line = matrix[row]
        for j in range(len(rows)):
            block[i, j] = line[np.uintp(rows[j])]
        for j in range(len(rows), block.shape[1]):
            block[i, j] = 0.0
    return block


@compiled_with(proof, smo, variables)
def _solve(
    whole: Variables,
    targets: Floats,
    matrix: Floats,
    size: Floats,
    limits: Floats,
    reports: Floats,
) -> None:
    rows, beta, residual, lower, upper, edges = whole
    room, level, ends = aligned(_SET * _SET, np.float32), np.empty(1), np.empty((1, 2))
    for problem in range(len(reports)):
        own, bounds = slice(edges[problem], edges[problem + 1]), np.zeros(2, np.intp)
        bounds[1] = n = edges[problem + 1] - edges[problem]
        part = Variables(rows[own], beta[own], residual[own], lower[own], upper[own], bounds)
        moved, n_steps = np.empty(n, np.intp), 0
        for i in range(n):
            moved[i] = i
        everyone = moved
        sources, change = proof.support(part, False)
        goal = limits[0] * (min(limits[0], 1e-3) if n <= TINY else 0.9)
        most_steps = int(min(limits[1], _STEPS_PER_VARIABLE * n + 1000))
        while True:
            _subtract(part, matrix, sources, change)
            ends = variables.extremes(part)
            if ends[0, 0] - ends[0, 1] <= goal or n_steps >= most_steps or not len(moved):
                break
            members = (
                everyone
                if n <= _SET
                else variables.working_set(part, ends, moved, min(n, _SET), min(n, _KEPT))
            )
            chosen, share = variables.take(part, members), 1e-4 if n <= _SET else _ROUND_SHARE
            block = _gather(matrix, chosen.rows, room)
            n_steps += smo.optimise_pairs(chosen, block, 0.95 * goal, share, most_steps - n_steps)
            moved, sources, change, _, _ = variables.adopt(part, members, chosen.beta, size)
        level[0] = (ends[0, 0] + ends[0, 1]) / 2
        total, report = proof.sums(part, targets[own], level), reports[problem]
        _, squares, largest = proof.extent(part.rows, part.beta, size)
        report[_VIOLATION], report[_LEVEL] = max(ends[0, 0] - ends[0, 1], 0.0), level[0]
        report[_OBJECTIVE], report[_GAP] = total.squared_norm / 2 - total.pull, max(total.gap, 0.0)
        report[_SQUARED_NORM] = total.squared_norm
        report[_STEPS], report[_ERROR] = n_steps, 2.0**-52 * np.sqrt(squares) * largest


class Outcome(NamedTuple):
    solutions: list[Solution | None]
    values: Floats  # of each problem's decision function, at its variables


def solve_batch(
    problems: DualProblem,
    members: Indices,
    matrix: Floats,
    size: Floats,
    limits: Limits,
    is_late: bool,
) -> Outcome:
    """Each group of `problems` is a problem of its own. `matrix` is K(members, members).

    If time is up, each gets a few steps, and counts as solved.
    """
    beta, residual, edges = problems.start.copy(), problems.targets.copy(), problems.edges
    places = np.searchsorted(members, problems.rows)
    whole = Variables(places, beta, residual, problems.lower, problems.upper, edges)
    most_steps = limits.max_iter if limits.max_iter >= 0 else np.inf
    most_steps = min(most_steps, _LATE_STEPS) if is_late else most_steps
    reports = np.empty((len(edges) - 1, 7))
    _solve(
        whole, problems.targets, matrix, size[members], np.array([limits.tol, most_steps]), reports
    )

    support = np.flatnonzero(beta)
    rows, coefficients, cuts = (
        problems.rows[support],
        beta[support],
        np.searchsorted(support, edges).tolist(),
    )
    solutions: list[Solution | None] = []
    for number, report in enumerate(reports.tolist()):
        violation, level, objective, gap, n_steps, error, squared_norm = report
        own = slice(cuts[number], cuts[number + 1])
        reason: Reason = "converged" if violation <= limits.tol else "max_time"
        certificate = Certificate(violation, objective, gap, int(n_steps), reason)
        is_precise = error < 1e-6 * limits.tol and abs(level) < np.inf
        is_solved = is_precise and (is_late or certificate.converged)
        solution = Solution(rows[own], coefficients[own], 1.0, level, certificate, squared_norm)
        solutions.append(solution if is_solved else None)
    return Outcome(
        solutions, problems.targets - residual + np.repeat(reports[:, _LEVEL], np.diff(edges))
    )
