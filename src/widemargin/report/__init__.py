"""One self-contained HTML page about a model and some rows."""

from widemargin.report.page import render

__all__ = ["render"]
