"""Average precision, as PASCAL VOC defines it."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pipeline.arrays import Array
from pipeline.errors import InputError

Rule = Literal["11-point", "area"]


def average_precision(labels: ArrayLike, scores: ArrayLike, rule: Rule = "11-point") -> float:
    """AP in 0..1 (Everingham et al. 2010); NaN if there is no positive. Equal scores pass a threshold together.

    Parameters
    ----------
    labels : (n,) of 1, -1, and 0 for an image to ignore.
    scores : (n,); higher speaks for the class.
    rule : "11-point" is VOC 2007's; "area" is that of VOC 2010 and later.
    """
    precision = precision_recall(labels, scores)[0]
    if not len(precision):
        return float("nan")
    envelope = np.maximum.accumulate(precision[::-1])[::-1]  # the best at each recall, or at any higher one
    if rule == "area":
        return float(envelope.mean())
    needed = -(-np.arange(11) * len(precision) // 10)  # in integers, so that 3 of 10 reaches a recall of 0.3
    return float(envelope[np.maximum(needed, 1) - 1].mean())


def precision_recall(labels: ArrayLike, scores: ArrayLike) -> tuple[Array, Array]:
    """Precision and recall (positives,) with each positive's score as the threshold, going down the ranking."""
    truth, values = np.asarray(labels), np.asarray(scores, np.float64)
    if truth.ndim != 1 or truth.shape != values.shape:
        raise InputError(f"labels of shape {truth.shape} and scores of shape {values.shape} must be equal-length lists")
    if truth.dtype == bool or not ((truth == 1) | (truth == -1) | (truth == 0)).all():
        raise InputError("labels must be 1 (positive), -1 (negative) or 0 (ignored)")
    if np.isnan(values).any():
        raise InputError("the scores hold NaN")
    thresholds = np.sort(-values[truth > 0])
    found = np.searchsorted(thresholds, thresholds, "right")
    passed = np.searchsorted(np.sort(-values[truth != 0]), thresholds, "right")
    return found / passed, found / max(len(found), 1)
