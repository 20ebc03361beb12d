"""Columns as features. An encoder holds what it learnt from training rows, and nothing else."""

from abc import ABC, abstractmethod
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import normalize

from widemargin.kernels.gamma import Spread
from widemargin.kernels.storage import less_centre, onto_features
from widemargin.runtime.arrays import Array, Data, Floats, Indices, dense
from widemargin.tables.labels import case_matters, key_of, tally

type Frame = dict[str, Data]  # parsed columns, by their names in the training file

_MOST_LEVELS, _MOST_WORDS = 1000, 100_000
_DAY = 86400.0
_PERIODS = {"time of year": 365.2425 * _DAY, "day of week": 7 * _DAY, "time of day": _DAY}
# Chinese and Japanese have no spaces, so each of their signs is a word.
WORD = r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]{2,}"


@dataclass(frozen=True)
class Scaling:
    offsets: Floats
    scales: Floats

    @classmethod
    def learn(cls, X: Data) -> Scaling:
        """Standardise, but divide flags, and all of a mostly empty matrix, by their range.

        Their deviations are tiny, and dividing by those would let rare values swamp all distances.
        """
        n_rows = X.shape[0]
        means, variances = Spread.of(X).columns
        least, most = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
        is_flag = variances >= (1 - 1e-9) * (means - least) * (most - means)
        n_filled = (X != 0).sum(axis=0)
        is_thin = (n_filled < n_rows / 2) & (n_filled.mean() < n_rows / 5)
        scales = np.where(is_flag | is_thin, most - least, np.sqrt(variances))
        offsets = np.where(is_thin | (is_flag & (least == 0)), 0.0, means)
        return cls(offsets, np.where(scales > 0, scales, 1.0))

    def apply(self, X: Data) -> Data:
        if not sparse.issparse(X):
            return (X - self.offsets) / self.scales
        X = less_centre(X, self.offsets)
        return sparse.csr_array((X.data / self.scales[X.indices], X.indices, X.indptr), X.shape)


@dataclass(frozen=True)
class Encoder(ABC):
    columns: list[str]
    reads: ClassVar[str]  # the `Parser` method that gives its values
    needs: ClassVar[str]  # what it does, for messages

    @classmethod
    @abstractmethod
    def learn(cls, columns: list[str], frame: Frame) -> Self: ...

    @abstractmethod
    def encode(self, frame: Frame) -> Data: ...

    @abstractmethod
    def features(self) -> list[tuple[str, str]]:
        """Each feature's column, and what sets it apart from the column's others."""


