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
from widemargin.tables.spelling import Parser, Spelling
from widemargin.tables.table import Request


@dataclass(frozen=True)
class Chunk:
    parser: Parser
    features: Data
    predictions: Array
    probabilities: Floats | None


def _request_for(model: TableModel, request: Request) -> Request:
    source, (first, *others) = model.source, model.encoding.encoders
    return replace(
        request,
        names=model.columns if source.has_header else [],
        may_count=source.has_header,
        lone_text=source.delimiter if first.reads == "text" and not others else None,
    )


def apply(model: TableModel, path: Path, request: Request, stated: Spelling) -> Iterator[Chunk]:
    """`stated` is the user's word on this file. Read the chunks within `blaming`."""
    n_unseen, examples, habits = Counter[str](), dict[str, str](), None
    for table in read_chunks(path, _request_for(model, request)):
        if habits is None and table.header is None:
            request.say(
                f"Line {table.lines[0]} is data, so columns are matched by position; --header "
                "makes it the header."
            )
        elif habits is None and not model.source.has_header:
            request.say("The training file had no header, so columns are matched by position.")
        habits = habits or model.habits_for(table)
        frame = model.frame(parser := Parser(table, stated, habits))
        for encoder in model.encoding.encoders:
            if isinstance(encoder, Categories):
                cells = frame[name := encoder.columns[0]]
                unseen = list(filter(None, cells[encoder.places(cells) < 0]))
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
