"""Results as text for a terminal, or as JSON."""

import json
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from typing import Any

import click

from widemargin.tables.scores import TITLES
from widemargin.tables.spelling import Spelling
from widemargin.tables.table import Request, listed

_MOST_LISTED_COLUMNS, _MOST_TABLED_CLASSES = 60, 40


def show(text: str, err: bool = False) -> None:
    """A user's text must not reach the terminal as control codes."""
    with suppress(OSError) if err else nullcontext():  # a lost remark must not end the work
        click.echo("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text), err=err)


class Notes(list[str]):
    """What was assumed about a file. They wait for `flush`, so that an error stands alone."""

    _n_shown = 0

    def say(self, note: str) -> None:
        if note not in self:
            self.append(note)

    def flush(self) -> None:
        for note in self[self._n_shown :]:
            show(note, err=True)
        self._n_shown = len(self)

    def reading(self, arguments: dict[str, Any]) -> tuple[Request, Spelling]:
        """From the options that `options.reading` adds."""
        spelling = Spelling(arguments["decimal"], arguments["dates"], list(arguments["missing"]))
        return Request((), arguments["header"], arguments["sheet"], say=self.say), spelling


def show_json(results: dict[str, Any]) -> None:
    click.echo(json.dumps(results, indent=2, default=repr))


def show_table(rows: Sequence[Sequence[Any]], n_left: int = 1) -> None:
    """The first columns are set to the left, and the others to the right."""
    cells = [
        [f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in row] for row in rows
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = [
            (str.ljust if place < n_left else str.rjust)(cell, width)
            for place, (cell, width) in enumerate(zip(row, widths, strict=True))
        ]
        show(f"  {'  '.join(padded)}".rstrip())


def show_columns(reasons: dict[str, str]) -> None:
    """Of a wide table, columns that are treated alike share a line."""
    rows = list(reasons.items())
    if len(rows) > _MOST_LISTED_COLUMNS:
        alike: dict[str, list[str]] = {}
        for name, reason in rows:
            alike.setdefault(reason.partition(";")[0], []).append(name)
        rows = [(listed(names, 3), reason) for reason, names in alike.items()]
    show_table(rows, 2)


def show_scores(scores: dict[str, Any]) -> None:
    rows = [
        (TITLES[name], f"{scores[name]:.6g}" if name in ("rmse", "mae") else scores[name])
        for name in TITLES
        if scores.get(name) is not None
    ]
    show_table(rows)
    if "labels" not in scores:
        return
    labels, matrix = [str(label)[:24] for label in scores["labels"]], scores["confusion_matrix"]
    show("")
    per_class = zip(labels, scores["per_class"], strict=True)
    show_table(
        [["class", *scores["per_class"][0]], *([name, *each.values()] for name, each in per_class)]
    )
    if len(labels) > _MOST_TABLED_CLASSES:
        show("The confusion matrix is too wide to print; --json has it.")
        return
    show("")
    show("Confusion matrix (a row for each true class, a column for each predicted one):")
    lines = ([label, *line] for label, line in zip(labels, matrix, strict=True))
    show_table([["", *labels[: len(matrix[0])]], *lines])
