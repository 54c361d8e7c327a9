"""From scores to figures."""

from pipeline.scoring.accuracy import class_recalls, confusion_matrix
from pipeline.scoring.precision import average_precision, precision_recall

__all__ = ["average_precision", "class_recalls", "confusion_matrix", "precision_recall"]
