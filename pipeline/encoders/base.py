"""What every encoder shares."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline.arrays import Array, as_descriptors, require_same_width
from pipeline.codebooks import Codebook
from pipeline.errors import InputError
from pipeline.search import Neighbours, Route
from pipeline.stage import Stage


class Patches(NamedTuple):
    """The descriptors of a few images, ready to encode."""

    descriptors: Array  # (n, d); n may be 0
    cells: Array  # (n,) each one's cell: of the pyramid's finest grid, numbered on through the images
    cell_count: int
    nearest: Neighbours  # each one's `Encoder.searches` nearest words


class Encoder(Stage):
    """Subclasses implement `accumulate`. The pyramid merges its cells into regions, and `finish` sees each region."""

    needs_mixture: ClassVar[bool] = False

    @property
    def searches(self) -> int:
        """How many nearest words it needs for each descriptor."""
        return 1

    @property
    def signed(self) -> bool:
        """Whether its vectors may be negative, which rules out histogram kernels."""
        return True

    @property
    def by_maximum(self) -> bool:
        """Whether the statistics of two cells combine by their maximum, not their sum."""
        return False

    @abstractmethod
    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        """Statistics of each cell: (cell_count, ...)."""

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        """Vectors (regions, ...) from the regions' statistics and their numbers of descriptors (at least 1)."""
        return statistics

    def encode(self, descriptors: ArrayLike, codebook: Codebook | ArrayLike) -> Array:
        """One vector for descriptors (n, d), taken as a single region. The codebook may be plain words (k, d)."""
        rows = as_descriptors(descriptors)
        book = codebook if isinstance(codebook, Codebook) else Codebook(np.asarray(codebook))
        require_same_width(rows, book.words)
        patches = Patches(rows, np.zeros(len(rows), np.int32), 1, find_nearest(rows, book, self.searches))
        return self.finish(self.accumulate(patches, book), np.array([max(len(rows), 1)], np.float32), book).ravel()


def find_nearest(descriptors: Array, codebook: Codebook, k: int, route: Route | None = None) -> Neighbours:
    if k > len(codebook):
        raise InputError(f"the encoder needs the {k} nearest words, but the codebook has only {len(codebook)}")
    if k == 0:
        return Neighbours(np.empty((len(descriptors), 0), np.int32), np.empty((len(descriptors), 0), np.float32))
    return codebook.index.search(descriptors, k, route or Route(descriptors, codebook.cells))
