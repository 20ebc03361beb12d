"""What a reader is asked for, and what it returns, whatever the file's format."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from widemargin.runtime.arrays import Indices

CHUNK_SIZE = 2**22  # characters of a file that make one table
MOST_COLUMNS = 200_000


@dataclass(frozen=True)
class Request:
    """What is known of a file before it is read."""

    names: Sequence[str] = ()  # a row that has these is the header
    has_header: bool | None = None
    sheet: str | None = None
    may_count: bool = True  # whether 1, 2, 3, ... could be the header
    lone_text: str | None = None  # if one column of text will do: the training file's delimiter
    say: Callable[[str], None] = field(default=lambda _: None)  # is told what was assumed


def _loosely(name: str) -> str:
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


class Names:
    """Finds columns by name. An exact match wins over one in other letter case or spacing."""

    def __init__(self, names: Sequence[str]) -> None:
        self._places: dict[tuple[bool, str], list[int]] = {}
        for place, name in enumerate(names):
            for key in ((True, name), (False, _loosely(name))):
                self._places.setdefault(key, []).append(place)

    def __contains__(self, name: str) -> bool:
        return (False, _loosely(name)) in self._places

    def place(self, name: str) -> int | None:
        places = self._places.get((True, name)) or self._places.get((False, _loosely(name)), [])
        if len(places) > 1:
            raise ValueError(f"{len(places)} columns are named {name!r}. Rename all but one")
        return places[0] if places else None


def listed(names: Sequence[Any], most: int = 8) -> str:
    """For a message."""
    shown = ", ".join(repr(name[:40] if isinstance(name, str) else name) for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


@dataclass(frozen=True)
class Table:
    """Some rows of a file. Its columns are text, unless the format has types."""

    columns: list[Any]  # Arrow arrays
    header: list[str] | None
    lines: Indices  # where each row stands
    format: str
    delimiter: str = ""
    indexed: Any = None  # a LIBSVM file's features, in a CSR matrix whose columns are the indices

    @classmethod
    def of_frame(cls, frame: Any) -> Table:
        """From a pandas data frame."""
        columns = []
        for _, series in frame.items():
            try:
                columns.append(pa.array(series))
            except pa.ArrowException:  # of mixed types
                columns.append(pa.array(series.map(str, na_action="ignore"), from_pandas=True))
        is_numbered = list(frame.columns) == list(range(len(columns)))
        header = None if is_numbered else [str(name).strip() for name in frame.columns]
        return cls(columns, header, np.arange(1, len(frame) + 1), "frame")

    @cached_property
    def names(self) -> list[str]:
        header = self.header or [""] * len(self.columns)
        return [name or f"column {place}" for place, name in enumerate(header, 1)]

    def take(self, rows: Indices) -> Table:
        index = pa.array(rows)
        return replace(
            self,
            columns=[column.take(index) for column in self.columns],
            lines=self.lines[rows],
            indexed=None if self.indexed is None else self.indexed[rows],
        )

    def where(self, row: int) -> str:
        is_text = self.format not in ("Excel", "Parquet", "frame")
        return f"{'line' if is_text else 'row'} {self.lines[row]}"

    def title(self, column: int) -> str:
        is_named = self.header and self.header[column]
        return f"column {self.names[column]!r}" if is_named else self.names[column]

    def column(self, name: str, option: str) -> int:
        """The column that an option gives by its name, or by its number from 1."""
        place = Names(self.names).place(name)
        if place is None and name.isdecimal() and 1 <= int(name) <= len(self.columns):
            return int(name) - 1
        if place is None:
            known = f"the names are {listed(self.names, 20)}" if self.header else "it has no header"
            raise ValueError(
                f"{option} {name!r} is neither a column's name nor a number from 1 to "
                f"{len(self.columns)}: {known}"
            )
        return place
