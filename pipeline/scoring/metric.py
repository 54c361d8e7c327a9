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
    return 100 * _shares(labels, scores, multilabel, rule)


def mean_score(labels: Array, scores: Array, multilabel: bool, rule: Rule = "11-point") -> float:
    """The mean of `class_scores` over the classes that have one; 0 if none has."""
    shares = _shares(labels, scores, multilabel, rule)
    return 0.0 if np.isnan(shares).all() else 100 * float(shares[~np.isnan(shares)].mean())


def _shares(labels: Array, scores: Array, multilabel: bool, rule: Rule) -> Array:
    if multilabel:
        return np.array([average_precision(*pair, rule) for pair in zip(labels.T, scores.T, strict=True)])
    return class_recalls(labels.argmax(1), scores.argmax(1), labels.shape[1])
