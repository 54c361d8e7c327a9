"""From an image to its vector. Tables, sweeps, saved models and estimators all come through here."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pipeline.arrays import Array, as_descriptors, normalise
from pipeline.codebooks import Codebook
from pipeline.datasets import Picture, Reader
from pipeline.encoders.base import Patches, find_nearest
from pipeline.features import Extractor, Projection
from pipeline.recipe import Recipe
from pipeline.search import Neighbours, Route

Value = TypeVar("Value")
# Small images are batched to spread Python's overhead; a shortlist needs more descriptors, to fill its cells' tiles.
BATCH, SHORTLIST_BATCH, BATCH_IMAGES = 8_000, 500_000, 16


class Channel(NamedTuple):
    """What was learned for one of a recipe's extractors."""

    projection: Projection
    codebook: Codebook


@dataclass(frozen=True, eq=False)
class Embedding:
    recipe: Recipe
    channels: list[Channel]


class _Memo(dict[Hashable, Any]):
    def once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self:
            self[key] = compute()
        return self[key]


class View:
    """One picture, read and described once however many embeddings need it."""

    def __init__(self, picture: Picture) -> None:
        self.picture, self._memo = picture, _Memo()

    def features(self, reader: Reader, extractor: Extractor, mirrored: bool = False) -> tuple[Array, Array]:
        """Descriptors, and their (x, y) as shares of the image's width and height."""
        once = self._memo.once

        def extract() -> tuple[Array, Array]:
            decoded = once(reader, lambda: self.picture.decoded(reader))
            pixels = once((reader, extractor.colour), lambda: self.picture.pixels(reader, extractor.colour, decoded))
            frames, descriptors = extractor.extract(np.ascontiguousarray(pixels[:, ::-1]) if mirrored else pixels)
            positions = np.empty((2, len(frames)), np.float32)
            for axis, extent in enumerate(pixels.shape[1::-1]):
                np.clip((frames[:, axis] + 0.5) / extent, 0, 0.999999, out=positions[axis])
            return as_descriptors(descriptors), positions.T

        return once((reader, extractor, mirrored), extract)


class Batch:
    """A few pictures, encoded together. Embeddings that share a projection or a codebook share the work on it."""

    def __init__(self, views: Sequence[View], embeddings: Sequence[Embedding]) -> None:
        self.views, self.embeddings, self._memo = views, embeddings, _Memo()
        self._searches: dict[Codebook, int] = {}
        self._users = Counter(codebook for embedding in embeddings for _, codebook in embedding.channels)
        for embedding in embeddings:
            for _, codebook in embedding.channels:
                self._searches[codebook] = max(self._searches.get(codebook, 0), embedding.recipe.encoder.searches)

    def vectors(self) -> list[Array]:
        """For each embedding, (pictures, length)."""
        return [self._vectors(embedding) for embedding in self.embeddings]

    def _vectors(self, embedding: Embedding) -> Array:
        recipe, parts = embedding.recipe, []
        for extractor, channel in zip(recipe.extractors, embedding.channels, strict=True):
            part = self._pooled(recipe, (recipe.image, extractor, False), channel)
            if recipe.mirror:
                part = normalise(
                    part + self._pooled(recipe, (recipe.image, extractor, True), channel), recipe.kernel.norm
                )
            parts.append(part)
        return (
            normalise(np.hstack([parts[0], recipe.colour_weight * parts[1]]), recipe.kernel.norm)
            if recipe.colour
            else parts[0]
        )

    def _pooled(self, recipe: Recipe, source: tuple[Reader, Extractor, bool], channel: Channel) -> Array:
        once, pyramid, (projection, codebook) = self._memo.once, recipe.pyramid, channel
        raw, positions = zip(*(view.features(*source) for view in self.views), strict=True)
        descriptors = once((source, projection), lambda: projection.apply(_joined(raw), _joined(positions)))
        cells = once(
            (source, pyramid.finest),
            lambda: _joined(
                [pyramid.cells(each) + number * pyramid.cell_count for number, each in enumerate(positions)]
            ),
        )

        def search() -> Neighbours:
            key, k = (source, projection, codebook.derived(_cells_identity)), self._searches[codebook]
            return find_nearest(
                descriptors, codebook, k, once(key, lambda: Route(descriptors, codebook.cells)) if k else None
            )

        def shared(key: Hashable, compute: Callable[[], Value]) -> Value:
            return once(key, compute) if self._users[codebook] > 1 else compute()

        def pool() -> Array:
            nearest = shared((source, codebook), search).first(recipe.encoder.searches)
            patches = Patches(descriptors, cells, len(self.views) * pyramid.cell_count, nearest)
            return pyramid.pool(recipe.encoder, patches, codebook)

        return recipe.kernel.prepare(shared((source, codebook, recipe.encoder, pyramid), pool))


def embed(pictures: Sequence[Picture], embeddings: Sequence[Embedding]) -> list[Array]:
    """For each embedding, the pictures' vectors (pictures, length)."""
    shortlisted = any(codebook.shortlist for embedding in embeddings for _, codebook in embedding.channels)
    recipe, views, count, done = embeddings[0].recipe, [], 0, []
    for number, picture in enumerate(pictures, 1):
        views.append(View(picture))
        count += len(views[-1].features(recipe.image, recipe.features)[0])
        if (
            count >= (SHORTLIST_BATCH if shortlisted else BATCH)
            or len(views) == BATCH_IMAGES
            or number == len(pictures)
        ):
            done.append(Batch(views, embeddings).vectors())
            views, count = [], 0
    return [_joined(parts) for parts in zip(*done, strict=True)]


def _joined(parts: Sequence[Array]) -> Array:
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def _cells_identity(codebook: Codebook) -> bytes:
    """Shortlists with equal cells share the sorting of descriptors into them."""
    return b"" if codebook.shortlist is None else codebook.shortlist.cells.tobytes()
