"""The 95% interval of a difference between two methods, which counts both the test images and the seeds.

The images' share comes from a bootstrap in which an image has the same weight wherever it is tested.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import stdtrit

from pipeline.arrays import Array
from pipeline.scoring.precision import Rule

DRAWS = 1000


class Replicates(NamedTuple):
    """One method's score under each of n seeds, in percent.

    Parameters
    ----------
    values : (n,).
    draws : (n, DRAWS): each seed's score on each draw of the images.
    keys : one a seed. Two methods with equal keys met the same luck, and are compared seed by seed.
    """

    values: Array
    draws: Array
    keys: tuple[object, ...]

    @classmethod
    def mean(cls, methods: Sequence["Replicates"]) -> "Replicates":
        """Of several methods, seed by seed."""
        values, draws, keys = zip(*methods, strict=True)
        return cls(np.mean(values, 0), np.mean(draws, 0), keys[0])


class Difference(NamedTuple):
    """In points, with its 95% interval, and the fewer of the two methods' numbers of seeds."""

    value: float
    low: float
    high: float
    seeds: int = 1

    def __str__(self) -> str:
        over = f", {self.seeds} seeds" if self.seeds > 1 else ""
        return f"{self.value:+.2f} ({self.low:+.2f} to {self.high:+.2f}){over}"

    @property
    def is_noise(self) -> bool:
        """Whether its interval holds zero."""
        return self.low <= 0 <= self.high


def difference(first: Replicates, second: Replicates, spread: float = 0.0) -> Difference:
    """Second less first. `spread` is the deviation over seeds to assume where neither method has two.

    The variance is the bootstrap's, plus the part of that between seeds which the bootstrap has not already counted.
    Student's t allows for the few seeds, with Satterthwaite's (1946) degrees of freedom.
    """
    counts = len(first.values), len(second.values)
    variance = float(np.var(second.draws.mean(0) - first.draws.mean(0)))
    if max(counts) == 1:
        variance, terms = variance + 2 * spread**2, []
    elif first.keys == second.keys:
        terms = [(second.values - first.values, second.draws - first.draws, 1 / counts[0])]
    elif min(counts) == 1:  # the lone seed is taken to vary as the others do
        several = first if counts[0] > 1 else second
        terms = [(several.values, several.draws, 1 + 1 / max(counts))]
    else:
        terms = [(each.values, each.draws, 1 / len(each.values)) for each in (first, second)]

    doubt = 0.0
    for values, draws, share in terms:
        between = float(np.var(values, ddof=1))
        counted = float(np.var(draws - draws.mean(1, keepdims=True), 0, ddof=1).mean())
        variance += share * max(between - counted, 0)
        doubt += (share * between) ** 2 / (len(values) - 1)
    freedom = max(variance**2 / doubt, 1) if doubt else np.inf
    value, reach = float(second.values.mean() - first.values.mean()), float(stdtrit(freedom, 0.975) * variance**0.5)
    return Difference(value, value - reach, value + reach, min(counts))


def resampling_weights(images: int) -> Array:
    """(images, DRAWS): how often each draw takes each image."""
    rng, weights = np.random.default_rng(0), np.empty((images, DRAWS), np.uint8)
    for column in weights.T:
        column[:] = np.bincount(rng.integers(images, size=images), minlength=images)
    return weights


def resampled_map(labels: Array, scores: Array, weights: Array, rule: Rule = "11-point") -> Array:
    """Each draw's mAP in percent, from labels and scores (images, classes) and weights (images, draws)."""
    by_class, weights = [], weights.astype(np.float32)
    for truth, column in zip(labels.T, scores.T, strict=True):
        if not (truth > 0).any():
            continue
        thresholds = np.unique(-column[truth > 0])
        first_passed = np.searchsorted(thresholds, -column)
        gained = _sums_by(first_passed, truth > 0, weights, len(thresholds))
        found, passed = gained.cumsum(0), _sums_by(first_passed, truth != 0, weights, len(thresholds)).cumsum(0)
        precision, total = found / np.maximum(passed, 1), np.maximum(found[-1], 1)
        interpolated = np.maximum.accumulate(precision[::-1])[::-1]
        if rule == "area":
            ap = (interpolated * gained).sum(0) / total
        else:  # each threshold counts for the tenths of recall that it is the first to reach
            ap = (interpolated * np.diff(np.floor(10 * found / total), axis=0, prepend=np.float32(-1))).sum(0) / 11
        by_class.append(np.where(found[-1] > 0, ap, np.nan))
    return _mean_over_classes(np.array(by_class))


def resampled_accuracy(truth: Array, predicted: Array, weights: Array) -> Array:
    """Each draw's mean class recall in percent, from classes (images,) and weights (images, draws)."""
    weights, classes = weights.astype(np.float32), int(truth.max()) + 1
    right, every = (_sums_by(truth, used, weights, classes) for used in (truth == predicted, truth >= 0))
    with np.errstate(invalid="ignore"):
        return _mean_over_classes((right / every)[np.unique(truth)])


def _sums_by(bins: Array, used: Array, weights: Array, count: int) -> Array:
    """(count, draws): the weight of the used images in each bin."""
    rows = np.flatnonzero(used & (bins < count))
    return sparse.csr_array((np.ones(len(rows), np.float32), (bins[rows], rows)), (count, len(bins))) @ weights


def _mean_over_classes(by_class: Array) -> Array:
    """Of (classes, draws). A class that a draw misses counts with its mean."""
    return 100 * np.where(np.isnan(by_class), np.nanmean(by_class, 1, keepdims=True), by_class).mean(0, np.float64)
