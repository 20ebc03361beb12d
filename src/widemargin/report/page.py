"""Gathers what the page shows. The template escapes every value."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jinja2
import numpy as np

from widemargin import plot
from widemargin.report import figures
from widemargin.report.importance import important_columns, important_terms
from widemargin.runtime.arrays import Indices, stack_rows
from widemargin.tables.applying import Chunk, Evaluation
from widemargin.tables.model import TableModel
from widemargin.tables.scores import HEADLINES, TITLES
from widemargin.tables.tuning import settings_of

_SAMPLE_ROWS, _DRAWN_ROWS, _MOST_MISTAKES, _MOST_CELLS = 2000, 600, 10, 6


def _number(value: Any) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def _worst(model: TableModel, evaluation: Evaluation, X: Any) -> Indices:
    """The rows that are most wrong or, without targets, the most outlying."""
    y, predictions = evaluation.y, evaluation.predictions
    if model.target.task == "regression":
        badness = np.abs(y - predictions)
    elif model.target.task == "outliers":
        badness = -model.estimator.decision_function(X)
    else:
        is_true = y[:, None] == model.classes_.astype(object)
        scores = evaluation.probabilities
        if scores is None:
            scores = model.estimator._classifier.scores(X, None)
        badness = (y != predictions) * (
            1e-9 + scores.max(axis=1) - np.where(is_true, scores, scores.min()).max(axis=1)
        )
    order = np.argsort(-badness, kind="stable")[:_MOST_MISTAKES]
    return order[badness[order] > 0]


def _cells(model: TableModel, chunks: Sequence[Chunk], line: int, names: list[str]) -> list[str]:
    table = next(chunk.parser.table for chunk in chunks if line <= chunk.parser.table.lines[-1])
    row, places = int(np.searchsorted(table.lines, line)), model.places(table)
    cells = [table.columns[places[name]][row].as_py() for name in names]
    return ["" if cell is None else str(cell)[:200] for cell in cells]


def _pictures(model: TableModel, evaluation: Evaluation, X: Any, sample: Indices) -> dict[str, str]:
    y, drawings = evaluation.y, dict[str, Any]()
    if model.target.task == "regression":
        drawings["residuals"] = partial(figures.residuals, evaluation=evaluation)
    else:
        svm, problem = model.estimator, 0
        if model.target.task == "classification":
            sample = sample[np.isin(y[sample], model.classes_)]
            is_wrong = svm._excess(X[sample[:_DRAWN_ROWS]], y[sample[:_DRAWN_ROWS]]) > 1
            problem = int((is_wrong.sum(axis=0) + svm._sides(y[sample]).any(axis=0)).argmax())
            sample = sample[svm._sides(y[sample])[:, problem] != 0]
        if len(drawn := sample[:_DRAWN_ROWS]) > 2:
            drawings["margin"] = lambda ax: plot.boundary(
                svm, X[drawn], y[drawn], problem=problem, ax=ax
            )
    if evaluation.probabilities is not None:
        is_true = y[:, None] == model.classes_.astype(object)
        drawings["calibration"] = partial(
            figures.calibration, probabilities=evaluation.probabilities, is_true=is_true
        )
    if model.record.get("search"):
        drawings["search"] = lambda ax: plot.heat_map(model, ax=ax)
    return {name: figures.embedded(draw) for name, draw in drawings.items()}


def render(
    model: TableModel,
    chunks: Sequence[Chunk],
    evaluation: Evaluation,
    source: str,
    notes: list[str],
) -> str:
    X = stack_rows([chunk.features for chunk in chunks])
    X = X[
        np.searchsorted(
            np.concatenate([each.parser.table.lines for each in chunks]), evaluation.lines
        )
    ]
    evaluation = replace(
        evaluation,
        y=evaluation.y if model.target.task == "regression" else evaluation.y.astype(object),
    )
    y, estimator = evaluation.y, model.estimator
    sample = np.random.default_rng(0).permutation(len(y))[:_SAMPLE_ROWS]
    columns = important_columns(model, X[sample], y[sample])
    shown = [
        name for name in dict.fromkeys([*dict(columns), *model.columns]) if name in model.columns
    ][:_MOST_CELLS]
    mistakes = [
        {
            "line": evaluation.lines[row],
            "truth": y[row],
            "prediction": evaluation.predictions[row],
            "chance": None
            if evaluation.probabilities is None
            else evaluation.probabilities[row].max(),
            "cells": _cells(model, chunks, evaluation.lines[row], shown),
        }
        for row in _worst(model, evaluation, X)
    ]
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("widemargin.report", ""), autoescape=True, trim_blocks=True
    )
    environment.filters["number"] = _number
    return environment.get_template("page.html").render(
        source=source,
        notes=notes,
        target=model.target,
        record=model.record,
        settings=settings_of(model),
        scores=evaluation.scores,
        titles=TITLES,
        headline=HEADLINES[model.target.task],
        pictures=_pictures(model, evaluation, X, sample),
        columns=columns,
        terms=important_terms(model, X[sample]),
        shown=shown,
        mistakes=mistakes,
        certificate=getattr(estimator, "certificate_", None),
        tol=estimator.tol,
        n_support=len(getattr(estimator, "support_", ())),
    )
