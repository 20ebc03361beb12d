"""The `widemargin` command. The library is imported when a command runs, so `--help` is quick."""

import atexit
import gc
import io
import signal
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from widemargin.cli import options
from widemargin.cli.libsvm_flags import PREDICT_HELP, TRAIN_HELP
from widemargin.cli.options import FILE, check_output, named_after

_LIBSVM_STYLE = {"ignore_unknown_options": True}


class _Commands(click.Group):
    """Shows a fault in the user's input as one line, and a warning without its source line."""

    def invoke(self, context: click.Context) -> Any:
        gc.set_threshold(10**6)  # collecting during the imports would take a quarter of their time
        atexit.register(gc.freeze)
        with suppress(ValueError):  # only the main thread may ask to remove its drafts when killed
            signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: click.echo(f"Warning: {text}", err=True)
            try:
                return super().invoke(context)
            except BrokenPipeError:
                raise  # click ends quietly
            except click.UsageError as fault:
                raise click.UsageError(fault.format_message()) from None
            except (ValueError, OSError, MemoryError) as fault:
                lines = str(fault).splitlines() or ["There is not enough memory."]
                raise click.ClickException(lines[0]) from fault

    def list_commands(self, context: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Commands)
@click.version_option(package_name="widemargin")
def main() -> None:
    """Train support vector machines on your files, and predict with them."""


@main.command()
@click.argument("data", type=FILE)
@options.output("MODEL", "Where to save the model. By default DATA with the ending .wm.")
@options.roles
@options.settings
@click.option("--no-probabilities", is_flag=True, help="Skip the calibration, which saves time.")
@options.reading
@options.as_json
def train(data: Path, output: Path | None, **arguments: Any) -> None:
    """Tune, score and save a model of one column.

    Settings that no option fixes are searched for.
    """
    output = check_output(output or named_after(data, ".wm"), data)
    from widemargin.cli import training

    training.train(data, output, arguments)


@main.command()
@click.argument("model", type=FILE)
@click.argument("data", type=FILE)
@options.output("FILE", "Where to write the CSV. By default standard output.")
@click.option("--probabilities", is_flag=True, help="Add each class's probability.")
@click.option(
    "--copy", metavar="COLUMN", multiple=True, help="Add a column of DATA, such as an id."
)
@options.reading
def predict(model: Path, data: Path, output: Path | None, **arguments: Any) -> None:
    """Write a prediction for each row, as CSV."""
    output = output and check_output(output, model, data)
    from widemargin.cli import applying

    applying.predict(model, data, output, arguments)


@main.command()
@click.argument("model", type=FILE)
@click.argument("data", type=FILE)
@options.reading
@options.as_json
def evaluate(model: Path, data: Path, **arguments: Any) -> None:
    """Score a model on rows whose targets are known."""
    from widemargin.cli import applying

    applying.evaluate(model, data, arguments)


@main.command()
@click.argument("model", type=FILE)
@click.argument("data", type=FILE)
@options.output("FILE", "Where to write it. By default MODEL with the ending .html.")
@options.reading
def report(model: Path, data: Path, output: Path | None, **arguments: Any) -> None:
    """Write one HTML page about a model and its mistakes."""
    output = check_output(output or model.with_suffix(".html"), model, data)
    from widemargin.cli import applying

    applying.report(model, data, output, arguments)


@main.command()
@click.argument("data", type=FILE)
@options.roles
@options.settings
@options.reading
@options.as_json
def compare(data: Path, **arguments: Any) -> None:
    """Score the tuned SVM beside three other models."""
    from widemargin.cli import training

    training.compare(data, arguments)


@main.command()
@click.argument("model", type=FILE)
@options.output("FILE", "Where to write it. By default MODEL with the ending .onnx.")
@click.option("--float64", is_flag=True, help="Take and give float64, not float32.")
def export(model: Path, output: Path | None, float64: bool) -> None:
    """Write a model of numeric columns as ONNX."""
    output = check_output(output or model.with_suffix(".onnx"), model)
    from widemargin.cli import applying

    applying.export(model, output, float64)


@main.command("svm-train", context_settings=_LIBSVM_STYLE, help=TRAIN_HELP)
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="DATA [MODEL]")
def svm_train(words: tuple[str, ...]) -> None:
    from widemargin.cli import libsvm_tools

    libsvm_tools.train(words)


@main.command("svm-predict", context_settings=_LIBSVM_STYLE, help=PREDICT_HELP)
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="DATA MODEL OUTPUT")
def svm_predict(words: tuple[str, ...]) -> None:
    from widemargin.cli import libsvm_tools

    libsvm_tools.predict(words)
