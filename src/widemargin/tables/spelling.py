"""Cells as numbers, dates or text, however people spell them.

Whether a comma is a decimal mark, or a day comes first, is settled by the column itself, then by
the user, by the file's other columns, and by habit. What stays ambiguous is refused.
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
from widemargin.tables import patterns
from widemargin.tables.patterns import IN_FIGURES, MISSING
from widemargin.tables.table import Table

_FUTURE_YEARS = 10  # a year of two digits is the latest that lies no further ahead


def _matches(cells: Any, pattern: str) -> Array:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"), bool)


def _is_text(cells: Any) -> bool:
    return pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)


def _is_quantity(cells: Any) -> bool:
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_duration)
    return any(is_kind(cells.type) for is_kind in kinds)


def _is_time(cells: Any) -> bool:
    return pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type)


@dataclass
class Spelling:
    """How a file's cells are spelt."""

    decimal: str | None = None  # "." or ","
    dates: str | None = None  # "dmy" or "mdy"
    missing: list[str] = field(default_factory=list)  # further words for no value
    units: list[str] = field(default_factory=list)


class _Words:
    """A column's distinct cells."""

    def __init__(self, cells: Any, habits: Spelling) -> None:
        self.cells, self._units = pc.unique(cells), habits.units
        self.codes = np.asarray(pc.index_in(cells, self.cells))
        missing = pa.array([*MISSING, *patterns.NO_NUMBER, *map(str.lower, habits.missing)])
        self.is_missing = np.asarray(pc.is_in(pc.utf8_lower(self.cells), missing), bool)

    def unit(self) -> str | None:
        """If every cell is a number with the same one."""
        known = self.cells.filter(~self.is_missing)
        if len(known) < 3 or not _matches(known, patterns.MEASURE).all():
            return None
        units = pc.unique(pc.replace_substring_regex(known, f"^{patterns.MEASURE}$", r"\1\3"))
        return units[0].as_py() if len(units) == 1 else None

    @cached_property
    def bare(self) -> Any:
        """Without units, currency and percent signs."""
        cells = self.cells
        if self._units:
            units = "|".join(self._units)
            cells = pc.replace_substring_regex(cells, f"^(?:{units}) | ?(?:{units})$", "")
        if _matches(cells, f".*(?:[(%\u2212]|{patterns.CURRENCY}).*").any():
            for pattern, plain in patterns.ORNAMENTS:
                cells = pc.replace_substring_regex(cells, pattern, plain)
        return cells

    @cached_property
    def fits(self) -> dict[str, Array]:
        """For each decimal mark, which cells are numbers."""
        return {
            mark: _matches(self.bare, each) & ~self.is_missing
            for mark, each in patterns.NUMBER.items()
        }

    @cached_property
    def are_dates(self) -> Array:
        return _matches(self.cells, patterns.DATE) & ~self.is_missing

    def marks(self) -> dict[str, Array]:
        """Which cells need each decimal mark."""
        return {mark: self.fits[mark] & ~self.fits[other] for mark, other in (".,", ",.")}

    def orders(self) -> dict[str, Array]:
        """Which cells need the day first, and which the month."""
        late = "(?:1[3-9]|[23][0-9])"
        forms = {
            "dmy": rf"{late}[/.-] ?[0-9]{{1,2}}[/.-].*",
            "mdy": rf"[0-9]{{1,2}}[/.-] ?{late}[/.-].*",
        }
        return {order: _matches(self.cells, form) & self.are_dates for order, form in forms.items()}

    def are_mostly(self, fit: Array) -> bool:
        """Whether the others are slips, which must not turn a quantity into categories."""
        n_fit, n_others = int(fit.sum()), int((~fit & ~self.is_missing).sum())
        is_varied = n_fit > 10 or (n_fit > 2 and 2 * n_fit > len(self.codes))
        return bool(n_fit and not n_others) or (is_varied and n_others <= max(n_fit // 10, 2))


def _commonest(needs: dict[str, Array]) -> str | None:
    most = max(needs, key=lambda name: needs[name].sum())
    return most if needs[most].any() else None


class Parser:
    """Reads one table's columns. A missing number is NaN, a date NaT, and a text empty.

    `stated` is the user's word on the table. `habits` are what earlier rows, or a model's training
    file, have shown, and the parser brings them up to date.
    """

    def __init__(self, table: Table, stated: Spelling, habits: Spelling) -> None:
        self.table, self.stated, self.habits = table, stated, habits
        habits.missing += [word for word in stated.missing if word not in habits.missing]
        self._missing_numbers = [
            float(word) for word in habits.missing if re.fullmatch(r"-?\d+\.?\d*", word)
        ]

    def _strings(self, column: int) -> Any:
        cells = self.table.columns[column]
        try:
            cells = cells if _is_text(cells) else cells.cast(pa.large_string())
        except pa.ArrowException:
            raise ValueError(
                f"{self.table.title(column)} holds {cells.type}, which is neither numbers nor "
                "text. Leave it out with --ignore"
            ) from None
        return pc.utf8_trim_whitespace(cells.fill_null(""))

    def _words(self, column: int) -> _Words:
        return _Words(self._strings(column), self.habits)

    def fault(self, column: int, is_faulty: Array, cause: str) -> ValueError:
        row = int(is_faulty.argmax())
        cell = str(self.table.columns[column][row].as_py())[:40]
        return ValueError(f"{self.table.where(row)}, {self.table.title(column)}: {cell!r} {cause}")

    def _slip(self, column: int, is_faulty: Array, wanted: str) -> ValueError:
        advice = "Correct it, name it with --missing, or train with --categorical or --ignore"
        return self.fault(column, is_faulty, f"is not {wanted}. {advice}")

    @cached_property
    def _first_rows(self) -> tuple[_Words, Array]:
        """Of all text columns, with a line of codes for each."""
        n_rows = min(1 + 2**16 // len(self.table.columns), len(self.table.lines))
        starts = [each.slice(0, n_rows) for each in self.table.columns if _is_text(each)]
        pieces = [piece for each in starts for piece in getattr(each, "chunks", [each])]
        cells = pa.chunked_array([piece.cast(pa.string()) for piece in pieces], pa.string())
        words = _Words(cells.fill_null(""), self.habits)
        return words, words.codes.reshape(-1, n_rows)

    def _agreed(self, fit: Array, needs: dict[str, Array]) -> str | None:
        """What the columns of one kind need, if they agree. Mixed columns have no say."""
        words, codes = self._first_rows
        codes = codes[(fit | words.is_missing)[codes].mean(axis=1) > 0.9]
        needed = [name for name, cells in needs.items() if cells[codes].any()]
        return needed[0] if len(needed) == 1 else None

    @cached_property
    def _usual_mark(self) -> str | None:
        words = self._first_rows[0]
        mark = self.stated.decimal or self._agreed(words.fits["."] | words.fits[","], words.marks())
        self.habits.decimal = mark or self.habits.decimal
        return self.habits.decimal

    @cached_property
    def _points_are_decimal(self) -> bool:
        """Only in CSV could 1.234 be over a thousand. Elsewhere it is a typed number, spelt out."""
        if self.table.format != "CSV":
            return True
        return self._usual_mark == "." if self._usual_mark else self.table.delimiter != ";"

    def _mark(self, column: int, words: _Words) -> str:
        if known := _commonest(words.marks()):
            return known
        is_numeric = words.fits["."]
        has_comma, has_point = (_matches(words.bare, rf".*\{m}.*") & is_numeric for m in ",.")
        if self._points_are_decimal and not has_comma.any():
            return "."
        if self._usual_mark:
            return self._usual_mark
        # Three decimals in some cells and none in the others are not decimals.
        has_bare = (is_numeric & ~has_comma & ~has_point).any()
        if has_comma.any() and not (has_bare and has_comma.sum() > 2):
            cause = "could have a decimal comma or a thousands separator. Say which with --decimal"
            raise self.fault(column, has_comma[words.codes], cause)
        return "," if has_bare and has_point.sum() > 2 else "."

    def _plain_numbers(self, column: int) -> Floats | None:
        """The quick way, for a column of a numeric type, or one that a program wrote."""
        cells = self.table.columns[column]
        if pa.types.is_duration(cells.type):
            return np.asarray(cells) / np.timedelta64(1, "s")
        if _is_quantity(cells) or (_is_text(cells) and self._points_are_decimal):
            with suppress(pa.ArrowInvalid):
                return np.asarray(cells.cast(pa.float64(), safe=False))
        return None

    def _finite(self, column: int, values: Floats) -> Floats:
        if self._missing_numbers:
            values = np.where(np.isin(values, self._missing_numbers), np.nan, values)
        if (is_huge := np.abs(values) > 1e150).any():
            if {"inf", "infinity"} & set(map(str.lower, self.habits.missing)):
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
        separators = f"[{patterns.GAP}{',' if mark == '.' else '.'}]"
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

    def _order(self, column: int, words: _Words, cells: Any) -> str | None:
        needs, others = words.orders(), self._first_rows[0]
        order = (
            self.stated.dates
            or _commonest(needs)
            or self._agreed(others.are_dates, others.orders())
        )
        parts = cells.str.extract(f"^{IN_FIGURES}")
        order = order or ("dmy" if (parts[1] == ".").any() else self.habits.dates)
        if order and (is_contrary := needs["mdy" if order == "dmy" else "dmy"]).any():
            first = "day" if order == "dmy" else "month"
            raise self.fault(
                column,
                is_contrary[words.codes],
                f"cannot have the {first} first, as the other dates do",
            )
        if (
            not order
            and (is_unclear := abs(parts[0].astype(float) - parts[2].astype(float)) > 0).any()
        ):
            cause = "could have the day or the month first. Say which with --dates dmy or mdy"
            raise self.fault(column, is_unclear.to_numpy()[words.codes], cause)
        self.habits.dates = order
        return order

    def _spelt_dates(self, column: int, words: _Words) -> Array:
        cells = pd.Series(words.cells.to_pylist(), dtype=object).where(words.are_dates, "")
        is_day_first = self._order(column, words, cells) == "dmy"
        for pattern, plain in (
            (f"^{IN_FIGURES}", r"\3/\1/\4" if is_day_first else r"\1/\3/\4"),
            (f"^({patterns.TIME})$", r"2000-01-01 \1"),
            (f"^({patterns.MONTH}-[0-9]{{2}})$", r"01-\1"),
            (" ?(?!UTC|GMT)(?<![A-Z])[A-Z]{2,3}T$", ""),  # a zone's name, which may mean several
        ):
            cells = cells.str.replace(f"(?i){pattern}", plain, regex=True)
        dates = pd.to_datetime(cells, format="mixed", utc=True, errors="coerce").dt.tz_localize(
            None
        )
        is_late = (dates.dt.year > pd.Timestamp.now().year + _FUTURE_YEARS) & ~cells.str.contains(
            "[0-9]{4}"
        )
        values = dates.where(~is_late, dates - pd.DateOffset(years=100)).to_numpy("datetime64[s]")
        if (is_faulty := np.isnat(values) & ~words.is_missing).any():
            raise self._slip(column, is_faulty[words.codes], "a date")
        return values[words.codes]

    def cells(self, column: int) -> Array:
        """As they are spelt."""
        words = self._words(column)
        return np.array(words.cells.to_pylist(), object)[words.codes]

    def text(self, column: int) -> Array:
        words = self._words(column)
        cells = np.array(words.cells.to_pylist(), object)
        missing = {*MISSING, *map(str.casefold, self.habits.missing)}
        missing |= {repr(number) for number in self._missing_numbers}
        is_missing = np.array([cell.casefold() in missing for cell in cells])
        # Beside "EU" and "APAC", "NA" is a region.
        are_codes = all(
            re.fullmatch("(?!YES|TRUE|NO$|FALSE)[A-Z]{2,}", cell) for cell in cells[~is_missing]
        )
        is_missing &= ~((cells == "NA") & (are_codes and "NA" not in self.habits.missing))
        return np.where(is_missing, "", cells)[words.codes]

    def is_declared(self, column: int) -> bool:
        """Whether the file's format says that the column holds categories."""
        return pa.types.is_dictionary(self.table.columns[column].type)

    def inferred(self, column: int) -> Array:
        """Numbers or dates if nearly all cells are, and else text."""
        cells = self.table.columns[column]
        if _is_time(cells) or pa.types.is_time(cells.type):
            return self.dates(column)
        if (values := self._plain_numbers(column)) is not None:
            return self._finite(column, values)
        if _is_text(cells):
            words = self._words(column)
            if (unit := words.unit()) and unit not in [*self.habits.units, "%"]:
                self.habits.units.append(unit)
                words = self._words(column)
            if words.are_mostly(
                words.fits["."] | words.fits[","] | _matches(words.cells, "(?i)-?inf")
            ):
                return self._spelt_numbers(column, words)
            if words.are_mostly(words.are_dates):
                return self._spelt_dates(column, words)
        return self.text(column)
