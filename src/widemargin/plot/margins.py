"""A model among its rows: the boundary and margins, the tube, and the lifted view."""

from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.colors import ListedColormap
from sklearn.base import is_classifier, is_regressor

from widemargin.kernels import ChiSquared, Intersection, Polynomial
from widemargin.models import geometry
from widemargin.plot.scene import COLOURS, INK, MARKERS, Scene, add_legend, axes_for, plain
from widemargin.runtime.arrays import Array, Data, Floats, dense

_GRID = 240
_SLACK: dict[str, Any] = {
    "colors": "#d62728",
    "linewidths": 0.9,
    "alpha": 0.75,
    "zorder": 2,
    "label": "slack",
}


def _draw_rows(ax: Any, scene: Scene, points: Floats, is_support: Array) -> None:
    size = float(np.clip(5000 / len(points), 5, 28))
    has_classes = is_classifier(scene.svm)
    for number, label in enumerate(scene.svm.classes_.tolist() if has_classes else ["rows"]):
        if len(own := points[scene.y == label] if has_classes else points):
            look = {
                "color": COLOURS[number % len(COLOURS)],
                "marker": MARKERS[number % len(MARKERS)],
            }
            ax.scatter(*own.T, s=size, linewidths=0, zorder=3, label=plain(label), **look)
    if is_support.any():
        ring = {"facecolors": "none", "edgecolors": INK, "linewidths": 0.3 + size / 45, "zorder": 4}
        ax.scatter(*points[is_support].T, s=3.6 * size, label="support vector", **ring)


def _draw_slacks(ax: Any, starts: Floats, ends: Floats) -> None:
    if len(starts):
        look = _SLACK | {"alpha": float(np.clip(40 / len(starts), 0.15, 0.8))}
        ax.add_collection(
            LineCollection(list(np.stack([starts, ends], axis=1)), **look), autolim=False
        )


def _onto_margin(svm: Any, points: Floats, levels: Floats, problem: int, corners: Floats) -> Floats:
    """Follow the gradient to where the decision value is each point's level. NaN if it never is."""
    reach = np.ptp(corners, axis=0).sum() / 60
    for _ in range(40):
        misses = levels - svm._raw_values(points)[:, problem]
        slopes = geometry.gradients(svm._decisions, points, [problem])[:, 0]
        lengths = np.linalg.norm(slopes, axis=1) + 1e-300
        points = points + (np.clip(misses / lengths, -reach, reach) / lengths)[:, None] * slopes
        points = np.clip(points, *corners)
    return np.where(np.abs(misses[:, None]) < 0.02, points, np.nan)


def _takes_counts(svm: Any) -> bool:
    """Whether a kernel on histograms would refuse the plot's edges, were they below zero."""
    return any(isinstance(each, ChiSquared | Intersection) for each in svm.get_params().values())


def _span(values: Floats, n_steps: int = _GRID, are_counts: bool = False) -> Floats:
    room = 0.1 * np.ptp(values) or 1.0
    least = values.min() - room
    return np.linspace(
        max(least, 0) if values.min() >= 0 and are_counts else least, values.max() + room, n_steps
    )


def _sides(scene: Scene, problem: int) -> Floats:
    """Each row's own margin: the decision value +1 or -1, or 0 for the edge of one class."""
    return (
        scene.svm._sides(scene.y)[:, problem]
        if is_classifier(scene.svm)
        else np.zeros(len(scene.y))
    )


