"""The cells of a CSV file, and their columns as numbers or labels."""

import csv
import io
import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Floats
from widemargin.tables.table import is_number

_DELIMITERS = "\t;|,"  # a comma comes last, as it may be a decimal mark
MISSING = {"", "?", "na", "n/a", "nan", "null", "#n/a"}
_DECIMAL_COMMA = re.compile(r"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?").fullmatch
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}").fullmatch
_THOUSANDS_POINTS = re.compile(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}").fullmatch


@dataclass
class Grid:
    """A file's cells, without its blank rows and columns."""

    rows: list[list[str]]
    lines: list[int]
    delimiter: str
    names: list[str] | None = None

    @classmethod
    def parse(cls, text: str) -> "Grid":
        text = unicodedata.normalize("NFC", text)
        unquoted = re.sub(r'"[^"]*"', "_", text[: 2**16])
        sample = [line for line in unquoted.split("\n") if line.strip()][:20]
        # The last of them may be cut short, or a lone row.
        sample = sample[:-1] or sample
        delimiter = max(_DELIMITERS, key=lambda mark: sum(mark in line for line in sample))
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows, lines = [], []
        try:
            for cells in reader:
                if any(cells := [cell.strip() for cell in cells]):
                    rows.append(cells)
                    lines.append(reader.line_num)
        except csv.Error as fault:
            raise ValueError(f"line {reader.line_num}: {fault}; is a quote left open?") from None
        if not rows:
            raise ValueError("it has no rows")
        width = max(len(row) - next(n for n, cell in enumerate(row[::-1]) if cell) for row in rows)
        for row, line in zip(rows, lines, strict=True):
            if len(row) < width:
                longest = next(
                    n for cells, n in zip(rows, lines, strict=True) if len(cells) >= width
                )
                raise ValueError(
                    f"line {line} has {len(row)} cell(s), but line {longest} has {width}. Every "
                    "line must be a row of the table, or its header"
                )
            del row[width:]
        return cls(rows, lines, delimiter)

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def is_numeric(self, cell: str) -> bool:
        return is_number(cell) or _DECIMAL_COMMA(cell) is not None

    def is_text(self, cell: str) -> bool:
        return not (self.is_numeric(cell) or cell.casefold() in MISSING)

    def starts_with_names(self, target: int | None) -> bool:
        """Features are numbers, so text in their columns is a header. So is 0, 1, 2, ..."""
        first, below = self.rows[0], self.rows[1:]
        features = [cell for column, cell in enumerate(first) if column != target and cell]
        counts = ([str(start + n) for n in range(len(features))] for start in (0, 1))
        if len(features) > 2 and features in counts:
            return True
        if any(map(self.is_text, features)):
            return sum(map(self.is_text, features)) > sum("." in cell for cell in features) / 2
        if target is None or not below or not self.is_text(first[target]):
            return False
        return all(self.is_numeric(row[target]) for row in below)

    def take_header(self) -> None:
        self.names = self.rows.pop(0)
        del self.lines[0]
        if not self.rows:
            raise ValueError("it has a header but no rows")

    def title(self, column: int) -> str:
        return f"column {self.names[column]!r}" if self.names else f"column {column + 1}"

    @cached_property
    def _has_decimal_commas(self) -> bool:
        return any("," in cell and _DECIMAL_COMMA(cell) for row in self.rows for cell in row)

    def cells(self, column: int) -> list[str]:
        """A column, with decimal commas as points unless they could separate thousands."""
        cells = [row[column] for row in self.rows]
        points = (cell for cell in cells if "." in cell)
        first = next(points, "")
        if (
            _THOUSANDS_POINTS(first)
            and all(map(_THOUSANDS_POINTS, points))
            and self._has_decimal_commas
        ):
            raise ValueError(
                f"{self.title(column)}: the file has decimal commas, so the point in {first!r} "
                "could be a thousands separator. Save the numbers without such separators"
            )
        commas = [cell for cell in cells if "," in cell]
        if not commas or not all(map(_DECIMAL_COMMA, commas)) or any("." in cell for cell in cells):
            return cells
        if self.delimiter != ";" and all(map(_THOUSANDS, commas)):
            raise ValueError(
                f"{self.title(column)}: the comma in {commas[0]!r} could be a decimal mark or a "
                "thousands separator. Save the numbers without commas"
            )
        return [cell.replace(",", ".") for cell in cells]

    def refuse(self, row: int, column: int, advice: str) -> ValueError:
        cell = self.rows[row][column]
        fault = (
            "a value is missing" if cell.casefold() in MISSING else f"{cell[:40]!r} is not a number"
        )
        return ValueError(f"line {self.lines[row]}, {self.title(column)}: {fault}. {advice}")

    def numbers(self, column: int) -> Floats:
        cells = self.cells(column)
        if not all(map(is_number, set(cells))):
            row = next(row for row, cell in enumerate(cells) if not is_number(cell))
            raise self.refuse(row, column, "Every column but the target must hold plain numbers")
        return np.array(cells, float)

    def matrix(self, columns: list[int]) -> sparse.csr_array:
        return sparse.csr_array(np.column_stack([self.numbers(column) for column in columns]))

    def labels(self, column: int) -> list[str]:
        cells = self.cells(column)
        distinct = set(cells)
        numeric = set(filter(is_number, distinct))
        # A few words among many numbers are slips, and must not turn a quantity into classes.
        faulty = distinct - numeric if len(numeric) > max(10, len(distinct) / 2) else {""}
        if numeric:
            faulty |= {cell for cell in distinct if cell.casefold() in MISSING}
        for row, cell in enumerate(cells):
            if cell in faulty:
                raise self.refuse(row, column, "Every row needs a target")
        return cells
