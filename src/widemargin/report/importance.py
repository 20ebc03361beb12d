"""Which columns a model leans on."""

from collections import Counter

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Array, Data, Floats, dense, spaced
from widemargin.tables.encoders import Sequences, Words
from widemargin.tables.model import TableModel

_MOST_SHUFFLED, _MOST_SHOWN, _EXPLAINED_ROWS = 40, 15, 20


def _explained(model: TableModel, X: Data) -> Counter[object]:
    """Each feature's total weight in some predictions."""
    totals = Counter[object]()
    for row in spaced(np.arange(X.shape[0]), _EXPLAINED_ROWS):
        explanation = model.estimator.explain(X[[row]])
        amounts = np.abs(explanation.feature_contributions) / min(X.shape[0], _EXPLAINED_ROWS)
        totals.update(dict(zip(explanation.features.tolist(), amounts.tolist(), strict=True)))
    return totals


def _loss(model: TableModel, X: Data, y: Array) -> float:
    predictions = model.target.decode(model.estimator.predict(X))
    if model.target.task == "regression":
        return float(np.mean((predictions - y) ** 2) / (y.var() or 1.0))
    return float(np.mean(predictions != y))


def _shuffled(X: Data, is_chosen: Floats, order: Array) -> Data:
    if sparse.issparse(X):
        return sparse.csr_array(X.multiply(1 - is_chosen) + X[order].multiply(is_chosen))
    return np.where(is_chosen, dense(X)[order], X)


def important_columns(model: TableModel, X: Data, y: Array) -> list[tuple[str, float]]:
    """How far the score falls when a column is shuffled. Of many, only the likeliest are tried."""
    owners = np.array([name for name, _ in model.encoding.features()], object)
    names = list(dict.fromkeys(owners))
    if len(names) < 2:
        return []
    if len(names) > _MOST_SHUFFLED:
        totals = Counter[str]()
        for feature, amount in _explained(model, X).items():
            totals[owners[feature]] += amount  # type: ignore[call-overload]
        names = [name for name, _ in totals.most_common(_MOST_SHUFFLED)]
    random, base = np.random.default_rng(0), _loss(model, X, y)
    orders = [random.permutation(len(y)) for _ in range(min(5, 1 + 2000 // len(y)))]
    falls = {
        name: float(
            np.mean(
                [_loss(model, _shuffled(X, 1.0 * (owners == name), each), y) for each in orders]
            )
            - base
        )
        for name in names
    }
    return sorted(falls.items(), key=lambda item: -item[1])[:_MOST_SHOWN]


def important_terms(model: TableModel, X: Data) -> list[tuple[str, float]]:
    """The words or substrings that move decision values most."""
    encoders = model.encoding.encoders
    if isinstance(encoders[0], Sequences):
        return [(str(term), size) for term, size in _explained(model, X).most_common(_MOST_SHOWN)]
    if not (texts := {each.columns[0] for each in encoders if isinstance(each, Words)}):
        return []
    features = dict[object, tuple[str, str]](enumerate(model.encoding.features()))
    ranked: list[tuple[str, str, float]] = [
        (*features[place], size) for place, size in _explained(model, X).most_common()
    ]
    return [(word, float(size)) for column, word, size in ranked if column in texts][:_MOST_SHOWN]
