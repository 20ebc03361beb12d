import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import kernel_matrix

from widemargin import kernels
from widemargin.gram import Gram
from widemargin.gram.cached import CachedGram
from widemargin.kernels.points import Source
from widemargin.runtime.threads import Workers


@pytest.mark.parametrize(("precision", "error"), [(np.float32, 1e-4), (np.float64, 1e-11)])
@pytest.mark.parametrize("cache_bytes", [0, 2**20, 2**26])
@pytest.mark.parametrize("n_targets", [1, 1500, 1700])
def test_sums_over_points_that_are_also_targets(precision, error, cache_bytes, n_targets):
    """In float64 these are mirrored. In float32 they come from rows kept whole or in part."""
    random, kernel = np.random.default_rng(0), kernels.RBF(0.004)
    X = random.normal(size=(1700, 130))
    targets, sources = (
        np.sort(random.permutation(1700)[:n_targets]),
        random.permutation(1700)[:1400],
    )
    weights, points = random.normal(size=1400), kernel.bind(Source(X, np.arange(1700)))
    expected = 1 + kernel_matrix(kernel, X[targets], X[sources]) @ weights
    with Workers(2) as workers:
        gram = Gram(points, workers)
        if cache_bytes:
            gram = CachedGram(points, workers, np.array([0, 601, 1700]), cache_bytes)
        for _ in range(2):
            gram.add_sums(targets, sources, weights, precision, sums := np.ones(n_targets))
            assert_allclose(sums, expected, atol=error)
