"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, readable=False, path_type=Path)
_POSITIVE = click.FloatRange(0, min_open=True)
_KERNELS = ["linear", "rbf", "laplacian", "poly", "sigmoid", "spectrum", "mismatch"]


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _column(flag: str, help: str, multiple: bool = False) -> Any:
    return click.option(flag, metavar="COLUMN", multiple=multiple, help=help)


def output(metavar: str, help: str) -> Any:
    return click.option("-o", "--output", type=NEW_FILE, metavar=metavar, help=help)


as_json = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")

reading = _together(
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
    click.option("--missing", metavar="WORD", multiple=True, help="Another word for no value."),
    click.option("--decimal", type=click.Choice([".", ","]), help="Settles a number like 1,234."),
    click.option(
        "--dates", type=click.Choice(["dmy", "mdy"]), help="Settles a date like 1/2/2020."
    ),
)

roles = _together(
    _column("--target", "What to predict: a name, or a number from 1. By default the last."),
    click.option(
        "--task",
        type=click.Choice(["classification", "regression", "outliers"]),
        help="By default, the target decides.",
    ),
    _column("--group", "Keep rows with the same value on one side of every split."),
    _column("--order", "Hold out the rows with the latest values."),
    _column("--ignore", "Leave a column out.", multiple=True),
    _column("--categorical", "Read a column, such as a postcode, as categories.", multiple=True),
    _column("--keep", "Use a column that would be left out.", multiple=True),
)

settings = _together(
    click.option(
        "--kernel",
        type=click.Choice(_KERNELS, case_sensitive=False),
        metavar="NAME",
        help=f"{', '.join(_KERNELS)}.",
    ),
    click.option(
        "-C", "--C", "-c", "C", type=_POSITIVE, metavar="X", help="The price of a margin error."
    ),
    click.option(
        "--gamma", type=_POSITIVE, metavar="X", help="The kernel's scale, on the scaled features."
    ),
    click.option("--degree", type=click.IntRange(1), metavar="N", help="Of poly. By default 3."),
    click.option(
        "--epsilon", type=click.FloatRange(0), metavar="X", help="Errors up to this cost nothing."
    ),
    click.option(
        "--nu",
        type=click.FloatRange(0, 1, min_open=True),
        metavar="X",
        help="The share of outliers. By default 0.05.",
    ),
    click.option(
        "--balanced", "class_weight", flag_value="balanced", help="Let each class count alike."
    ),
    click.option(
        "--landmarks",
        "n_landmarks",
        type=click.IntRange(1),
        metavar="M",
        help="Approximate on M rows, for huge tables.",
    ),
    click.option("--device", metavar="NAME", help="cuda for a GPU."),
    click.option(
        "--max-time", type=_POSITIVE, metavar="SECONDS", help="For the search and the fits."
    ),
    click.option(
        "--jobs",
        "n_jobs",
        type=click.IntRange(1),
        metavar="N",
        help="Threads. By default one for each core.",
    ),
)


def check_output(output: Path, *inputs: Path) -> Path:
    """Before any work is done."""
    if output.is_file() and any(output.samefile(each) for each in inputs):
        raise click.UsageError(
            f"The output would overwrite the input {output}. Name another with -o."
        )
    if not output.resolve().parent.is_dir() and not output.exists():
        raise click.UsageError(f"The output would be in {output.parent}, which is not a folder.")
    return output


def named_after(path: Path, suffix: str) -> Path:
    """data.csv.gz gives data.wm."""
    is_packed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zst", ".zip")
    return (path.with_suffix("") if is_packed else path).with_suffix(suffix)
