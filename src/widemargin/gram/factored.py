"""The linear kernel's Gram matrix. Sums go through a weight vector, not through kernel rows."""

import numpy as np

from widemargin.gram.design import Design
from widemargin.gram.recomputed import Gram
from widemargin.kernels.loops import SparseRows
from widemargin.kernels.vectors import VectorPoints
from widemargin.runtime.arrays import Floats, Indices, Precision


class FactoredGram(Gram):
    points: VectorPoints

    def design(self, index: Indices, precision: Precision) -> Design:
        """Some points, as they are stored."""
        rows = self.points.store.rows(index, precision)
        if isinstance(rows, SparseRows):
            layout = rows.values, rows.starts, rows.features
            return Design.of_entries(layout, rows.n_features, rows.chosen, self.workers)
        return Design.of(rows.values, rows.chosen, self.workers)

    def sum_ns(self, n_targets: int, n_sources: int) -> float:
        return (n_targets + n_sources) * (3 + self.points.store.width / 2)

    def add_sums(
        self,
        targets: Indices,
        sources: Indices,
        weights: Floats,
        precision: Precision,
        sums: Floats,
    ) -> None:
        store = self.points.store
        vector = np.zeros(len(store.layout.centre) + 1)
        for chunk in store.chunks(len(sources), precision):
            vector += self.design(sources[chunk], precision).combination(weights[chunk])
        for chunk in store.chunks(len(targets), precision):
            sums[chunk] += self.design(targets[chunk], precision).times(vector)
