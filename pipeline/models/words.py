"""What a model's words stand for in some images: their nearest patches, and how often each class uses them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.encoders.base import find_nearest
from pipeline.errors import InputError
from pipeline.features import Features
from pipeline.grouping import grouped
from pipeline.images import Picture
from pipeline.models.encoding import Use, describe
from pipeline.search import Index

EXAMPLES, SIDE = 6, 32  # patches a word, and their pixels
MOST_GAIN = 4  # of a grey patch's contrast


class Assigned(NamedTuple):
    """One image's features, its descriptors (n, d) after the projection, and each one's nearest word (n,)."""

    features: Features
    descriptors: Array
    words: Array


def assigned(use: Use, features: Features) -> Assigned:
    """Under this channel's projection and codebook. For a mixture, the nearest mean."""
    descriptors = use.vocabulary.projection.apply(features.descriptors, features.positions)
    return Assigned(features, descriptors, find_nearest(descriptors, use.vocabulary.codebook, 1).indices[:, 0])


def features_of(use: Use, picture: Picture) -> Features:
    """As this channel describes it."""
    return describe([picture], {use.description: use.vocabulary.width})[use.description][0]


class Sighting(NamedTuple):
    """One image's count of each word (k,); and for each word, dropped ones last, its nearest patch."""

    counts: Array
    distances: Array
    boxes: Array  # centre x, centre y and side, as shares of the image's width, height and width

    def only(self, words: list[int]) -> "Sighting":
        """Of these words alone."""
        return Sighting(self.counts[words], self.distances[words], self.boxes[words])


def sighting(use: Use, features: Features) -> Sighting:
    """Of a channel's words in one image."""
    codebook, (_, descriptors, words) = use.vocabulary.codebook, assigned(use, features)
    every = codebook.words if codebook.dropped is None else np.vstack([codebook.words, codebook.dropped])
    distances, boxes = np.full(len(every), np.inf, np.float32), np.zeros((len(every), 3), np.float32)
    if len(descriptors) and features.is_local:
        # A word shows only patches that go to it; a dropped one, those that would.
        owners = words if codebook.dropped is None else Index(every).search(descriptors).indices[:, 0]
        gaps = np.square(descriptors - every[owners]).sum(1)
        order = np.argsort(gaps, kind="stable")
        seen, first = np.unique(owners[order], return_index=True)
        rows = order[first]
        sides = 4 * features.frames[rows, -1] / features.extent[1] * (features.frames.shape[1] == 3)
        distances[seen], boxes[seen] = (
            gaps[rows],
            np.column_stack([features.positions[rows], np.where(sides > 0, sides, 0.1)]),
        )
    return Sighting(np.bincount(words, minlength=len(codebook)), distances, boxes)


@dataclass(frozen=True, eq=False)
class Words:
    """One channel's words, as some images show them.

    Parameters
    ----------
    use : the channel and its codebook.
    counts : (images, k): how often each image has each word.
    patches : (k + dropped words, 6, 32, 32, 3) uint8: the nearest, each from another image; white where there is none.
    """

    use: Use
    counts: Array
    patches: Array

    @classmethod
    def of(cls, use: Use, pictures: Sequence[Picture], sightings: Sequence[Sighting]) -> "Words":
        """Cut the patches out of the pictures."""
        counts, distances, boxes = map(np.array, zip(*sightings, strict=True))
        nearest = np.argsort(distances, 0, kind="stable")[:EXAMPLES].T
        patches = np.full((len(nearest), EXAMPLES, SIDE, SIDE, 3), 255, np.uint8)
        wanted = grouped(_places(nearest, distances), lambda place: nearest[place])
        if not wanted:
            raise InputError(f"the channel {use.channel.name} has no descriptors with positions, so no patches to show")

        def cut(image: int) -> None:
            pixels = pictures[image].pixels(use.vocabulary.reader, use.channel.features.colour)
            for word, rank in wanted[image]:
                patches[word, rank] = _patch(pixels, *boxes[image, word])

        parallel.for_each(cut, wanted)
        return cls(use, counts, patches)

    def strip(self, word: int) -> Array:
        """Its patches side by side, as RGB in 0..1."""
        return (
            np.hstack([np.pad(patch, ((0, 0), (0, 1), (0, 0)), constant_values=255) for patch in self.patches[word]])
            / 255
        )


def _places(nearest: Array, distances: Array) -> Iterator[tuple[int, int]]:
    return ((word, rank) for (word, rank), image in np.ndenumerate(nearest) if np.isfinite(distances[image, word]))


def _patch(pixels: Array, x: float, y: float, side: float) -> Array:
    rows, columns = pixels.shape[:2]
    length = int(np.clip(round(side * columns), 2, max(rows, columns)))
    patch = cv2.getRectSubPix(pixels, (length, length), (float(x * columns - 0.5), float(y * rows - 0.5)))
    patch = cv2.resize(patch, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    if patch.ndim == 2:  # SIFT ignores brightness and most of contrast, which would hide what the patches share
        patch = 0.5 + (patch - patch.mean())[..., None] * min(0.22 / (patch.std() + 1e-6), MOST_GAIN)
    return np.rint(255 * patch.clip(0, 1))
