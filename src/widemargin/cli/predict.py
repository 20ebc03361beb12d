"""What `widemargin predict` does."""

import csv
import sys
from pathlib import Path

import click
import numpy as np

from widemargin.formats import load
from widemargin.runtime.arrays import Array
from widemargin.tables import TableModel, read_for_prediction
from widemargin.tables.table import is_number, typed_labels


def _as_cell(prediction: object) -> str:
    """One line, which no spreadsheet will run as a formula."""
    text = " ".join(str(prediction).splitlines())
    return f"'{text}" if text[1:] and text[0] in "=+-@" and not is_number(text) else text


def _report_score(model: TableModel, labels: list[str], predictions: Array) -> None:
    y = np.array(labels, object) if predictions.dtype == object else typed_labels(labels)
    if model.target_scaling is not None:
        if y.dtype == object or len(y) < 2:
            return
    elif unknown := set(y.tolist()) - set(model.estimator.classes_.tolist()):
        click.echo(f"No score: the model has no class {min(unknown)!r}.", err=True)
        return
    click.echo(f"Test {model.describe_score(y, predictions)} ({len(y):,} rows)", err=True)


def run(model_path: Path, data: Path) -> None:
    model = load(model_path)
    if not isinstance(model, TableModel):
        raise ValueError(
            f"{model_path} was saved from Python, so it does not say which columns to read. Open "
            "it with widemargin.load, or make a model with `widemargin train`."
        )
    table = read_for_prediction(data, model.schema)
    predictions = model.predict(table.X)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerows([_as_cell(prediction)] for prediction in predictions.tolist())
    sys.stdout.flush()
    if table.labels:
        _report_score(model, table.labels, predictions)
