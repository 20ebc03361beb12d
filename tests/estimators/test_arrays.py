import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import data_for, noisy_classes, outputs
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

from widemargin import SVC, SVR, NuSVC, NuSVR, OneClassSVM


def untidy(X):
    """CSR with 64-bit indices in falling order, each entry in two halves, and read-only buffers."""
    tidy = sparse.csr_array(X[:, ::-1])
    matrix = sparse.csr_array(X)
    matrix.data = np.repeat(tidy.data / 2, 2)
    matrix.indices = np.repeat(X.shape[1] - 1 - tidy.indices, 2).astype(np.int64)
    matrix.indptr = 2 * tidy.indptr.astype(np.int64)
    for array in (matrix.data, matrix.indices, matrix.indptr):
        array.flags.writeable = False
    return matrix


@pytest.mark.parametrize("density", [0.1, 0.9])
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "linear"])
@pytest.mark.parametrize(
    "container", [untidy, sparse.coo_matrix, sparse.lil_array, np.asfortranarray]
)
def test_every_container_gives_the_dense_model(container, kernel, density):
    X, y = noisy_classes(400, 30, n_classes=3, density=density)
    other = container(X)
    reference, model = SVC(kernel=kernel).fit(X, y), SVC(kernel=kernel).fit(other, y)
    expected = reference.decision_function(X)
    for fitted, query in [(model, other), (model, X), (reference, other)]:
        assert_allclose(fitted.decision_function(query), expected, atol=1e-10)
        assert_array_equal(fitted.predict(query), reference.predict(X))
    if container is untidy:
        assert_array_equal(other.indices, untidy(X).indices)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "linear"])
def test_data_too_wide_to_be_dense_stays_sparse(kernel):
    X, y = noisy_classes(300, 20, density=0.2)
    X[:200, -2:] = 0  # features that only the test rows have
    narrow = sparse.csr_array(X)
    indices = narrow.indices.astype(np.int64) * 2**35
    wide = sparse.csr_array((narrow.data, indices, narrow.indptr), shape=(300, 2**40))
    model = SVC(kernel=kernel, gamma=0.2, tol=1e-8)
    expected = clone(model).fit(X[:200], y[:200]).decision_function(X[200:])
    assert_allclose(
        model.fit(wide[:200], y[:200]).decision_function(wide[200:]), expected, atol=1e-6
    )


@pytest.mark.parametrize("estimator", [SVC, NuSVC, SVR, NuSVR, OneClassSVM])
def test_functions_and_matrices_give_the_named_kernels_model(estimator):
    X, y = data_for(estimator(), 1500, 3)
    weights, query = np.arange(1500) % 4, X[:100] + 0.1
    expected = outputs(estimator(gamma=1 / 3, tol=1e-7).fit(X, y, weights), query)
    by_function = estimator(kernel=rbf_kernel, tol=1e-7).fit(X, y, weights)
    by_matrix = estimator(kernel="precomputed", tol=1e-7).fit(rbf_kernel(X), y, weights)
    assert_allclose(outputs(by_function, query), expected, atol=1e-5)
    assert_allclose(outputs(by_matrix, rbf_kernel(query, X)), expected, atol=1e-5)
    assert by_matrix.certificate_.duality_gap < 1e-3


def test_a_function_meets_only_the_support_vectors_in_prediction():
    X, y = noisy_classes(300, 2)
    seen = []

    def kernel(A, B):
        seen.append(B)
        return rbf_kernel(A, B)

    model = SVC(kernel=kernel).fit(X, y)
    seen.clear()
    model.predict(X[:5])
    assert_array_equal(np.concatenate(seen), X[model.support_])


def test_a_function_may_take_any_objects():
    def shared_letters(left, right):
        return [[len(set(a) & set(b)) for b in right] for a in left]

    model = SVC(kernel=shared_letters).fit(["aab", "ab", "xyz", "zy"], [0, 0, 1, 1])
    assert_array_equal(model.predict(["ba", "yyz"]), [0, 1])


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (lambda A, B: np.ones(3), "must return a matrix of shape"),
        (lambda A, B: A @ B.T * np.nan, "NaN"),
        (lambda A, B: A @ (B + 1).T, "not symmetric"),
        ("precomputed", "square"),
    ],
)
def test_a_faulty_kernel_is_refused(kernel, cause):
    with pytest.raises(ValueError, match=cause):
        SVC(kernel=kernel).fit(*noisy_classes(20, 2))
