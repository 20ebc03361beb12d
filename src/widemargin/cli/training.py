"""What `train` and `compare` do."""

import sys
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from widemargin.cli.printing import Notes, show, show_columns, show_json, show_table
from widemargin.formats import save
from widemargin.tables import tuning
from widemargin.tables.scores import HEADLINES, TITLES
from widemargin.tables.study import Roles, Study, study_file

_SETTINGS = (
    "kernel",
    "C",
    "gamma",
    "degree",
    "epsilon",
    "nu",
    "class_weight",
    "n_landmarks",
    "device",
    "n_jobs",
)


def _task(study: Study) -> str:
    if study.task == "outliers":
        return "outlier detection"
    n_classes = len(np.unique(study.splitter.classes))
    kind = (
        "regression" if study.task == "regression" else f"classification into {n_classes} classes"
    )
    return f"{kind} of {study.target!r} (--task changes that)"


def _prepare(data: Path, arguments: dict[str, Any], notes: Notes) -> tuple[Study, tuning.Wishes]:
    roles = Roles(**{field.name: arguments[field.name] for field in fields(Roles)})
    study = study_file(data, roles, *notes.reading(arguments))
    fixed = {name: arguments[name] for name in _SETTINGS if arguments.get(name) is not None}
    wishes = tuning.Wishes(
        fixed,
        not arguments.get("no_probabilities"),
        arguments["max_time"],
        sys.stderr is not None and sys.stderr.isatty(),
        lambda stage: show(f"{stage} ...", err=True),
    )
    tuning.Tuner(study, wishes)  # refuses settings that do not apply
    notes.flush()
    if not arguments["as_json"]:
        with suppress(OSError):  # the model is still wanted if no one reads these
            show(f"{len(study.y):,} rows: {_task(study)}.")
            show_columns({name: choice.reason for name, choice in study.plan.items()})
    return study, wishes


def _show_record(record: dict[str, Any], headline: str) -> None:
    settings = ", ".join(
        f"{name} {value:.3g}" if isinstance(value, float) else f"{name} {value}"
        for name, value in record["settings"].items()
    )
    tries = f" (the best of {len(record['search'])} tried)" if record["search"] else ""
    show(f"Settings: {settings}{tries}")
    scores, baseline = record["held_out"], record["baseline"]
    if scores is None or scores[headline] is None:
        show(
            "There is no held-out score: no fifth of the rows or groups leaves enough to train on."
        )
        return
    show(
        f"Held-out {TITLES[headline]}: {scores[headline]:.4f} "
        f"on {scores['rows']:,} rows that the search never saw"
    )
    if baseline:
        guess = f"{baseline['always']:.6g}" if headline == "r2" else repr(baseline["always"])
        show(f"Baseline {TITLES[headline]}: {baseline[headline]:.4f}, by always answering {guess}")
        if scores[headline] < baseline[headline]:
            show("The model does worse than the baseline.")


def train(data: Path, output: Path, arguments: dict[str, Any]) -> None:
    study, wishes = _prepare(data, arguments, notes := Notes())
    model = tuning.train(study, wishes)
    save(model, output)
    if arguments["as_json"]:
        results = {"model": str(output), "task": study.task, "target": study.target}
        certificate = asdict(model.estimator.certificate_)
        certificate = {k: None if v == np.inf else v for k, v in certificate.items()}
        show_json(results | model.record | {"certificate": certificate, "notes": notes})
    else:
        _show_record(model.record, HEADLINES[study.task])
        show(f"Refitted on all {len(study.y):,} rows, and saved to {output}")


def compare(data: Path, arguments: dict[str, Any]) -> None:
    from widemargin.tables import comparison  # the rivals are slow to import

    study, wishes = _prepare(data, arguments, notes := Notes())
    models, metric = comparison.compare(study, wishes), HEADLINES[study.task]
    if arguments["as_json"]:
        show_json({"task": study.task, "metric": metric, "models": models, "notes": notes})
        return
    show(f"Means over {len(models[0]['scores'])} splits. The spread is their standard deviation.")
    rows = [
        [
            each["model"],
            each["score"],
            each["spread"],
            f"{each['fit_seconds']:.2f}",
            f"{each['predict_seconds']:.3f}",
        ]
        for each in models
    ]
    show_table([["model", TITLES[metric], "spread", "tune and fit, s", "predict, s"], *rows])
