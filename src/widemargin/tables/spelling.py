"""Cells as numbers, dates or text, however people spell them.

Whether a comma is a decimal mark, or a day comes first, is read off the column, then off the file,
and then taken from what is already known. What stays ambiguous is refused.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from widemargin.runtime.arrays import Array, Floats
from widemargin.tables.table import Table

MISSING = frozenset({"", "?", "na", "n/a", "nan", "null", "#n/a", "<na>", "nat"})
# Among words, these could mean something.
_NO_NUMBER = {"-", "--", "\u2013", "\u2014", ".", "none", "n.a.", "missing", "unknown", "#div/0!"}

_CURRENCY = "[$€£¥₹]"
_ORNAMENTS = [
    ("\u2212", "-"),
    (r"^\((.*)\)$", r"-\1"),
    (rf"^([+-]?){_CURRENCY}[ \xa0]?(.)", r"\1\2"),
    (rf"([0-9])[ \xa0\x{{202f}}]?(?:{_CURRENCY}|%)$", r"\1"),
]
_GAP = " '\u2019\xa0\u202f"


def _number_pattern(mark: str, separator: str) -> str:
    threes = rf"[1-9][0-9]{{0,2}}(?:[{separator}{_GAP}][0-9]{{3}})+"
    grouped = rf"{threes}|[1-9][0-9]?(?:{separator}[0-9]{{2}})+{separator}[0-9]{{3}}"  # or in lakhs
    digits = rf"(?:{grouped}|[0-9]+)(?:{mark}[0-9]*)?|{mark}[0-9]+"
    return rf"[+-]?(?:{digits})(?:[eE][+-]?[0-9]+)?"


_NUMBER = {".": _number_pattern(r"\.", ","), ",": _number_pattern(",", r"\.")}
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY, _YEAR = r"[0-3]?[0-9](?:st|nd|rd|th|\.)?", r"(?:[12][0-9])?[0-9]{2}"
_TIME = r"[0-2]?[0-9]:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?(?: ?[ap]m)?"
_IN_FIGURES = rf"([0-3]?[0-9])([/.-]) ?([0-3]?[0-9])[/.-] ?({_YEAR})\b"
_DATE = (
    rf"(?i:(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(?:[12][0-9]{{3}}(?:[/.-][01]?[0-9][/.-][0-3]?[0-9]|[/-](?:0[1-9]|1[0-2]))|{_IN_FIGURES}"
    rf"|{_DAY}[ /-]?{_MONTH}[ ,/-]*{_YEAR}|{_MONTH}[ -](?:{_DAY},? )?[12][0-9]{{3}})"
    rf"(?:[ T,]+{_TIME} ?(?:Z|UTC|GMT|[+-][0-9]{{2}}(?::?[0-9]{{2}})?)?)?|{_TIME})"
)
_IS_NUMERIC = re.compile(
    rf"[(+\u2212-]?{_CURRENCY}? ?(?:{_NUMBER['.']}|{_NUMBER[',']})\s?(?:{_CURRENCY}|%)?\)?"
).fullmatch
_IS_DATE = re.compile(_DATE).fullmatch


def is_numeric(cell: str) -> bool:
    return len(cell) < 64 and _IS_NUMERIC(cell) is not None


def is_date(cell: str) -> bool:
    return len(cell) < 64 and _IS_DATE(cell) is not None


def _matches(cells: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"), bool)


def _is_text(cells: Any) -> bool:
    kind = cells.type
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def _is_quantity(cells: Any) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    return any(is_kind(cells.type) for is_kind in kinds)


def _is_time(cells: Any) -> bool:
    return pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)


@dataclass
class Spelling:
    """What is known of how cells are spelt. A `Parser` fills in what it learns."""

    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy" or "mdy"
    missing: list[str] = field(default_factory=list)  # the user's own words for it


class _Words:
    """A column's distinct cells."""

    def __init__(self, cells: Any, own_missing: list[str]) -> None:
        self.cells = pc.unique(cells)
        self.codes = np.asarray(pc.index_in(cells, self.cells))
        missing = pa.array([*MISSING, *_NO_NUMBER, *map(str.lower, own_missing)])
        self.is_missing = np.asarray(pc.is_in(pc.utf8_lower(self.cells), missing), bool)

    @cached_property
    def bare(self) -> Any:
        """Without currency and percent signs."""
        cells = self.cells
        if _matches(cells, f".*(?:[(%\u2212]|{_CURRENCY}).*").any():
            for pattern, plain in _ORNAMENTS:
                cells = pc.replace_substring_regex(cells, pattern, plain)
        return cells

    @cached_property
    def fits(self) -> dict[str, Array]:
        """For each decimal mark, which cells are numbers."""
        return {
            mark: _matches(self.bare, each) & ~self.is_missing for mark, each in _NUMBER.items()
        }

    @cached_property
    def are_dates(self) -> Array:
        return _matches(self.cells, _DATE) & ~self.is_missing

    def marks(self) -> list[str]:
        """The decimal marks that some cell needs, the more common first."""
        needs = {mark: self.fits[mark] & ~self.fits[other] for mark, other in (".,", ",.")}
        return sorted(filter(lambda mark: needs[mark].any(), needs), key=lambda m: -needs[m].sum())

    def are_mostly(self, fit: Array) -> bool:
        """Whether the others are slips, which must not turn a quantity into categories."""
        n_fit, n_others = int(fit.sum()), int((~fit & ~self.is_missing).sum())
        is_varied = n_fit > 10 or (n_fit > 2 and 2 * n_fit > len(self.codes))
        return bool(n_fit and not n_others) or (is_varied and n_others <= max(n_fit // 10, 2))


class Parser:
    """Reads one table's columns. A missing number is NaN, a date NaT, and a text empty."""

    def __init__(self, table: Table, spelling: Spelling) -> None:
        self.table, self.spelling = table, spelling

    def _strings(self, column: int) -> Any:
        cells = self.table.columns[column]
        if not (self.table.format in ("CSV", "Excel") or _is_text(cells)):
            try:
                cells = cells.cast(pa.large_string())
            except pa.ArrowException:
                raise ValueError(
                    f"{self.table.title(column)} holds {cells.type}, which is neither numbers nor "
                    "text. Leave it out with --ignore"
                ) from None
        return pc.utf8_trim_whitespace(cells.fill_null(""))

    def _words(self, column: int) -> _Words:
        return _Words(self._strings(column), self.spelling.missing)

    def fault(self, column: int, is_faulty: Array, cause: str) -> ValueError:
        row = int(is_faulty.argmax())
        cell = str(self.table.columns[column][row].as_py())[:40]
        return ValueError(f"{self.table.where(row)}, {self.table.title(column)}: {cell!r} {cause}")

    def _slip(self, column: int, is_faulty: Array, wanted: str) -> ValueError:
        advice = "Correct it or, if it stands for a missing value, name it with --missing"
        return self.fault(
            column, is_faulty, f"is not {wanted}, as the column's others are. {advice}"
        )

    @cached_property
    def _file_mark(self) -> str | None:
        """The decimal mark that the table's first rows need, if they agree on one."""
        n_rows = 1 + 2**16 // len(self.table.columns)
        starts = [each.slice(0, n_rows) for each in self.table.columns if _is_text(each)]
        pieces = [piece for each in starts for piece in getattr(each, "chunks", [each])]
        cells = pa.chunked_array([piece.cast(pa.string()) for piece in pieces], pa.string())
        marks = _Words(cells.fill_null(""), []).marks() if starts else []
        if len(marks) == 1:
            self.spelling.decimal = marks[0]
        return self.spelling.decimal

    def _mark(self, column: int, words: _Words) -> str:
        if known := words.marks() or self._file_mark:
            return known[0]
        is_numeric = words.fits["."]
        has_comma, has_point = (_matches(words.bare, rf".*\{m}.*") & is_numeric for m in ",.")
        # Three decimals in some cells and none in the others are not decimals.
        has_bare = (is_numeric & ~has_comma & ~has_point).any()
        if has_comma.any() and not (has_bare and has_comma.sum() > 2):
            cause = "could have a decimal comma or a thousands separator. Say which with --decimal"
            raise self.fault(column, has_comma[words.codes], cause)
        return "," if self.table.delimiter == ";" and has_bare and has_point.sum() > 2 else "."

    def _plain_numbers(self, column: int) -> Floats | None:
        """The quick way, for a column of a numeric type, or one that a program wrote."""
        cells, values = self.table.columns[column], None
        if _is_quantity(cells):
            values = np.asarray(cells.cast(pa.float64(), safe=False))
        elif _is_text(cells) and self._file_mark in (
            ".",
            None if self.table.delimiter != ";" else ".",
        ):
            with suppress(pa.ArrowInvalid):
                values = np.asarray(cells.cast(pa.float64()))
        return values

    def _finite(self, column: int, values: Floats) -> Floats:
        if own := [
            float(word) for word in self.spelling.missing if re.fullmatch(r"-?\d+\.?\d*", word)
        ]:
            values = np.where(np.isin(values, own), np.nan, values)
        if (is_huge := np.abs(values) > 1e150).any():
            if {"inf", "infinity"} & set(map(str.lower, self.spelling.missing)):
                return np.where(is_huge, np.nan, values)
            raise self._slip(column, is_huge, "a finite number below 1e150")
        return values

    def numbers(self, column: int) -> Floats:
        values = self._plain_numbers(column)
        if values is None:
            return self._spelt_numbers(column, self._words(column))
        return self._finite(column, values)

    def _spelt_numbers(self, column: int, words: _Words) -> Floats:
        mark = self._mark(column, words)
        fits = words.fits[mark]
        if (is_faulty := ~fits & ~words.is_missing).any():
            has_both = words.fits["," if mark == "." else "."][is_faulty.argmax()]
            wanted = f"a number with the decimal mark {mark!r}" if has_both else "a number"
            raise self._slip(column, is_faulty[words.codes], wanted)
        separators = f"[{_GAP}{',' if mark == '.' else '.'}]"
        plain = pc.replace_substring_regex(words.bare.filter(fits), separators, "")
        values = np.full(len(fits), np.nan)
        values[fits] = np.asarray(pc.replace_substring(plain, ",", ".").cast(pa.float64()))
        values[np.asarray(pc.ends_with(words.cells, "%"), bool)] /= 100
        return self._finite(column, values[words.codes])

    def dates(self, column: int) -> Array:
        cells = self.table.columns[column]
        if _is_time(cells):
            return np.asarray(cells.cast(pa.timestamp("s"), safe=False))
        return self._spelt_dates(column, self._words(column))

    def _spelt_dates(self, column: int, words: _Words) -> Array:
        cells = pd.Series(words.cells.to_pylist(), dtype=object).where(words.are_dates, "")
        parts = cells.str.extract(f"^{_IN_FIGURES}")
        first, second = parts[0].astype(float).to_numpy(), parts[2].astype(float).to_numpy()
        if (first > 12).any() and (second > 12).any():
            cause = "has the month first, but other dates in the column have the day first"
            raise self.fault(column, (second > 12)[words.codes], cause)
        if (first > 12).any() or (second > 12).any() or (parts[1] == ".").any():
            self.spelling.dates = "mdy" if (second > 12).any() else "dmy"
        elif self.spelling.dates is None and (is_unclear := abs(first - second) > 0).any():
            cause = "could have the day or the month first. Say which with --dates dmy or mdy"
            raise self.fault(column, is_unclear[words.codes], cause)
        month_first = r"\3/\1/\4" if self.spelling.dates == "dmy" else r"\1/\3/\4"
        cells = cells.str.replace(f"^{_IN_FIGURES}", month_first, regex=True)
        cells = cells.str.replace(f"(?i)^({_TIME})$", r"2000-01-01 \1", regex=True)
        dates = pd.to_datetime(cells, format="mixed", utc=True, errors="coerce")
        values = dates.dt.tz_localize(None).to_numpy("datetime64[s]")
        if (is_faulty := np.isnat(values) & ~words.is_missing).any():
            raise self._slip(column, is_faulty[words.codes], "a date")
        return values[words.codes]

    def text(self, column: int) -> Array:
        """As it is spelt, also where it stands for a missing value."""
        cells = self._strings(column)
        distinct = pc.unique(cells)
        return np.array(distinct.to_pylist(), object)[np.asarray(pc.index_in(cells, distinct))]

    def is_declared(self, column: int) -> bool:
        """Whether the file's format says that the column holds categories."""
        return pa.types.is_dictionary(self.table.columns[column].type)

    def inferred(self, column: int) -> Array:
        """Numbers or dates if nearly all cells are, and else text."""
        cells = self.table.columns[column]
        if _is_time(cells):
            return self.dates(column)
        if (values := self._plain_numbers(column)) is not None:
            return self._finite(column, values)
        if _is_text(cells):
            words = self._words(column)
            if words.are_mostly(
                words.fits["."] | words.fits[","] | _matches(words.cells, "(?i)-?inf")
            ):
                return self._spelt_numbers(column, words)
            if words.are_mostly(words.are_dates):
                return self._spelt_dates(column, words)
        return self.text(column)
