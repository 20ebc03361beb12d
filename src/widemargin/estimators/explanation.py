"""One prediction, taken apart in two ways: by support vectors, and by features."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier

from widemargin.kernels import Scaled, Sum
from widemargin.models import Expansion, geometry
from widemargin.runtime.arrays import Array, Data, Floats, count_rows, dense

_PATH_STEPS, _MOST_SHOWN = 64, 5


@dataclass(frozen=True)
class Explanation:
    """Each list runs from the largest contribution, of either sign, to the least.

    Attributes
    ----------
    prediction : what `predict` gives
    problem : the item of `problems_` that is explained, or None without classes
    value : its decision value, which is `intercept` plus all `support_contributions`
    support : the training rows that are its support vectors
    features : column numbers or names or, under a string kernel, substrings
    feature_contributions : they add up to `value` less `baseline_value`
    """

    prediction: Any
    problem: tuple[Any, Any] | None
    value: float
    intercept: float
    support: Array
    support_contributions: Floats
    baseline_value: float
    features: Array
    feature_contributions: Floats

    def __repr__(self) -> str:
        contest = ""
        if self.problem:
            rival = "the rest" if self.problem[1] is None else repr(self.problem[1])
            contest = f" for {self.problem[0]!r} against {rival}"
        lines = [f"Prediction {self.prediction!r}: the value is {self.value:+.4g}{contest}."]
        for title, names, amounts in (
            ("Support vectors, by training row:", self.support, self.support_contributions),
            ("Features:", self.features, self.feature_contributions),
        ):
            shown = zip(names[:_MOST_SHOWN], amounts, strict=False)
            lines += [title] * bool(len(names)) + [
                f"  {part:+10.4g}  {name}" for name, part in shown
            ]
        return "\n".join(lines)


def _ranked(names: Any, amounts: Floats) -> tuple[Array, Floats]:
    order = np.argsort(-np.abs(amounts), kind="stable")[: np.count_nonzero(amounts)]
    return np.asarray(names)[order], amounts[order]


def _one_row(x: Any) -> Data:
    if hasattr(x, "to_frame") and x.dtype != "str":  # a row of a data frame
        x = x.to_frame().T
    elif sparse.issparse(x):
        x = x.reshape(1, -1) if x.ndim == 1 else x
    elif isinstance(x, str) or (np.ndim(x) == 1 and not isinstance(next(iter(x)), str)):
        x = [x]
    if count_rows(x) != 1:
        raise ValueError(f"explain takes one row, not {count_rows(x)}.")
    return x


def _against_runner_up(estimator: Any, x: Data, prediction: Any) -> int:
    sides = estimator._sides([prediction])[0]
    if estimator.problems_[0][1] is None:
        return int(sides.argmax())
    scores = estimator._classifier.scores(x, estimator.n_jobs)[0]
    rival = estimator.classes_[np.where(estimator.classes_ == prediction, -np.inf, scores).argmax()]
    return int(np.abs(sides * estimator._sides([rival])[0]).argmax())


def _by_substrings(kernel: Any, expansion: Expansion, text: str, problem: int) -> Counter[str]:
    """A string's features are the sum of its substrings', but for one common factor."""
    if isinstance(kernel, Sum | Scaled):
        amounts, parts = (
            Counter[str](),
            [kernel.kernel] if isinstance(kernel, Scaled) else [kernel.left, kernel.right],
        )
        for part in parts:
            found = _by_substrings(part, expansion, text, problem)
            amounts.update({word: getattr(kernel, "factor", 1) * found[word] for word in found})
        return amounts
    k = getattr(kernel, "k", len(text))  # a product cannot be taken apart
    counts = Counter(text[at : at + k] for at in range(len(text) - k + 1))
    strings = np.array([text, *counts], object)
    total, *values = (
        replace(expansion, kernel=kernel)(strings, 1)[:, problem] - expansion.intercepts[problem]
    )
    shares = np.array(values) * list(counts.values())
    return Counter(dict(zip(counts, shares * total / (shares.sum() or 1.0), strict=True)))


def _by_columns(estimator: Any, x: Data, problem: int, baseline: Any) -> tuple[float, Floats]:
    """Integrated gradients: Sundararajan, Taly and Yan, "Axiomatic attribution" (2017).

    Each step of the path shares out the true change, so the parts add up even across kinks.
    """
    vectors = getattr(estimator, "support_vectors_", np.empty((0, 0)))
    if baseline is None:
        is_plain = len(vectors.shape) and not sparse.issparse(vectors) and len(vectors)
        baseline = vectors.mean(axis=0) if is_plain else np.zeros(x.shape[1])
    else:
        baseline = dense(estimator._checked_query(_one_row(baseline)))
    start = np.asarray(baseline, float).ravel()
    step, decisions = (dense(x)[0] - start) / _PATH_STEPS, estimator._decisions
    path = start + step * np.arange(_PATH_STEPS + 1)[:, None]
    path[-1] = dense(x)[0]
    values = decisions(path, estimator.n_jobs)[:, problem]
    parts = geometry.gradients(decisions, path[:-1] + step / 2, [problem])[:, 0] * step
    sizes = np.abs(parts).sum(axis=1)
    errors = (np.diff(values) - parts.sum(axis=1)) / np.where(sizes, sizes, 1)
    return float(values[0]), (parts + errors[:, None] * np.abs(parts)).sum(axis=0)


def explain(estimator: Any, x: Any, problem: Any, baseline: Any) -> Explanation:
    x = _one_row(x)
    prediction, values = estimator.predict(x).tolist()[0], estimator._raw_values(x)[0]
    x, contest = estimator._checked_query(x), None
    if problem is None:
        problem = _against_runner_up(estimator, x, prediction) if len(values) > 1 else 0
    problem = estimator._place_of(problem)
    if is_classifier(estimator):
        contest = estimator.problems_[problem]
    value, intercept = float(values[problem]), float(estimator._decisions.intercepts[problem])
    support = np.empty(0, int), np.empty(0)
    if hasattr(estimator, "support_"):
        vectors, amounts = geometry.contributions(estimator._expansion, x, problem)
        support = _ranked(estimator.support_[vectors], amounts)
    start, names, amounts = value, list[Any](), np.empty(0)
    if estimator._takes() == "strings":
        found = _by_substrings(estimator.kernel_, estimator._expansion, x[0], problem)
        start, names, amounts = intercept, list(found), np.array(list(found.values()), float)
    elif estimator._takes() == "vectors":
        start, amounts = _by_columns(estimator, x, problem, baseline)
        names = list(getattr(estimator, "feature_names_in_", range(len(amounts))))
    return Explanation(
        prediction, contest, value, intercept, *support, start, *_ranked(names, amounts)
    )
