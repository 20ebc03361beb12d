"""LIBSVM's format: on each line a label, and then `index:value` for each feature that is not zero.

An index names a feature, so no base is guessed, and no array is as long as the largest index.
"""

import math
import re
from dataclasses import dataclass, field

import numpy as np
from scipy import sparse

from widemargin.tables.table import NUMBER, Schema, Table, is_number

_LINE_START = re.compile(rf"^[ \t]*(?:{NUMBER}[ \t]+)?(?:qid|[0-9]+):{NUMBER}(?![^\s#])", re.M)
_PAIR = rf"[0-9]{{1,18}}:{NUMBER}"
_ARE_PAIRS = re.compile(rf"(?:{_PAIR}(?: |$))*+").fullmatch


def looks_like_libsvm(text: str) -> bool:
    return _LINE_START.search(text, 0, 2**20) is not None


@dataclass
class _Rows:
    labels: list[str] = field(default_factory=list)
    indices: list[int] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])

    def add(self, words: list[str], needs_label: bool) -> None:
        if ":" not in words[0]:
            self.labels.append(label := words.pop(0))
            if not is_number(label):
                raise ValueError(f"the label {label[:40]!r} is not a number")
        elif needs_label:
            raise ValueError("there is no label before the features")
        if words and words[0].startswith("qid:"):
            del words[0]
        if not _ARE_PAIRS(pairs := " ".join(words)):
            word = next(word for word in words if not _ARE_PAIRS(word))
            raise ValueError(f"{word[:40]!r} is not index:value, with an index below 10^18")
        numbers = pairs.replace(":", " ").split()
        indices, values = list(map(int, numbers[::2])), list(map(float, numbers[1::2]))
        if len(set(indices)) < len(indices):
            raise ValueError("a feature index is given twice")
        if math.isinf(max(map(abs, values), default=0)):
            raise ValueError("a value is too large for float64")
        self.indices += indices
        self.values += values
        self.starts.append(len(self.values))


def read_libsvm(text: str, schema: Schema | None) -> Table:
    """Without a schema, the features are those that the file uses.

    One more column holds the length of a row's other features. That is all that a distance sees
    of them, so they count as they do in LIBSVM.
    """
    rows = _Rows()
    for number, line in enumerate(text.split("\n"), 1):
        if words := line.partition("#")[0].split():
            try:
                rows.add(words, needs_label=schema is None)
            except ValueError as fault:
                raise ValueError(f"line {number}: {fault}") from None
    n_rows = len(rows.starts) - 1
    if not n_rows:
        raise ValueError("it has no rows")
    indices, values = np.array(rows.indices, np.int64), np.array(rows.values)
    schema = schema or Schema("libsvm", np.unique(indices))
    row_of = np.repeat(np.arange(n_rows), np.diff(rows.starts))
    known = np.isin(indices, schema.features)
    places = (row_of[known], np.searchsorted(schema.features, indices[known]))
    X = sparse.csr_array((values[known], places), shape=(n_rows, len(schema.features)))
    others = np.zeros(n_rows)
    np.hypot.at(others, row_of[~known], values[~known])
    X = sparse.hstack([X, sparse.csr_array(others[:, None])], format="csr")
    return Table(X, rows.labels if len(rows.labels) == n_rows else None, schema)
