"""How well a model should do on new images, with an interval."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.arrays import Array
from pipeline.scoring.metric import class_scores, metric_name
from pipeline.scoring.precision import Rule

Z = 1.96
SHARED_TRAINING = 1.25  # folds train on nearly the same images, which makes their errors vary together


@dataclass(frozen=True, eq=False)
class Estimate:
    """Held-out scores, and the figure that they give.

    Parameters
    ----------
    rows : (n,) the images that were scored.
    labels, scores, probabilities : (n, classes). Each image's come from a model that saw none of its group.
    found : (n, classes) marks the labels that it predicted.
    groups : (n,) equal for related images, which count for less than as many unrelated ones.
    multilabel, rule : which metric.
    folds : of the cross-validation; 0 if the source's own test part was scored.
    related : images of that part that were left out, being related to training images.
    """

    rows: Array
    labels: Array
    scores: Array
    probabilities: Array
    found: Array
    groups: Array
    multilabel: bool
    rule: Rule = "11-point"
    folds: int = 0
    related: int = 0

    @property
    def metric(self) -> str:
        """Its name: mAP or accuracy."""
        return metric_name(self.multilabel)

    @cached_property
    def by_class(self) -> Array:
        """(classes,) in percent; NaN for a class with no scored image."""
        return class_scores(self.labels, self.scores, self.multilabel, self.rule)

    @property
    def value(self) -> float:
        """The mean over classes, in percent."""
        return float(np.nanmean(self.by_class))

    @property
    def chance(self) -> float:
        """What guessing would score."""
        return 100 * float((self.labels > 0).mean())

    @cached_property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, for the number of independent images that would give the mean the same variance.

        It serves for AP too, with the positives as the trials (Boyd et al. 2013).
        """
        holds = self.labels[:, (self.labels > 0).any(0)] > 0
        weights = np.zeros((self.groups.max() + 1, holds.shape[1]))
        np.add.at(weights, self.groups, holds / holds.sum(0) / holds.shape[1])
        trials = 1 / np.square(weights).sum() / (SHARED_TRAINING if self.folds else 1)
        share, pull = self.value / 100, Z**2 / trials
        centre, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        low, high = max((centre - reach) / (1 + pull), 0), min((centre + reach) / (1 + pull), 1)
        # The saved model trains on more images than a fold's does, and errors may fall with the root of their number.
        fewer = (1 - 1 / self.folds) ** 0.5 if self.folds > 1 and 100 * low > self.chance else 1
        return 100 * low, 100 * (1 - (1 - high) * fewer)

    @property
    def low(self) -> float:
        """The interval's lower end."""
        return self.interval[0]
