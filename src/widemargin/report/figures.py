"""The report's pictures, each as the address of an embedded image."""

import base64
import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from widemargin.plot.scene import COLOURS, INK
from widemargin.runtime.arrays import Array, Floats, spaced
from widemargin.tables.applying import Evaluation


def embedded(draw: Callable[[Any], Any]) -> str:
    """An SVG in an <img> can run nothing, and the browser's fonts draw any script."""
    style: Any = {
        "svg.fonttype": "none",
        "svg.hashsalt": "",
        "axes.spines.top": False,
        "axes.spines.right": False,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure((6.4, 4.4), layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(image := io.BytesIO(), format="svg", metadata={"Date": None}, dpi=150)
    return f"data:image/svg+xml;base64,{base64.b64encode(image.getvalue()).decode()}"


def residuals(ax: Any, evaluation: Evaluation) -> None:
    some = spaced(np.arange(len(evaluation.y)), 5000)
    predictions = evaluation.predictions[some]
    size = float(np.clip(5000 / len(some), 4, 20))
    ax.scatter(
        predictions,
        evaluation.y[some] - predictions,
        size,
        COLOURS[0],
        alpha=0.5,
        linewidths=0,
        rasterized=True,
    )
    ax.axhline(0, color=INK, linewidth=1)
    ax.set(xlabel="prediction", ylabel="target less prediction")


def calibration(ax: Any, probabilities: Floats, is_true: Array) -> None:
    """`is_true` has the shape of `probabilities`. Each point's bar is two standard errors."""
    own = slice(1, None) if probabilities.shape[1] == 2 else slice(None)
    chances, outcomes = probabilities[:, own].ravel(), is_true[:, own].ravel()
    n_bins = 10 if len(probabilities) > 500 else 5
    bins = np.unique(np.minimum(chances * n_bins // 1, n_bins - 1), return_inverse=True)[1]
    counts = np.bincount(bins)
    said, seen = np.bincount(bins, chances) / counts, np.bincount(bins, outcomes) / counts
    ax.plot([0, 1], [0, 1], "--", color=INK, linewidth=0.9)
    ax.errorbar(
        said,
        seen,
        2 * np.sqrt(said * (1 - said) / counts),
        fmt="o-",
        color=COLOURS[0],
        elinewidth=0.8,
    )
    ax.set(xlabel="stated probability", ylabel="share that came true", ylim=(-0.04, 1.04))
