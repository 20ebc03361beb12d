"""Whole models: many problems over one training set."""

from widemargin.training.classes import ClassRule, train_classifier
from widemargin.training.examples import Examples
from widemargin.training.settings import KernelSettings, Settings
from widemargin.training.trainer import Fit, train_one

__all__ = [
    "ClassRule",
    "Examples",
    "Fit",
    "KernelSettings",
    "Settings",
    "train_classifier",
    "train_one",
]
