"""Scores for images that have one class each."""

import numpy as np

from pipeline.arrays import Array


def confusion_matrix(truth: Array, predicted: Array, classes: int) -> Array:
    """Counts, with true classes as rows."""
    return np.bincount(truth.astype(np.int64) * classes + predicted, minlength=classes**2).reshape(classes, classes)


def class_recalls(truth: Array, predicted: Array, classes: int) -> Array:
    """Each class's share of right answers; NaN for a class with no images. Their mean is the papers' accuracy."""
    with np.errstate(invalid="ignore"):
        return np.bincount(truth[truth == predicted], minlength=classes) / np.bincount(truth, minlength=classes)
