"""The path from an image to its vector, with the combinations that mean nothing refused."""

from typing import Annotated, Any

from pydantic import Field, PositiveFloat

from pipeline.arrays import Array
from pipeline.classify import Kernel
from pipeline.codebooks import Learner, Sampling, WafPruning
from pipeline.codebooks.pruning import MAX_PRUNED_WORDS
from pipeline.encoders import Encoder, Pyramid
from pipeline.errors import InputError
from pipeline.features import Extractor, Reduction
from pipeline.images import Reader
from pipeline.search import ShortlistSearch
from pipeline.stage import Stage


class Channel(Stage):
    """One kind of descriptor, from the image to its pooled vector.

    Parameters
    ----------
    name : in messages and feature names.
    weight : of its vector, once that is normalised, among the recipe's others.
    image, features, projection, sample, codebook, encoder, pyramid : its stages.
    pruning, search : optional stages. Without the second, search is exact.
    """

    name: str = "main"
    weight: PositiveFloat = 1.0
    image: Reader
    features: Extractor
    projection: Reduction
    sample: Sampling
    codebook: Learner
    pruning: WafPruning | None = None
    search: ShortlistSearch | None = None
    encoder: Encoder
    pyramid: Pyramid

    def model_post_init(self, _: Any) -> None:
        size, searches = self.codebook.size, self.encoder.searches
        if self.encoder.needs_mixture and not self.codebook.gives_mixture:
            raise InputError(f"the {self.encoder.kind()} encoder needs a Gaussian mixture: set codebook=gmm")
        if size < searches:
            raise InputError(f"codebook.size={size} is less than the encoder's {searches} neighbours")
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
        if self.shortlist and searches > self.shortlist.neighbours:
            raise InputError(f"the encoder needs search.neighbours={searches} or more")
        dimensions, width = self.projection.dimensions, self.features.width
        if dimensions and width and dimensions > width:
            setting = "colour_dimensions" if self.name == "colour" else "projection.dimensions"
            raise InputError(f"{setting}={dimensions} is past the descriptor's {width}")

    @property
    def fewest_words(self) -> int:
        """That pruning may leave."""
        return max(self.encoder.searches, 2)

    @property
    def shortlist(self) -> ShortlistSearch | None:
        """`search`, if it applies to this codebook and encoder."""
        applies = self.search and self.encoder.searches and self.codebook.size >= self.search.min_words
        return self.search if applies else None

    @property
    def uses_labels(self) -> bool:
        """Whether its codebook depends on the training images' labels."""
        return self.codebook.needs_labels or self.sample.balanced or self.sample.tailored

    def entry_words(self, width: int, size: int | None = None) -> Array:
        """The word behind each entry of one region, for descriptors of `width` numbers and `size` words."""
        return self.encoder.entry_words(size or self.codebook.size, self.projection.width(width))


class Recipe(Stage):
    """All that an embedder is made from.

    Parameters
    ----------
    channels : their vectors are put end to end, so that their kernels add.
    mirror : whether to average each with that of the image's mirror image.
    kernel : under which the vectors are normalised, and later compared.
    """

    channels: Annotated[tuple[Channel, ...], Field(min_length=1)]
    mirror: bool = False
    kernel: Kernel

    def model_post_init(self, _: Any) -> None:
        for channel in self.channels:
            if channel.encoder.signed and self.kernel.norm == "l1":
                raise InputError(
                    f"the {self.kernel.kind()} kernel needs histograms, but the {channel.encoder.kind()} encoder gives "
                    "negative values too: set kernel=linear or kernel=hellinger"
                )
            if self.mirror and not channel.features.takes_pixels:
                raise InputError(f"mirror=true needs the images' pixels, which {channel.features.kind()} does not read")
        if len({(channel.image.page, channel.image.bands) for channel in self.channels}) > 1:
            raise InputError("all channels must have the same image.page and image.bands")

    @property
    def uses_labels(self) -> bool:
        """Whether any codebook depends on the training images' labels."""
        return any(channel.uses_labels for channel in self.channels)

    @property
    def takes_pixels(self) -> bool:
        """Whether every channel reads the images themselves. If not, arrays are taken as descriptors."""
        return all(channel.features.takes_pixels for channel in self.channels)

    @property
    def tailored(self) -> bool:
        """Whether each class has codebooks of its own."""
        return any(channel.sample.tailored for channel in self.channels)

    @property
    def batch(self) -> int:
        """How many pictures to describe at once."""
        return max(channel.features.batch for channel in self.channels)
