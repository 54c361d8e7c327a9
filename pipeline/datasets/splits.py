"""Seeded splits. They depend on the images' content, never on file order or location."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.arrays import Array
from pipeline.datasets.collection import Collection
from pipeline.datasets.images import Picture
from pipeline.errors import InputError


@dataclass(frozen=True, eq=False)
class Split:
    collection: Collection
    train: Array  # rows of the collection
    test: Array
    seed: int

    def __post_init__(self) -> None:
        labels = self.collection.labels[self.train]
        for name, column in zip(self.collection.classes, labels.T, strict=True):
            if not (column > 0).any() or not (column < 0).any():
                lacking = "without" if (column > 0).any() else "of"
                raise InputError(f"there are no training images {lacking} the class {name!r}")
        order = np.lexsort((labels @ np.arange(labels.shape[1]), self.collection.digests[self.train]))
        object.__setattr__(self, "train", self.train[order])

    def pictures(self, part: str) -> list[Picture]:
        return [self.collection.pictures[row] for row in getattr(self, part)]

    @cached_property
    def labels(self) -> Array:
        """Of the training images."""
        return self.collection.labels[self.train]

    @cached_property
    def held_out(self) -> Array:
        """Marks the training images on which C is judged: the given val part, or else half."""
        given = self.collection.parts[self.train] == "val"
        return given if given.any() else folds(self.collection, self.train, 2, self.seed) == 1

    @cached_property
    def identity(self) -> dict[str, str]:
        """Digests of all that training sees, and of the test images."""
        train, test = (self.collection.digests[rows].tobytes() for rows in (self.train, self.test))
        train += self.labels.tobytes() + self.held_out.tobytes() + f"{self.seed} {self.collection.multilabel}".encode()
        return {"train": hashlib.sha256(train).hexdigest(), "test": hashlib.sha256(test).hexdigest()}


def given_split(collection: Collection, seed: int) -> Split | None:
    """The source's own split: its test part or, in class folders without one, its val part."""
    for part in ("test",) if collection.multilabel else ("test", "val"):
        if (tested := collection.parts == part).any():
            return Split(collection, np.flatnonzero(~tested), np.flatnonzero(tested), seed)
    return None


def fixed_split(collection: Collection, per_class: int, seed: int) -> Split:
    """This many training images of each class; the rest are tested."""
    if collection.multilabel:
        raise InputError("dataset.train_per_class needs images that have one class each")
    rows = np.arange(len(collection.pictures))
    shuffled = rows[_shuffle(collection.digests, seed)]
    train = []
    for column, name in enumerate(collection.classes):
        members = shuffled[collection.labels[shuffled, column] > 0]
        if len(members) <= per_class:
            raise InputError(
                f"the class {name!r} has {len(members)} images: "
                f"too few for dataset.train_per_class={per_class} and a test image"
            )
        train.append(members[:per_class])
    return Split(collection, np.concatenate(train), np.setdiff1d(rows, np.concatenate(train)), seed)


def fold_splits(collection: Collection, rows: Array, count: int, tested: range, seed: int) -> list[Split]:
    """Of `count` folds, one split for each fold in `tested`."""
    for name, column in zip(collection.classes, collection.labels[rows].T, strict=True):
        if (distinct := len(set(collection.digests[rows[column > 0]]))) <= tested[-1]:
            raise InputError(f"the class {name!r} has {distinct} distinct images to split; it needs {tested[-1] + 1}")
    fold = folds(collection, rows, count, seed)
    return [Split(collection, rows[fold != held], rows[fold == held], seed) for held in tested]


def folds(collection: Collection, rows: Array, count: int, seed: int) -> Array:
    """Deal each class's images to the folds in turn. Identical files share a fold."""
    digests, twins = np.unique(collection.digests[rows], return_inverse=True)
    holds = np.zeros((len(digests), len(collection.classes)), bool)
    np.logical_or.at(holds, twins, collection.labels[rows] > 0)
    # An image with several classes is dealt with its rarest; those with none are dealt together.
    strata = np.column_stack([np.where(holds, holds.sum(0), np.inf), np.full(len(holds), len(holds) + 1)]).argmin(1)
    shuffled, fold = _shuffle(digests, seed), np.empty(len(digests), int)
    for stratum in np.unique(strata):
        members = shuffled[strata[shuffled] == stratum]
        fold[members] = np.arange(len(members)) % count
    return fold[twins]


def _shuffle(digests: Array, seed: int) -> Array:
    return np.argsort([hashlib.sha256(f"{seed} {digest}".encode()).hexdigest() for digest in digests], kind="stable")
