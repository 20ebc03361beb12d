"""Sequential minimal optimisation on a working set whose kernel block is at hand.

Pairs are chosen by second-order gain: Fan, Chen and Lin, JMLR 6 (2005). Both passes of a step are
free of branches. A variable that cannot take part is hidden by adding an infinite *gate* to its
residual. Residuals are centred and scaled first, so float32 spends its digits on the violation.
"""

from typing import Any

import numpy as np

from widemargin.runtime.arrays import Array
from widemargin.runtime.compiler import compiled, inlined
from widemargin.runtime.lanes import (
    aligned,
    fma,
    if_greater,
    lane_numbers,
    largest,
    load,
    maximum,
    spread,
    store,
    width,
)
from widemargin.solvers.variables import Variables

# The lines of the scratch array. Each group has its own pair of gates.
_RESIDUAL, _DIAGONAL, _RISE_GATE, _FALL_GATE = range(4)


@inlined
def _place_of_largest(best: Any, places: Any) -> int:
    return int(largest(if_greater(largest(best), best, 0.0, places)))


@inlined
def _set_gates(scratch: Array, variables: Variables, group: int, i: int) -> None:
    beta = variables.beta[i]
    scratch[_RISE_GATE + 2 * group, i] = 0.0 if beta < variables.upper[i] else -np.inf
    scratch[_FALL_GATE + 2 * group, i] = 0.0 if beta > variables.lower[i] else np.inf


@inlined
def _update_and_pick_riser(
    scratch: Array, block: Array, group: int, i: int, j: int, step: float
) -> int:
    """Apply the last step to the residuals, and find the highest one that can rise."""
    stride = block.shape[1]
    best, places, numbers = spread(-np.inf, block), spread(0.0, block), lane_numbers(block)
    for at in range(0, stride, width(block)):
        change = load(block, j * stride + at) - load(block, i * stride + at)
        residual = fma(change, step, load(scratch, at))
        store(scratch, at, residual)
        height = residual + load(scratch, (_RISE_GATE + 2 * group) * stride + at)
        places = if_greater(height, best, numbers + at, places)
        best = maximum(height, best)
    return _place_of_largest(best, places)


@inlined
def _pick_faller(
    scratch: Array, block: Array, group: int, i: int, least_curvature: float
) -> tuple[int, float]:
    """The partner that gains most with i, and the group's violation."""
    stride = block.shape[1]
    top = scratch[_RESIDUAL, i] + scratch[_RISE_GATE + 2 * group, i]
    best, places, numbers = spread(0.0, block), spread(0.0, block), lane_numbers(block)
    violation = spread(0.0, block)
    for at in range(0, stride, width(block)):
        gate = load(scratch, (_FALL_GATE + 2 * group) * stride + at)
        slope = maximum(top - (load(scratch, at) + gate), 0.0)
        diagonals = load(scratch, _DIAGONAL * stride + at) + scratch[_DIAGONAL, i]
        curvature = maximum(fma(load(block, i * stride + at), -2.0, diagonals), least_curvature)
        gain = slope * slope / curvature
        places = if_greater(gain, best, numbers + at, places)
        best, violation = maximum(gain, best), maximum(slope, violation)
    return _place_of_largest(best, places), largest(violation)


@compiled
def optimise_pairs(
    variables: Variables, block: Array, goal: float, share: float, most_steps: int
) -> int:
    """Move pairs until the violation is at most `goal`, or `share` of what it was. Counts them.

    Changes `beta` and `residual`, the latter to the block's precision.
    """
    _, beta, residual, lower, upper, edges = variables
    n_groups, stride = len(edges) - 1, block.shape[1]
    n_lines = _RISE_GATE + 2 * n_groups
    scratch = aligned(n_lines * stride, block.dtype).reshape((n_lines, stride))
    for i in range(stride):
        scratch[_RESIDUAL, i], scratch[_DIAGONAL, i] = 0.0, block[i, i] if i < len(beta) else 0.0
        for group in range(n_groups):
            scratch[_RISE_GATE + 2 * group, i] = -np.inf
            scratch[_FALL_GATE + 2 * group, i] = np.inf
    centres, scale = np.zeros(n_groups), 0.0
    for group in range(n_groups):
        top, bottom = -np.inf, np.inf
        for i in range(edges[group], edges[group + 1]):
            _set_gates(scratch, variables, group, i)
            top = max(top, residual[i] + scratch[_RISE_GATE + 2 * group, i])
            bottom = min(bottom, residual[i] + scratch[_FALL_GATE + 2 * group, i])
        if np.isfinite(top - bottom):
            centres[group], scale = (top + bottom) / 2, max(scale, top - bottom)
    if scale <= goal:
        return 0
    for group in range(n_groups):
        for i in range(edges[group], edges[group + 1]):
            scratch[_RESIDUAL, i] = (residual[i] - centres[group]) / scale
    goal = max(goal / scale, share)
    floats = np.finfo(block.dtype)

    n_steps = n_settled = group = i = j = 0
    step = 0.0
    while True:
        i = _update_and_pick_riser(scratch, block, group, i, j, step / scale)
        if n_steps == most_steps or n_settled == n_groups:
            break
        # Below this, curvature is rounding or the kernel is indefinite: go on to a bound.
        least_curvature = floats.eps * abs(scratch[_DIAGONAL, i]) + 1e8 * floats.tiny
        j, violation = _pick_faller(scratch, block, group, i, least_curvature)
        step = 0.0
        if violation > goal:
            curvature = scratch[_DIAGONAL, i] + scratch[_DIAGONAL, j] - 2.0 * block[i, j]
            slope = scale * (scratch[_RESIDUAL, i] - scratch[_RESIDUAL, j])
            room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
            step = min(slope / max(curvature, least_curvature), room_i, room_j)
            # Equal rooms may differ by rounding, which must not leave a speck of a coefficient.
            beta[i] = upper[i] if step >= room_i * (1 - 1e-14) else beta[i] + step
            beta[j] = lower[j] if step >= room_j * (1 - 1e-14) else beta[j] - step
            _set_gates(scratch, variables, group, i)
            _set_gates(scratch, variables, group, j)
            n_steps, n_settled = n_steps + 1, 0
        else:
            n_settled += 1
        group = group + 1 if group + 1 < n_groups else 0
    for group in range(n_groups):
        for i in range(edges[group], edges[group + 1]):
            residual[i] = centres[group] + scale * scratch[_RESIDUAL, i]
    return n_steps
