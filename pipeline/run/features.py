"""Keeping costly descriptors on disk, so that an image is described once for a whole plan."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Array
from pipeline.features import Features
from pipeline.images import Picture, View
from pipeline.models.encoding import Description
from pipeline.run.cache import Cache
from pipeline.run.keys import key


def folder_of(description: Description) -> str:
    """Among the vectors, with which they share the disk budget."""
    return key("vectors", "features", description.reader, description.extractor.whole, description.mirrored)


@dataclass(frozen=True, eq=False)
class StoredFeatures:
    """The cache, as a store of features. `folders` holds each description that there is room for."""

    cache: Cache
    folders: dict[Description, str]

    def features(self, description: Description, views: Sequence[View]) -> list[Features]:
        """Those of each view, described now if they are not there."""
        if description not in self.folders:
            return description.extractor.describe(views)
        keys = [self._key(description, view.picture) for view in views]

        def described(missing: list[str]) -> list[tuple[Array, Array, tuple[int, int]]]:
            return [packed(each) for each in description.extractor.describe([views[keys.index(k)] for k in missing])]

        self.cache.ensure(keys, described)
        return [_unpacked(*self.cache.load(each)) for each in keys]

    def share_held(self, description: Description, pictures: Sequence[Picture]) -> float:
        """Of these pictures, the share whose features are there already."""
        if description not in self.folders:
            return 0.0
        return float(np.mean([self.cache.path(self._key(description, picture)).exists() for picture in pictures]))

    def _key(self, description: Description, picture: Picture) -> str:
        return f"{self.folders[description]}/{picture.digest[:32]}"


def packed(features: Features) -> tuple[Array, Array, tuple[int, int]]:
    """With the descriptors in half precision, if that loses nothing."""
    descriptors = features.descriptors
    if descriptors.dtype == np.float32:
        with np.errstate(over="ignore"):
            halves = descriptors.astype(np.float16)
        descriptors = halves if np.array_equal(halves, descriptors) else descriptors
    return features.frames, descriptors, features.extent


def _unpacked(frames: Array, descriptors: Array, extent: tuple[int, int]) -> Features:
    return Features(frames, descriptors.astype(np.float32) if descriptors.dtype == np.float16 else descriptors, extent)
