"""What `bovw fit` says of its held-out images."""

import numpy as np

from pipeline.arrays import Array
from pipeline.files import figure
from pipeline.report.grid import Grid
from pipeline.scoring import average_precision, class_recalls, confusion_matrix

CONFUSIONS = 5


def describe_estimate(classes: list[str], labels: Array, scores: Array, multilabel: bool) -> list[Grid]:
    """By class, and the commonest confusions: an image of one class whose top score is for a class that it lacks."""
    top = scores.argmax(1)
    if multilabel:
        metric, values = "AP", np.array([average_precision(*pair) for pair in zip(labels.T, scores.T, strict=True)])
    else:
        metric, values = "accuracy", class_recalls(labels.argmax(1), top, len(classes))
    rows = [
        [name, str(count), figure(100 * value, 1)]
        for name, count, value in zip(classes, (labels > 0).sum(0), values, strict=True)
    ]
    mean = f"{'mAP' if multilabel else 'accuracy'} {100 * np.nanmean(values):.1f}%"
    caption = f"Held-out estimate: {mean} (mean over classes), on {len(labels)} images that its training never saw."
    grids = [Grid(caption, [["class", "images", metric], *rows])]

    wrong, truth = np.nonzero((labels > 0) & (labels[np.arange(len(top)), top] < 0)[:, None])
    counts = confusion_matrix(truth, top[wrong], len(classes))
    worst = np.argsort(-counts, axis=None, kind="stable")[: min(CONFUSIONS, np.count_nonzero(counts))]
    pairs = [
        [classes[i], classes[j], str(counts[i, j])] for i, j in zip(*np.unravel_index(worst, counts.shape), strict=True)
    ]
    return [
        *grids,
        Grid("Commonest confusions:", [["class", "taken for", "images"], *pairs])
        if pairs
        else Grid("No confusions.", []),
    ]
