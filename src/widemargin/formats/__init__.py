"""Model files."""

from widemargin.formats.model_file import load, save

__all__ = ["load", "save"]
