"""A recipe with what it has learned."""

from dataclasses import dataclass
from typing import NamedTuple

from pipeline.codebooks import Codebook
from pipeline.features import Projection
from pipeline.images import Reader
from pipeline.models.recipe import Recipe


class Vocabulary(NamedTuple):
    """What one channel has learned: how to read its images, its projection and its codebook."""

    reader: Reader
    projection: Projection
    codebook: Codebook

    @property
    def width(self) -> int:
        """Of the descriptors that it takes."""
        return self.projection.input_width(self.codebook.words.shape[1])


@dataclass(frozen=True, eq=False)
class Embedding:
    """One map from images to vectors: a recipe, and a vocabulary for each of its channels."""

    recipe: Recipe
    vocabularies: list[Vocabulary]
