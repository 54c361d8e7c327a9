"""Average precision, as PASCAL VOC defines it."""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pipeline.arrays import Array
from pipeline.errors import InputError

Rule = Literal["11-point", "area"]


def average_precision(labels: ArrayLike, scores: ArrayLike, rule: Rule = "11-point") -> float:
    """AP in 0..1, from labels of 1, -1 and 0 (ignored). Ties keep their input order. NaN if there is no positive.

    "11-point" is VOC 2007's rule; "area" is the rule of VOC 2010 and later.
    """
    hits = _ranked_hits(labels, scores)
    if not hits.any():
        return float("nan")
    ranks = np.flatnonzero(hits) + 1
    # The best precision at each recall, or at any higher one.
    envelope = np.maximum.accumulate((np.arange(1, len(ranks) + 1) / ranks)[::-1])[::-1]
    if rule == "area":
        return float(envelope.mean())
    needed = -(-np.arange(11) * len(ranks) // 10)  # in integers, so that 3 of 10 reaches a recall of 0.3
    return float(envelope[np.maximum(needed, 1) - 1].mean())


def precision_recall(labels: ArrayLike, scores: ArrayLike) -> tuple[Array, Array]:
    """Precision and recall at each positive, going down the ranking."""
    ranks = np.flatnonzero(_ranked_hits(labels, scores)) + 1
    found = np.arange(1, len(ranks) + 1)
    return found / ranks, found / max(len(ranks), 1)


def _ranked_hits(labels: ArrayLike, scores: ArrayLike) -> Array:
    truth, values = np.asarray(labels), np.asarray(scores, np.float64)
    if truth.ndim != 1 or truth.shape != values.shape:
        raise InputError(f"labels of shape {truth.shape} and scores of shape {values.shape} must be equal-length lists")
    if truth.dtype == bool or not ((truth == 1) | (truth == -1) | (truth == 0)).all():
        raise InputError("labels must be 1 (positive), -1 (negative) or 0 (ignored)")
    if np.isnan(values).any():
        raise InputError("the scores hold NaN")
    ranked = truth[np.argsort(-values, kind="stable")]
    return ranked[ranked != 0] > 0
