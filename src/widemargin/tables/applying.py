"""A model applied to a file, a chunk at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.runtime.arrays import Array, Data, Floats, Indices
from widemargin.tables.encoders import Categories
from widemargin.tables.files import read_chunks
from widemargin.tables.model import TableModel
from widemargin.tables.scores import scores_of
from widemargin.tables.spelling import MISSING, Parser, Spelling
from widemargin.tables.table import Request


@dataclass(frozen=True)
class Chunk:
    parser: Parser
    features: Data
    predictions: Array
    probabilities: Floats | None


def apply(model: TableModel, path: Path, request: Request, spelling: Spelling) -> Iterator[Chunk]:
    """`spelling` has the user's word on this file. Read the chunks within `blaming`."""
    known = model.source.spelling
    spelling = Spelling(
        spelling.decimal or known.decimal,
        spelling.dates or known.dates,
        [*spelling.missing, *known.missing],
    )
    request = replace(request, names=model.columns if model.source.has_header else [])
    n_unseen, examples = Counter[str](), dict[str, str]()
    for number, table in enumerate(read_chunks(path, request)):
        if not number and (table.header is None) == model.source.has_header:
            request.say("Only one of the files has a header, so columns are matched by position.")
        frame = model.frame(parser := Parser(table, spelling))
        for encoder in model.encoding.encoders:
            if isinstance(encoder, Categories):
                cells = frame[name := encoder.columns[0]]
                unseen = [
                    c for c in cells[encoder.places(cells) < 0] if c.casefold() not in MISSING
                ]
                if unseen:
                    n_unseen[name] += len(unseen)
                    examples.setdefault(name, unseen[0][:40])
        features = model.encoding.encode(frame)
        yield Chunk(parser, features, *model.outputs(features))
    for name, count in n_unseen.items():
        request.say(
            f"Column {name!r}: {count:,} row(s) have a category that the model does not know, such "
            f"as {examples[name]!r}. They count as none of its categories."
        )


@dataclass(frozen=True)
class Evaluation:
    """Of the rows that have a target."""

    y: Array
    predictions: Array
    probabilities: Floats | None
    lines: Indices
    scores: dict[str, Any]


def evaluate(model: TableModel, chunks: Iterator[Chunk], request: Request) -> Evaluation:
    parts = []
    for chunk in chunks:
        rows, y = np.arange(len(chunk.predictions)), chunk.predictions
        if model.target.task != "outliers":
            rows, y = model.truth(chunk.parser, request.say)
        chances = (
            np.empty((len(rows), 0)) if chunk.probabilities is None else chunk.probabilities[rows]
        )
        parts.append((y, chunk.predictions[rows], chances, chunk.parser.table.lines[rows]))
    y, predictions, chances, lines = map(np.concatenate, zip(*parts, strict=True))
    probabilities, classes = chances if chances.size else None, getattr(model, "classes_", None)
    scores = scores_of(model.target.task, y, predictions, classes, probabilities)
    if classes is not None and (strangers := scores["labels"][len(classes) :]):
        count = sum(each["rows"] for each in scores["per_class"][len(classes) :])
        request.say(
            f"{count:,} row(s) have a label that the model does not know, such as "
            f"{strangers[0]!r}. They count as mistakes."
        )
    return Evaluation(y, predictions, probabilities, lines, scores)