def _in_the_plane(ax: Any, scene: Scene, problem: int | None) -> None:
    svm, points = scene.svm, dense(scene.X).astype(float)
    across, up = (_span(each, are_counts=_takes_counts(svm)) for each in points.T)
    grid = np.stack(np.meshgrid(across, up), axis=-1).reshape(-1, 2)
    if problem is None:
        winners = np.searchsorted(svm.classes_, svm.predict(grid)).reshape(_GRID, _GRID) % len(
            COLOURS
        )
        ax.pcolormesh(
            across,
            up,
            winners,
            cmap=ListedColormap(COLOURS),
            vmin=-0.5,
            vmax=len(COLOURS) - 0.5,
            alpha=0.15,
            rasterized=True,
        )
        ax.set_title("Each class's region")
    else:
        values = svm._raw_values(grid)[:, problem].reshape(_GRID, _GRID)
        ax.contour(across, up, values, [0], colors=INK, linewidths=1.6)
        ax.plot([], [], color=INK, label="boundary")
        if is_classifier(svm):
            ax.contourf(across, up, values, [-1, 1], colors="#000000", alpha=0.06)
            ax.contour(across, up, values, [-1, 1], colors=INK, linewidths=0.9, linestyles="--")
            ax.plot([], [], "--", color=INK, linewidth=0.9, label="margin")
        if (has_slack := svm._excess(points, scene.y)[:, problem] > 1e-2).any():
            starts, levels = points[has_slack], _sides(scene, problem)[has_slack]
            _draw_slacks(ax, starts, _onto_margin(svm, starts, levels, problem, grid[[0, -1]]))
    _draw_rows(ax, scene, points, scene.is_support(problem))
    ax.set(xlabel=scene.name(0), ylabel=scene.name(1), xlim=across[[0, -1]], ylim=up[[0, -1]])


def _edge_on(ax: Any, scene: Scene, problem: int) -> None:
    """Seen along the hyperplane, every row has its true place beside the margin."""
    values = scene.svm._raw_values(scene.X)[:, problem]
    points = np.column_stack([values, scene.component()])
    ax.axvline(0, color=INK, linewidth=1.6, label="boundary")
    if is_classifier(scene.svm):
        ax.axvspan(-1, 1, color="#000000", alpha=0.06, linewidth=0)
        for level in (-1, 1):
            ax.axvline(
                level, color=INK, linewidth=0.9, linestyle="--", label="margin" * (level > 0)
            )
    has_slack = scene.svm._excess(scene.X, scene.y)[:, problem] > 1e-2
    _draw_slacks(
        ax, points[has_slack], np.column_stack([_sides(scene, problem), points[:, 1]])[has_slack]
    )
    _draw_rows(ax, scene, points, scene.is_support(problem))
    ax.set(
        xlabel="decision value: the projection on w, in feature space",
        ylabel="first principal component",
    )


def _contest(ax: Any, scene: Scene, problem: int) -> Scene:
    """Name a problem, and keep the rows that take part in it."""
    if not is_classifier(scene.svm):
        return scene
    positive, negative = scene.svm.problems_[problem]
    ax.set_title(f"{plain(positive)} against {'the rest' if negative is None else plain(negative)}")
    if not (sides := _sides(scene, problem)).any():
        raise ValueError(f"No row is of the classes of problem {problem}.")
    return scene if sides.all() else scene.take(np.flatnonzero(sides))


def boundary(model: Any, X: Data, y: Any = None, *, problem: Any = None, ax: Any = None) -> Any:
    """The boundary and its margins, with support vectors ringed and slacks drawn to their margin.

    Two features are drawn as they are. Otherwise the rows are projected: across on w, in feature
    space, and up on their first principal component. With many classes, `problem` is a place in
    `problems_`. Without it, two features show every class's region, and more show problem 0.
    """
    scene = Scene.of(model, X, y)
    if is_regressor(scene.svm):
        raise ValueError("A regression has no boundary. Use plot.tube.")
    problem = None if problem is None else scene.svm._place_of(problem)
    ax, is_plane = axes_for(ax), scene.n_features == 2
    if is_plane and problem is None and len(scene.svm._decisions.intercepts) > 1:
        _in_the_plane(ax, scene, None)
    else:
        (_in_the_plane if is_plane else _edge_on)(
            ax, _contest(ax, scene, problem or 0), problem or 0
        )
    add_legend(ax)
    return ax


