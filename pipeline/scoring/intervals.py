"""The bootstrap over test images. Runs on the same images get the same draws, so their differences are paired."""

import numpy as np
from scipy import sparse

from pipeline.arrays import Array

DRAWS = 1000


def resampling_weights(images: int) -> Array:
    """(draws, images): how often each draw takes each image."""
    return np.random.default_rng(0).multinomial(images, np.full(images, 1 / images), DRAWS).astype(np.int32)


def resampled_map(labels: Array, scores: Array, weights: Array) -> Array:
    """11-point mAP of each draw, from labels and scores (images, classes)."""
    by_class = np.full((labels.shape[1], len(weights)), np.nan)
    by_image = np.ascontiguousarray(weights.T, np.float32)
    for values, truth, column in zip(by_class, labels.T, scores.T, strict=True):
        order = np.argsort(-column, kind="stable")
        order = order[truth[order] != 0]
        if len(hits := np.flatnonzero(truth[order] > 0)):
            found = by_image[order[hits]].cumsum(0)
            # Each positive, with the negatives ranked just before it.
            steps = np.searchsorted(hits, np.arange(hits[-1] + 1))
            seen = (
                sparse.csr_array(
                    (np.ones(len(steps), np.float32), (steps, order[: len(steps)])), (len(hits), len(labels))
                )
                @ by_image
            ).cumsum(0)
            precision = found / np.maximum(seen, 1)
            levels = [(precision * (10 * found >= tenth * found[-1])).max(0) for tenth in range(11)]
            values[:] = np.where(found[-1] > 0, np.mean(levels, 0), np.nan)
    return np.nanmean(by_class, 0)


def resampled_accuracy(truth: Array, predicted: Array, weights: Array) -> Array:
    """Mean class recall of each draw."""
    members = (truth[:, None] == np.unique(truth)).astype(np.float32)
    with np.errstate(invalid="ignore"):
        return np.nanmean(weights @ (members * (truth == predicted)[:, None]) / (weights @ members), 1)


def interval(draws: Array, spread: float = 0.0) -> tuple[float, float]:
    """The central 95%, widened by an independent source of error with this standard deviation."""
    low, middle, high = np.percentile(draws, [2.5, 50, 97.5])
    return float(middle - np.hypot(middle - low, 1.96 * spread)), float(middle + np.hypot(high - middle, 1.96 * spread))
