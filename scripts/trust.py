"""How far `bovw fit`'s estimate and probabilities can be trusted, on labelled sets of some hundreds of images or more.

Usage: python scripts/trust.py SOURCE SOURCE... Prints Markdown.

Each set is encoded once with the default recipe. Small training sets are then drawn from it, and the classifier is
fitted to their vectors, and scored on the images that are unrelated to them.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.metrics import recall_score

from pipeline import BagOfWordsClassifier, BagOfWordsTransformer
from pipeline.codebooks import KMeans, Sampling
from pipeline.datasets.splits import fixed_split
from pipeline.encoders import Encoder, Pyramid
from pipeline.features import Precomputed, Reduction
from pipeline.report.grid import Grid
from pipeline.run.cache import Cache
from pipeline.run.data import Datasets
from pipeline.run.workspace import Workspace
from pipeline.settings import Composer

DRAWS, FEW_DRAWS, PER_CLASS, UNEVEN, STRANGERS, MOST_IMAGES = 40, 3, 15, (60, 12, 6), 200, 2100


class Itself(Encoder):
    """An image's one descriptor is its vector."""

    searches = 0

    def accumulate(self, patches, codebook):
        return patches.descriptors.sum(0, keepdims=True)


def fitted(vectors, truth, groups, **options):
    stages = {"features": Precomputed(), "projection": Reduction(), "codebook": KMeans(size=1), "encoder": Itself()}
    classifier = BagOfWordsClassifier(sample=Sampling(size=8), pyramid=Pyramid(), **stages, **options)
    return classifier.fit(vectors[:, None], truth, groups)


def shortened(vectors):
    """As few numbers as keep every dot product."""
    values, axes = np.linalg.eigh(vectors @ vectors.T)
    return (axes * np.sqrt(np.maximum(values, 0))).astype(np.float32)


def grouped_images(source):
    experiment = Composer().experiment(["dataset=folder", f"dataset.root={source}"])
    with TemporaryDirectory() as folder, Workspace.open(experiment.resources, Cache(Path(folder)), True) as workspace:
        whole = Datasets().collection(experiment, workspace)
    return whole.subset(np.sort(np.random.default_rng(0).permutation(len(whole))[:MOST_IMAGES]))


def calibration_error(probabilities, truth):
    """Expected, of the top class, in ten bins, with the classes weighted equally."""
    weights, top = 1 / np.bincount(truth)[truth], probabilities.max(1)
    gaps = np.bincount((top * 9.999).astype(int), weights * (top - (probabilities.argmax(1) == truth)))
    return abs(gaps).sum() / weights.sum()


def one_draw(collection, vectors, strangers, seed):
    split, truth = fixed_split(collection, PER_CLASS, seed), collection.labels.argmax(1)
    classifier = fitted(vectors[split.train], truth[split.train], collection.groups[split.train])
    model, (low, high) = classifier.model_, classifier.estimate_.interval
    scores, foreign = (
        model.svms[0].scores(rows, model.embedder.recipe.kernel) + model.calibration.offsets
        for rows in (vectors[split.test], strangers)
    )
    unseen, plain = (
        100 * recall_score(truth[split.test], each.argmax(1), average="macro")
        for each in (scores, scores - model.calibration.offsets)
    )
    return {
        "estimate": classifier.estimate_.value,
        "on unseen images": unseen,
        "inside the interval, %": 100 * (low <= unseen <= high),
        "gain from offsets": unseen - plain,
        "calibration error, %": 100 * calibration_error(model.probabilities(scores), truth[split.test]),
        "familiar images kept, %": 100 * model.calibration.is_familiar(scores).mean(),
        "other sets' images rejected, %": 100 - 100 * model.calibration.is_familiar(foreign).mean(),
    }


def uneven_draw(collection, vectors, seed):
    rng, truth = np.random.default_rng(seed), collection.labels.argmax(1)
    classes = rng.permutation(len(collection.classes))[:3]
    train = np.concatenate(
        [rng.permutation(np.flatnonzero(truth == c))[:n] for c, n in zip(classes, UNEVEN, strict=True)]
    )
    test = np.flatnonzero(np.isin(truth, classes) & ~np.isin(collection.groups, collection.groups[train]))
    figures = {}
    for name, calibrate in (("plain", False), ("with offsets", True)):
        classifier = fitted(vectors[train], truth[train], collection.groups[train], calibrate=calibrate)
        predicted = classifier.predict(vectors[test, None])  # a small class may have no images left to score
        recalls = recall_score(truth[test], predicted, labels=classes, average=None, zero_division=np.nan)
        figures |= {
            f"recall of a class of {n}, {name}": 100 * recall for n, recall in zip(UNEVEN, recalls, strict=True)
        }
    return figures


def flattery(collection, seed):
    """The estimate with a codebook from its own images, less that with one from as many others."""
    split, truth = fixed_split(collection, PER_CLASS, seed), collection.labels.argmax(1)
    own, others = (
        [collection.pictures[row].source for row in rows]
        for rows in (split.train, np.random.default_rng(seed).permutation(split.test))
    )
    estimates = []
    for images in (own, others[: len(own)]):
        vectors = shortened(BagOfWordsTransformer(random_state=seed).fit(images).transform(own))
        estimates.append(fitted(vectors, truth[split.train], np.arange(len(own))).estimate_.value)
    return {"estimate, less that with a codebook of other images": estimates[0] - estimates[1]}


def measure(collection, others):
    paths = [picture.source for picture in collection.pictures]
    foreign = np.random.default_rng(0).permutation([picture.source for other in others for picture in other.pictures])
    both = shortened(BagOfWordsTransformer().fit(paths).transform([*paths, *foreign[:STRANGERS]]))
    vectors, strangers = both[: len(paths)], both[len(paths) :]
    kinds = [
        [one_draw(collection, vectors, strangers, seed) for seed in range(DRAWS)],
        [uneven_draw(collection, vectors, seed) for seed in range(DRAWS // 2)],
        [flattery(collection, seed) for seed in range(FEW_DRAWS)],
    ]
    return {name: np.mean([draw[name] for draw in draws]) for draws in kinds for name in draws[0]}


if __name__ == "__main__":
    if len({Path(source).name for source in sys.argv[1:]}) < 2:
        sys.exit("give two or more sets, with different names: each one's images are foreign to the others")
    sets = {Path(source).name: grouped_images(source) for source in sys.argv[1:]}
    columns = [measure(each, [other for other in sets.values() if other is not each]) for each in sets.values()]
    rows = [[name, *(f"{column[name]:.1f}" for column in columns)] for name in columns[0]]
    print(Grid(f"Means over {DRAWS} draws of {PER_CLASS} training images a class.", [["", *sets], *rows]).markdown())
