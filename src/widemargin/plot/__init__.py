"""The textbook's pictures, of your own model. Each takes a Matplotlib `ax`, and returns it.

A model may be an estimator, a `Pipeline` or `SearchCV` around one, or what `train` saved.
Earlier steps are applied first, so the axes show the features that the SVM sees.
"""

from widemargin.plot.margins import boundary, lift, tube
from widemargin.plot.settings import heat_map, validation_curve

__all__ = ["boundary", "heat_map", "lift", "tube", "validation_curve"]
