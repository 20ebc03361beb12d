"""CSV and its relatives: what separates the cells, and whether quotes mean anything."""

import csv
import io
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from widemargin.tables.layout import Row, tables_of
from widemargin.tables.patterns import is_numeric
from widemargin.tables.table import Names, Request, Table

_DELIMITERS = "\t;|,"  # a comma comes last, as it may be a decimal mark
_SAMPLE_ROWS = 200


def _reader(lines: Iterable[str], delimiter: str, **dialect: int) -> Iterator[list[str]]:
    lines = map(str.strip, lines) if delimiter == " " else lines
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)  # type: ignore[arg-type]


def _sample(head: str, delimiter: str, quoting: int) -> list[list[str]]:
    rows = filter(None, _reader(io.StringIO(head), delimiter, quoting=quoting))
    with suppress(csv.Error):
        return list(islice(rows, _SAMPLE_ROWS))
    return []


def _regularity(head: str, delimiter: str) -> float:
    """The share of the rows that have the commonest number of cells above one."""
    shares = [0.0]
    for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONE):
        rows = _sample(head, delimiter, quoting)
        if quoting == csv.QUOTE_NONE and all(len(row) == 1 for row in _sample(head, delimiter, 0)):
            break
        widths = Counter(len(row) for row in rows if len(row) > 1)
        shares += [count / len(rows) for count in widths.values()]
    return max(shares)


def _delimiter(head: str) -> str:
    """A tab, if the lines are not divided at all."""
    head = head[: head.find("\n", 2**18) + 1] or head
    shares = {each: _regularity(head, each) for each in _DELIMITERS if each in head}
    best = max(shares, key=shares.__getitem__, default="\t")
    if shares.get(best, 0) >= 0.5:
        return best
    words = head[: 2**14].split()
    return " " if 3 * sum(map(is_numeric, words)) > len(words) else "\t"


def _divides_columns(head: str, delimiter: str, request: Request) -> bool:
    """Or is it only punctuation, in a lone column of text?"""
    for row in _sample(head, delimiter, csv.QUOTE_MINIMAL)[:30]:
        if any(name in Names(row) for name in request.names):
            return len(row) > 1
    return delimiter == request.lone_text and _regularity(head, delimiter) > 0.95


def _quoting(head: str, delimiter: str) -> int:
    """Quotes are plain text if each line is a whole row, and honouring them would join rows."""
    if '"' in head and delimiter != " ":
        lines = [line for line in head.split("\n") if delimiter in line]
        if len({line.count(delimiter) for line in lines}) == 1:
            quoted = [line + "\n" for line in lines if '"' in line]
            is_open = any("\n" in "".join(row) for row in _reader(quoted, delimiter))
            after_titles = head[head.find(lines[0]) :].split("\n")
            if is_open and len(lines) == sum(map(bool, map(str.strip, after_titles))):
                return csv.QUOTE_NONE
    return csv.QUOTE_MINIMAL


def _rows(lines: Iterator[str], delimiter: str, quoting: int) -> Iterator[Row]:
    record: list[str] = []

    def recorded() -> Iterator[str]:
        for line in lines:
            record.append(line)
            yield line

    number = 1
    try:
        for cells in _reader(recorded(), delimiter, quoting=quoting):
            if len(record) > 1:  # a stray quote must not swallow the rows below it
                next(_reader(record, delimiter, strict=True))
            yield number, cells
            number += len(record)
            record.clear()
    except csv.Error:
        raise ValueError(f"line {number}: a quote is left open") from None


def read_delimited(head: str, lines: Iterator[str], request: Request) -> Iterator[Table]:
    csv.field_size_limit(max(csv.field_size_limit(), 2**26))
    delimiter = _delimiter(head)
    if request.lone_text is not None and not _divides_columns(head, delimiter, request):
        delimiter = "\t"
    return tables_of(_rows(lines, delimiter, _quoting(head, delimiter)), request, "CSV", delimiter)
