"""The dual problem in signed form:

    minimise  1/2 beta' K beta - targets' beta
    such that lower <= beta <= upper, and each group of variables keeps the sum that it starts with.

In the textbook's terms beta = y * alpha. The *residual* is targets - K beta. At the optimum each
group has a *level*, which no variable that can rise has a residual above, and no variable that can
fall has a residual below. The *violation* is how far the worst two residuals are out of that order.
"""

from dataclasses import dataclass

from widemargin.runtime.arrays import Floats, Indices


@dataclass(frozen=True)
class DualProblem:
    rows: Indices  # each variable's point. They rise, but start again where points are used twice
    targets: Floats
    lower: Floats
    upper: Floats
    start: Floats
    edges: Indices  # group g is the variables from edges[g] up to edges[g + 1]
    # Whether the second half of the variables belongs to the same points as the first.
    has_twins: bool = False
    # What `tol` is a multiple of.
    unit: float = 1.0
    # If positive, the two groups are classes, and the solution is rescaled so that its margins lie
    # at +1 and -1. A margin below this share of the largest possible K beta counts as none.
    least_margin: float = 0.0
