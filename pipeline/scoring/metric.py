"""The one metric: AP where an image has any number of labels, and recall where it has one, averaged by class."""

import numpy as np

from pipeline.arrays import Array
from pipeline.scoring.accuracy import class_recalls
from pipeline.scoring.precision import Rule, average_precision


def metric_name(multilabel: bool) -> str:
    """Of the mean over classes."""
    return "mAP" if multilabel else "accuracy"


def class_scores(labels: Array, scores: Array, multilabel: bool, rule: Rule = "11-point") -> Array:
    """Each class's AP or recall in percent; NaN for a class with no images.

    Parameters
    ----------
    labels : (images, classes) of 1, -1, and 0 for an image to ignore.
    scores : (images, classes).
    multilabel, rule : which metric, and which rule of AP.
    """
    if multilabel:
        return 100 * np.array([average_precision(*pair, rule) for pair in zip(labels.T, scores.T, strict=True)])
    return 100 * class_recalls(labels.argmax(1), scores.argmax(1), labels.shape[1])


def mean_score(labels: Array, scores: Array, multilabel: bool, rule: Rule = "11-point") -> float:
    """The mean of `class_scores` over the classes that have one; 0 if none has."""
    by_class = class_scores(labels, scores, multilabel, rule)
    return 0.0 if np.isnan(by_class).all() else float(np.nanmean(by_class))
