"""From scores to figures."""

from pipeline.scoring.accuracy import class_recalls, confusion_matrix
from pipeline.scoring.metric import class_scores, metric_name
from pipeline.scoring.precision import average_precision, precision_recall

__all__ = ["average_precision", "class_recalls", "class_scores", "confusion_matrix", "metric_name", "precision_recall"]
