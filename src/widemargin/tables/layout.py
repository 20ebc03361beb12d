"""Where the table lies among a sheet's rows: titles, the header, remarks and totals."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.tables.patterns import MISSING, is_date, is_numeric
from widemargin.tables.table import CHUNK_SIZE, MOST_COLUMNS, Names, Request, Table

type Row = tuple[int, list[str]]  # its line, and its cells

_SAMPLE_ROWS, _SAMPLE_COLUMNS = 200, 100
_IS_TOTAL = re.compile(r"\s*(grand )?(totals?\b.*|(sum|average|mean):?\s*)", re.I).fullmatch


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _is_word(cell: str) -> bool:
    return not (cell.casefold() in MISSING or is_numeric(cell) or is_date(cell))


def _counts(cells: list[str]) -> bool:
    """As pandas numbers columns that have no names."""
    counted = [cell for cell in cells if cell.isdecimal()]
    runs = ([str(start + step) for step in range(len(counted))] for start in (0, 1))
    return len(counted) > max(2, len(cells) - 3) and counted in runs


def _looks_like_names(first: list[str], below: list[list[str]]) -> bool:
    """A word above numbers is a name. A value that recurs is not."""
    n_names = n_values = n_strangers = 0
    for place in {*range(min(len(first), _SAMPLE_COLUMNS)), len(first) - 1}:
        cell, cells = first[place], [row[place].strip() for row in below if place < len(row)]
        cells = [each for each in cells if each.casefold() not in MISSING]
        if cell.casefold() in MISSING or not cells:
            continue
        if not _is_word(cell):
            n_values += not (len(cell) == 4 and cell.isdecimal()) or cell in cells  # or a year
        elif cell in cells:
            n_values += 1
        elif 10 * sum(map(_is_word, cells[:30])) <= len(cells[:30]):
            n_names += 1
        else:
            n_strangers += 2 * len(set(cells)) <= len(cells)
    return n_names > n_values / 2 or (n_strangers > 0 and not n_values)


@dataclass(frozen=True)
class _Shape:
    start: int  # the first row of data, in the sample
    header: list[str] | None
    width: int

    @classmethod
    def of(cls, rows: list[list[str]], request: Request) -> _Shape:
        counts = Counter(map(len, rows))
        usual = max(counts, key=lambda length: (counts[length], length))
        if usual > MOST_COLUMNS:
            raise ValueError(f"it has {usual:,} columns, and the limit is {MOST_COLUMNS:,}")
        sizes = [len(_filled(row)) for row in rows]
        typical = sorted(sizes)[len(sizes) * 3 // 4]
        full = [
            place
            for place, row in enumerate(rows)
            if 2 * sizes[place] > typical
            and len(row) >= typical - 1
            and (len(row) == usual or not row[0].startswith("#"))
        ] or [0]
        start, has_header = full[0], request.has_header
        for place in full[:30] if request.names and has_header is not False else ():
            names = Names([cell.strip("# ") for cell in rows[place]] + rows[place])
            found = [name for name in request.names if name in names]
            n_needed = len(request.names) / (2 if any(map(_is_word, found)) else 1)
            if len(found) >= n_needed and (
                place == start or not any(found[0] in row for row in rows[place + 1 :])
            ):
                start, has_header = place, True
                break
        first = [cell.strip() for cell in rows[start]]
        if has_header is None:
            below = rows[start + 1 :]
            has_row_names = len(first) == usual - 1 and all(map(_is_word, first))
            has_header = (
                has_row_names
                or (request.may_count and _counts(first))
                or _looks_like_names(first, below)
            )
        width = max(
            max((place + 1 for place, cell in enumerate(row) if cell.strip()))
            for row in [first, *(row for row in rows[start:] if len(row) == usual)]
        )
        if not has_header:
            return cls(start, None, width)
        if len(first) == width - 1:  # R gives its row names no heading
            first.insert(0, "")
        first[0] = first[0].removeprefix("# ") or first[0]
        if len(first) < width:
            raise ValueError(f"its header has {len(first)} cell(s), but its rows have {width}")
        return cls(start + 1, first[:width], width)


def _may_be_footer(cells: list[str], width: int, values: set[str]) -> bool:
    """A remark in a cell of its own, or a row of totals."""
    if _IS_TOTAL(cells[0]):
        return width > 1 and not any(map(_is_word, _filled(cells[1:])))
    is_lone = cells.count("") == len(cells) - 1 and (width > 2 or len(cells) < width)
    return is_lone and _is_word(text := "".join(cells).strip()) and text not in values


def _body(rows: Iterator[Row], shape: _Shape, request: Request, values: set[str]) -> Iterator[Row]:
    """The rows of data, each of the table's width. `values` are cells that occur in full rows."""
    width, header, skipped = shape.width, shape.header, []
    waiting: list[Row] = []
    has_had_totals = False
    for row in rows:
        line, cells = row
        if cells == header or (len(cells) != width and cells[0].startswith("#")):
            skipped.append(line)
            continue
        waiting.append(row)
        if _may_be_footer(cells, width, values) and len(waiting) < 20 and not has_had_totals:
            continue
        for line, cells in waiting:
            if len(cells) != width:
                if len(cells) < width or _filled(cells[width:]):
                    raise ValueError(
                        f"line {line} has {len(cells)} cell(s), but the table has {width}. Is a "
                        "separator missing, or one in the text not quoted?"
                    )
                del cells[width:]
            has_had_totals |= len(waiting) > 1 and bool(_IS_TOTAL(cells[0]))  # a mere value
            yield line, cells
        waiting.clear()
    if skipped:
        request.say(f"Skipped {len(skipped):,} comment(s) or header(s), from line {skipped[0]} on.")
    for line, cells in waiting:
        request.say(f"Skipped line {line}, a remark or total: {_filled(cells)[0][:40]!r}.")


