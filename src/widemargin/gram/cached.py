"""A Gram matrix that keeps the rows of costly kernels.

A row is kept one segment at a time, so a class pair pays only for its own classes, and what it
computed serves every other pair. Nothing is evicted: the solver asks first for the likeliest
support vectors, and once the cache is full, further rows are recomputed for active points alone.
Sums run over the sources in order, so a result has the same bits whatever the cache holds.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from widemargin.gram.recomputed import Gram
from widemargin.kernels.points import Points, new_block
from widemargin.runtime.arrays import Array, Floats, Indices, Precision, spans
from widemargin.runtime.compiler import compiled
from widemargin.runtime.threads import Workers

_MISSING = -1
_ENTRY_BYTES = 128  # of the dictionary that says where a row is
_SCRATCH_VALUES = 2**18


@compiled
def _transpose_into(block: Array, arena: Array, offsets: Indices, first: int) -> None:
    for start in range(0, len(block), 64):  # so that the lines being read stay in cache
        for source, offset in enumerate(offsets):
            for target in range(start, min(start + 64, len(block))):
                arena[np.uintp(offset + first + target)] = block[np.uintp(target), source]


@compiled
def _gather_rows(
    arena: Array, offsets: Indices, places: Indices, block: Array, columns: Indices
) -> None:
    for source, offset in enumerate(offsets):
        if offset != _MISSING:
            row, line = arena[offset:], block[source]
            for target in range(len(places)):
                line[np.uintp(columns[target])] = row[np.uintp(places[target])]


@compiled
def _add_rows(
    arena: Array, offsets: Indices, weights: Floats, places: Indices, sums: Floats
) -> None:
    """Where the places lie close, it is faster to sum the whole stretch and then pick from it."""
    first, length = places[0], places[-1] + 1 - places[0]
    is_close = length < 6 * len(places)
    totals = np.zeros(length if is_close else len(places))
    for source, offset in enumerate(offsets):
        row, weight = arena[offset + first :], weights[source]
        if is_close:
            for place in range(length):
                totals[place] += weight * row[place]
        else:
            for target in range(len(places)):
                totals[target] += weight * row[np.uintp(places[target] - first)]
    for target in range(len(places)):
        sums[target] += totals[places[target] - first if is_close else target]


class CachedGram(Gram):
    def __init__(
        self, points: Points, workers: Workers, segments: Indices, cache_bytes: int
    ) -> None:
        super().__init__(points, workers)
        self._edges = segments
        self._precision = self.precision_for(len(self.size))
        item_bytes = np.dtype(self._precision).itemsize
        self._entry_values = _ENTRY_BYTES // item_bytes
        everything = len(self.size) * (len(self.size) + len(segments) * self._entry_values)
        # The system hands out the pages as they are first written, so the cache grows as it fills.
        self._arena = np.empty(min(cache_bytes // item_bytes, everything), self._precision)
        self._room, self._used = len(self._arena), 0
        self._offsets: defaultdict[int, dict[int, int]] = defaultdict(dict)
        self._lock = threading.Lock()

    def _by_segment(self, targets: Indices) -> Iterator[tuple[int, slice, Indices]]:
        """Each segment that holds targets, which targets those are, and their places in it."""
        cuts = np.searchsorted(targets, self._edges)
        for segment in np.flatnonzero(cuts[1:] > cuts[:-1]).tolist():
            part = slice(cuts[segment], cuts[segment + 1])
            yield segment, part, targets[part] - self._edges[segment]

    def _look_up(self, segment: int, sources: Indices) -> Indices:
        known = self._offsets[segment]
        return np.array([known.get(source, _MISSING) for source in sources.tolist()], np.intp)

    def _keep(self, segment: int, sources: Indices) -> None:
        """Compute and store as many of the sources' rows as there is room for."""
        targets = np.arange(*self._edges[segment : segment + 2])
        with self._lock:
            sources = sources[: self._room // (len(targets) + self._entry_values)]
            offsets = self._used + len(targets) * np.arange(len(sources))
            self._used += len(sources) * len(targets)
            self._room -= len(sources) * (len(targets) + self._entry_values)
        if not len(sources):
            return
        columns = self.points.columns(sources, self._precision)

        def store(tile: slice) -> None:
            runs = spans(tile.stop - tile.start, max(1024, _SCRATCH_VALUES // len(sources)))
            scratch = new_block(runs[0].stop, len(sources), self._precision)
            for run in runs:
                block = scratch[: run.stop - run.start]
                self.points.fill(targets[tile][run], columns, block)
                _transpose_into(block, self._arena, offsets, tile.start + run.start)

        self.workers.spread(store, len(targets), self._row_ns(columns), multiple=16)
        self._offsets[segment].update(zip(sources.tolist(), offsets.tolist(), strict=True))

    def _rows(self, sources: Indices, targets: Indices) -> Array:
        """A row for each source, from the cache where it is there."""
        block = new_block(len(sources), len(targets), self._precision)
        block[:, len(targets) :] = 0
        missing = np.zeros(len(sources), bool)
        order = np.argsort(targets)
        for segment, part, places in self._by_segment(targets[order]):
            offsets = self._look_up(segment, sources)
            _gather_rows(self._arena, offsets, places, block, order[part])
            missing |= offsets == _MISSING
        if missing.any():
            computed = self._computed(targets, sources[missing], self._precision)
            _transpose_into(computed, block.ravel(), np.flatnonzero(missing) * block.shape[1], 0)
        return block

    def block(self, index: Indices, precision: Precision) -> Array:
        if precision is not self._precision:
            return super().block(index, precision)
        return self._rows(index, index)

    def _add_columns(
        self,
        targets: Indices,
        sources: Indices,
        weights: Floats,
        precision: Precision,
        sums: Floats,
    ) -> None:
        if precision is not self._precision:
            super()._add_columns(targets, sources, weights, precision, sums)
            return
        for segment, part, places in self._by_segment(targets):
            self._keep(segment, sources[self._look_up(segment, sources) == _MISSING])
            offsets = self._look_up(segment, sources)
            if offsets.min() == _MISSING:
                self._add_recomputed(targets[part], sources, weights, sums[part])
            else:
                self._add_kept(offsets, weights, places, sums[part])

    def _add_kept(self, offsets: Indices, weights: Floats, places: Indices, sums: Floats) -> None:
        self.workers.spread(
            lambda tile: _add_rows(self._arena, offsets, weights, places[tile], sums[tile]),
            len(places),
            0.3 * len(offsets),
        )

    def _add_recomputed(
        self, targets: Indices, sources: Indices, weights: Floats, sums: Floats
    ) -> None:
        for run in spans(len(targets), 8 * _SCRATCH_VALUES // len(sources)):
            block = self._rows(sources, targets[run])
            offsets = np.arange(len(sources)) * block.shape[1]
            _add_rows(block.ravel(), offsets, weights, np.arange(run.stop - run.start), sums[run])
