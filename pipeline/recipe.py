"""One path through the stages, with the combinations that mean nothing refused."""

from typing import Any

from pydantic import PositiveFloat, PositiveInt

from pipeline.classify import Kernel, Svm
from pipeline.codebooks import Learner, Sampling, WafPruning
from pipeline.codebooks.pruning import MAX_PRUNED_WORDS
from pipeline.datasets import Reader
from pipeline.encoders import Encoder, Pyramid
from pipeline.errors import InputError
from pipeline.features import Extractor, Reduction
from pipeline.search import ShortlistSearch
from pipeline.stage import Stage


class Recipe(Stage):
    image: Reader
    features: Extractor
    colour: Extractor | None = None  # a second kind of descriptor, with its own codebook; the kernels are summed
    colour_weight: PositiveFloat = 0.5  # of its vector, beside 1 for `features`
    colour_dimensions: PositiveInt | None = None  # of its PCA, if not `projection.dimensions`
    mirror: bool = False  # average the vectors of the image and its mirror image
    projection: Reduction
    sample: Sampling
    codebook: Learner
    pruning: WafPruning | None = None
    search: ShortlistSearch | None = None  # exact, if unset
    encoder: Encoder
    pyramid: Pyramid
    kernel: Kernel
    svm: Svm

    def model_post_init(self, _: Any) -> None:
        size, encoder = self.codebook.size, type(self.encoder).__name__
        if self.encoder.needs_mixture and not self.codebook.gives_mixture:
            raise InputError(f"the {encoder} encoder needs a Gaussian mixture: set codebook=gmm")
        if self.encoder.signed and self.kernel.norm == "l1":
            raise InputError(
                f"the {type(self.kernel).__name__} kernel needs histograms, but the {encoder} encoder gives negative "
                "values too: set kernel=linear or kernel=hellinger"
            )
        if size < self.encoder.searches:
            raise InputError(f"codebook.size={size} is less than the encoder's {self.encoder.searches} neighbours")
        if size > self.sample.size:
            raise InputError(
                f"codebook.size={size} needs at least as many descriptors, but sample.size={self.sample.size}"
            )
        if self.pruning and size > MAX_PRUNED_WORDS:
            raise InputError(f"pruning handles up to {MAX_PRUNED_WORDS} words, not codebook.size={size}")
        if self.pruning and self.pruning.size and not self.fewest_words <= self.pruning.size <= size:
            raise InputError(
                f"pruning.size={self.pruning.size} must be from {self.fewest_words} to codebook.size={size}"
            )
        if self.search and size >= self.search.min_words and self.encoder.searches > self.search.neighbours:
            raise InputError(f"the encoder needs search.neighbours={self.encoder.searches} or more")
        for extractor in self.extractors:
            if (dimensions := self.reduction(extractor).dimensions or 0) > extractor.width:
                name = "projection.dimensions" if dimensions == self.projection.dimensions else "colour_dimensions"
                raise InputError(f"{name}={dimensions} is past the descriptor's {extractor.width}")

    @property
    def extractors(self) -> list[Extractor]:
        return [self.features] if self.colour is None else [self.features, self.colour]

    @property
    def fewest_words(self) -> int:
        return max(self.encoder.searches, 2)

    def reduction(self, extractor: Extractor) -> Reduction:
        """RootSIFT suits histograms of gradients, not colour statistics."""
        changes: dict[str, Any] = {"root": False} if extractor.colour else {}
        if extractor == self.colour and self.colour_dimensions:
            changes["dimensions"] = self.colour_dimensions
        return self.projection.model_copy(update=changes)
