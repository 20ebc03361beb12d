"""From a path to a table. The content, not the name, says what kind of file it is."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import charset_normalizer
from xopen import xopen

from widemargin.tables.delimited import read_prediction_csv, read_training_csv
from widemargin.tables.libsvm import looks_like_libsvm, read_libsvm
from widemargin.tables.table import Schema, Table


@contextmanager
def _text_of(path: Path) -> Iterator[str]:
    """The file's text. Faults that are found in it get the file's name."""
    content = io.BytesIO(path.read_bytes())
    try:
        with xopen(content, "rb", threads=0) as file:
            unpacked = file.read()
    except Exception as fault:  # each codec has errors of its own
        raise ValueError(f"{path}: it cannot be decompressed ({fault}).") from None
    encodings = ["utf_8", "utf_16", "cp1252"]
    text = charset_normalizer.from_bytes(unpacked, cp_isolation=encodings, threshold=9).best()
    try:
        if text is None or "\0" in str(text):
            raise ValueError("it is not text. Save it as CSV, or in LIBSVM's format")
        yield io.StringIO(str(text), newline=None).read()
    except ValueError as fault:
        raise ValueError(f"{path}: {fault}.") from None


def read_for_training(path: Path, target: str | None) -> Table:
    with _text_of(path) as text:
        if not looks_like_libsvm(text):
            return read_training_csv(text, target)
        if target not in (None, "1"):
            raise ValueError("in a LIBSVM file the target is each line's label: leave --target out")
        return read_libsvm(text, None)


def read_for_prediction(path: Path, schema: Schema) -> Table:
    with _text_of(path) as text:
        if schema.format == "libsvm":
            return read_libsvm(text, schema)
        if looks_like_libsvm(text):
            raise ValueError("it is a LIBSVM file, but the model was trained on CSV")
        return read_prediction_csv(text, schema)
