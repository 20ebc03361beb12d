"""Held-out rows and folds that respect classes, groups and order. They are always the same."""

from dataclasses import dataclass

import numpy as np

from widemargin.runtime.arrays import Array, Indices

type Split = tuple[Indices, Indices]  # the rows to train on, and those to score

N_PARTS = 5


@dataclass(frozen=True)
class Splitter:
    classes: Indices  # zeros if there are none
    groups: Indices | None = None
    order: Array | None = None

    def take(self, rows: Indices) -> Splitter:
        groups, order = (None if each is None else each[rows] for each in (self.groups, self.order))
        return Splitter(self.classes[rows], groups, order)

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
        parts = self.parts()
        train, test = np.flatnonzero(parts < parts.max()), np.flatnonzero(parts == parts.max())
        if len(train) < 2 or len(test) < 2:
            return None
        return (train, test) if np.ptp(self.classes[train]) or not np.ptp(self.classes) else None
