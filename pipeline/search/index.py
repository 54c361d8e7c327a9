"""Words, laid out once and searched many times."""

from collections.abc import Sequence
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from pipeline import parallel, simd
from pipeline.arrays import Array, as_descriptors, require_same_width
from pipeline.errors import InputError
from pipeline.search import products
from pipeline.search.products import TILE
from pipeline.search.scan import GROUP, Layout, copy_previous, differs_from_previous, scan

EXACT_WIDTH = 256  # up to here, every sum over bytes is an integer under 2**24, which float32 holds exactly


class Neighbours(NamedTuple):
    indices: Array  # (n, k), nearest first
    distances: Array  # (n, k), squared, and times the word's scale if it has one

    def first(self, k: int) -> "Neighbours":
        return Neighbours(*(np.ascontiguousarray(part[:, :k]) for part in self))


class Route(NamedTuple):
    """Which descriptors to search in which cell."""

    order: Array  # rows, sorted by cell
    bounds: Array  # where each cell starts in `order`, and the end
    repeats: Array  # rows that equal the row before

    @classmethod
    def of(cls, descriptors: Array, cells: "Index | None" = None) -> "Route":
        differs = differs_from_previous(descriptors)
        rows = np.flatnonzero(differs)
        direct = cls(rows, np.array([0, len(rows)]), np.flatnonzero(~differs))
        if cells is None:
            return direct
        cell = cells.search(descriptors, 1, direct).indices[rows, 0]
        ends = np.bincount(cell, minlength=len(cells.words)).cumsum()
        return cls(rows[np.argsort(cell.astype(np.uint16), kind="stable")], np.append(0, ends), direct.repeats)


class Index:
    """Finds the words of least scale * squared distance: among all, or among the candidates of a descriptor's cell."""

    def __init__(self, words: Array, scales: Array | None = None, candidates: Sequence[Array] | None = None) -> None:
        self.words = np.ascontiguousarray(words, np.float32)
        self.scales = np.ones(len(words), np.float32) if scales is None else scales
        self.candidates = [np.arange(len(words))] if candidates is None else candidates
        self.holds_bytes = words.shape[1] <= EXACT_WIDTH and _are_bytes(words)
        self._layouts: dict[bool, Layout] = {}

    def search(self, descriptors: Array, k: int = 1, route: Route | None = None) -> Neighbours:
        as_bytes = self.holds_bytes and descriptors.dtype == np.uint8
        if as_bytes not in self._layouts:
            self._layouts[as_bytes] = self._lay_out(as_bytes)
        layout = self._layouts[as_bytes]
        order, bounds, repeats = route or Route.of(descriptors)
        result = Neighbours(np.empty((len(descriptors), k), np.int32), np.empty((len(descriptors), k), np.float32))
        slots = int(np.diff(layout.starts).max())

        def search_span(span: slice) -> None:
            scratch = (
                *products.scratch(layout.panel, descriptors.shape[1], slots),
                simd.aligned((GROUP * slots,)),
                simd.aligned((GROUP * slots // 4,)),
                simd.aligned((GROUP, simd.LANES)),
            )
            scan(descriptors, order, bounds.clip(span.start, span.stop), layout, scratch, *result)

        share = max(-(-len(order) // parallel.thread_count()), 2**22 // slots, 1)
        list(parallel.each(search_span, parallel.spans(len(order), share)))
        copy_previous(repeats, *result)
        return result

    def _lay_out(self, as_bytes: bool) -> Layout:
        width = self.words.shape[1]
        starts = np.cumsum([0] + [simd.padded(len(words), TILE) for words in self.candidates])
        ids = np.full(starts[-1], -1, np.int32)
        for start, words in zip(starts, self.candidates, strict=False):
            ids[start : start + len(words)] = words
        centre = np.full(width, 128, np.float32) if as_bytes else self.words.mean(0, np.float64).astype(np.float32)
        centred = self.words - centre
        lengths = np.vecdot(centred, centred)
        panel = products.pack((centred.astype(np.int8) if as_bytes else centred)[ids], as_bytes)
        shift = np.zeros_like(centre) if panel.dtype == np.int8 else centre
        offsets, scales = simd.aligned(ids.shape), simd.aligned(ids.shape)
        offsets[:] = np.where(ids < 0, np.inf, (lengths + 2 * np.vecdot(centred, centre - shift))[ids])
        scales[:] = self.scales[ids]
        rounding = 0 if as_bytes else 4 * np.sqrt(width + 8) * np.finfo(np.float32).eps * self.scales.max()
        return Layout(
            starts, ids, panel, offsets, scales, self.words, centre[None], shift, np.float32(rounding), lengths.max()
        )


def nearest_words(descriptors: ArrayLike, words: ArrayLike, k: int = 1) -> Neighbours:
    """The exact k nearest words of each descriptor. Ties go to the earlier word.

    Takes descriptors (n, d) and words (m, d); returns indices (n, k) and squared distances (n, k), nearest first.
    It is fastest when both hold whole numbers in 0..255.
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
