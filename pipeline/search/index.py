"""Words, laid out once and searched many times."""

from collections.abc import Hashable
from functools import cached_property
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline import parallel, simd
from pipeline.arrays import Array, as_descriptors, require_same_width
from pipeline.errors import InputError
from pipeline.search.products import FOR_SKETCHES, INSTRUCTION, TILE, WORDS, Instruction, may_overflow, packed
from pipeline.search.scan import Words, bounded_scan, scan
from pipeline.search.sketch import COMPONENTS, Sketcher
from pipeline.search.tiles import Tiles, copy_previous, differs_from_previous, fill_tiles

EXACT_WIDTH = 256  # up to here, every sum over bytes is an integer under 2**24, which float32 holds exactly
# With fewer words or descriptors, sketching costs more than it saves. A wider tile rules out less.
BOUNDED_WORDS, BOUNDED_DESCRIPTORS = 48 * TILE, 600 * TILE
NEAR_WORDS = 160  # of a cluster's centre; the best of them say how far its descriptors need look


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
        self._sketched: tuple[Sketcher, Tiles] | None = None
        if coarse is not None:
            self._sort(coarse.search(descriptors, 1, self).indices[:, 0], len(coarse.words))

    def tiles(self, centre: Array, as_bytes: bool) -> Tiles:
        """Less `centre` (1, d) as floats, or packed as whole numbers."""
        if (key := (centre.tobytes(), as_bytes)) not in self._tiles:
            # One large copy at a time.
            self._tiles = {key: self._fill(self.descriptors, centre, INSTRUCTION if as_bytes else None)}
        return self._tiles[key]

    def sketched(self, sketcher: Sketcher) -> tuple[Sketcher, Tiles]:
        """The first sketcher that was offered, and the tiles of its sketches. They are then sorted by its centres."""
        if self._sketched is None:
            sketches, centres = sketcher(self.descriptors), Index(sketcher(sketcher.centres))
            self._sort(centres.search(sketches).indices[:, 0], len(centres.words))
            centre = np.full((1, COMPONENTS), FOR_SKETCHES.centre, np.float32)
            self._sketched = sketcher, self._fill(sketches, centre, FOR_SKETCHES)
        return self._sketched

    def _sort(self, clusters: Array, count: int) -> None:
        own = clusters[self.rows].astype(np.uint16)
        self.rows, self.counts = self.rows[np.argsort(own, kind="stable")], np.bincount(own, minlength=count)
        self._tiles = {}

    def _fill(self, descriptors: Array, centre: Array, packing: Instruction | None) -> Tiles:
        spare = -self.counts % TILE
        rows = np.insert(self.rows, self.counts.cumsum().repeat(spare), -1)
        clusters = np.arange(len(self.counts)).repeat((self.counts + spare) // TILE)
        source = packed(descriptors, packing) if packing else descriptors
        shift = np.zeros(source.shape[1], np.int32) if packing else centre[0]
        values = simd.aligned((len(clusters), len(shift), TILE), shift.dtype, np.empty)
        tiles = Tiles(values, np.zeros(len(rows), np.float32), rows, clusters)

        def fill(span: slice) -> None:
            fill_tiles(descriptors, source, centre, shift, span.start, span.stop, tiles)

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
        self.listed, self.lists = (
            lists is not None,
            lists or (np.arange(len(words), dtype=np.int32), np.array([0, len(words)])),
        )
        self.centre = centre
        self.holds_bytes = words.shape[1] <= EXACT_WIDTH and _are_bytes(words)
        self._prepared: dict[bool, Words] = {}
        self._sketched: dict[Sketcher, Words] = {}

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
        bounds = self._bounds(tiled) if whole_numbers and 10 * k <= NEAR_WORDS else ()
        tiles, loop = tiled.tiles(words.centre, whole_numbers), bounded_scan if bounds else scan
        result = Neighbours(np.empty((len(descriptors), k), np.int32), np.empty((len(descriptors), k), np.float32))
        longest = int(np.diff(words.starts).max())

        def search_tiles(span: slice) -> None:
            ranks = simd.aligned((2, k + (not whole_numbers), TILE))
            loop(descriptors, tiles, span.start, span.stop, words, ranks, *result, *bounds)

        parallel.for_each(search_tiles, _shares(len(tiles.values), 2**16 // longest))
        copy_previous(tiled.repeats, *result)
        return result

    @cached_property
    def _sketcher(self) -> Sketcher | None:
        return Sketcher.fitted(self.words)

    def _bounds(self, tiled: TiledDescriptors) -> tuple[Tiles, Words] | tuple[()]:
        """The sketches of the descriptors and of the words, with each cluster's near words, if bounds are of use."""
        large = len(self.words) >= BOUNDED_WORDS and len(tiled.rows) >= BOUNDED_DESCRIPTORS
        plain = not self.listed and not self._prepared[True].scaled
        if not (large and plain and self.words.shape[1] >= 3 * COMPONENTS and self._sketcher):
            return ()
        sketcher, tiles = tiled.sketched(self._sketcher)
        if (words := self._sketched.get(sketcher)) is None:
            sketches, centres = sketcher(self.words), sketcher(sketcher.centres).astype(np.float32)
            costs = np.square(sketches, dtype=np.float32).sum(1) - 2 * centres @ sketches.T.astype(np.float32)
            near = np.argpartition(costs, NEAR_WORDS)[:, :NEAR_WORDS].astype(np.int32)
            lists = near.ravel(), np.arange(len(near) + 1) * NEAR_WORDS
            words = Index(sketches, lists=lists)._prepare(True, FOR_SKETCHES)
            words.offsets[: len(sketches)][may_overflow(sketches - words.centre)] = -np.inf  # never ruled out
            self._sketched = {sketcher: words}
        return tiles, words

    def _prepare(self, whole_numbers: bool, packing: Instruction = INSTRUCTION) -> Words:
        width = self.words.shape[1]
        if whole_numbers:
            centre = np.full(width, packing.centre)
        else:
            centre = self.words.mean(0, np.float64) if self.centre is None else self.centre
        centre = centre.astype(np.float32)[None]
        values = self.words - centre
        offsets = np.vecdot(values, values)
        reach = offsets.max()
        if whole_numbers:  # byte descriptors are multiplied as they are, not centred
            values, offsets = packed(values.astype(np.int16), packing), offsets + 2 * packing.centre * values.sum(1)
        rounding = np.float32(
            0 if whole_numbers else 4 * np.sqrt(width + 8) * np.finfo(np.float32).eps * self.scales.max()
        )
        return Words(
            np.pad(values, ((0, WORDS), (0, 0))),
            np.pad(offsets, (0, WORDS), constant_values=np.inf),
            np.pad(self.scales, (0, WORDS), constant_values=1),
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
