"""From a path to tables. The content, not the name, says what kind of file it is."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import numpy as np
import pyarrow as pa
from xopen import xopen

from widemargin.tables import readers
from widemargin.tables.delimited import read_delimited
from widemargin.tables.libsvm import looks_like_libsvm, read_libsvm, stacked
from widemargin.tables.table import Request, Table

LONGEST_LINE = 2**26
_HEAD_BYTES = 2**25  # the encoding and the dialect are read off these
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # in this order, as the last can read nearly anything
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ARFF_START = re.compile(r"(?:\s*+%.*+)*+\s*+@relation\b", re.I).match
_FASTA_START = re.compile(r"\s*>.*\n\s*[A-Za-z*. -]+$", re.M).match


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Faults that are found in a file get its name."""
    try:
        yield
    except ValueError as fault:
        raise ValueError(f"{path}: {str(fault).removesuffix('.')}.".replace("?.", "?")) from None


class _Unpacked(io.RawIOBase):
    """Gives the errors of all codecs one form."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            content = self._stream.read(len(buffer))
        except Exception as fault:
            raise ValueError(f"it cannot be decompressed ({fault})") from None
        buffer[: len(content)] = content
        return len(content)


def _buffered(stream: IO[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Unpacked(stream), _HEAD_BYTES)


def _opened(path: Path, stack: ExitStack) -> io.BufferedReader:
    file = _buffered(stack.enter_context(path.open("rb")))
    return _buffered(stack.enter_context(xopen(file, "rb", threads=0)))


def _text(stream: io.BufferedReader) -> tuple[str, Iterator[str]]:
    """The beginning of the text, and all its lines."""
    head = stream.peek()
    head = head[: head.rfind(b"\n")] if len(head) == _HEAD_BYTES else head
    matches = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=9)
    found = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if found is None or "\0" in str(found):
        raise ValueError("it is not text, Excel or Parquet. Save it as CSV")
    text = io.TextIOWrapper(stream, "utf-8-sig" if found.encoding == "utf_8" else found.encoding)

    def lines() -> Iterator[str]:
        try:
            for number in count(1):
                if not (line := text.readline(LONGEST_LINE)):
                    return
                if len(line) == LONGEST_LINE:
                    raise ValueError(f"line {number} is past the limit of {len(line):,} characters")
                yield line
        except UnicodeDecodeError:
            raise ValueError(f"its encoding changes near line {number}. Save it as UTF-8") from None

    return str(found).replace("\r\n", "\n").replace("\r", "\n"), lines()


@contextmanager
def text_lines(path: Path) -> Iterator[Iterator[str]]:
    """For a file that must be text."""
    with ExitStack() as stack, blaming(path):
        if (stream := _opened(path, stack)).peek().startswith(_ZIP):
            raise ValueError("it is not text. A model from `widemargin train` is for `predict`")
        yield _text(stream)[1]


def _only_member(archive: zipfile.ZipFile) -> IO[bytes]:
    names = [name for name in archive.namelist() if not re.search(r"/$|(^|/)(\.|__MACOSX)", name)]
    if len(names) != 1:
        raise ValueError(f"it is a zip of {len(names)} files. Unpack it, and name one of them")
    return archive.open(names[0])


def _read(stream: io.BufferedReader, path: Path | None, request: Request) -> Iterator[Table]:
    """`path` is None if the stream came out of an archive."""
    start = stream.peek()[:4]
    if start not in (_ZIP, _OLD_EXCEL, b"PAR1"):
        head, lines = _text(stream)
        if _ARFF_START(head):
            return readers.read_arff(lines)
        if _FASTA_START(head):
            return readers.read_fasta(lines)
        if looks_like_libsvm(head):
            return read_libsvm(lines)
        return read_delimited(head, lines, request)
    with ExitStack() as stack:
        is_plain = path and path.is_file() and stack.enter_context(path.open("rb")).read(4) == start
    whole: Any = path if is_plain else io.BytesIO(stream.read())
    if start == b"PAR1":
        return readers.read_parquet(whole)
    if start == _ZIP:
        try:
            archive = zipfile.ZipFile(whole)
            if path and not {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                return _read(_buffered(_only_member(archive)), None, request)
        except (zipfile.BadZipFile, RuntimeError) as fault:
            raise ValueError(f"it cannot be unpacked ({fault})") from None
    return readers.read_workbook(whole.read_bytes() if is_plain else whole.getvalue(), request)


def read_chunks(path: Path, request: Request) -> Iterator[Table]:
    """At least one table, and none without rows. Read them within `blaming`."""
    is_empty = True
    with ExitStack() as stack:
        for table in _read(_opened(path, stack), path, request):
            is_empty = False
            yield table
    if is_empty:
        raise ValueError("it has no rows")


def read_table(path: Path, request: Request) -> Table:
    first, *_ = parts = list(read_chunks(path, request))
    pieces = zip(*(part.columns for part in parts), strict=True)
    return replace(
        first,
        columns=[each[0] if len(each) == 1 else pa.chunked_array(each) for each in pieces],
        lines=np.concatenate([part.lines for part in parts]),
        indexed=None if first.indexed is None else stacked([part.indexed for part in parts]),
    )
