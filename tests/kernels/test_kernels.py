import numpy as np
import pytest
from numpy.testing import assert_allclose
from oracles import kernel_matrix, noisy_classes
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from widemargin import SVC
from widemargin.kernels import RBF, Laplacian, Linear, Polynomial, Sigmoid
from widemargin.kernels.points import Source

KERNELS = [
    Linear(),
    Polynomial(3, 0.1, 1.0),
    RBF(0.02),
    RBF(3.0),
    Laplacian(0.05),
    Sigmoid(0.05, -0.5),
    RBF(0.1) + 0.5 * Linear(),
    Laplacian(0.1) * Polynomial(2, 0.1, 1.0),
]
SHAPES = [(1, 1.0), (5, 1.0), (130, 1.0), (130, 0.1)]


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("n_features", "density"), SHAPES)
def test_values_match_the_formula(kernel, n_features, density):
    X, _ = noisy_classes(107, n_features, density=density)
    expected = kernel_matrix(kernel, X[:37], X[37:])
    for left in (X[:37], sparse.coo_array(X[:37])):
        for right in (X[37:], sparse.csc_matrix(X[37:])):
            assert_allclose(kernel(left, right), expected, rtol=1e-11, atol=1e-12)
    square = kernel(X)
    assert_allclose(square, square.T, rtol=1e-12, atol=1e-13)
    if kernel.is_positive_definite:
        assert np.linalg.eigvalsh(square)[0] > -1e-9


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("n_features", "density"), SHAPES)
@pytest.mark.parametrize("scale", [1, 20])
def test_float32_errors_stay_within_their_bound(kernel, n_features, density, scale):
    X = noisy_classes(300, n_features, density=density)[0] * scale
    X[150:] = X[:150] * 1.001  # close pairs, far from the centre, cancel most
    index = np.arange(300)
    points = kernel.bind(Source(X, index))
    size, growth = points.rounding()
    exact = kernel_matrix(kernel, X, X)
    error = abs(points.block(index, points.columns(index, np.float32)) - exact)
    assert (abs(exact) <= np.outer(size, size) * (1 + 1e-12)).all()
    assert (error <= np.finfo(np.float32).eps * np.outer(size * growth, size)).all()


def test_mostly_empty_columns_of_huge_values_stay_exact():
    X = np.zeros((40, 10))
    X[:5, 0] = 1.7e9 + np.arange(5)
    assert_allclose(RBF(0.5)(sparse.csr_array(X)), kernel_matrix(RBF(0.5), X, X), atol=1e-12)


def test_sigma_is_another_way_to_give_gamma():
    assert_allclose(RBF(sigma=2)([[0]], [[2]]), [[np.exp(-0.5)]])
    with pytest.raises(ValueError, match="not both"):
        RBF(gamma=1, sigma=2)([[0]])


@pytest.mark.parametrize(
    "kernel", [RBF(-1), RBF(sigma=0), Polynomial(1.5), Laplacian("wide"), -2 * Linear()]
)
def test_bad_parameters_are_named(kernel):
    with pytest.raises(ValueError, match=r"(gamma|sigma|degree|factor) must be"):
        SVC(kernel=kernel).fit([[0], [1]], [0, 1])


def test_arithmetic_takes_numpy_numbers_and_sum():
    kernel = sum([np.float64(2) * Linear(), Linear() / 2])
    assert_allclose(kernel([[2.0]]), [[10]])


def test_scale_reads_gamma_from_the_data():
    X, y = noisy_classes(200, 6, density=0.5)
    X = X * np.arange(1, 7) + np.arange(6) * (X != 0)
    for data in (X, sparse.csr_array(X)):
        assert SVC().fit(data, y).kernel_.gamma == pytest.approx(1 / (6 * X.var()))
        laplacian = SVC(kernel="laplacian").fit(data, y).kernel_
        assert laplacian.gamma == pytest.approx(1 / X.std(axis=0).sum())
    assert SVC(gamma="auto").fit(X, y).kernel_.gamma == 1 / 6


def test_parameters_can_be_searched():
    X, y = noisy_classes(200, 2)
    search = GridSearchCV(SVC(kernel=RBF()), {"kernel__gamma": [1e4, 0.5]}).fit(X, y)
    assert search.best_estimator_.kernel_.gamma == 0.5
    model = SVC(kernel=RBF() + 2 * Linear())
    model.set_params(kernel__left__gamma=3, kernel__right__factor=4).fit(X, y)
    assert (model.kernel_.left.gamma, model.kernel_.right.factor) == (3, 4)
