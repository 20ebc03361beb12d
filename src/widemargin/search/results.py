"""Trials as `cv_results_`, and the warnings that they call for."""

import warnings
from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning, FitFailedWarning

from widemargin.estimators.convergence import warn_unless_converged
from widemargin.search.trials import Trial


def metrics_of(trials: list[Trial]) -> list[str]:
    return list({name: None for trial in trials for cell in trial.cells for name in cell.test})


def _parameter_column(trials: list[Trial], name: str) -> Any:
    is_absent = [name not in trial.candidate.parameters for trial in trials]
    column = np.ma.MaskedArray(np.empty(len(trials), object), is_absent)
    for place in np.flatnonzero(~column.mask):
        column[place] = trials[place].candidate.parameters[name]
    values = column.compressed().tolist()
    if all(isinstance(value, int | float | np.number) for value in values):
        return np.ma.MaskedArray(column.filled(0).astype(np.array(values).dtype), is_absent)
    return column


def tabulate(
    trials: list[Trial], metrics: list[str], parts: list[str], error_score: float
) -> dict[str, Any]:
    """Candidates that were dropped on part of the rows rank after those that got further."""
    results: dict[str, Any] = {}

    def summarise(name: str, table: Any) -> None:
        results[f"mean_{name}"], results[f"std_{name}"] = np.mean(table, 1), np.std(table, 1)

    for name in ("fit_time", "score_time"):
        summarise(name, [[getattr(cell, name) for cell in trial.cells] for trial in trials])
    for name in {name: None for trial in trials for name in trial.candidate.parameters}:
        results[f"param_{name}"] = _parameter_column(trials, name)
    results["params"] = [trial.candidate.parameters for trial in trials]
    for metric, part in ((metric, part) for metric in metrics for part in parts):
        name = f"{part}_{metric}"
        table = np.array(
            [
                [
                    getattr(cell, part).get(metric, error_score if cell.failure else np.nan)
                    for cell in trial.cells
                ]
                for trial in trials
            ],
            float,
        )
        results |= {f"split{number}_{name}": column for number, column in enumerate(table.T)}
        summarise(name, table)
        if part == "test":
            means = results[f"mean_{name}"]
            stages = rankdata([trial.most_rows for trial in trials], "dense")
            merits = np.where(
                np.isnan(means), 0, stages * len(trials) + rankdata(np.nan_to_num(means), "min")
            )
            results[f"rank_{name}"] = rankdata(-merits, "min").astype(np.int32)
    return results


def listed_trials(search: Any, n_rows: int = 0) -> list[dict[str, Any]]:
    """A fitted search's settings that got a score, each with that and the rows that it took."""
    results = search.cv_results_
    metrics = [
        f"mean_test_{search.refit}",
        *(name for name in results if name.startswith("mean_test_")),
    ]
    scores = results[next(filter(results.__contains__, metrics))].tolist()
    sizes = results.get("n_resources", np.full(len(scores), n_rows)).tolist()
    return [
        {"settings": settings, "score": score, "rows": size}
        for settings, score, size in zip(results["params"], scores, sizes, strict=True)
        if np.isfinite(score)
    ]


def report_trouble(trials: list[Trial], error_score: Any, is_expected: bool) -> None:
    """Where the search chose the settings, some are expected to fail, or to be given up."""
    cells = [cell for trial in trials for cell in trial.cells]
    failures = [cell.failure for cell in cells if cell.failure]
    has_result = any(trial.mean(None) > -np.inf for trial in trials)
    is_fatal = (
        not has_result if is_expected else error_score == "raise" or len(failures) == len(cells)
    )
    if failures and is_fatal:
        raise failures[0]
    if is_expected and has_result:
        return
    if failures:
        counts = Counter(f"{type(failure).__name__}: {failure}" for failure in failures)
        causes = "\n".join(f"{count} with {cause}" for cause, count in counts.items())
        message = f"{len(failures)} of {len(cells)} fits failed, or their scoring did:\n{causes}"
        warnings.warn(message, FitFailedWarning, stacklevel=3)
    if unconverged := [cell.unconverged for cell in cells if cell.unconverged]:
        warn_unless_converged(unconverged[0])
    if n_left := sum(not (cell.test or cell.failure or cell.unconverged) for cell in cells):
        message = f"Time ran out with {n_left} of {len(cells)} fits left unscored. Raise max_time."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
