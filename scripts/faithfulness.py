"""Whether a model's evidence lies where its scores come from.

Usage: python scripts/faithfulness.py SOURCE [OVERRIDE...], where SOURCE has one folder a class. Prints two shares.
"""

import sys
from pathlib import Path

import cv2
import numpy as np

from pipeline import BagOfWordsClassifier
from pipeline.datasets import Source
from pipeline.images import Reader

PER_CLASS, TESTED = 20, 10


def covering_wins(classifier, images, rng):
    """The share of images whose score falls more with the hottest fifth covered than with a random fifth.

    The random fifth is the same shape, moved elsewhere with wrapping, so that both bring as many false edges.
    """
    wins = []
    for image in images:
        heat = classifier.explain(image)
        hottest = heat > np.quantile(heat, 0.8)
        moved = np.roll(hottest, rng.integers(np.array(heat.shape) // 4, np.array(heat.shape) * 3 // 4), (0, 1))
        covered = [np.where(mask[..., None], image.mean((0, 1)), image) for mask in (hottest, moved)]
        whole, hot, random = classifier.decision_function([image, *covered])
        wins.append(hot[whole.argmax()] < random[whole.argmax()])
    return np.mean(wins)


def halves_right(classifier, images, labels, rng):
    """Of photos of two classes side by side, the share of labels that have more evidence in their own half."""
    right = []
    for first, second in enumerate(rng.permutation(len(images))):
        if labels[first] != labels[second]:
            pair = np.hstack(
                [cv2.resize(images[each], (200, 200), interpolation=cv2.INTER_AREA) for each in (first, second)]
            )
            for label, sign in ((labels[first], 1), (labels[second], -1)):
                heat = classifier.explain(pair.clip(0, 1), label)
                right.append(sign * (heat[:, :200].mean() - heat[:, 200:].mean()) > 0)
    return np.mean(right)


def measure(source, overrides=()):
    """Train on each class's first images, and try the next."""
    collection, rng = Source().read(Path(source)), np.random.default_rng(0)
    members, labels = [np.flatnonzero(column > 0) for column in collection.labels.T], collection.labels.argmax(1)
    train, test = (
        np.concatenate([rows[span] for rows in members])
        for span in (slice(PER_CLASS), slice(PER_CLASS, PER_CLASS + TESTED))
    )
    classifier = BagOfWordsClassifier(overrides=overrides).fit(
        [collection.pictures[row].source for row in train], labels[train]
    )
    images = [collection.pictures[row].pixels(Reader(side=300), colour=True).clip(0, 1) for row in test]
    return covering_wins(classifier, images, rng), halves_right(classifier, images, labels[test], rng)


if __name__ == "__main__":
    print("covering: {:.0%}; halves: {:.0%}".format(*measure(sys.argv[1], sys.argv[2:])))
