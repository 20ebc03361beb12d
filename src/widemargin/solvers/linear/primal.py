"""Newton's method on the primal problem, whose smoothed loss is piecewise quadratic.

It is indifferent to the features' scales. For a squared loss this is Keerthi and DeCoste's finite
Newton method (JMLR 6, 2005). A plain loss is smoothed less and less, in *stages*. So is a squared
one whose C is so large that steps would find its curved rows only a few at a time.
"""

import math
from dataclasses import replace

import numpy as np

from widemargin.gram.design import Design
from widemargin.gram.products import dot, take_news
from widemargin.runtime.arrays import Floats
from widemargin.solvers.certificate import Limits
from widemargin.solvers.linear.course import Course
from widemargin.solvers.linear.hessian import Hessian

# These were tuned together, on data of many shapes. They affect speed, never correctness.
_THINNING = 6  # a pilot fit takes one row in so many
_LEAST_PILOT_ROWS, _LEAST_PILOT_ROWS_PER_WEIGHT = 1000, 8
_PILOT_LIMITS = Limits(0.2, 15)
_PILOT_GAIN = 0.05  # a pilot ends with a step that gains less than this share of the objective
_NARROWING = 0.35  # of the width, from one stage to the next
_STAGE_GAIN = 0.05  # a stage ends with a step that gains less than this share of what is left
_SOFTNESS = 0.05  # curved rows should have residuals of about this share of the scale


class _RunningCombination:
    """X' beta, brought up to date with the rows whose beta has changed."""

    def __init__(self, design: Design, n_outputs: int) -> None:
        self._design, self._n_outputs = design, n_outputs
        self._beta = np.zeros(n_outputs * design.n_rows)
        self._total = np.zeros(n_outputs * design.n_weights)

    def __call__(self, beta: Floats, is_smooth: bool) -> Floats:
        if is_smooth or self._n_outputs > 1:  # then nearly all of beta changes
            return self._design.combination(beta, self._n_outputs, 0.5)
        rows, amounts, are_changes = take_news(beta, self._beta, 0.5)
        self._total = self._total * are_changes + self._design.subset(rows).combination(amounts)
        return self._total


def _line_search(course: Course, direction: Floats, change: Floats, first_slope: float) -> float:
    """A step at which the slope is nearly zero, by Newton's method within a bracket."""
    problem, (weights, scores, _) = course.problem, course.state
    penalised = problem.penalised(direction)
    offset, rate = dot(weights, penalised), dot(penalised, penalised)
    low, step, high = 0.0, 1.0, math.inf
    for _ in range(60):
        slope, curvature = problem.loss.along(scores, change, step, course.run).tolist()
        slope, curvature = slope + offset + step * rate, curvature + rate
        if abs(slope) <= 0.05 * abs(first_slope):
            return step
        low, high = (step, high) if slope < 0 else (low, step)
        step = step - slope / curvature if curvature > 0 else math.nan
        if not low < step < high:
            step = 4 * low if high == math.inf else math.sqrt(low * high) or high / 8
    return low