def _fills(X: Floats) -> Floats:
    """The columns' medians. On a wide matrix, this is much faster than `np.nanmedian`."""
    ordered, n_known = np.sort(X, axis=0), (~np.isnan(X)).sum(axis=0)
    middle = ordered[[np.maximum(n_known - 1, 0) // 2, n_known // 2], np.arange(X.shape[1])]
    return np.nan_to_num(middle.mean(axis=0))


@dataclass(frozen=True)
class Numbers(Encoder):
    fills: Floats
    scaling: Scaling
    reads, needs = "numbers", "scaling"

    @classmethod
    def learn(cls, columns: list[str], frame: Frame) -> Self:
        X = np.column_stack([frame[name] for name in columns])
        fills = _fills(X)
        X = np.where(np.isnan(X), fills, X)
        scaling = Scaling.learn(X)
        # The features' order follows from their values, so the columns' order changes nothing.
        order = np.lexsort((X[0], fills, scaling.scales, scaling.offsets))
        scaling = Scaling(scaling.offsets[order], scaling.scales[order])
        return cls([columns[place] for place in order], fills[order], scaling)

    def encode(self, frame: Frame) -> Data:
        X = np.column_stack([frame[name] for name in self.columns])
        return self.scaling.apply(np.where(np.isnan(X), self.fills, X))

    def features(self) -> list[tuple[str, str]]:
        return [(name, "") for name in self.columns]


@dataclass(frozen=True)
class Dates(Encoder):
    """The time itself, and a point on a circle for each period that the dates go round."""

    periods: list[str]
    fill: float
    scaling: Scaling
    reads, needs = "dates", "date encoding"
    has_trend: ClassVar[bool] = True

    @staticmethod
    def _seconds(dates: Array) -> Floats:
        return np.where(np.isnat(dates), np.nan, dates.astype(np.int64))[:, None]

    @classmethod
    def learn(cls, columns: list[str], frame: Frame) -> Self:
        seconds = cls._seconds(frame[columns[0]])
        fill, known = float(_fills(seconds)[0]), seconds[~np.isnan(seconds)]
        periods = [
            name
            for name, period in _PERIODS.items()
            if len(known) and np.ptp(known) > period / 2 and np.ptp(known % period) > period / 12
        ]
        return cls(columns, periods, fill, Scaling.learn(np.nan_to_num(seconds, nan=fill)))

    def encode(self, frame: Frame) -> Data:
        seconds = self._seconds(frame[self.columns[0]])
        angles = 2 * np.pi * seconds / [_PERIODS[name] for name in self.periods]
        circles = np.stack([np.cos(angles), np.sin(angles)], 2).reshape(len(seconds), -1)
        trend = self.scaling.apply(np.nan_to_num(seconds, nan=self.fill)) * self.has_trend
        return np.hstack([trend, np.nan_to_num(circles) / 2])

    def features(self) -> list[tuple[str, str]]:
        parts = [f"{name}, {wave}" for name in self.periods for wave in ("cos", "sin")]
        return [(self.columns[0], part) for part in ["", *parts]]


@dataclass(frozen=True)
class Calendar(Dates):
    """For the dates that order the rows: a kernel cannot follow a trend past its last row."""

    has_trend = False


@dataclass(frozen=True)
class Categories(Encoder):
    """A flag for each of the commonest levels. Other levels, and unseen ones, raise none."""

    levels: list[str]  # their keys, with "" for a missing value
    keeps_case: bool
    reads, needs = "text", "category encoding"

    @classmethod
    def learn(cls, columns: list[str], frame: Frame) -> Self:
        _, cells, counts = tally(frame[columns[0]])
        keeps_case, totals = case_matters(cells), Counter[str]()
        for cell, count in zip(cells, counts.tolist(), strict=True):
            totals[key_of(cell, keeps_case)] += count
        levels = sorted(totals, key=lambda level: (-totals[level], level))[:_MOST_LEVELS]
        return cls(columns, levels, keeps_case)

    def places(self, cells: Array) -> Indices:
        """-1 for a level that has no flag."""
        codes, distinct, _ = tally(cells)
        known = {level: place for place, level in enumerate(self.levels)}
        known.setdefault(
            key_of("NA", self.keeps_case), known.get("", -1)
        )  # alone, it looks like a code
        return np.array([known.get(key_of(c, self.keeps_case), -1) for c in distinct])[codes]

    def encode(self, frame: Frame) -> Data:
        places = self.places(frame[self.columns[0]])
        rows = np.flatnonzero(places >= 0)
        shape = (len(places), len(self.levels))
        return sparse.csr_array((np.ones(len(rows)), (rows, places[rows])), shape)

    def features(self) -> list[tuple[str, str]]:
        return [(self.columns[0], level or "missing") for level in self.levels]


@dataclass(frozen=True)
class Words(Encoder):
    """TF-IDF: 1 + the logarithm of a word's count, times its rarity, in rows of length 1."""

    vocabulary: list[str]
    rarities: Floats
    reads, needs = "text", "text encoding"

    @staticmethod
    def _counter(**options: Any) -> Any:
        return CountVectorizer(token_pattern=WORD, strip_accents="unicode", **options)

    @classmethod
    def learn(cls, columns: list[str], frame: Frame) -> Self:
        texts, counter = frame[columns[0]], cls._counter(binary=True, max_features=_MOST_WORDS)
        n_rows = np.asarray(counter.fit_transform(texts).sum(axis=0)).ravel()
        kept = np.flatnonzero(n_rows >= min(2, n_rows.max()))
        rarities = 1 + np.log((1 + len(texts)) / (1 + n_rows[kept]))
        return cls(columns, counter.get_feature_names_out()[kept].tolist(), rarities)

    @cached_property
    def _known_counter(self) -> Any:
        return self._counter(vocabulary=self.vocabulary, dtype=np.float64)

    def encode(self, frame: Frame) -> Data:
        X = sparse.csr_array(self._known_counter.transform(frame[self.columns[0]]))
        X.data = (1 + np.log(X.data)) * self.rarities[X.indices]
        return normalize(X, copy=False)

    def features(self) -> list[tuple[str, str]]:
        return [(self.columns[0], word) for word in self.vocabulary]


@dataclass(frozen=True)
class Indexed(Encoder):
    """A LIBSVM file's features, and last the length of a row's part that training never saw."""

    indices: Indices
    scaling: Scaling
    reads, needs = "indexed", "scaling"

    @classmethod
    def learn(cls, columns: list[str], frame: Frame) -> Self:
        indices = np.unique(frame[columns[0]].indices).astype(np.intp)
        return cls(columns, indices, Scaling.learn(onto_features(frame[columns[0]], indices)))

    def encode(self, frame: Frame) -> Data:
        return self.scaling.apply(onto_features(frame[self.columns[0]], self.indices))

    def features(self) -> list[tuple[str, str]]:
        return [(f"feature {index}", "") for index in self.indices] + [("other features", "")]

    @property
    def first_index(self) -> int:
        """The index that a matrix's first column stands for."""
        return int(0 not in self.indices[:1])


@dataclass(frozen=True)
class Sequences(Encoder):
    """Strings, for a string kernel."""

    keeps_case: bool = False
    reads, needs = "text", "a string kernel"

    @classmethod
    def learn(cls, columns: list[str], frame: Frame) -> Self:
        return cls(columns)

    def encode(self, frame: Frame) -> Data:
        strings = frame[self.columns[0]]
        return strings if self.keeps_case else np.array(list(map(str.upper, strings)), object)

    def features(self) -> list[tuple[str, str]]:
        return [(self.columns[0], "")]


ENCODERS = (Numbers, Dates, Calendar, Categories, Words, Indexed, Sequences)
