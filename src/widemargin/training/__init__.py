"""Whole models: many problems over one training set."""

from widemargin.training.calibration import Sigmoid
from widemargin.training.classes import ClassRule
from widemargin.training.examples import Examples
from widemargin.training.task import GramUse, Task, TrainingSet
from widemargin.training.tournament import train_classifier
from widemargin.training.trainer import Fit, train_one

__all__ = [
    "ClassRule",
    "Examples",
    "Fit",
    "GramUse",
    "Sigmoid",
    "Task",
    "TrainingSet",
    "train_classifier",
    "train_one",
]
