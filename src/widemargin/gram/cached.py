"""A Gram matrix that keeps the rows of costly kernels.

A row is kept one segment at a time, so a class pair pays only for its own classes, and what it
computed serves every other pair. Nothing is evicted: the solver asks first for the likeliest
support vectors, and once the cache is full, further rows are recomputed for active points alone.
Sums run over the sources in order, so a result has the same bits whatever the cache holds.
"""

import threading
from collections.abc import Iterator

import numpy as np

from widemargin.gram.recomputed import Gram
from widemargin.gram.rows import MISSING, add_rows, gather_rows, transpose_into
from widemargin.kernels.points import Columns, Points
from widemargin.runtime.arrays import Array, Floats, Indices, Precision, spans
from widemargin.runtime.lanes import aligned, padded
from widemargin.runtime.scratch import Scratch
from widemargin.runtime.threads import Workers

_ENTRY_VALUES = 4  # the room that it takes to say where a row is
_RUN_POINTS = 1024
_READING_ROWS = 8  # reading the columns from memory takes as long as so many rows
_TILE_VALUES = 2**17
_SPARE_VALUES = 2**22


def _joined(edges: Indices, shortest: int) -> Indices:
    """Fewer edges, so that no segment but the last is shorter than `shortest`."""
    kept = [0]
    for edge in edges[:-1].tolist():
        if edge - kept[-1] >= shortest:
            kept.append(edge)
    return np.unique([*kept, edges[-1]])


