"""The `widemargin` command. The library is imported when a command runs, so `--help` is quick."""

import sys
import warnings
from pathlib import Path
from typing import Any

import click

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class _Commands(click.Group):
    """Shows a fault in the user's input as one line, and a warning without its source line."""

    def invoke(self, context: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: click.echo(f"Warning: {text}", err=True)
            try:
                return super().invoke(context)
            except BrokenPipeError:
                raise  # click ends quietly
            except (ValueError, OSError) as fault:
                raise click.ClickException(str(fault)) from fault


@click.group(cls=_Commands)
@click.version_option(package_name="widemargin")
def main() -> None:
    """Train support vector machines on your files, and predict with them."""


@main.command()
@click.argument("data", type=_FILE)
@click.option(
    "--target",
    metavar="COLUMN",
    help="The CSV column to predict: a name, or a number from 1. The default is the last one.",
)
@click.option(
    "-o",
    "--output",
    metavar="MODEL",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to save the model.",
)
def train(data: Path, target: str | None, output: Path) -> None:
    """Train on a LIBSVM or numeric CSV file, and print a held-out score."""
    if output.exists() and output.samefile(data):
        raise click.UsageError("-o names the data file, which the model would overwrite.")
    if not output.resolve().parent.is_dir():
        raise click.UsageError(f"-o names a file in {output.parent}, which is not a folder.")
    from widemargin.cli.train import run

    run(data, target, output, show_progress=sys.stderr.isatty())


@main.command()
@click.argument("model", type=_FILE)
@click.argument("data", type=_FILE)
def predict(model: Path, data: Path) -> None:
    """Print a prediction for each row of DATA.

    If DATA holds the true targets, the score goes to standard error.
    """
    from widemargin.cli.predict import run

    run(model, data)
