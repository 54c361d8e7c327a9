"""Getting a data set ready: listing it, reading every image once, finding its groups, and splitting it."""

import logging
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xxhash

from pipeline.datasets import Collection, Dataset, Split
from pipeline.datasets.groups import with_groups, without_conflicts
from pipeline.datasets.splits import given_part
from pipeline.datasets.survey import survey, surveying_reader
from pipeline.errors import InputError
from pipeline.features.precomputed import holds_descriptors
from pipeline.run.keys import key
from pipeline.run.workspace import Workspace
from pipeline.settings import Experiment

log = logging.getLogger(__name__)


def prepared(collection: Collection, experiment: Experiment, workspace: Workspace) -> Collection:
    """With every image known to be readable, its levels and, for a user's set, its groups."""
    own, reader = experiment.dataset.name == "folder", surveying_reader(experiment.image)
    thumbnails = own and experiment.dataset.near_duplicates
    if not experiment.recipe.takes_pixels and any(map(holds_descriptors, collection.pictures)):
        if readers := [channel.name for channel in experiment.recipe.channels if channel.features.takes_pixels]:
            raise InputError(f"X holds descriptors, but the channel {readers[0]} needs images: leave it out")
        return with_groups(collection, np.empty((len(collection), 0)))

    def looked_at() -> dict[str, Any]:
        watch = partial(workspace.watch, "check images", total=len(collection))
        found = survey(collection.pictures, reader, thumbnails, watch)
        grouped = with_groups(collection, found.thumbnails) if own else collection
        return {"levels": found.levels, "groups": grouped.groups, "notes": grouped.notes[len(collection.notes) :]}

    arrays = collection.digests, collection.labels, collection.groups
    inputs = [None if each is None else xxhash.xxh3_128_hexdigest(each.tobytes()) for each in arrays]
    found = workspace.cache.get(key("surveys", inputs, reader, own, thumbnails), looked_at)
    return replace(collection, **found | {"notes": collection.notes + found["notes"]})


class Datasets:
    """Lists, prepares and splits each data set once, however many experiments use it, and says what it found."""

    def __init__(self) -> None:
        self._listed: dict[Dataset, Collection] = {}
        self._prepared: dict[tuple[object, ...], Collection] = {}
        self._splits: dict[tuple[object, ...], list[Split]] = {}
        self._said: set[str] = set()

    def listed(self, dataset: Dataset) -> Collection:
        """Its images and labels. No image has been decoded."""
        if (source := dataset.unsplit) not in self._listed:
            collection = dataset.load()
            drops = dataset.name == "folder" and dataset.conflicts == "drop"
            self._listed[source] = without_conflicts(collection) if drops else collection
        return self._listed[source]

    def collection(self, experiment: Experiment, workspace: Workspace) -> Collection:
        """As `prepared` gives it."""
        source = experiment.dataset.unsplit, surveying_reader(experiment.image)
        if source not in self._prepared:
            listed = self.listed(experiment.dataset)
            if experiment.ap != "11-point" and not listed.multilabel:
                raise InputError(f"ap={experiment.ap} has no effect on images that have one class each")
            self._prepared[source] = prepared(listed, experiment, workspace)
            self._say(self._prepared[source].summary(), workspace)
        return self._prepared[source]

    def splits(self, experiment: Experiment, workspace: Workspace) -> list[Split]:
        """Those on which the experiment is scored."""
        collection, dataset = self.collection(experiment, workspace), experiment.dataset
        rule = collection, dataset, experiment.split_seed, experiment.evaluate
        if rule not in self._splits:
            self._splits[rule] = dataset.split(collection, experiment.split_seed, experiment.evaluate)
            self._say(_described(self._splits[rule], experiment), workspace)
        return self._splits[rule]

    def _say(self, text: str, workspace: Workspace) -> None:
        if text not in self._said and not workspace.quiet:
            self._said.add(text)
            log.info("%s", text)


def _described(splits: list[Split], experiment: Experiment) -> str:
    split, dataset = splits[0], experiment.dataset
    sizes = f"{len(split.train)} images train and {len(split.test)} are scored"
    if experiment.evaluate == "validation":
        held = f"{len(splits)} folds" if len(splits) > 1 else "the val part"
        return f"Validation, on {held} of the training images: {sizes}."
    if dataset.train_per_class:
        how = f"{dataset.train_per_class} random training images a class"
    else:
        how = "the source's own" if given_part(split.collection).any() else "a random half of each class"
    text = f"Split: {how}{f', {len(splits)} times' if len(splits) > 1 else ''}; {sizes}."
    if related := len(split.collection) - len(split.train) - len(split.test):
        text += f" Left out {related} test images that have a near-duplicate or one of their group in training."
    return text
