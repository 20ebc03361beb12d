"""LIBSVM's format: on each line a label, and then `index:value` for each feature that is not zero.

An index names a feature, so no base is guessed, and no array is as long as the largest index.
scikit-learn's reader does guess, and refuses indices that are large or out of order.
"""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.tables.table import CHUNK_SIZE, Table

NUMBER = r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_PAIR = rf"[0-9]{{1,18}}:{NUMBER}"
_LINE = re.compile(
    rf"[ \t]*(?:({NUMBER})[ \t]+)?(?:qid|[0-9]+):{NUMBER}(?:[ \t]+[0-9#]|\s*$)"
).match


def looks_like_libsvm(head: str) -> bool:
    """Most lines have pairs, or are a lone label."""
    lines = [line for line in head[: 2**20].split("\n")[:1000] if line.partition("#")[0].strip()]
    n_pairs = sum(_LINE(line) is not None for line in lines)
    n_lone = sum(len(line) < 30 and bool(re.fullmatch(NUMBER, line.strip())) for line in lines)
    return n_pairs > 0 and 2 * (n_pairs + n_lone) >= len(lines)


def _flags(words: Any, pattern: str) -> Array:
    return pc.match_substring_regex(words, f"^(?:{pattern})$").to_numpy(zero_copy_only=False)


def parse_lines(lines: list[str], numbers: Indices, n_leading: int) -> tuple[Floats, Any]:
    """The numbers that lead each line, which are NaN if left out, and the features as CSR.

    The lines are stripped, and `numbers` says where they stand.
    """
    split = pc.utf8_split_whitespace(pa.array(lines, pa.large_string()))
    words, rows = split.flatten(), split.value_parent_indices().to_numpy()
    places = np.arange(len(rows)) - split.offsets.to_numpy()[rows]

    def refuse(is_faulty: Array, cause: str, among: Any = slice(None)) -> None:
        if is_faulty.any():
            at = int(np.arange(len(rows))[among][is_faulty.argmax()])
            raise ValueError(f"line {numbers[rows[at]]}: {words[at].as_py()[:40]!r} {cause}")

    is_pair = _flags(words, _PAIR)
    others = np.flatnonzero(~is_pair)
    others = others[~_flags(words.take(others), "qid:[0-9]+")]
    has_colon = _flags(words.take(others), ".*:.*")
    cause = "is not index:value, with an index below 10^18"
    refuse(has_colon | (places[others] >= n_leading), cause, others)
    refuse(~_flags(words.take(others), NUMBER), "is not a number", others)
    leading = np.full((len(lines), n_leading), np.nan)
    leading[rows[others], places[others]] = values = words.take(others).cast("float64").to_numpy()
    refuse(np.isinf(values), "is too large for float64", others)

    halves = pc.split_pattern(words.filter(is_pair), ":")
    indices = pc.list_element(halves, 0).cast("int64").to_numpy(writable=True, zero_copy_only=False)
    values = (
        pc.list_element(halves, 1).cast("float64").to_numpy(writable=True, zero_copy_only=False)
    )
    refuse(np.isinf(values), "is too large for float64", is_pair)
    pairs = np.flatnonzero(is_pair)
    is_same_row = np.diff(rows[pairs]) == 0
    if (is_same_row & (np.diff(indices) <= 0)).any():
        order = np.lexsort((indices, rows[pairs]))
        indices, values, pairs = indices[order], values[order], pairs[order]
        refuse(is_same_row & (np.diff(indices) == 0), "repeats an index", pairs[1:])
    starts = np.searchsorted(rows[pairs], np.arange(len(lines) + 1))
    shape = (len(lines), int(indices.max(initial=0)) + 1)
    return leading, sparse.csr_array((values, indices, starts), shape)


def stacked(parts: list[Any]) -> Any:
    """CSR matrices of any widths, one below the other."""
    for part in parts:
        part.resize(part.shape[0], max(each.shape[1] for each in parts))
    return sparse.vstack(parts, "csr")


def batches(lines: Iterator[str], first: int = 1) -> Iterator[tuple[list[str], Indices]]:
    """Runs of lines without their comments and blanks, and where they stand."""
    kept, numbers, size = [], [], 0
    for number, line in enumerate(lines, first):
        if line := line.partition("#")[0].strip():
            kept.append(line)
            numbers.append(number)
            if (size := size + len(line)) > CHUNK_SIZE:
                yield kept, np.array(numbers)
                kept, numbers, size = [], [], 0
    if kept:
        yield kept, np.array(numbers)


def read_libsvm(lines: Iterator[str]) -> Iterator[Table]:
    for batch, numbers in batches(lines):
        labels, X = parse_lines(batch, numbers, 1)
        yield Table([pa.array(labels[:, 0])], ["label"], numbers, "LIBSVM", indexed=X)
