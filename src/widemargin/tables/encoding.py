"""Which encoder each column gets, and all of them together."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from widemargin.runtime.arrays import Array, Data, Floats, Indices, dense, spaced
from widemargin.tables.encoders import (
    ENCODERS,
    WORD,
    Categories,
    Dates,
    Encoder,
    Frame,
    Indexed,
    Numbers,
    Sequences,
    Words,
)
from widemargin.tables.labels import tally
from widemargin.tables.patterns import is_numeric

_MOST_DENSE_FEATURES = 256
_FEW_LEVELS = 20
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uuid|guid)|id[\W_].*|index|row([\W_]?(no|num|number|names?))?|n[or]\.?|#"
    r"|unnamed: \d+|__index_level_\d+__|(passenger|customer|patient|user|sample|row)id)"
    r"|.*[a-z]I[dD]"
).fullmatch
_PERSONAL_NAME = re.compile(r"((full|first|last|sur|customer|patient)[\W_]?)?name", re.I).fullmatch


class Choice(NamedTuple):
    encoder: type[Encoder] | None  # None leaves the column out
    reason: str


type Plan = Mapping[str, Choice]

IDENTIFIER = Choice(None, "left out, as an identifier (--keep uses it)")
SEQUENCES = Choice(Sequences, "sequences, under a string kernel")
_CONSTANT = Choice(None, "left out, as it has one value")


def is_named_as_identifier(name: str) -> bool:
    return _IDENTIFIER(name) is not None


def _counts_rows(values: Floats) -> bool:
    """Whole numbers, each once, with few gaps between them. Years are not row numbers."""
    least, most = values.min(), values.max()
    is_close = most - least <= 2 * len(values) and not 1500 < least < most < 2200
    is_whole = len(values) >= _FEW_LEVELS and (values % 1 == 0).all()
    return bool(is_close and is_whole and len(np.unique(values)) == len(values))


def _for_numbers(values: Floats, may_leave_out: bool) -> Choice:
    known = values[~np.isnan(values)]
    if not len(known) or known.min() == known.max():
        return _CONSTANT
    if may_leave_out and _counts_rows(known):
        return IDENTIFIER
    return Choice(Numbers, "numbers, scaled" + "; gaps get the median" * (len(known) < len(values)))


def _for_text(name: str, values: Array, may_leave_out: bool) -> Choice:
    _, cells, counts = tally(values)
    known = [place for place, cell in enumerate(cells) if cell]
    if len(cells) < 2 or not known:
        return _CONSTANT
    share_alone = (counts[known] == 1).sum() / counts[known].sum()
    sample = [cells[place] for place in spaced(np.array(known), 200)]
    if all(re.fullmatch("[A-Z]{12,}|[acgtn]{12,}", cell) for cell in sample) and len(known) > 10:
        return SEQUENCES
    n_words = np.mean([len(re.findall(WORD, cell)) for cell in sample])
    is_spaced = np.mean([" " in cell or not cell.isascii() for cell in sample]) > 0.5
    is_varied = share_alone > 0.5 or len(known) > 200
    if may_leave_out and is_varied and _PERSONAL_NAME(name):
        return IDENTIFIER
    if is_varied and is_spaced and n_words >= (2 if share_alone > 0.5 else 4):
        return Choice(Words, "free text, as TF-IDF")
    if may_leave_out and share_alone > 0.5 and len(known) > _FEW_LEVELS / 2:
        return IDENTIFIER
    words = [cell for cell in sample if not is_numeric(cell)]
    cause = f", as {words[0][:40]!r} is not a number" if 0 < len(words) < len(sample) / 2 else ""
    return as_categories(name, values, cause)


def as_categories(name: str, values: Array, cause: str = "") -> Choice:
    n_levels = len(set(Categories.learn([name], {name: values}).levels) - {""})
    return Choice(
        Categories, f"{n_levels:,} categories, one-hot{cause}" if n_levels > 1 else "a flag"
    )


def choose(name: str, values: Data, may_leave_out: bool) -> Choice:
    """From a column's training rows."""
    if sparse.issparse(values):
        return Choice(Indexed, f"{len(np.unique(values.indices)):,} numbers, scaled")
    if values.dtype.kind == "M":
        n_dates = len(np.unique(values[~np.isnat(values)]))
        return Choice(Dates, "dates, as a time and its cycles") if n_dates > 1 else _CONSTANT
    if values.dtype.kind == "f":
        return _for_numbers(values, may_leave_out)
    choice = _for_text(name, values, may_leave_out)
    # A few codes, as of shops, say what the rows have in common. Many only tell them apart.
    if may_leave_out and choice.encoder and is_named_as_identifier(name):
        n_levels = len(tally(values)[1])
        return IDENTIFIER if n_levels > min(_FEW_LEVELS, len(values) / 2) else choice
    return choice


def take(frame: Frame, rows: Indices) -> Frame:
    return {name: values[rows] for name, values in frame.items()}


def _rank(encoder: Encoder) -> tuple[int, list[str]]:
    """By what was learnt, so that the order of a file's columns changes nothing."""
    return ENCODERS.index(type(encoder)), [part for _, part in encoder.features()[:20]]


@dataclass(frozen=True)
class Encoding:
    encoders: list[Encoder]

    @classmethod
    def learn(cls, plan: Plan, frame: Frame) -> Encoding:
        numeric = [name for name, choice in plan.items() if choice.encoder is Numbers]
        encoders: list[Encoder] = [Numbers.learn(numeric, frame)] if numeric else []
        for name, (encoder, _) in sorted(plan.items()):
            if encoder is not None and encoder is not Numbers:
                encoders.append(encoder.learn([name], frame))
        return cls(sorted(encoders, key=_rank))

    @property
    def columns(self) -> list[str]:
        return [name for encoder in self.encoders for name in encoder.columns]

    def features(self) -> list[tuple[str, str]]:
        return [feature for encoder in self.encoders for feature in encoder.features()]

    def encode(self, frame: Frame) -> Data:
        blocks = [encoder.encode(frame) for encoder in self.encoders]
        if len(blocks) == 1 and not sparse.issparse(blocks[0]):
            return blocks[0]
        if sum(block.shape[1] for block in blocks if sparse.issparse(block)) > _MOST_DENSE_FEATURES:
            return sparse.hstack([sparse.csr_array(block) for block in blocks], "csr")
        return np.hstack([dense(block) for block in blocks])
