"""What the commands that take a model do."""

import csv
import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.cli.printing import Notes, show, show_json, show_scores
from widemargin.formats import load
from widemargin.formats.atomic import replacing
from widemargin.runtime.arrays import Array
from widemargin.tables import applying
from widemargin.tables.files import blaming
from widemargin.tables.labels import tally
from widemargin.tables.model import TableModel
from widemargin.tables.patterns import is_numeric


def _table_model(path: Path) -> TableModel:
    model = load(path)
    return model if isinstance(model, TableModel) else TableModel.around(model)


def _as_text(cell: object) -> str:
    """So that no spreadsheet runs it as a formula."""
    text = str(cell)
    is_formula = text.lstrip()[:1] in tuple("=+-@") and len(text) > 1 and not is_numeric(text)
    return f"'{text}" if is_formula else text


def _cells(values: Array) -> list[Any]:
    if values.dtype.kind in "if":
        return values.tolist()
    codes, distinct, _ = tally(values)
    return np.array(list(map(_as_text, distinct)), object)[codes].tolist()


def _csv(
    model: TableModel, chunks: Iterator[applying.Chunk], arguments: dict[str, Any]
) -> Iterator[bytes]:
    for number, chunk in enumerate(chunks):
        table = chunk.parser.table
        copied = [table.column(name, "--copy") for name in arguments["copy"]]
        names = [table.names[place] for place in copied]
        names = [f"given {name}" if name == model.target.name else name for name in names]
        names.append(model.target.name)
        columns = [*map(chunk.parser.cells, copied), chunk.predictions]
        if arguments["probabilities"] and chunk.probabilities is not None:
            names += [f"P({label})" for label in model.classes_.tolist()]
            columns += list(chunk.probabilities.T)
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerows([map(_as_text, names)] * (number == 0))
        writer.writerows(zip(*map(_cells, columns), strict=True))
        yield text.getvalue().encode()


def predict(model_path: Path, data: Path, output: Path | None, arguments: dict[str, Any]) -> None:
    model = _table_model(model_path)
    if arguments["probabilities"] and not model.has_probabilities:
        raise ValueError(
            f"{model_path} has no probabilities. They need classes, and training without "
            "--no-probabilities."
        )
    if output is None and sys.stdout is None:
        raise ValueError("Standard output is closed. Name a file with -o.")
    chunks = applying.apply(model, data, *(notes := Notes()).reading(arguments))
    with replacing(output) if output else nullcontext(sys.stdout.buffer) as file, blaming(data):
        file.writelines(_csv(model, chunks, arguments))
        file.flush()
    notes.flush()


def evaluate(model_path: Path, data: Path, arguments: dict[str, Any]) -> None:
    model, (request, spelling) = _table_model(model_path), (notes := Notes()).reading(arguments)
    with blaming(data):
        scores = applying.evaluate(
            model, applying.apply(model, data, request, spelling), request
        ).scores
    notes.flush()
    if arguments["as_json"]:
        show_json(
            {"task": model.target.task, "target": model.target.name, **scores, "notes": notes}
        )
    else:
        show(f"{model.target.name!r} on {scores['rows']:,} rows:")
        show_scores(scores)


def report(model_path: Path, data: Path, output: Path, arguments: dict[str, Any]) -> None:
    from widemargin.report import render  # Matplotlib is slow to import

    model, (request, spelling) = _table_model(model_path), (notes := Notes()).reading(arguments)
    with blaming(data):
        chunks = list(applying.apply(model, data, request, spelling))
        evaluation = applying.evaluate(model, iter(chunks), request)
    notes.flush()
    _write(output, render(model, chunks, evaluation, data.name, notes).encode(errors="replace"))


def _write(output: Path, content: bytes) -> None:
    with replacing(output) as file:
        file.write(content)
    show(f"Saved to {output}", err=True)


def export(model_path: Path, output: Path, takes_float64: bool) -> None:
    from widemargin.formats.onnx import to_onnx

    _write(output, to_onnx(_table_model(model_path), takes_float64))
