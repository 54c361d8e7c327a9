"""Pictures of what a fitted estimator sees. Each function returns a matplotlib figure.

An image is a path, an array or a Pillow image. `channel` counts from 0.
"""

from typing import Any

import numpy as np
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from sklearn.utils.validation import check_is_fitted

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.datasets.in_memory import pictures_of
from pipeline.errors import InputError
from pipeline.estimators import BagOfWordsClassifier, BagOfWordsTransformer
from pipeline.images import Picture
from pipeline.models.encoding import Use, uses_of
from pipeline.models.words import Assigned, Words, assigned, features_of, sighting
from pipeline.report import charts
from pipeline.report.overlay import LEGEND, overlay, shown_pixels
from pipeline.report.plots import COLOURS, drawing
from pipeline.scoring import confusion_matrix

Estimator = BagOfWordsClassifier | BagOfWordsTransformer
SIDE, COLOURED_WORDS = 640, 6


def plot_words(estimator: Estimator, images: Any, count: int = 24, channel: int = 0) -> Figure:
    """The most frequent words, each as the patches nearest to it.

    Parameters
    ----------
    estimator, channel : whose words.
    images : a list, in which the patches are looked for.
    count : how many words.
    """
    use, pictures = _use(estimator, channel), pictures_of(images)
    words = Words.of(use, pictures, list(parallel.each(lambda each: sighting(use, features_of(use, each)), pictures)))
    shares = words.counts.sum(0) / words.counts.sum()
    shown = np.argsort(-shares, kind="stable")[:count]
    rows = -(-len(shown) // 4)
    with drawing(9, 0.2 + 0.62 * rows, nrows=rows, ncols=4, squeeze=False) as (figure, panels):
        for axes in panels.flat:
            axes.set_axis_off()
        for word, axes in zip(shown, panels.flat, strict=False):
            axes.imshow(words.strip(word))
            axes.set_title(f"word {word}: {shares[word]:.1%}", fontsize=8, loc="left", pad=2)
    return figure


def plot_assignments(estimator: Estimator, image: Any, channel: int = 0) -> Figure:
    """An image, with a dot on each patch of its six most frequent words.

    Parameters
    ----------
    estimator, image, channel : whose words, in which image.
    """
    use, pixels, found = _seen(estimator, image, channel)
    counts = np.bincount(found.words, minlength=len(use.vocabulary.codebook))
    x, y = (found.features.positions * pixels.shape[1::-1] - 0.5).T
    with drawing(6.4, 4.2) as (figure, axes):
        axes.imshow(pixels.mean(2), ListedColormap(np.linspace([0.35] * 3, [1] * 3, 256)), vmin=0, vmax=1)
        for word, colour, mark in zip(
            np.argsort(-counts, kind="stable")[:COLOURED_WORDS], COLOURS, "os^vDP", strict=False
        ):
            own = found.words == word
            axes.scatter(x[own], y[own], 12, colour, marker=mark, linewidths=0, label=f"word {word}")
        axes.set_axis_off()
        figure.legend(loc="outside right upper", markerscale=2)
    return figure


def plot_histogram(estimator: Estimator, image: Any, channel: int = 0) -> Figure:
    """An image beside its bag of words: how many of its descriptors are nearest to each word.

    Parameters
    ----------
    estimator, image, channel : whose words, in which image.
    """
    use, pixels, found = _seen(estimator, image, channel)
    with drawing(8, 2.4, ncols=2, width_ratios=[1, 2.6]) as (figure, (left, right)):
        left.imshow(pixels)
        left.set_axis_off()
        _bars(right, found.words, len(use.vocabulary.codebook))
        right.set(xlabel="word", ylabel="descriptors")
    return figure


def plot_pyramid(estimator: Estimator, image: Any, channel: int = 0) -> Figure:
    """Each grid of the pyramid over an image, and under it each region's histogram.

    Parameters
    ----------
    estimator, image, channel : whose pyramid, on which image.
    """
    use, pixels, found = _seen(estimator, image, channel)
    pyramid, (height, width) = use.channel.pyramid, pixels.shape[:2]
    inside = iter(pyramid.members[:, pyramid.cells(found.features.positions)])
    with drawing(2.8 * len(pyramid.grids), 4.6, nrows=2, ncols=len(pyramid.grids), squeeze=False) as (figure, panels):
        for (rows, columns), above, below in zip(pyramid.grids, *panels, strict=True):
            above.imshow(pixels, extent=(0, width, height, 0))
            above.hlines(np.arange(1, rows) * height / rows, 0, width, "white")
            above.vlines(np.arange(1, columns) * width / columns, 0, height, "white")
            above.set_title(f"{rows} x {columns}")
            for row, column in np.ndindex(rows, columns):
                axes = below.inset_axes(
                    ((column + 0.04) / columns, 1 - (row + 0.96) / rows, 0.92 / columns, 0.92 / rows)
                )
                _bars(axes, found.words[next(inside)], len(use.vocabulary.codebook))
                axes.set(xticks=[], yticks=[])
            above.set_axis_off()
            below.set_axis_off()
    return figure


def plot_evidence(classifier: BagOfWordsClassifier, image: Any, label: Any = None) -> Figure:
    """An image beside the evidence for a label.

    Parameters
    ----------
    classifier, image, label : as for `classifier.explain`.
    """
    found, pixels = classifier.evidence(image, label), shown_pixels(classifier.embedder_, Picture.of(image), SIDE)
    with drawing(7.5, 0.7 + min(3.7 * pixels.shape[0] / pixels.shape[1], 6), ncols=2) as (figure, (left, right)):
        left.imshow(pixels)
        right.imshow(overlay(pixels, found).clip(0, 1))
        right.set_title(f"{classifier.classes_[found.column]}: score {found.score:.2f}")
        figure.supxlabel(LEGEND, fontsize=9)
        left.set_axis_off()
        right.set_axis_off()
    return figure


def plot_confusions(classifier: BagOfWordsClassifier, X: Any = None, y: Any = None) -> Figure:
    """What each class is taken for.

    Parameters
    ----------
    classifier : with one class an image.
    X, y : n images and their labels (n,). If unset, the held-out predictions of its own cross-validation.
    """
    check_is_fitted(classifier)
    classes, estimate = list(classifier.classes_), classifier.estimate_
    if classifier.model_.multilabel:
        raise InputError("confusions need images that have one class each")
    if X is not None and y is not None and set(y) <= set(classes):
        truth, predicted = (np.array([classes.index(label) for label in each]) for each in (y, classifier.predict(X)))
    elif X is None and estimate:
        truth, predicted = estimate.labels.argmax(1), estimate.scores.argmax(1)
    else:
        raise InputError("give images X and their labels y, which must be among the classifier's classes")
    return charts.confusions(confusion_matrix(truth, predicted, len(classes)), [str(name) for name in classes])


def _use(estimator: Estimator, channel: int) -> Use:
    check_is_fitted(estimator)
    uses = [use for use in uses_of(estimator.embedder_.embeddings[:1]) if not use.mirrored]
    if not 0 <= channel < len(uses):
        raise InputError(f"channel must be from 0 to {len(uses) - 1}; got {channel}")
    return uses[channel]


def _seen(estimator: Estimator, image: Any, channel: int) -> tuple[Use, Array, Assigned]:
    use, picture = _use(estimator, channel), Picture.of(image)
    pixels = picture.pixels(use.vocabulary.reader.changed(rows=None, side=SIDE, area=SIDE**2), colour=True)
    return use, pixels, assigned(use, features_of(use, picture))


def _bars(axes: Any, words: Array, size: int) -> None:
    axes.stairs(np.bincount(words, minlength=size), np.arange(size + 1) - 0.5, fill=True)
    axes.margins(x=0)
