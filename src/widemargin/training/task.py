"""What a fit is given: a training set, which many fits may share, and its own weights for the rows.

A fold is the whole set with weight 0 on its held-out rows. So folds share the prepared data and the
kernel's values, and whatever is read off the weighted rows depends on the fold's own rows alone.
"""

import threading
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from widemargin.gram import Gram, Sharing, gram_for
from widemargin.gram.held import HeldGram
from widemargin.kernels import Kernel
from widemargin.kernels.external import ExternalKernel
from widemargin.kernels.points import Source
from widemargin.runtime.arrays import Array, Floats, Indices
from widemargin.runtime.device import CPU
from widemargin.runtime.memory import cache_bytes
from widemargin.runtime.run import Run
from widemargin.solvers import Limits
from widemargin.training.examples import DistinctRows, Examples
from widemargin.training.fingerprints import fingerprints

_MOST_HELD_BYTES = 2**28
_TINY_POINTS, _TINY_ROOM = 500, 2**24


@dataclass(frozen=True)
class GramUse:
    cache_size: float | str
    in_pairs: bool = False
    device: str = CPU
    balanced: bool = True  # whether the coefficients will sum to zero


class Grams:
    """One kernel's Gram matrix, and the blocks that it holds for problems that come back."""

    def __init__(self, whole: Gram, room: int) -> None:
        self.whole, self.room = whole, room
        self._held: dict[Hashable, HeldGram] = {}
        self._matrix: Floats | None = None
        self._lock = threading.Lock()

    def held(self, key: Hashable, members: Indices) -> HeldGram:
        with self._lock:
            if key not in self._held:
                self._held[key] = HeldGram(self.whole, members, self.whole.own_block(members))
            return self._held[key]

    def matrix(self) -> Floats:
        """All values, in float64."""
        with self._lock:
            if self._matrix is None:
                self._matrix = self.whole.own_block(np.arange(len(self.whole.size)), np.float64)
            return self._matrix


class TrainingSet:
    def __init__(self, examples: Examples, classes: Array | None = None) -> None:
        self.examples, self.classes = examples, classes
        self.is_searched = False  # whether it will meet many kernels
        self.folds: Indices | None = None  # each row's, if calibration may not deal them out
        self._lock = threading.RLock()
        self._distinct: dict[bool, DistinctRows] = {}
        self._grams: dict[Hashable, Grams] = {}
        self._memo: dict[Hashable, Any] = {}

    def distinct(self, kernel: Kernel | None, run: Run) -> DistinctRows:
        is_external = isinstance(kernel, ExternalKernel)
        with self._lock:
            if is_external not in self._distinct:
                X, y = self.examples.X, self.examples.y
                # Only an external kernel itself could say which rows are equal.
                hashes = np.arange(len(y)) if is_external else fingerprints(X, y.astype(float), run)
                n_classes = 0 if self.classes is None else len(self.classes)
                self._distinct[is_external] = DistinctRows.of(self.examples, hashes, n_classes)
            return self._distinct[is_external]

    def grams(self, kernel: Kernel, use: GramUse, run: Run) -> Grams:
        """For a resolved kernel. A search keeps about one for each thread, within one budget."""
        key = (kernel.identity(), use)
        with self._lock:
            if key not in self._grams:
                distinct, n_kept = self.distinct(kernel, run), run.count + 1
                if len(self._grams) == n_kept:
                    del self._grams[next(iter(self._grams))]
                # Asking the system for its memory would take a tenth of a tiny fit's time.
                is_tiny = len(distinct.rows) <= _TINY_POINTS and use.cache_size == "auto"
                room = _TINY_ROOM * n_kept if is_tiny else cache_bytes(use.cache_size, run.count)
                run = run.branch()
                source = Source(
                    self.examples.X, distinct.rows, run, True, use.balanced, self._memo, use.device
                )
                segments = distinct.edges if use.in_pairs else distinct.edges[[0, -1]]
                search = Sharing(self._memo, n_kept) if self.is_searched else None
                held_room = room // 3 * self.is_searched
                gram = gram_for(kernel.bind(source), run, segments, room - held_room, search)
                self._grams[key] = Grams(gram, min(held_room // n_kept, _MOST_HELD_BYTES))
            return self._grams[key]


@dataclass(frozen=True)
class Task:
    data: TrainingSet
    weights: Floats  # 0 wherever the set's own weights are
    run: Run
    limits: Limits
    start: Any = None  # the `warm` of an earlier fit, which may have been on other data
    shares_blocks: bool = False  # whether many tasks on these points will follow

    @property
    def examples(self) -> Examples:
        return Examples(self.data.examples.X, self.data.examples.y, self.weights)