class _Newton:
    def __init__(self, course: Course) -> None:
        self.course, self.problem, self.state = course, course.problem, course.state
        self.loss, design = course.problem.loss, course.problem.design
        self._hessian = Hessian(self.problem, course.run)
        self._combine = _RunningCombination(design, self.loss.n_outputs)
        self._bends = np.empty(len(self.state.beta))
        self._anchor: Floats | None = None

    def start(self) -> None:
        """Where rows are plentiful, a sample's optimum is a few steps from the true one."""
        design, loss = self.problem.design, self.loss
        n_rows = design.n_rows // _THINNING
        if n_rows < max(_LEAST_PILOT_ROWS, _LEAST_PILOT_ROWS_PER_WEIGHT * design.n_weights):
            loss.smooth(None, 0.0 if loss.own_width else 2 * self.course.scale)  # all are curved
            return
        places = np.arange(n_rows)
        rows = _THINNING * places + (places * 40503 >> 5) % _THINNING  # jittered, as rows may cycle
        sample = replace(
            self.problem, design=design.subset(rows), loss=loss.subset(rows, _THINNING)
        )
        pilot = _Newton(Course(sample, _PILOT_LIMITS, self.course.run.branch(), polishes=False))
        pilot.start()
        pilot.descend(_PILOT_GAIN)
        self.course.start_from(pilot.state.weights)
        loss.smooth(None, sample.loss.width)

    def _respond(self) -> Floats:
        """Bring beta up to date, and return X' beta."""
        self.loss.respond(self.state, self._bends, self.course.run)
        return self._combine(self.state.beta, self.loss.own_width > 0)

    def _squared_length(self, beta: Floats) -> float:
        """In the metric in which beta pays for its distance from the anchor."""
        return dot(beta, (beta.reshape(-1, self.loss.n_outputs) / self.loss.costs[:, None]).ravel())

    def _softer_width(self) -> float:
        """Or 0. Where the classes are nearly separable, the curved rows' beta sums to |w|^2."""
        weights, stiffness = self.problem.penalised(self.state.weights), self.loss.stiffness
        energy = dot(weights, weights)
        width = _SOFTNESS * self.course.scale**2 * float(self._bends.sum()) / (energy or math.inf)
        is_stiff = width * stiffness > 3
        return (
            width if is_stiff and energy * stiffness > self._squared_length(self.state.beta) else 0
        )

    def _ends_stage(self, gain: float, loss_gap: float) -> bool:
        """Steps must gain little beside the loss's gap, and beside the anchor's coming move."""
        if not (self.loss.width and gain < _STAGE_GAIN * loss_gap):
            return False
        move = self.state.beta if self._anchor is None else self.state.beta - self._anchor
        return gain < _STAGE_GAIN * 3 * self.loss.width * self._squared_length(move)

    def _next_stage(self, combination: Floats) -> Floats:
        """Returns the step to the stage's optimum if the same rows stay curved, as most will."""
        loss, beta = self.loss, self.state.beta
        width = max(_NARROWING * loss.width, 1e-11 * self.course.scale)
        drift = (beta if self._anchor is None else beta - self._anchor) * (self._bends != 0)
        drift *= loss.width / (width + loss.own_width)
        self._anchor = beta.copy()
        loss.smooth(self._anchor, width)
        combination = combination + self.problem.design.combination(drift, loss.n_outputs, 0.2)
        return self._hessian.solve(self._bends, self._downhill(combination))

    def _downhill(self, combination: Floats) -> Floats:
        return combination - self.problem.penalised(self.state.weights)

    def _step(self, direction: Floats, descent: float) -> float:
        change = self.problem.design.times(direction)
        step = _line_search(self.course, direction, change, -descent)
        self.state.weights[:] += step * direction
        change *= step
        self.state.scores[:] += change
        return step

    def descend(self, least_gain: float = 0.0) -> None:
        course, gain = self.course, math.inf
        while True:
            combination, guess = self._respond(), None
            objective, _, loss_gap = course.assess(combination)
            if course.is_over:
                return
            if self._anchor is None and (width := self._softer_width()):
                self.loss.smooth(None, width)
                combination = self._respond()
            elif loss_gap > course.goal * objective / 2 and self._ends_stage(gain, loss_gap):
                guess = self._next_stage(combination)
                combination = self._respond()
            downhill = self._downhill(combination)
            if guess is not None and dot(guess, downhill) > 0:
                direction = guess
            else:
                direction = self._hessian.solve(self._bends, downhill)
            descent = dot(direction, downhill)
            step = self._step(direction, descent)
            if step * descent > 1e-13 * objective:
                course.forgive()
            gain = math.inf if direction is guess else max(step, 1.0) * descent / 2
            if gain < least_gain * objective and loss_gap < course.limits.tol * objective:
                return


def descend_primal(course: Course, is_fresh: bool) -> None:
    """Go on until the course is over, from a fresh start or from weights that are about right."""
    newton, loss = _Newton(course), course.problem.loss
    if is_fresh:
        newton.start()
    elif not loss.own_width:
        loss.smooth(None, course.scale / 10)
    newton.descend()
