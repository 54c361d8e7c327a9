"""The `dataset` setting: where the images are, and how they are split."""

import logging
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import ConfigDict, Field, PositiveInt

from pipeline.datasets.benchmarks import BENCHMARKS, data_folder
from pipeline.datasets.collection import Collection
from pipeline.datasets.folders import load_folders
from pipeline.datasets.label_file import load_label_file
from pipeline.datasets.splits import Split, fixed_split, fold_splits, given_split
from pipeline.datasets.voc import load_voc, voc_roots
from pipeline.errors import InputError
from pipeline.stage import Stage

log = logging.getLogger(__name__)

Evaluate = Literal["test", "validation"]
SUBSET_CLASSES, SUBSET_IMAGES = 12, 30


class Dataset(Stage):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Literal["voc2007", "caltech101", "scene15", "folder", "demo"]
    root: str | None = None
    subset: bool = False  # a few hundred images of a benchmark, for smoke tests
    train_per_class: PositiveInt | None = None  # if unset: the source's own split, or else half of each class
    splits: Annotated[int, Field(ge=1, le=100)] = 1
    folds: Annotated[int, Field(ge=2, le=100)] = 3  # for evaluate=validation, where no val part is given

    def load(self) -> Collection:
        if self.name == "demo":
            from pipeline.datasets.demo import demo_collection

            return demo_collection()
        if self.root is not None:
            collection = load_source(Path(self.root).expanduser())
        elif self.name == "folder":
            raise InputError("dataset=folder needs dataset.root=PATH")
        else:
            from pipeline.datasets.download import obtain

            obtain(BENCHMARKS[self.name], data_folder(self.name))
            collection = load_source(data_folder(self.name))
        if self.name == "folder":
            return collection
        if self.subset:
            return _subset(collection)
        if fault := BENCHMARKS[self.name].fault(collection):
            log.warning("This is not the whole, unaltered %s: %s. Scores will not be comparable.", self.name, fault)
        return collection

    def split(self, collection: Collection, seed: int, evaluate: Evaluate) -> list[Split]:
        splits = [self._one_split(collection, seed + 1000 * n) for n in range(self.splits)]
        if evaluate == "test":
            return splits
        train = splits[0].train
        if (val := collection.parts[train] == "val").any():
            return [Split(collection, train[~val], np.sort(train[val]), seed)]
        return fold_splits(collection, np.sort(train), self.folds, range(self.folds), seed)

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
        return fold_splits(collection, np.arange(len(collection.pictures)), 2, range(1, 2), seed)[0]


def load_source(source: Path) -> Collection:
    """A label file, VOC's layout, or class folders."""
    if source.is_file():
        return load_label_file(source)
    if not source.is_dir():
        raise InputError(f"{source} does not exist")
    return load_voc(roots) if (roots := voc_roots(source)) else load_folders(source)


def _subset(collection: Collection) -> Collection:
    if collection.multilabel:
        ids = files(__package__).joinpath("voc2007-smoke.txt").read_text().split()
        rows = np.flatnonzero(np.isin([picture.name for picture in collection.pictures], ids))
        return collection.subset(rows) if len(rows) == len(ids) else collection
    columns = collection.labels.T[:SUBSET_CLASSES]
    few = collection.subset(np.sort(np.concatenate([np.flatnonzero(column > 0)[:SUBSET_IMAGES] for column in columns])))
    return replace(few, classes=few.classes[:SUBSET_CLASSES], labels=few.labels[:, :SUBSET_CLASSES])
