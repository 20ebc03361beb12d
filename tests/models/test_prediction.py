import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import kernel_matrix, noisy_classes

from widemargin import SVC, kernels


@pytest.mark.parametrize("kernel", ["rbf", "laplacian", kernels.RBF() * kernels.Laplacian()])
def test_decision_values_are_accurate_to_float64(kernel):
    X, y = noisy_classes(1000, 3)
    model = SVC(C=2000, kernel=kernel).fit(X, y)
    expected = kernel_matrix(model.kernel_, X, model.support_vectors_) @ model.dual_coef_[0]
    assert_allclose(model.decision_function(X), expected + model.intercept_, atol=1e-8, rtol=0)


@pytest.mark.parametrize(("n_classes", "multi_class"), [(2, "ovo"), (3, "ovo"), (3, "ovr")])
def test_classes_follow_the_exact_values_right_at_the_boundary(n_classes, multi_class):
    X, y = noisy_classes(900, 3, n_classes=n_classes)
    model = SVC(C=2000, multi_class=multi_class).fit(X, y)

    def exact(points):
        if multi_class == "ovr":
            return model.decision_function(points).argmax(axis=1)
        duels = model.set_params(decision_function_shape="ovo").decision_function(points)
        if n_classes == 2:
            return (duels >= 0).astype(int)
        winners = np.where(duels > 0, [0, 0, 1], [1, 2, 2])
        return (winners[:, :, None] == np.arange(3)).sum(axis=1).argmax(axis=1)

    inside, outside = X[exact(X) == 0][:100], X[exact(X) == 1][:100]
    for _ in range(30):
        middle = (inside + outside) / 2
        is_inside = (exact(middle) == 0)[:, None]
        inside, outside = np.where(is_inside, middle, inside), np.where(is_inside, outside, middle)
    points = np.concatenate([inside, outside])
    assert_array_equal(model.predict(points), exact(points))


def test_a_row_gets_the_same_value_in_any_batch():
    X, y = noisy_classes(700, 20)
    model = SVC().fit(X, y)
    assert model.decision_function(X[333:334]) == model.decision_function(X)[333]


@pytest.mark.parametrize("kernel", ["poly", "linear"])
def test_overflow_in_prediction_is_refused(kernel):
    X, y = noisy_classes(50, 2)
    model = SVC(kernel=kernel, C=100).fit(X / 10, y)
    with pytest.raises(ValueError, match="overflow"):
        model.predict([[1e308, 0]])
