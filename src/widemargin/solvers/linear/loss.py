"""What the linear solvers need to know of a loss.

A loss is a maximum over each row's multipliers beta, and at the optimum w = X' beta. A loss with
kinks is *smoothed*: beta pays for its squared distance from an *anchor*, which rounds each kink off
over a `width`. Moving the anchor to the last beta is the augmented Lagrangian method, or the
proximal point method on the dual (Rockafellar, Mathematics of Operations Research 1, 1976).

Arrays with a number for each row and output are flat, row by row.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple, Self

from widemargin.gram.design import Design
from widemargin.runtime.arrays import Floats, Indices
from widemargin.runtime.threads import Workers


class State(NamedTuple):
    """A primal point, its scores X w, and a dual point."""

    weights: Floats
    scores: Floats
    beta: Floats


class SweepPlan(NamedTuple):
    goal: float  # sweeps end when the rows that they visit have about this gap
    most_visits: int
    seed: int
    has_free_intercept: bool
    totals: Floats  # of beta, for each output


class Loss(ABC):
    """The smoothed loss has the second derivative `stiffness` times a matrix for each row.

    That matrix is diag(bends) less `bends bends' / sum(bends)` if there are several outputs, and
    `bends` is the row's cost where the loss is curved, and 0 where it is straight.
    """

    costs: Floats  # C times each row's weight, which is above 0
    n_outputs = 1
    own_width = 0.0  # a squared loss is as curved as one that is smoothed over a width of 1/2
    width = 0.0

    @property
    def stiffness(self) -> float:
        return 1 / (self.own_width + self.width)

    @abstractmethod
    def subset(self, rows: Indices, factor: float) -> Self:
        """The loss of some rows, whose costs are multiplied by the factor."""

    @abstractmethod
    def first_intercept(self) -> float:
        """A good free intercept for w = 0, and the best one if that can make the loss zero."""

    @abstractmethod
    def scale(self, scores: Floats) -> float:
        """How far the scores have to move."""

    @abstractmethod
    def smooth(self, anchor: Floats | None, width: float) -> None: ...

    @abstractmethod
    def respond(self, state: State, bends: Floats, workers: Workers) -> None:
        """Write the smoothed loss's negative gradient into `beta`, and its curvature."""

    @abstractmethod
    def along(self, scores: Floats, change: Floats, step: float, workers: Workers) -> Floats:
        """The smoothed loss's first and second derivatives at scores + step * change."""

    @abstractmethod
    def measure(self, scores: Floats, beta: Floats, workers: Workers) -> Floats:
        """The true loss, and by how much it exceeds the lower bound that beta gives."""

    @abstractmethod
    def surplus(self, beta: Floats) -> Floats:
        """What to take from beta so that it sums to zero for each output, and stays feasible."""

    @abstractmethod
    def sweep(self, design: Design, norms: Floats, state: State, plan: SweepPlan) -> int:
        """Coordinate descent on the dual. Returns how many rows it visited."""
