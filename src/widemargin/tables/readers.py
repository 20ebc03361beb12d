"""Excel, Parquet, ARFF and FASTA. Each library is imported when its format is met."""

import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa

from widemargin.tables.layout import tables_of
from widemargin.tables.table import CHUNK_SIZE, Names, Request, Table, listed

_ARFF_ATTRIBUTE = re.compile(r"""(@attribute (?:'.*'|".*"|\S+))\s+(date\b.*|integer)$""", re.I)


def _cell_text(value: Any) -> str:
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def read_workbook(content: bytes, request: Request) -> Iterator[Table]:
    """The sheet that was asked for, or the first that has the wanted names, or else any cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        titles = book.sheet_names
        if request.sheet is not None:
            if (place := Names(titles).place(request.sheet)) is None:
                raise ValueError(f"it has no sheet {request.sheet!r}, only {listed(titles)}")
            titles = [titles[place]]
        chosen: tuple[str, list[Any]] = ("", [])
        for title in titles:
            rows = book.get_sheet_by_name(title, load_merged_cells=False).to_python(
                skip_empty_area=False
            )
            names = Names([_cell_text(cell) for row in rows[:40] for cell in row])
            is_wanted = bool(rows) and all(name in names for name in request.names)
            chosen = (title, rows) if is_wanted or not chosen[1] else chosen
            if is_wanted:
                break
    except CalamineError as fault:
        raise ValueError(f"it cannot be read as a workbook ({fault})") from None
    if len(titles) > 1:
        request.say(f"Read the sheet {chosen[0]!r}, of {len(titles)}; --sheet picks another.")
    numbered = ((line, list(map(_cell_text, row))) for line, row in enumerate(chosen[1], 1))
    return tables_of(numbered, request, "Excel")


def read_parquet(source: Any) -> Iterator[Table]:
    from pyarrow import parquet

    try:
        file, line = parquet.ParquetFile(source), 1
        header = [name.strip() for name in file.schema_arrow.names]
        for batch in file.iter_batches(1 + CHUNK_SIZE // (8 * len(header) + 64)):
            yield Table(batch.columns, header, line + np.arange(len(batch)), "Parquet")
            line += len(batch)
    except (pa.ArrowException, OSError) as fault:
        raise ValueError(f"it cannot be read as Parquet ({fault})") from None


def read_arff(lines: Iterator[str]) -> Iterator[Table]:
    import arff

    number = 0

    def tidied() -> Iterator[str]:
        """The library knows no dates, truncates integers, and takes no tab after a keyword."""
        nonlocal number
        for line in lines:
            number, line = number + 1, line.strip()
            if line.startswith("@"):
                line = re.sub(r"\s+", " ", line, count=1)
                if found := _ARFF_ATTRIBUTE.match(line):
                    line = f"{found[1]} {'string' if found[2][0] in 'dD' else 'real'}"
            yield line

    try:
        content = arff.load(tidied(), return_type=arff.DENSE_GEN)
        names, kinds = zip(*content["attributes"], strict=True)
        rows = ((number, row) for row in content["data"])
        while chunk := list(islice(rows, 1 + CHUNK_SIZE // (8 * len(names) + 64))):
            columns = []
            for kind, cells in zip(
                kinds, zip(*(row for _, row in chunk), strict=True), strict=True
            ):
                column = pa.array(cells, pa.float64() if kind in ("NUMERIC", "REAL") else pa.utf8())
                columns.append(column.dictionary_encode() if isinstance(kind, list) else column)
            yield Table(columns, list(names), np.array([line for line, _ in chunk]), "ARFF")
    except (arff.ArffException, pa.ArrowException, ValueError, IndexError, TypeError) as fault:
        cause = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(fault).__name__).lower()
        raise ValueError(f"line {number} is not valid ARFF ({cause})") from None


def read_fasta(lines: Iterator[str]) -> Iterator[Table]:
    """Each record's header is its label."""
    records: list[tuple[int, str, list[str]]] = []

    def table() -> Table:
        sequences = ["".join(pieces).rstrip("*") for _, _, pieces in records]
        for (line, _, _), sequence in zip(records, sequences, strict=True):
            if not re.fullmatch(r"[A-Za-z*.-]+", sequence):
                raise ValueError(f"the record on line {line} is not a sequence of letters")
        columns = [pa.array(sequences), pa.array([label for _, label, _ in records])]
        return Table(
            columns, ["sequence", "label"], np.array([each[0] for each in records]), "FASTA"
        )

    size = 0
    for number, line in enumerate(map(str.strip, lines), 1):
        if line.startswith(">"):
            if size > CHUNK_SIZE:
                yield table()
                records, size = [], 0
            records.append((number, line[1:].strip(), []))
        elif line and not line.startswith(";"):
            records[-1][2].extend(line.split())
        size += len(line)
    yield table()
