"""Choosing settings by cross-validation, with the fits sharing their work."""

from widemargin.search.estimator import SearchCV

__all__ = ["SearchCV"]
