"""From an image to its vector. Tables, sweeps, saved models and estimators all come through here."""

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
from pipeline.search import Route

Value = TypeVar("Value")


class Channel(NamedTuple):
    """What was learned for one of a recipe's extractors."""

    projection: Projection
    codebook: Codebook


@dataclass(frozen=True, eq=False)
class Embedding:
    recipe: Recipe
    channels: list[Channel]


class View:
    """One picture, with each step computed once however many embeddings need it."""

    def __init__(self, picture: Picture) -> None:
        self.picture = picture
        self._done: dict[Hashable, Any] = {}

    def vectors(self, embeddings: Sequence[Embedding]) -> list[Array]:
        searches: dict[Codebook, int] = {}
        for embedding in embeddings:
            for _, codebook in embedding.channels:
                searches[codebook] = max(searches.get(codebook, 0), embedding.recipe.encoder.searches)
        return [self._vector(embedding, searches) for embedding in embeddings]

    def features(self, reader: Reader, extractor: Extractor, mirrored: bool = False) -> tuple[Array, Array]:
        """Descriptors, and their (x, y) as shares of the image's width and height."""

        def extract() -> tuple[Array, Array]:
            pixels = self._once((reader, extractor.colour), lambda: self.picture.pixels(reader, extractor.colour))
            frames, descriptors = extractor.extract(np.ascontiguousarray(pixels[:, ::-1]) if mirrored else pixels)
            positions = np.empty((2, len(frames)), np.float32)
            for axis, extent in enumerate(pixels.shape[1::-1]):
                np.clip((frames[:, axis] + 0.5) / extent, 0, 0.999999, out=positions[axis])
            return as_descriptors(descriptors), positions.T

        return self._once((reader, extractor, mirrored), extract)

    def _vector(self, embedding: Embedding, searches: dict[Codebook, int]) -> Array:
        recipe, parts = embedding.recipe, []
        for extractor, channel in zip(recipe.extractors, embedding.channels, strict=True):
            sides = [
                self._pooled(recipe, extractor, channel, flip, searches) for flip in (False, True)[: 1 + recipe.mirror]
            ]
            parts.append(normalise(sides[0] + sides[1], recipe.kernel.norm) if recipe.mirror else sides[0])
        if len(parts) == 1:
            return parts[0]
        return normalise(np.concatenate([parts[0], recipe.colour_weight * parts[1]]), recipe.kernel.norm)

    def _pooled(
        self, recipe: Recipe, extractor: Extractor, channel: Channel, mirrored: bool, searches: dict[Codebook, int]
    ) -> Array:
        source, pyramid, (projection, codebook) = (recipe.image, extractor, mirrored), recipe.pyramid, channel
        raw, positions = self.features(*source)
        cells = self._once((source, pyramid.finest), lambda: pyramid.cells(positions))
        descriptors = self._once((source, projection), lambda: projection.apply(raw, positions))

        def search() -> Any:
            key = source, projection, codebook.derived(_cells_identity)
            route = self._once(key, lambda: Route.of(descriptors, codebook.cells)) if searches[codebook] else None
            return find_nearest(descriptors, codebook, searches[codebook], route)

        nearest = self._once((source, codebook), search).first(recipe.encoder.searches)
        patches = Patches(descriptors, cells, pyramid.cell_count, nearest)
        return recipe.kernel.prepare(pyramid.pool(recipe.encoder, patches, codebook))

    def _once(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        if key not in self._done:
            self._done[key] = compute()
        return self._done[key]


def embed(pictures: Sequence[Picture], embeddings: Sequence[Embedding]) -> list[Array]:
    """For each embedding, the pictures' vectors (pictures, length)."""
    return [np.stack(rows) for rows in zip(*(View(picture).vectors(embeddings) for picture in pictures), strict=True)]


def _cells_identity(codebook: Codebook) -> bytes:
    """Shortlists with equal cells share the sorting of descriptors into them."""
    return b"" if codebook.shortlist is None else codebook.shortlist.cells.tobytes()
