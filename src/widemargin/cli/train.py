"""What `widemargin train` does."""

from pathlib import Path

import click
import numpy as np

from widemargin.formats import save
from widemargin.tables import TableModel, read_for_training
from widemargin.tables.model import held_out_rows, holds_classes
from widemargin.tables.table import typed_labels
from widemargin.training.classes import MOST_CLASSES_IN_PAIRS


def run(data: Path, target: str | None, output: Path, show_progress: bool) -> None:
    table = read_for_training(data, target)
    X, y, schema = table.X, typed_labels(table.labels or []), table.schema
    for note in table.notes:
        click.echo(note)
    classify, n_values = holds_classes(y, schema), len(np.unique(y))
    if n_values == 1:
        raise ValueError(f"{data}: every row has the target {y.tolist()[0]!r}: nothing to learn.")
    if classify and n_values > MOST_CLASSES_IN_PAIRS:
        raise ValueError(
            f"{data}: the target has {n_values:,} classes, and the limit is "
            f"{MOST_CLASSES_IN_PAIRS:,}. Is --target the right column?"
        )
    task = f"classification into {n_values} classes" if classify else "regression"
    click.echo(f"{len(y):,} rows, {len(schema.features):,} features: {task}.")

    held = held_out_rows(y, classify)
    if (n_held := np.count_nonzero(held)) > 1:
        trial = TableModel.train(X[~held], y[~held], schema, classify, show_progress)
        score = trial.describe_score(y[held], trial.predict(X[held]))
        click.echo(f"Held-out {score} ({n_held:,} rows that this fit never saw)")
    else:
        click.echo("There are too few rows to hold any out for a score.")
    save(TableModel.train(X, y, schema, classify, show_progress), output)
    click.echo(f"Trained on all rows, and saved to {output}")
