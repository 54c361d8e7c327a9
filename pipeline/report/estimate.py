"""What `bovw fit` says of its held-out images."""

import numpy as np

from pipeline.files import figure
from pipeline.report.grid import Grid
from pipeline.scoring import confusion_matrix
from pipeline.scoring.estimate import Estimate

CONFUSIONS = 5


def describe_estimate(classes: list[str], estimate: Estimate) -> list[Grid]:
    """By class, and the commonest confusions: an image of one class whose top score is for a class that it lacks."""
    labels, top = estimate.labels, estimate.scores.argmax(1)
    by_class = zip(classes, (labels > 0).sum(0), estimate.by_class, strict=True)
    rows = [[name, str(count), figure(value, 1)] for name, count, value in by_class]
    scores = Grid(headline(estimate), [["class", "images", "AP" if estimate.multilabel else "accuracy"], *rows])

    wrong, truth = np.nonzero((labels > 0) & (labels[np.arange(len(top)), top] < 0)[:, None])
    counts = confusion_matrix(truth, top[wrong], len(classes))
    worst = np.argsort(-counts, axis=None, kind="stable")[: min(CONFUSIONS, np.count_nonzero(counts))]
    pairs = [[classes[i], classes[j], str(counts[i, j])] for i, j in zip(*np.divmod(worst, len(classes)), strict=True)]
    if not pairs:
        return [scores, Grid("No confusions.", [])]
    return [scores, Grid("Commonest confusions:", [["class", "taken for", "images"], *pairs])]


def headline(estimate: Estimate) -> str:
    """The figure, its interval, and what it was measured on."""
    low, high = estimate.interval
    how = f"by {estimate.folds}-fold cross-validation" if estimate.folds else "of the source's own test part"
    text = (
        f"Held-out estimate: {estimate.metric} {estimate.value:.1f}% (95% interval {low:.1f} to {high:.1f}; mean over "
        f"classes), on {len(estimate.rows)} images {how}."
    )
    if estimate.related:
        text += f" {estimate.related} more have a near-duplicate or one of their group in training, and are left out."
    return text
