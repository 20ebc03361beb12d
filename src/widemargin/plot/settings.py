"""How a model's settings change its score."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from widemargin.plot.scene import COLOURS, axes_for, plain
from widemargin.runtime.arrays import Data
from widemargin.search import SearchCV
from widemargin.search.candidates import split
from widemargin.search.results import listed_trials
from widemargin.tables.model import TableModel


def validation_curve(
    model: Any,
    X: Data,
    y: Any,
    *,
    C: Any = None,
    cv: Any = None,
    groups: Any = None,
    ax: Any = None,
) -> Any:
    """Training and validation error against C, with a band of one deviation over the folds.

    The model's other settings are kept. By default C runs from 1/1000 to 1000 times its own.
    """
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, TableModel):
        X, y = model.transform(X), model.target.encode(np.ravel(y))
        model = clone(model.estimator)
        model.set_params(**{"probability": False} if is_classifier(model) else {})
    _, prefix, svm = split(model)
    if not hasattr(svm, "C"):
        raise ValueError(f"{type(svm).__name__} has no C.")
    values = np.sort((svm.C if np.inf > svm.C else 1) * np.logspace(-3, 3, 13) if C is None else C)
    scoring = "accuracy" if is_classifier(svm) else "neg_root_mean_squared_error"
    options = {"scoring": scoring, "cv": cv, "refit": False, "return_train_score": True}
    results = (
        SearchCV(model, {f"{prefix}C": values}, **options).fit(X, y, groups=groups).cv_results_
    )
    ax = axes_for(ax)
    for part, name, colour in (
        ("train", "training", COLOURS[0]),
        ("test", "validation", COLOURS[1]),
    ):
        errors, spread = (
            is_classifier(svm) - results[f"mean_{part}_score"],
            results[f"std_{part}_score"],
        )
        ax.plot(values, errors, "o-", color=colour, markersize=4, label=name)
        ax.fill_between(
            values,
            np.maximum(errors - spread, 0),
            errors + spread,
            color=colour,
            alpha=0.15,
            linewidth=0,
        )
    ax.set(
        xscale="log",
        xlabel="C",
        ylabel="error rate" if is_classifier(svm) else "RMSE",
        ylim=(0, None),
    )
    ax.legend(frameon=False)
    return ax


def _spelt(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else plain(value)


def _ticks(values: list[Any]) -> list[str]:
    is_numeric = all(isinstance(value, int | float | np.number) for value in values)
    return list(dict.fromkeys(map(_spelt, sorted(values) if is_numeric else values)))


def heat_map(search: Any, *, x: str = "C", y: str | None = None, ax: Any = None) -> Any:
    """A search's scores over two settings, with the best one framed.

    `y` is by default gamma, or else another setting that varies. A cell has the best score over the
    other settings, but under the winning kernel. Scores from part of the rows are in italics.
    """
    trials = search.record.get("search") if hasattr(search, "record") else listed_trials(search)
    if not trials:
        raise ValueError("No search was run, or none of its settings got a score.")
    trials = sorted(trials, key=lambda trial: (trial["rows"], trial["score"]))[::-1]
    first = max(trials[::-1], key=lambda trial: (trial["rows"], trial["score"]))
    trials = [first, *trials]
    settings = [
        {name.split("__")[-1]: value for name, value in each["settings"].items()} for each in trials
    ]
    best, x = settings[0], x.split("__")[-1]
    varied = [name for name in best if len({_spelt(each.get(name)) for each in settings}) > 1]
    x = x if x in best or not varied else varied[0]
    others = [name for name in ("gamma", *varied) if name in best and name != x]
    y = y.split("__")[-1] if y else next(iter(others), None)
    if x not in best or (y and y not in best):
        raise ValueError(f"The search's settings are {', '.join(best)}.")
    is_one_kernel = "kernel" not in (x, y) and "kernel" in best
    kept = [
        (each, trial)
        for each, trial in zip(settings, trials, strict=True)
        if x in each
        and (not y or y in each)
        and (not is_one_kernel or each.get("kernel") == best["kernel"])
    ]
    columns, rows = (_ticks([each.get(name or "", "") for each, _ in kept]) for name in (x, y))
    cells: dict[tuple[int, int], dict[str, Any]] = {}
    for each, trial in kept:
        cells.setdefault(
            (rows.index(_spelt(each.get(y or "", ""))), columns.index(_spelt(each[x]))), trial
        )
    scores = np.full((len(rows), len(columns)), np.nan)
    for place, trial in cells.items():
        scores[place] = trial["score"]
    ax, floor = axes_for(ax), np.nanquantile(scores, 0.2)
    ax.patch.set(hatch="////", edgecolor="#dddddd")  # where nothing was tried
    image = ax.imshow(scores, "Blues", vmin=floor, origin="lower", aspect="auto")
    for number, ((row, column), trial) in enumerate(cells.items()):
        look = {
            "color": "white" if image.norm(trial["score"]) > 0.55 else "black",
            "fontsize": "x-small",
        }
        style = "italic" if trial["rows"] < first["rows"] else "normal"
        frame = None if number else {"fill": False, "edgecolor": COLOURS[1], "linewidth": 2}
        ax.text(
            column,
            row,
            f"{trial['score']:.3f}",
            ha="center",
            va="center",
            style=style,
            bbox=frame,
            **look,
        )
    ax.set_xticks(range(len(columns)), columns, rotation=45 * (len(columns) > 7))
    ax.set_yticks(range(len(rows)), rows)
    ax.set(xlabel=x, ylabel=y, title=f"kernel: {plain(best['kernel'])}" if is_one_kernel else "")
    ax.figure.colorbar(image, ax=ax, label="validation score", extend="min")
    return ax
