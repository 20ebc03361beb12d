"""Commands that parse, call and print."""

from widemargin.cli.commands import main

__all__ = ["main"]
