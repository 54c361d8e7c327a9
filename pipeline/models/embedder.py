"""Everything between an image and its vector, as one value that can be saved."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.images import Picture
from pipeline.models.embedding import Embedding
from pipeline.models.encoding import embed
from pipeline.models.recipe import Recipe

Result = TypeVar("Result")


class Layout(NamedTuple):
    """Where each entry of a vector comes from. Each field is (length,)."""

    embedding: Array  # 0 or, with tailored codebooks, the class
    channel: Array
    region: Array  # of the pyramid: grid after grid, each in reading order
    word: Array  # -1 if the encoder does not say


@dataclass(frozen=True, eq=False)
class Embedder:
    """Gives images their vectors.

    Parameters
    ----------
    embeddings : one or, with tailored codebooks, one a class. All have the same recipe.
    seed : with which they were learned.
    """

    embeddings: list[Embedding]
    seed: int = 0

    @property
    def recipe(self) -> Recipe:
        """What it was made from."""
        return self.embeddings[0].recipe

    def vectors(self, pictures: Sequence[Picture]) -> Array:
        """(pictures, length): vectors whose dot products are the kernel, where it has such; else the histograms."""
        mapped = [self.recipe.kernel.features(each) for each in embed(pictures, self.embeddings)]
        return np.hstack([each.reshape(len(pictures), -1) for each in mapped])

    def layout(self) -> Layout:
        """Of `vectors`."""
        components = self.recipe.kernel.features(np.ones((1, 1), np.float32)).size
        pieces = []
        for number, embedding in enumerate(self.embeddings):
            own = []
            for position, (channel, vocabulary) in enumerate(
                zip(self.recipe.channels, embedding.vocabularies, strict=True)
            ):
                words = channel.entry_words(vocabulary.width, len(vocabulary.codebook))
                regions = np.arange(channel.pyramid.region_count)[:, None]
                own.append(np.reshape(np.broadcast_arrays(number, position, regions, words), (4, -1)))
            pieces += own * components
        return Layout(*np.hstack(pieces).astype(np.int32))

    def each(
        self, function: Callable[[Sequence[Picture]], Iterable[Result]], pictures: Sequence[Picture]
    ) -> Iterator[Result | InputError]:
        """Each picture's entry of what `function` gives, or the fault that prevents it; on all threads, in order."""

        def attempt(few: Sequence[Picture]) -> list[Result | InputError]:
            try:
                return list(function(few))
            except InputError as error:
                return [error] if len(few) == 1 else [attempt([picture])[0] for picture in few]

        batches = (pictures[span] for span in parallel.spans(len(pictures), self.recipe.batch))
        for results in parallel.each(attempt, batches):
            yield from results
