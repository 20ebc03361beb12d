"""What a fit leaves behind. All prediction happens here."""

from widemargin.models.decisions import Decisions, Expansion, Hyperplanes, decisions_for
from widemargin.models.probability import Calibrated
from widemargin.models.voting import Classifier

__all__ = ["Calibrated", "Classifier", "Decisions", "Expansion", "Hyperplanes", "decisions_for"]
