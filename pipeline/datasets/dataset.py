"""The `dataset` setting: where the images are, and how they are split."""

import logging
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt

from pipeline.datasets.benchmarks import BENCHMARKS, data_folder
from pipeline.datasets.collection import Collection
from pipeline.datasets.download import obtain
from pipeline.datasets.source import Source
from pipeline.datasets.splits import Split, fixed_split, fold_splits, given_split, unrelated
from pipeline.errors import InputError

log = logging.getLogger(__name__)

Evaluate = Literal["test", "validation"]
SUBSET_CLASSES, SUBSET_IMAGES = 12, 30
VALIDATION_FOLDS = 3


class Dataset(Source):
    """A benchmark, the demo set or a user's images. It also takes the settings of `Source`.

    Parameters
    ----------
    name : which set; "folder" is a user's.
    root : its folder or label file. A benchmark without one is downloaded.
    subset : use a few hundred images of a benchmark, for smoke tests.
    train_per_class : if unset, the source's own split is used, or else half of each class.
    splits : how many random splits.
    split_seed : of the splits. If unset, the run's seed.
    folds : of a cross-validation.
    near_duplicates : whether to look for them in a user's images.
    conflicts : what to do with identical files that have different labels.
    """

    name: Literal["voc2007", "caltech101", "scene15", "folder", "demo"]
    root: str | None = None
    subset: bool = False
    train_per_class: PositiveInt | None = None
    splits: Annotated[int, Field(ge=1, le=100)] = 1
    split_seed: NonNegativeInt | None = None
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    near_duplicates: bool = True
    conflicts: Literal["drop", "keep"] = "drop"

    def model_post_init(self, _: Any) -> None:
        unused = ["subset"] if self.name == "folder" else ["near_duplicates", "conflicts"]
        if self.name == "demo":
            unused += ["root", "subset", *Source.model_fields]
        for name in unused:
            if getattr(self, name) != Dataset.model_fields[name].default:
                raise InputError(f"dataset.{name} has no effect with dataset={self.name}")

    @property
    def unsplit(self) -> "Dataset":
        """Without the settings that only say how to split it."""
        return self.changed(train_per_class=None, splits=1, split_seed=None, folds=None)

    @property
    def path(self) -> Path:
        """Its folder or label file."""
        if self.root is None and self.name == "folder":
            raise InputError("dataset=folder needs dataset.root=PATH")
        return data_folder(self.name) if self.root is None else Path(self.root).expanduser()

    def load(self) -> Collection:
        """List the images and their labels, downloading a benchmark if need be."""
        if self.name == "demo":
            from pipeline.datasets.demo import demo_collection

            return demo_collection()
        if self.name == "folder":
            return self.read(self.path)
        if self.root is None:
            obtain(BENCHMARKS[self.name], self.path)
        collection = self.read(self.path)
        if self.subset:
            return _subset(collection)
        if fault := BENCHMARKS[self.name].fault(collection):
            log.warning("This is not the whole, unaltered %s: %s. Scores will not be comparable.", self.name, fault)
        return collection

    def is_whole_benchmark(self, collection: Collection) -> bool:
        """Whether these are the images and labels that the papers used."""
        return self.name in BENCHMARKS and BENCHMARKS[self.name].fault(collection) is None

    def split(self, collection: Collection, seed: int, evaluate: Evaluate) -> list[Split]:
        """The test splits or, for validation, splits of the first one's training images."""
        splits = [self._one_split(collection, seed + 1000 * n) for n in range(self.splits)]
        if evaluate == "validation":
            train, count = splits[0].train, self.folds or VALIDATION_FOLDS
            if not (val := collection.parts[train] == "val").any():
                return fold_splits(collection, np.sort(train), count, range(count), seed)
            splits = [Split(collection, train[~val], unrelated(collection, np.sort(train[val]), train[~val]), seed)]
        if not len(splits[0].test):
            raise InputError(
                "every image to be tested has a copy, a near-duplicate or one of its group among the training images: "
                "split them afresh with dataset.layout=merged, or set dataset.near_duplicates=false"
            )
        return splits

    def _one_split(self, collection: Collection, seed: int) -> Split:
        if self.train_per_class is not None:
            return fixed_split(collection, self.train_per_class, seed)
        if split := given_split(collection, seed):
            if self.splits > 1:
                raise InputError(
                    f"dataset.splits={self.splits} needs random splits, but these images come with their own"
                )
            return split
        if self.name == "voc2007":
            raise InputError(
                "this copy of VOC has no test lists: add VOCtest_06-Nov-2007.tar, or run `bovw data voc2007`"
            )
        return fold_splits(collection, np.arange(len(collection)), 2, range(1, 2), seed)[0]


def _subset(collection: Collection) -> Collection:
    if collection.multilabel:
        ids = files(__package__).joinpath("voc2007-smoke.txt").read_text().split()
        rows = np.flatnonzero(np.isin([picture.name for picture in collection.pictures], ids))
        return collection.subset(rows) if len(rows) == len(ids) else collection
    columns = collection.labels.T[:SUBSET_CLASSES]
    few = collection.subset(np.sort(np.concatenate([np.flatnonzero(column > 0)[:SUBSET_IMAGES] for column in columns])))
    return replace(few, classes=few.classes[:SUBSET_CLASSES], labels=few.labels[:, :SUBSET_CLASSES])
