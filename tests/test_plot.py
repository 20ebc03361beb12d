"""What is drawn lies where the model says."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from oracles import noisy_classes, noisy_targets
from sklearn.model_selection import validation_curve
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from widemargin import SVC, SVR, SearchCV, kernels, plot


def drawn(draw, *arguments, projection=None, **options):
    ax = Figure().add_subplot(projection=projection)
    assert draw(*arguments, ax=ax, **options) is ax
    ax.figure.savefig(io.BytesIO())
    return ax, {artist.get_label(): artist for artist in ax.get_children()}


def test_rings_are_support_vectors_and_slacks_end_on_the_margin():
    X, y = noisy_classes(80, 2)
    model = SVC().fit(X, labels := np.array([r"$\bad$", "_b"])[y])
    _, parts = drawn(plot.boundary, model, X, labels)
    assert_allclose(parts["support vector"].get_offsets(), X[np.sort(model.support_)])
    ends = np.array([line[1] for line in parts["slack"].get_segments() if len(line) == 2])
    assert len(ends) > 5
    assert_allclose(abs(model.decision_function(ends)), 1, atol=0.02)


def test_a_projection_is_stated_and_keeps_the_decision_values():
    X, y = noisy_classes(90, 5, n_classes=3)
    model = make_pipeline(StandardScaler(), SVC(decision_function_shape="ovo")).fit(X, y)
    ax, parts = drawn(plot.boundary, model, X, y, problem=2)
    assert (ax.get_title(), ax.get_ylabel()) == ("1 against 2", "first principal component")
    assert_allclose(parts["2"].get_offsets()[:, 0], model.decision_function(X[y == 2])[:, 2])


@pytest.mark.parametrize("n_features", [1, 3])
def test_slacks_reach_the_tube(n_features):
    X, y = noisy_targets(60, n_features)
    model = SVR().fit(X, y)
    lines = np.array(drawn(plot.tube, model, X, y)[1]["slack"].get_segments())
    assert np.ptp(lines[..., 1], axis=1).sum() == pytest.approx(model.slack(X, y).sum())


@pytest.mark.parametrize(("kernel", "height"), [(kernels.Polynomial(2), "x_2^2"), ("rbf", "phi")])
def test_the_lift_has_its_plane(kernel, height):
    X, y = noisy_classes(60, 2)
    ax, parts = drawn(plot.lift, SVC(kernel=kernel).fit(X, y), X, y, projection="3d")
    assert height in ax.get_zlabel()
    assert "plane" in parts


def test_the_curves_are_scikit_learns():
    X, y = noisy_classes(100, 2)
    _, parts = drawn(plot.validation_curve, SVC(), X, y, C=[0.1, 10])
    scores = validation_curve(SVC(), X, y, param_name="C", param_range=[0.1, 10])
    for name, expected in zip(["training", "validation"], scores, strict=True):
        assert_allclose(parts[name].get_ydata(), 1 - expected.mean(axis=1))


def test_the_heat_map_has_each_cells_score():
    search = SearchCV(SVC(), {"C": [1, 10, 100], "gamma": [0.1, 1]}).fit(*noisy_classes(100, 2))
    ax, _ = drawn(plot.heat_map, search)
    assert_allclose(ax.images[0].get_array().T.ravel(), search.cv_results_["mean_test_score"])


def test_a_classifier_needs_y_and_histograms_stay_above_zero():
    X = np.random.default_rng(0).poisson(3, (60, 2))
    model = SVC(kernel=kernels.ChiSquared()).fit(X, y := X[:, 0] > X[:, 1])
    with pytest.raises(ValueError, match="y is needed"):
        plot.boundary(model, X)
    assert drawn(plot.boundary, model, X, y)[0].get_xlim()[0] == 0