def _filled_rows(rows: Iterator[Row], request: Request) -> Iterator[Row]:
    """A row of empty cells amid the others is reported: it may be one whose values are missing."""
    n_filled, pending, n_empty, first = 0, list[int](), 0, 0
    for row in rows:
        if "".join(row[1]).strip():
            if pending:
                n_empty, first, pending = n_empty + len(pending), first or pending[0], []
            n_filled += 1
            yield row
        elif n_filled and row[1]:
            pending.append(row[0])
    if n_empty:
        request.say(f"Skipped {n_empty:,} row(s) of empty cells, from line {first} on.")


def _columns(cells: list[str], width: int) -> list[pa.Array]:
    flat, n_rows = pc.utf8_trim_whitespace(pa.array(cells, pa.string())), len(cells) // width
    flat = flat.take(np.arange(len(cells)).reshape(n_rows, width).T.ravel())
    return [flat.slice(place * n_rows, n_rows) for place in range(width)]


def tables_of(
    rows: Iterator[Row], request: Request, format: str, delimiter: str = ""
) -> Iterator[Table]:
    rows = _filled_rows(rows, request)
    if not (sample := list(islice(rows, _SAMPLE_ROWS))):
        return
    shape = _Shape.of([cells for _, cells in sample], request)
    if n_titles := shape.start - bool(shape.header):
        title = _filled(sample[0][1])[0][:40]
        request.say(f"Skipped {n_titles} line(s) above the table, from {title!r} on.")
    full = [cells for _, cells in sample[shape.start :] if len(_filled(cells)) > 1]
    values = {cell for cells in full for cell in cells[:_SAMPLE_COLUMNS]}
    body = _body(chain(sample[shape.start :], rows), shape, request, values)
    row_size = max(sum(map(len, cells)) + len(cells) for _, cells in sample)
    while True:
        lines, flat = [], []
        for line, cells in islice(body, 1 + 4 * CHUNK_SIZE // (row_size + 8 * shape.width)):
            lines.append(line)
            flat += cells
        if not lines:
            return
        yield Table(_columns(flat, shape.width), shape.header, np.array(lines), format, delimiter)