class CachedGram(Gram):
    def __init__(
        self, points: Points, workers: Workers, segments: Indices, cache_bytes: int
    ) -> None:
        super().__init__(points, workers)
        self._edges = _joined(segments, 10 * points.column_cost)
        self._precision = self.precision_for(len(self.size))
        item_bytes = np.dtype(self._precision).itemsize
        lengths = np.diff(self._edges)
        everything = len(self.size) * int((padded(lengths) + _ENTRY_VALUES).sum())
        # Against columns that are laid out once, a row is written where it belongs.
        column_bytes = len(self.size) * points.point_bytes * item_bytes // 8
        self._keeps_columns = points.can_keep_columns and 4 * column_bytes < cache_bytes
        self._columns: dict[tuple[int, int], Columns] = {}
        cache_bytes -= column_bytes * self._keeps_columns
        self._room, self._used = min(cache_bytes // item_bytes, everything), 0
        # The system hands out the pages as they are first written, so the cache grows as it fills.
        self._arena = aligned(self._room + padded(lengths.max()), self._precision)
        # For each segment: the sources whose rows are kept, rising, above those rows' offsets.
        self._kept = [np.array([[len(self.size)], [MISSING]])] * len(lengths)
        self._lock = threading.Lock()
        self._spares = Scratch()

    def _by_segment(self, targets: Indices) -> Iterator[tuple[int, slice, Indices]]:
        """Each segment that holds targets, which targets those are, and their places in it."""
        cuts = np.searchsorted(targets, self._edges)
        for segment in np.flatnonzero(cuts[1:] > cuts[:-1]).tolist():
            part = slice(cuts[segment], cuts[segment + 1])
            yield segment, part, targets[part] - self._edges[segment]

    def _look_up(self, segment: int, sources: Indices) -> Indices:
        known, offsets = self._kept[segment]
        places = known.searchsorted(sources)
        return np.where(known[places] == sources, offsets[places], MISSING)

    def _compute(
        self, targets: Indices, columns: Columns, into: Array, offsets: Indices, places: Indices
    ) -> None:
        """into[offsets[s] + places[t]] = K(targets[t], column s)."""
        step = max(self.points.column_cost * 2, _TILE_VALUES // padded(columns.n_columns))

        def compute(tile: slice) -> None:
            for run in spans(tile.stop, step, tile.start):
                block = self._tiles.matrix(run.stop - run.start, len(offsets), self._precision)
                self.points.fill(targets[run], columns, block)
                transpose_into(block, into, offsets, places[run])

        self.workers.spread(compute, len(targets), self._row_ns(columns), multiple=16)

    def _compute_rows(self, segment: int, sources: Indices, offset: int) -> None:
        """One after another, each padded to whole lanes."""
        first, stop = self._edges[segment : segment + 2].tolist()
        stride = padded(stop - first)
        if not self._keeps_columns:
            columns, places = self.points.columns(sources, self._precision), np.arange(stop - first)
            offsets = offset + stride * np.arange(len(sources))
            self._compute(first + places, columns, self._arena, offsets, places)
            return
        runs = spans(stop, _RUN_POINTS, first)

        def compute(share: slice) -> None:
            for run in runs[share]:
                if (key := (run.start, run.stop)) not in self._columns:
                    self._columns[key] = self.points.kept_columns(np.arange(*key), self._precision)
                lines = self._arena[offset + run.start - first :][: len(sources) * stride]
                self.points.fill(sources, self._columns[key], lines.reshape(-1, stride))

        run_ns = (len(sources) + _READING_ROWS) * _RUN_POINTS * self.points.cost_ns
        self.workers.spread(compute, len(runs), run_ns)

    def _keep(self, segment: int, sources: Indices) -> None:
        """Compute and store as many of the sources' rows as there is room for."""
        stride = padded(int(self._edges[segment + 1] - self._edges[segment]))
        with self._lock:
            sources, offset = sources[: self._room // (stride + _ENTRY_VALUES)], self._used
            self._used += len(sources) * stride
            self._room -= len(sources) * (stride + _ENTRY_VALUES)
        if len(sources):
            self._compute_rows(segment, sources, offset)
            with self._lock:
                new = [sources, offset + stride * np.arange(len(sources))]
                kept = np.hstack([self._kept[segment], new])
                self._kept[segment] = kept.take(kept[0].argsort(kind="stable"), axis=1)

    def block(self, index: Indices, precision: Precision) -> Array:
        if precision is not self._precision:
            return super().block(index, precision)
        block = self._blocks.matrix(len(index), len(index), precision)
        block[:, len(index) :] = 0
        order, is_missing = np.argsort(index), np.zeros(len(index), bool)
        for segment, part, places in self._by_segment(index[order]):
            offsets = self._look_up(segment, index)
            self._gather(offsets, places, block, order[part])
            is_missing |= offsets == MISSING
        if len(missing := np.flatnonzero(is_missing)):
            columns = self.points.columns(index[missing], precision)
            self._compute(
                index, columns, block.ravel(), missing * block.shape[1], np.arange(len(index))
            )
        return block

    def _gather(self, offsets: Indices, places: Indices, block: Array, columns: Indices) -> None:
        self.workers.spread(
            lambda tile: gather_rows(self._arena, offsets[tile], places, block[tile], columns),
            len(offsets),
            2.0 * len(places),
        )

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
            missing = sources[self._look_up(segment, sources) == MISSING]
            # A few rows would leave most lanes idle. They wait until the shrunk points return.
            is_shrunk = 2 * len(places) < np.diff(self._edges)[segment]
            if not (is_shrunk and 2 * len(missing) < padded(1)):
                self._keep(segment, missing)
            self._add_segment(segment, places, sources, weights, sums[part])

    def _add_segment(
        self, segment: int, places: Indices, sources: Indices, weights: Floats, sums: Floats
    ) -> None:
        offsets = self._look_up(segment, sources)
        missing = np.flatnonzero(offsets == MISSING)
        if not len(missing):
            self._add_rows(self._arena, offsets, weights, places, sums)
            return
        columns = self.points.columns(sources[missing], self._precision)
        stretch = min(places[-1] + 1, _SPARE_VALUES // len(missing))
        spare = self._spares.matrix(len(missing), stretch, self._precision)
        spare_offsets = np.arange(len(missing)) * spare.shape[1]
        for first in range(0, places[-1] + 1, stretch):
            run = slice(*np.searchsorted(places, [first, first + stretch]))
            if run.stop > run.start:
                targets, near = self._edges[segment] + places[run], places[run] - first
                self._compute(targets, columns, spare.ravel(), spare_offsets, near)
                shifted = offsets + first
                shifted[missing] = ~spare_offsets
                self._add_rows(spare.ravel(), shifted, weights, near, sums[run])

    def _add_rows(
        self, spare: Array, offsets: Indices, weights: Floats, places: Indices, sums: Floats
    ) -> None:
        self.workers.spread(
            lambda tile: add_rows(self._arena, spare, offsets, weights, places[tile], sums[tile]),
            len(places),
            0.5 * len(offsets),
        )