def tube(model: Any, X: Data, y: Any, *, ax: Any = None) -> Any:
    """A regression's tube, with support vectors ringed and slacks drawn to its edge.

    Past one feature, the rows stand at their predictions, which makes the tube straight.
    """
    scene = Scene.of(model, X, y)
    if not is_regressor(svm := scene.svm):
        raise ValueError("Only a regression has a tube. Use plot.boundary.")
    ax, decode, width = axes_for(ax), scene.target.decode, svm._tube * scene.target.scale
    predictions, y = decode(svm.predict(scene.X)), decode(scene.y)
    places = dense(scene.X)[:, 0] if scene.n_features == 1 else predictions
    across = _span(places, 400, _takes_counts(svm))
    curve = decode(svm.predict(across[:, None])) if scene.n_features == 1 else across
    ax.plot(across, curve, color=INK, linewidth=1.6, label="prediction")
    ax.fill_between(
        across,
        curve - width,
        curve + width,
        color="#000000",
        alpha=0.1,
        linewidth=0,
        label=f"tube, ±{width:.3g}",
    )
    points, edges = (
        np.column_stack([places, y]),
        np.clip(y, predictions - width, predictions + width),
    )
    _draw_slacks(ax, points[edges != y], np.column_stack([places, edges])[edges != y])
    _draw_rows(ax, scene, points, scene.is_support(0))
    ax.set(
        xlabel=scene.name(0) if scene.n_features == 1 else "prediction",
        ylabel=plain(scene.target.name),
    )
    add_legend(ax)
    return ax


def _lifted(scene: Scene, problem: int) -> tuple[Floats, Floats, list[str]]:
    """The rows in three dimensions, the plane's normal there, and the axes' names."""
    svm, kernel = scene.svm, getattr(scene.svm, "kernel_", None)
    if (
        scene.n_features == 2
        and isinstance(kernel, Polynomial)
        and (kernel.degree, kernel.coef0) == (2, 0)
    ):
        normal = svm._expansion.coefficients[[problem]] @ kernel.features(svm.support_vectors_)
        return kernel.features(scene.X), normal[0], ["$x_1^2$", r"$\sqrt{2} x_1 x_2$", "$x_2^2$"]
    heights = svm._raw_values(scene.X)[:, problem] - svm._decisions.intercepts[problem]
    floor, names = scene.component(2), ["principal component 1", "principal component 2"]
    if scene.n_features == 2:
        floor, names = dense(scene.X), [scene.name(0), scene.name(1)]
    return (
        np.column_stack([floor, heights]),
        np.array([0.0, 0.0, 1.0]),
        [*names, r"$w \cdot \phi(x)$"],
    )


def lift(model: Any, X: Data, y: Any = None, *, problem: Any = 0, ax: Any = None) -> Any:
    """The rows lifted into three dimensions, where a plane separates them. `ax` must be 3D.

    `Polynomial(2)` on two features has just three, which are drawn. Under other kernels the height
    is the projection on w, in feature space.
    """
    scene, ax = Scene.of(model, X, y), axes_for(ax, projection="3d")
    if is_regressor(scene.svm) or ax.name != "3d":
        raise ValueError('lift needs a model with a boundary, and axes with projection="3d".')
    scene = _contest(ax, scene, problem := scene.svm._place_of(problem))
    points, normal, names = _lifted(scene, problem)
    solved = int(np.abs(normal * np.ptp(points, axis=0)).argmax())
    free = [axis for axis in range(3) if axis != solved]
    plane = np.zeros((40, 40, 3))
    plane[..., free] = np.stack(
        np.meshgrid(*(_span(points[:, axis], 40) for axis in free)), axis=-1
    )
    heights = -(plane @ normal + scene.svm._decisions.intercepts[problem]) / (normal[solved] or 1.0)
    least, most = _span(points[:, solved], 2)
    plane[..., solved] = np.where((least <= heights) & (heights <= most), heights, np.nan)
    ax.plot_surface(
        *np.moveaxis(plane, 2, 0),
        color="#555555",
        alpha=0.3,
        linewidth=0,
        shade=False,
        label="plane",
    )
    _draw_rows(ax, scene, points, scene.is_support(problem))
    ax.set(xlabel=names[0], ylabel=names[1], zlabel=names[2])
    ax.view_init(12, -60)
    for axis in "xyz":
        ax.locator_params(axis, nbins=4)
    ax.set_box_aspect(None, zoom=0.92)
    add_legend(ax)
    return ax
