"""From an SVM's margins to decisions and probabilities, learned from out-of-fold scores.

One-against-all SVMs score a small class too low. An offset for each class, and one slope, put the classes level.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from pipeline.arrays import Array
from pipeline.errors import InputError

SHRINKAGE = 0.2  # of the offsets towards zero, in logits, beside one image's evidence
KEPT_SHARE = 0.95  # of familiar images, by the threshold for "none of these"


@dataclass(frozen=True, eq=False)
class Calibration:
    """What is added to the margins, and what the sums mean.

    Parameters
    ----------
    offsets : (classes,). A score is the margin plus its class's offset.
    slope : logits for each unit of score; None if there were no held-out scores to learn from.
    threshold : with several labels an image, those that score above it are found.
    familiar : an image whose top score is under it is unlike the training images.
    """

    offsets: Array
    slope: float | None = None
    threshold: float = 0.0
    familiar: float | None = None

    @classmethod
    def none(cls, classes: int) -> "Calibration":
        """The plain SVMs."""
        return cls(np.zeros(classes, np.float32))

    def found(self, scores: Array, multilabel: bool) -> Array:
        """Marks the predicted classes in scores (..., classes)."""
        return scores > self.threshold if multilabel else np.arange(scores.shape[-1]) == scores.argmax(-1)[..., None]

    def probabilities(self, scores: Array, multilabel: bool) -> Array:
        """From scores (..., classes). Exclusive classes are taken as equally likely beforehand."""
        if self.slope is None:
            raise InputError(NOT_CALIBRATED)
        logits = self.slope * scores.astype(np.float64)
        return expit(logits) if multilabel else softmax(logits, -1)

    def is_familiar(self, scores: Array) -> Array:
        """For scores (..., classes), whether the top one is as high as those of nearly all held-out images."""
        if self.familiar is None:
            raise InputError(NOT_CALIBRATED)
        return scores.max(-1) >= self.familiar


NOT_CALIBRATED = "this model was not cross-validated, so it has no probabilities or threshold: train it with `bovw fit`"


def calibrate(labels: Array, margins: Array, multilabel: bool) -> Calibration:
    """Fit the offsets and the slope by penalised likelihood, with Platt's (1999) softened targets.

    Parameters
    ----------
    labels : (images, classes): 1, -1, or 0 to ignore.
    margins : (images, classes), each from SVMs that did not train on that image.
    multilabel : whether each class is a question of its own. Otherwise all classes weigh alike, however large.
    """
    if (labels > 0).any(0).sum() < 2 - multilabel:
        return Calibration.none(labels.shape[1])
    slope, offsets = (_logistic if multilabel else _multinomial)(labels, margins.astype(np.float64))
    scores = margins + offsets
    tops = np.sort(scores.max(1)[(labels > 0).any(1)])
    familiar = tops[max(int((1 - KEPT_SHARE) * (len(tops) + 1)) - 1, 0)]
    threshold = _best_f1(labels, scores) if multilabel else 0.0
    return Calibration(offsets.astype(np.float32), slope, threshold, float(familiar))


def _multinomial(labels: Array, margins: Array) -> tuple[float, Array]:
    holds, counts = labels > 0, (labels > 0).sum(0)
    present = counts > 0
    weights = len(labels) / present.sum() / (holds @ counts)
    doubt = 1 / (len(labels) + 2)  # so that a perfect ranking does not give an infinite slope
    targets = holds * (1 - doubt) + present * doubt / present.sum()

    def loss(slope: float, logits: Array) -> tuple[float, Array]:
        values = np.where(present, slope * margins + logits, -1e3)
        values -= values.max(1, keepdims=True)
        chances = np.exp(values)
        sums = chances.sum(1, keepdims=True)
        losses = np.log(sums[:, 0]) - (targets * values).sum(1)
        return weights @ losses, weights[:, None] * (chances / sums - targets)

    slope, logits = _minimise(loss, margins, shared_offset=False)
    return slope, logits / slope


def _logistic(labels: Array, margins: Array) -> tuple[float, Array]:
    positives, negatives = (labels > 0).sum(), (labels < 0).sum()
    targets = np.where(labels > 0, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    used = labels != 0

    def loss(slope: float, logits: Array) -> tuple[float, Array]:
        values = slope * margins + logits
        return (used * (np.logaddexp(0, values) - targets * values)).sum(), used * (expit(values) - targets)

    slope, logits = _minimise(loss, margins, shared_offset=True)
    return slope, logits / slope


def _minimise(
    loss: Callable[[float, Array], tuple[float, Array]], margins: Array, shared_offset: bool
) -> tuple[float, Array]:
    """The slope and each class's logit. `loss` gives its value, and its gradient for each of slope * margin + logit."""
    from scipy.optimize import minimize

    spread = max(float(margins.std()), 1e-6)

    def objective(values: Array) -> tuple[float, Array]:
        slope, logits = values[0] / spread, values[1:]
        value, gradient = loss(slope, logits)
        apart = logits - logits.mean() * shared_offset
        gradients = np.append((gradient * margins).sum() / spread, gradient.sum(0) + SHRINKAGE * apart)
        return value + SHRINKAGE / 2 * apart @ apart, gradients

    start, free = np.append(1.0, np.zeros(margins.shape[1])), [(None, None)] * margins.shape[1]
    found = minimize(objective, start, jac=True, method="L-BFGS-B", bounds=[(0.01, None), *free]).x
    return float(found[0] / spread), found[1:]


def _best_f1(labels: Array, scores: Array) -> float:
    """The threshold with the best F1 over all labels."""
    order = np.argsort(-scores[labels != 0], kind="stable")
    ranked, hits = scores[labels != 0][order], (labels[labels != 0][order] > 0).cumsum()
    best = np.argmax(hits / (np.arange(1, len(hits) + 1) + hits[-1]))
    return float(ranked[best : best + 2].mean())
