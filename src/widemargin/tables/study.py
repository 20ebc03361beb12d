"""From a file and a user's wishes to typed columns, a task, a plan and a split."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from widemargin.runtime.arrays import Array, Data, Indices
from widemargin.tables.encoders import Calendar, Dates, Frame
from widemargin.tables.encoding import (
    IDENTIFIER,
    SEQUENCES,
    Choice,
    Plan,
    as_categories,
    choose,
    is_named_as_identifier,
)
from widemargin.tables.files import blaming, read_table
from widemargin.tables.labels import Task, key_of, read_target, rows_with_target, tally
from widemargin.tables.spelling import Parser, Spelling
from widemargin.tables.splits import Split, Splitter, copies_among
from widemargin.tables.table import Names, Request, Table, listed

INDEXED = "features"  # the name of a LIBSVM file's features in a frame


@dataclass(frozen=True)
class Roles:
    """Columns, each by its name or its number from 1."""

    target: str | None = None
    group: str | None = None
    order: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    categorical: Sequence[str] = ()
    task: Task | None = None


@dataclass(frozen=True)
class Source:
    """What a model remembers of its training file, to read others like it."""

    names: list[str]  # of all its columns
    has_header: bool
    spelling: Spelling = field(default_factory=Spelling)
    delimiter: str = ""


@dataclass(frozen=True)
class Study:
    source: Source
    frame: Frame
    target: str
    task: Task
    y: Array
    splitter: Splitter
    split: Split | None
    plan: Plan  # made from the split's training rows alone


def _target_column(table: Table, roles: Roles, say: Callable[[str], None]) -> int | None:
    if roles.target is not None:
        return table.column(roles.target, "--target")
    if table.format in ("LIBSVM", "FASTA") or roles.task != "outliers":
        last = len(table.columns) - 1
        if table.format not in ("LIBSVM", "FASTA"):
            say(f"The target is the last one, {table.title(last)}; --target picks another.")
        return last
    return None


def _groups(parser: Parser, column: int) -> Indices:
    codes, cells, _ = tally(parser.text(column))
    if (is_missing := np.array(cells) == "").any():
        raise parser.fault(column, is_missing[codes], "is missing, but --group needs every row's")
    groups = np.unique([key_of(cell) for cell in cells], return_inverse=True)[1]
    if not groups.any():
        raise ValueError(f"--group needs two groups, but {parser.table.title(column)} has one")
    return groups[codes]


def _order(parser: Parser, column: int) -> Array:
    values = parser.inferred(column)
    is_unknown = np.ones(len(values), bool) if values.dtype == object else np.isnan(values)
    if is_unknown.any():
        raise parser.fault(column, is_unknown, "is no number or date, which --order needs")
    if values.min() == values.max():
        raise ValueError(f"--order needs two values, but {parser.table.title(column)} has one")
    return values.astype(float)


class _Columns:
    """Parses the columns that are not the target, and chooses what becomes of each."""

    def __init__(self, parser: Parser, roles: Roles, target: int | None) -> None:
        self.parser, table = parser, parser.table
        self.group, self.order = (
            None if name is None else table.column(name, option)
            for name, option in ((roles.group, "--group"), (roles.order, "--order"))
        )
        self._ignored = {table.column(name, "--ignore") for name in roles.ignore}
        self._kept = {table.column(name, "--keep") for name in roles.keep}
        self._categorical = {table.column(name, "--categorical") for name in roles.categorical}
        if target is not None and target in {
            self.group,
            *self._ignored,
            *self._kept,
            *self._categorical,
        }:
            raise ValueError(f"{table.title(target)} is the target, and can have no other role")
        self._places = [place for place in range(len(table.columns)) if place != target]
        names = Names(table.names)
        for name in table.names:
            names.place(name)
        self._parsed: dict[int, Data] = {}

    def _values(self, place: int) -> Data:
        parser, table = self.parser, self.parser.table
        if place in self._categorical or table.format == "FASTA":
            return parser.text(place)
        if place not in self._kept and is_named_as_identifier(table.names[place]):
            with suppress(ValueError):
                if ((values := parser.numbers(place)) % 1 > 0).any():  # "NO" may be a gas
                    return values
            return parser.text(place)
        values = parser.inferred(place)
        is_tick = values.dtype.kind == "f" and np.fmin.reduce(values) == np.fmax.reduce(values)
        return parser.text(place) if is_tick else values

    def _choice(self, place: int, train: Indices) -> Choice:
        table, is_kept = self.parser.table, place in self._kept
        if place in self._ignored:
            return Choice(None, "left out, by --ignore")
        if place == self.group and not is_kept:
            return Choice(None, "left out, as it names the groups")
        if place not in self._parsed:
            self._parsed[place] = self._values(place)
        values = self._parsed[place]
        if table.format == "FASTA":
            return SEQUENCES
        if place in self._categorical:
            return as_categories(table.names[place], values[train])
        may_leave_out = not is_kept and len(self._places) > 1
        is_unnamed = table.header is not None and not table.header[place] and place == 0
        if may_leave_out and is_unnamed and len(set(values.tolist())) == len(values):
            return IDENTIFIER
        choice = choose(table.names[place], values[train], may_leave_out)
        if place == self.order and may_leave_out:
            if choice.encoder is Dates:
                return Choice(Calendar, "dates that give the order, as their cycles alone")
            return Choice(None, "left out, as it gives the order (--keep uses it)")
        return choice

    def plan(self, split: Split | None) -> tuple[Plan, Frame]:
        """From the training rows alone. The frame has the columns that are used."""
        table = self.parser.table
        train = split[0] if split else np.arange(len(table.lines))
        plan = {table.names[place]: self._choice(place, train) for place in self._places}
        frame = {table.names[place]: values for place, values in self._parsed.items()}
        if table.indexed is not None and table.indexed[train].nnz:
            frame[INDEXED] = table.indexed
            plan[INDEXED] = choose(INDEXED, table.indexed[train], False)
        if sum(bool(choice.encoder) for choice in plan.values()) > 1:
            alone = Choice(None, "left out, as sequences work only alone (--ignore the others)")
            plan = {name: alone if choice == SEQUENCES else choice for name, choice in plan.items()}
        if not (frame := {name: frame[name] for name in plan if plan[name].encoder}):
            causes = "".join(f"; {name!r} is {plan[name].reason}" for name in list(plan)[:3])
            raise ValueError(f"it has no column to learn from{causes}")
        return plan, frame


def _with_copies(splitter: Splitter, frame: Frame, say: Callable[[str], None]) -> Splitter:
    """Where copies are many, the search too must keep them together, or it rewards memory."""
    if splitter.groups is not None or (copies := copies_among(frame.values())) is None:
        return splitter
    n_copies = len(copies) - copies.max() - 1
    say(f"{n_copies:,} row(s) repeat another row. Each is held out only with its copies.")
    splitter = replace(splitter, copies=copies)
    return splitter.for_scoring() if 4 * n_copies > len(copies) else splitter


def study_table(table: Table, roles: Roles, stated: Spelling, say: Callable[[str], None]) -> Study:
    if len(table.columns) < 2 and table.indexed is None and roles.task != "outliers":
        raise ValueError(
            "it has one column. Expected columns that are separated by commas, semicolons or "
            "tabs, or LIBSVM lines (label index:value ...)"
        )
    if table.header is None:
        say("The first row is data; --header makes it the header.")
    column, parser = _target_column(table, roles, say), Parser(table, stated, Spelling())
    task: Task = "outliers"
    if column is None or roles.task == "outliers":
        y = classes = np.zeros(len(table.lines), np.intp)
    else:
        if len(rows := rows_with_target(parser, column, say)) < len(table.lines):
            parser = Parser(table.take(rows), stated, parser.habits)
        task, y = read_target(parser, column, roles.task, say)
        classes = np.unique(y, return_inverse=True)[1] * (task == "classification")
    columns = _Columns(parser, roles, column)
    splitter = Splitter(
        classes,
        None if columns.group is None else _groups(parser, columns.group),
        None if columns.order is None else _order(parser, columns.order),
    )
    plan, frame = columns.plan(split := splitter.held_out())
    if (splitter := _with_copies(splitter, frame, say)).copies is not None:
        plan, frame = columns.plan(split := splitter.held_out())
    if units := parser.habits.units:
        say(f"Read numbers without their units, {listed(units)}.")
    source = Source(table.names, table.header is not None, parser.habits, table.delimiter)
    target = "outlier" if column is None or task == "outliers" else table.names[column]
    return Study(source, frame, target, task, y, splitter, split, plan)


def study_file(path: Path, roles: Roles, request: Request, spelling: Spelling) -> Study:
    is_named = roles.target is not None and not roles.target.isdecimal()
    with blaming(path):
        table = read_table(path, replace(request, names=[roles.target or ""] * is_named))
        return study_table(table, roles, spelling, request.say)
