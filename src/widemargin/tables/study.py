"""From a file and a user's wishes to typed columns, a task, a plan and a split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from widemargin.runtime.arrays import Array, Data, Indices
from widemargin.tables.encoders import Calendar, Dates, Frame, Sequences
from widemargin.tables.encoding import IDENTIFIER, Choice, Plan, choose, is_named_as_identifier
from widemargin.tables.files import blaming, read_table
from widemargin.tables.labels import Task, key_of, read_target, rows_with_target, tally
from widemargin.tables.spelling import MISSING, Parser, Spelling
from widemargin.tables.splits import Split, Splitter
from widemargin.tables.table import Names, Request, Table

INDEXED = "features"  # the name of a LIBSVM file's features in a frame


@dataclass(frozen=True)
class Roles:
    """Columns, each by its name or its number from 1."""

    target: str | None = None
    group: str | None = None
    order: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    task: Task | None = None


@dataclass(frozen=True)
class Source:
    """What a model remembers of its training file, to read others like it."""

    names: list[str]  # of all its columns
    has_header: bool
    spelling: Spelling = field(default_factory=Spelling)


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
    if (is_missing := np.array([cell.casefold() in MISSING for cell in cells])).any():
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
        if target is not None and target in {self.group, *self._ignored, *self._kept}:
            raise ValueError(f"{table.title(target)} is the target, and can have no other role")
        self._places = [place for place in range(len(table.columns)) if place != target]
        names = Names(table.names)
        for name in table.names:
            names.place(name)
        self.frame: Frame = {}

    def _values(self, place: int) -> Data:
        table = self.parser.table
        is_code = place not in self._kept and is_named_as_identifier(table.names[place])
        if is_code or table.format == "FASTA":
            return self.parser.text(place)
        return self.parser.inferred(place)

    def _choice(self, place: int, train: Indices) -> Choice:
        table, is_kept = self.parser.table, place in self._kept
        if place in self._ignored:
            return Choice(None, "left out, by --ignore")
        if place == self.group and not is_kept:
            return Choice(None, "left out, as it names the groups")
        self.frame[table.names[place]] = values = self._values(place)
        if table.format == "FASTA":
            return Choice(Sequences, "sequences, under a string kernel")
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

    def plan(self, train: Indices) -> Plan:
        table = self.parser.table
        plan = {table.names[place]: self._choice(place, train) for place in self._places}
        if table.indexed is not None and table.indexed[train].nnz:
            self.frame[INDEXED] = table.indexed
            plan[INDEXED] = choose(INDEXED, table.indexed[train], False)
        self.frame = {name: self.frame[name] for name in plan if plan[name].encoder}
        if not self.frame:
            causes = "".join(f"; {name!r} is {plan[name].reason}" for name in list(plan)[:3])
            raise ValueError(f"it has no column to learn from{causes}")
        return plan


def study_table(
    table: Table, roles: Roles, spelling: Spelling, say: Callable[[str], None]
) -> Study:
    if len(table.columns) < 2 and table.indexed is None and roles.task != "outliers":
        raise ValueError(
            "it has one column. Expected columns that are separated by commas, semicolons or "
            "tabs, or LIBSVM lines (label index:value ...)"
        )
    if table.header is None:
        say("The first row is data; --header makes it the header.")
    column = _target_column(table, roles, say)
    task: Task = "outliers"
    if column is None or roles.task == "outliers":
        y = classes = np.zeros(len(table.lines), np.intp)
    else:
        rows = rows_with_target(Parser(table, spelling), column, say)
        table = table if len(rows) == len(table.lines) else table.take(rows)
        task, y = read_target(Parser(table, spelling), column, roles.task, say)
        classes = np.unique(y, return_inverse=True)[1] * (task == "classification")
    columns = _Columns(parser := Parser(table, spelling), roles, column)
    splitter = Splitter(
        classes,
        None if columns.group is None else _groups(parser, columns.group),
        None if columns.order is None else _order(parser, columns.order),
    )
    split = splitter.held_out()
    plan = columns.plan(split[0] if split else np.arange(len(y)))
    source = Source(table.names, table.header is not None, spelling)
    target = "outlier" if column is None or task == "outliers" else table.names[column]
    return Study(source, columns.frame, target, task, y, splitter, split, plan)


def study_file(path: Path, roles: Roles, request: Request, spelling: Spelling) -> Study:
    is_named = roles.target is not None and not roles.target.isdecimal()
    with blaming(path):
        table = read_table(path, replace(request, names=[roles.target or ""] * is_named))
        return study_table(table, roles, spelling, request.say)
