"""Held-out rows and folds that respect classes, groups and order. They are always the same."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from widemargin.runtime.arrays import Array, Data, Indices

type Split = tuple[Indices, Indices]  # the rows to train on, and those to score

N_PARTS = 5


def copies_among(columns: Iterable[Data]) -> Indices | None:
    """Equal for equal rows, unless there are none, or so few values that it could be chance."""
    hashes, log_odds = np.uint64(0), 0.0
    for values in columns:
        if sparse.issparse(values):
            return None
        codes = pd.factorize(values, use_na_sentinel=False)[0]
        log_odds += np.log(np.square(np.bincount(codes) / len(codes)).sum())
        hashes = pd.util.hash_array(codes.astype(np.uint64) + hashes)
    copies, distinct = pd.factorize(hashes)
    return copies if len(distinct) < len(copies) < 0.05 * np.exp(min(-log_odds, 50)) else None


@dataclass(frozen=True)
class Splitter:
    classes: Indices  # zeros if there are none
    groups: Indices | None = None
    order: Array | None = None
    copies: Indices | None = None  # equal for rows that are copies of each other

    def take(self, rows: Indices) -> Splitter:
        others = (self.groups, self.order, self.copies)
        return Splitter(
            self.classes[rows], *(None if each is None else each[rows] for each in others)
        )

    def for_scoring(self) -> Splitter:
        """A row's copy is not a row that the model never saw."""
        return replace(self, groups=self.copies) if self.groups is None else self

    def parts(self, n_parts: int = N_PARTS) -> Indices:
        """Each row's part, from 0 up. With an order, later parts hold later rows."""
        groups = np.arange(len(self.classes)) if self.groups is None else self.groups
        _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
        if self.order is None:
            turns = np.random.default_rng(0).permutation(len(firsts))
            turns = turns[np.argsort(self.classes[firsts][turns], kind="stable")]
            return (np.argsort(turns) % n_parts)[groups]
        latest = self.order[firsts]
        np.maximum.at(latest, groups, self.order)
        ranks = np.searchsorted(np.sort(latest[groups]), latest[groups])
        return np.unique(ranks * n_parts // len(ranks), return_inverse=True)[1]

    def folds(self) -> list[Split]:
        """Those that leave the training rows something to tell apart. The last is the latest."""
        is_ordered = self.order is not None
        parts, splits = self.parts(N_PARTS + is_ordered), []
        for part in range(is_ordered, parts.max() + 1):
            train = np.flatnonzero(parts < part if is_ordered else parts != part)
            if len(train) > 1 and (np.ptp(self.classes[train]) or not np.ptp(self.classes)):
                splits.append((train, np.flatnonzero(parts == part)))
        return splits

    def held_out(self) -> Split | None:
        """A fifth of the rows, unless there are too few."""
        parts = self.for_scoring().parts()
        train, test = np.flatnonzero(parts < parts.max()), np.flatnonzero(parts == parts.max())
        if len(train) < 2 or len(test) < 2:
            return None
        return (train, test) if np.ptp(self.classes[train]) or not np.ptp(self.classes) else None
