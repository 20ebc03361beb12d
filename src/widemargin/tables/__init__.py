"""Users' files: reading them, scaling their columns, and the model that holds both steps."""

from widemargin.tables.model import TableModel
from widemargin.tables.reading import read_for_prediction, read_for_training
from widemargin.tables.table import Schema, Table

__all__ = ["Schema", "Table", "TableModel", "read_for_prediction", "read_for_training"]
