"""What a fit leaves behind. All prediction happens here."""

from widemargin.models.decisions import Decisions, Expansion, Hyperplanes, decisions_for
from widemargin.models.voting import Classifier

__all__ = ["Classifier", "Decisions", "Expansion", "Hyperplanes", "decisions_for"]
