"""Words, laid out once and searched many times."""

from collections.abc import Hashable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline import parallel, simd
from pipeline.arrays import Array, as_descriptors, require_same_width
from pipeline.errors import InputError
from pipeline.search.products import INSTRUCTION, TILE, packed
from pipeline.search.scan import Words, scan
from pipeline.search.tiles import Tiles, copy_previous, differs_from_previous, fill_tiles

EXACT_WIDTH = 256  # up to here, every sum over bytes is an integer under 2**24, which float32 holds exactly


class Neighbours(NamedTuple):
    """Each descriptor's nearest words, the nearest first.

    Parameters
    ----------
    indices : (n, k).
    distances : (n, k), squared, and times the word's scale if it has one.
    """

    indices: Array
    distances: Array

    def first(self, k: int) -> "Neighbours":
        """Only the k nearest."""
        return Neighbours(*(np.ascontiguousarray(part[:, :k]) for part in self))


class TiledDescriptors:
    """Descriptors sorted into clusters and tiled, once for all the codebooks that search them."""

    def __init__(self, descriptors: Array, coarse: "Index | None" = None) -> None:
        self.descriptors = descriptors
        differs = differs_from_previous(descriptors)
        self.rows, self.repeats = np.flatnonzero(differs).astype(np.int32), np.flatnonzero(~differs)
        self.counts = np.array([len(self.rows)])
        self._tiles: dict[Hashable, Tiles] = {}
        if coarse is not None:
            cluster = coarse.search(descriptors, 1, self).indices[self.rows, 0].astype(np.uint16)
            self.rows = self.rows[np.argsort(cluster, kind="stable")]
            self.counts, self._tiles = np.bincount(cluster, minlength=len(coarse.words)), {}

    def tiles(self, centre: Array, as_bytes: bool) -> Tiles:
        """Less `centre` (1, d) as floats, or packed as whole numbers."""
        if (key := (centre.tobytes(), as_bytes)) not in self._tiles:
            self._tiles = {key: self._fill(centre, as_bytes)}  # one copy at a time: it is as large as the descriptors
        return self._tiles[key]

    def _fill(self, centre: Array, as_bytes: bool) -> Tiles:
        spare = -self.counts % TILE
        rows = np.insert(self.rows, self.counts.cumsum().repeat(spare), -1)
        starts = np.append(0, (self.counts + spare).cumsum() // TILE)
        source = packed(self.descriptors) if as_bytes else self.descriptors
        shift = np.zeros(source.shape[1], np.int32) if as_bytes else centre[0]
        values = simd.aligned((starts[-1], len(shift), TILE), shift.dtype, np.empty)
        tiles = Tiles(values, np.zeros(len(rows), np.float32), rows, starts)

        def fill(span: slice) -> None:
            fill_tiles(self.descriptors, source, centre, shift, span.start, span.stop, tiles)

        parallel.for_each(fill, _shares(len(values), 256))
        return tiles


class Index:
    """Finds the words of least scale * squared distance: among all, or among a descriptor's cluster's candidates.

    Parameters
    ----------
    words, scales : (m, d) and (m,).
    lists : the clusters' candidates end to end, and where each cluster's begin.
    centre : (d,) any point near the words. It is subtracted, to limit cancellation.
    """

    def __init__(
        self,
        words: Array,
        scales: Array | None = None,
        lists: tuple[Array, Array] | None = None,
        centre: Array | None = None,
    ) -> None:
        self.words = np.ascontiguousarray(words, np.float32)
        self.scales = np.ones(len(words), np.float32) if scales is None else scales
        self.lists = lists or (np.arange(len(words), dtype=np.int32), np.array([0, len(words)]))
        self.centre = centre
        self.holds_bytes = words.shape[1] <= EXACT_WIDTH and _are_bytes(words)
        self._prepared: dict[bool, Words] = {}

    def search(self, descriptors: Array, k: int = 1, tiled: TiledDescriptors | None = None) -> Neighbours:
        """The k nearest words. Ties go to the earlier.

        Parameters
        ----------
        descriptors : (n, d), contiguous, uint8 or float32.
        k : from 1 to the number of words.
        tiled : the same descriptors, if they are laid out already; needed with `lists`.
        """
        whole_numbers = self.holds_bytes and descriptors.dtype == np.uint8
        if whole_numbers not in self._prepared:
            self._prepared[whole_numbers] = self._prepare(whole_numbers)
        words, tiled = self._prepared[whole_numbers], tiled or TiledDescriptors(descriptors)
        tiles = tiled.tiles(words.centre, whole_numbers)
        result = Neighbours(np.empty((len(descriptors), k), np.int32), np.empty((len(descriptors), k), np.float32))
        longest = int(np.diff(words.starts).max())

        def search_tiles(span: slice) -> None:
            ranks = simd.aligned((2, k + (not whole_numbers), TILE))
            scan(descriptors, tiles, span.start, span.stop, words, longest, ranks, *result)

        parallel.for_each(search_tiles, _shares(len(tiles.values), 2**16 // longest))
        copy_previous(tiled.repeats, *result)
        return result

    def _prepare(self, whole_numbers: bool) -> Words:
        width = self.words.shape[1]
        if whole_numbers:
            centre = np.full(width, INSTRUCTION.centre)
        else:
            centre = self.words.mean(0, np.float64) if self.centre is None else self.centre
        centre = centre.astype(np.float32)[None]
        values = self.words - centre
        offsets = np.vecdot(values, values)
        reach = offsets.max()
        if whole_numbers:  # byte descriptors are multiplied as they are, not centred
            values, offsets = packed(values.astype(np.int16)), offsets + 2 * INSTRUCTION.centre * values.sum(1)
        rounding = np.float32(
            0 if whole_numbers else 4 * np.sqrt(width + 8) * np.finfo(np.float32).eps * self.scales.max()
        )
        return Words(
            values,
            offsets,
            self.scales,
            bool((self.scales != 1).any()),
            *self.lists,
            self.words,
            centre,
            rounding,
            reach,
        )


def nearest_words(descriptors: ArrayLike, words: ArrayLike, k: int = 1) -> Neighbours:
    """The exact k nearest words: indices (n, k) and squared distances (n, k), nearest first.

    Ties go to the earlier word. It is fastest when both arrays hold whole numbers in 0..255.

    Parameters
    ----------
    descriptors, words : (n, d) and (m, d).
    k : from 1 to m.
    """
    rows, vocabulary = as_descriptors(descriptors), as_descriptors(words, "words")
    require_same_width(rows, vocabulary)
    if not isinstance(k, Integral) or not 1 <= k <= len(vocabulary):
        raise InputError(f"k must be a whole number from 1 to the number of words, {len(vocabulary)}; got {k!r}")
    index = Index(vocabulary)
    if index.holds_bytes and _are_bytes(rows):
        rows = rows.astype(np.uint8, copy=False)
    return index.search(rows, int(k))


def _are_bytes(values: Array) -> bool:
    with np.errstate(invalid="ignore"):
        return values.dtype == np.uint8 or bool((values.astype(np.uint8) == values).all())


def _shares(length: int, fewest: int) -> list[slice]:
    """One span a thread, unless that is too little work to repay starting them."""
    return parallel.spans(length, max(-(-length // parallel.thread_count()), fewest, 1))
