"""Predictive control of a nonlinear plant, through an SVR model and its gradient.

The data is simulated: a plant whose next level is level / (1 + level^2) + input^3, after Narendra
and Parthasarathy (IEEE Transactions on Neural Networks 1, 1990). The controller knows only a model,
which is learnt from random inputs.
"""

import numpy as np
from scipy.optimize import minimize

from widemargin import SVR, LinearSVR, SearchCV

HORIZON, LIMIT, SMOOTHING = 3, 1.3, 0.01


def plant(level, push, random):
    return level / (1 + level**2) + push**3 + random.normal(0, 0.01)


def experiment(n_steps, random):
    """Rows of a level and an input, and the level that followed each."""
    pushes, levels = random.uniform(-LIMIT, LIMIT, n_steps), [0.0]
    for push in pushes:
        levels.append(plant(levels[-1], push, random))
    return np.column_stack([levels[:-1], pushes]), np.array(levels[1:])


def cost(pushes, model, level, last_push, goal):
    """The squared errors over the horizon, and their gradient by the chain rule."""
    rows, errors = [], []
    for push in pushes:
        rows.append([level, push])
        level = model.predict(rows[-1:])[0]
        errors.append(level - goal)
    changes = np.diff(pushes, prepend=last_push)
    gradient, by_level = -2 * SMOOTHING * np.diff(changes, append=0), 0.0
    for step, slopes in reversed(list(enumerate(model.gradient(rows)))):
        by_level += 2 * errors[step]
        gradient[step] += by_level * slopes[1]
        by_level *= slopes[0]
    return np.square(errors).sum() + SMOOTHING * changes @ changes, gradient


def tracking_error(model):
    random, level, pushes, errors = np.random.default_rng(1), 0.0, np.zeros(HORIZON), []
    for goal in np.repeat([1.0, -0.5, 1.8, 0.3, -1.5], 10):
        # The plant is flat at 0, so the search starts on the side on which the goal lies.
        start, bounds = (
            np.full(HORIZON, 0.8 * np.sign(goal - level / 2)),
            [(-LIMIT, LIMIT)] * HORIZON,
        )
        pushes = minimize(cost, start, (model, level, pushes[0], goal), jac=True, bounds=bounds).x
        level = plant(level, pushes[0], random)
        errors.append(level - goal)
    return np.sqrt(np.mean(np.square(errors)))


X, y = experiment(1000, np.random.default_rng(0))
for name, svm, grid in [("SVR", SVR(), {"gamma": "auto"}), ("linear", LinearSVR(), {})]:
    model = (
        SearchCV(svm, grid | {"C": "auto", "epsilon": "auto"}).fit(X[:800], y[:800]).best_estimator_
    )
    print(f"{name} model, held-out R2: {model.score(X[800:], y[800:]):.4f}")
    print(f"{name} controller, tracking error: {tracking_error(model):.4f}")
