"""Seeded splits. They depend on the images' content, never on file order or location, and keep groups together."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pipeline.arrays import Array
from pipeline.datasets.collection import Collection
from pipeline.errors import InputError
from pipeline.images import Picture


@dataclass(frozen=True, eq=False)
class Split:
    """Which images train and which are tested.

    Parameters
    ----------
    collection : all the images.
    train, test : rows of the collection. `train` is put in the order of the images' digests.
    seed : of the split, and of any further split of its training images.
    """

    collection: Collection
    train: Array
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

    @classmethod
    def whole(cls, collection: Collection, seed: int) -> "Split":
        """Train on everything."""
        return cls(collection, np.arange(len(collection)), np.empty(0, int), seed)

    def pictures(self, part: str) -> list[Picture]:
        """Of "train" or "test"."""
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
        train += self.labels.tobytes() + self.held_out.tobytes() + f"{self.collection.multilabel}".encode()
        return {"train": hashlib.sha256(train).hexdigest(), "test": hashlib.sha256(test).hexdigest()}


def given_part(collection: Collection) -> Array:
    """Marks the source's own test part or, with one class an image and no such part, its val part."""
    for part in ("test",) if collection.multilabel else ("test", "val"):
        if (tested := collection.parts == part).any() and not tested.all():
            return tested
    return np.zeros(len(collection), bool)


def unrelated(collection: Collection, rows: Array, trained: Array) -> Array:
    """Those of `rows` that share no group with the `trained` rows."""
    if collection.groups is None:
        return rows
    return rows[~np.isin(collection.groups[rows], collection.groups[trained])]


def given_split(collection: Collection, seed: int) -> Split | None:
    """The source's own split, without the test images that are related to training images."""
    tested = given_part(collection)
    if not tested.any():
        return None
    train = np.flatnonzero(~tested)
    return Split(collection, train, unrelated(collection, np.flatnonzero(tested), train), seed)


def fixed_split(collection: Collection, per_class: int, seed: int) -> Split:
    """This many training images of each class. The rest are tested, but for those related to a training image."""
    if collection.multilabel:
        raise InputError("dataset.train_per_class needs images that have one class each")
    rows = np.arange(len(collection))
    shuffled = _shuffle(collection.digests, seed)
    if collection.groups is not None:  # a group's images follow one another
        keys, group = group_keys(collection, rows)
        shuffled = shuffled[np.argsort(np.argsort(_shuffle(keys, seed))[group[shuffled]], kind="stable")]
    train = np.concatenate([shuffled[column[shuffled] > 0][:per_class] for column in collection.labels.T])
    test = unrelated(collection, np.setdiff1d(rows, train), train)
    for name, column in zip(collection.classes, collection.labels.T, strict=True):
        if not (column[test] > 0).any():
            raise InputError(
                f"the class {name!r} has {(column > 0).sum()} images: "
                f"too few for dataset.train_per_class={per_class} and an unrelated test image"
            )
    return Split(collection, train, test, seed)


def fold_splits(collection: Collection, rows: Array, count: int, tested: range, seed: int) -> list[Split]:
    """Of `count` folds of these rows, one split for each fold in `tested`."""
    require_groups(collection, rows, tested[-1] + 1)
    fold = folds(collection, rows, count, seed)
    return [Split(collection, rows[fold != held], rows[fold == held], seed) for held in tested]


def require_groups(collection: Collection, rows: Array, fewest: int) -> None:
    """Refuse a class that has too few unrelated images among these rows."""
    group = group_keys(collection, rows)[1]
    for name, column in zip(collection.classes, collection.labels[rows].T, strict=True):
        if (count := len(set(group[column > 0]))) < fewest:
            raise InputError(f"the class {name!r} has {count} distinct images or groups to split; it needs {fewest}")


def folds(collection: Collection, rows: Array, count: int, seed: int) -> Array:
    """Each row's fold. Each class's groups go, one by one, to the fold that has the fewest of its images."""
    keys, group = group_keys(collection, rows)
    holds = np.zeros((len(keys), len(collection.classes)), bool)
    np.logical_or.at(holds, group, collection.labels[rows] > 0)
    # A group with several classes is dealt with its rarest; those with none are dealt together.
    strata = np.column_stack([np.where(holds, holds.sum(0), np.inf), np.full(len(holds), len(holds) + 1)]).argmin(1)
    sizes = np.bincount(group) if collection.groups is not None else np.ones(len(keys), int)
    shuffled = _shuffle(keys, seed)
    filled, fold = np.zeros((holds.shape[1] + 1, count), int), np.empty(len(keys), int)
    for member in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
        fold[member] = filled[strata[member]].argmin()
        filled[strata[member], fold[member]] += sizes[member]
    return fold[group]


def group_keys(collection: Collection, rows: Array) -> tuple[Array, Array]:
    """The least digest in each group of these rows, and each row's group. Identical files always share one."""
    digests = collection.digests[rows]
    if collection.groups is not None:
        order = np.argsort(digests, kind="stable")
        _, first, group = np.unique(collection.groups[rows][order], return_index=True, return_inverse=True)
        digests = digests[order][first][group][np.argsort(order)]
    return np.unique(digests, return_inverse=True)


def _shuffle(digests: Array, seed: int) -> Array:
    return np.argsort([hashlib.sha256(f"{seed} {digest}".encode()).hexdigest() for digest in digests], kind="stable")
