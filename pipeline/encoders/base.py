"""What every encoder shares."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline.arrays import Array, as_descriptors, require_same_width
from pipeline.codebooks import Codebook
from pipeline.errors import InputError
from pipeline.search import Neighbours, TiledDescriptors
from pipeline.stage import Stage


class Patches(NamedTuple):
    """One image's descriptors, ready to encode. Other encoders may share the arrays, so they must not be changed.

    Parameters
    ----------
    descriptors : (n, d) after the projection, uint8 or float32. n may be 0.
    cells : (n,) each one's cell of the pyramid's finest grid.
    cell_count : how many cells there are.
    nearest : `indices` and squared `distances` (n, searches) of each one's nearest words, the nearest first.
    """

    descriptors: Array
    cells: Array
    cell_count: int
    nearest: Neighbours


class Encoder(Stage):
    """Subclasses implement `accumulate`. The pyramid merges its cells into regions, and `finish` sees each region."""

    searches: ClassVar[int] = 1
    """How many nearest words it needs for each descriptor."""
    signed: ClassVar[bool] = True
    """Whether its vectors may be negative, which rules out histogram kernels."""
    by_maximum: ClassVar[bool] = False
    """Whether the statistics of two cells combine by their maximum, not their sum."""
    needs_mixture: ClassVar[bool] = False
    """Whether its codebook must have variances and priors."""

    @abstractmethod
    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        """Statistics of each cell: (cell_count, ...)."""

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        """Vectors (regions, ...) from the regions' statistics and their numbers of descriptors (at least 1)."""
        return statistics

    def parts_of_entries(self, statistics: Array, codebook: Codebook) -> Array:
        """What each cell puts into each entry of its regions' vectors (cells, ...), for explanations.

        By default, its statistics finished as if it were a region.
        """
        return self.checked(
            self.finish(statistics, np.ones(len(statistics), np.float32), codebook), "finish", len(statistics)
        )

    def entry_words(self, size: int, width: int) -> Array:
        """The word behind each entry of a region's vector, for `size` words of `width` numbers; -1 for none.

        By default, the vector's first axis of length `size` is taken to be the words.
        """
        words = np.arange(size * width, dtype=np.float32).reshape(size, width) / (size * width)
        codebook = Codebook(words, 1.0, None, np.ones_like(words), np.full(size, 1 / size), np.ones(size))
        statistics = self.checked(self.accumulate(self._as_one_cell(words[:8], codebook), codebook), "accumulate", 1)
        shape = np.shape(self.finish(statistics, np.ones(1, np.float32), codebook))[1:]
        return np.indices(shape)[shape.index(size)].ravel() if size in shape else np.full(shape, -1).ravel()

    def encode(self, descriptors: ArrayLike, codebook: Codebook | ArrayLike) -> Array:
        """One vector for descriptors (n, d), taken as a single region. The codebook may be plain words (k, d)."""
        rows = as_descriptors(descriptors)
        book = codebook if isinstance(codebook, Codebook) else Codebook(np.asarray(codebook))
        require_same_width(rows, book.words)
        statistics = self.checked(self.accumulate(self._as_one_cell(rows, book), book), "accumulate", 1)
        counts = np.array([max(len(rows), 1)], np.float32)
        return self.checked(self.finish(statistics, counts, book), "finish", 1).ravel()

    def checked(self, output: Any, method: str, rows: int) -> Array:
        """What one of its methods gave, as float32, if that has a row for each cell or region and is finite."""
        values = np.asarray(output)
        if values.dtype.kind not in "buif" or values.shape[:1] != (rows,):
            found = f"{values.dtype} of shape {values.shape}" if values.ndim else type(output).__name__
            raise InputError(f"{method} of the encoder {self.kind()} must give numbers ({rows}, ...), but gave {found}")
        values = np.ascontiguousarray(values, np.float32)
        if not self.is_built_in() and method == "finish":
            if not np.isfinite(values).all():
                raise InputError(f"the encoder {self.kind()} gave NaN or infinity; mind cells with no descriptors")
            if not self.signed and values.min() < 0:
                raise InputError(f"the encoder {self.kind()} gave negative values, though it sets signed = False")
        return values

    def _as_one_cell(self, descriptors: Array, codebook: Codebook) -> Patches:
        nearest = find_nearest(descriptors, codebook, self.searches)
        return Patches(descriptors, np.zeros(len(descriptors), np.int32), 1, nearest)


def find_nearest(descriptors: Array, codebook: Codebook, k: int, tiled: TiledDescriptors | None = None) -> Neighbours:
    """The k nearest words of descriptors (n, d), by the codebook's own search. `tiled` saves laying them out again."""
    if k > len(codebook):
        raise InputError(f"the encoder needs the {k} nearest words, but the codebook has only {len(codebook)}")
    if k == 0:
        return Neighbours(np.empty((len(descriptors), 0), np.int32), np.empty((len(descriptors), 0), np.float32))
    return codebook.index.search(descriptors, k, tiled or TiledDescriptors(descriptors, codebook.coarse_index))
