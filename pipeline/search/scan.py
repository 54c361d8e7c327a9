"""The compiled search loop: turn products into costs, and keep each descriptor's k least."""

from typing import Any, NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.search.products import ROWS, TILE, block_products, tile_products
from pipeline.simd import (
    LANES,
    at_most,
    compiled,
    first_lane,
    fold_minimum,
    full,
    inlined,
    lanes_at_most,
    load,
    lowest,
    minimum,
    squared_distance,
    store,
    total,
)

GROUP = 2 * ROWS  # descriptors that share each tile of words while it is in the first-level cache
HUGE = np.finfo(np.float32).max


class Layout(NamedTuple):
    """Candidate words, cell after cell, each cell padded to whole tiles. A position in that list is a slot."""

    starts: Array  # each cell's first slot, and the end
    ids: Array  # each slot's word
    panel: Array  # the words less the centre, packed
    offsets: Array  # each slot's term of the expanded squared distance; infinite for padding
    scales: Array  # cost = scale * squared distance
    words: Array  # float32, as given
    centre: Array  # (1, d); subtracting it avoids cancellation
    shift: Array  # what the panel's product expects taken from a descriptor: the centre, or zero for bytes
    rounding: np.float32  # bound on a cost's error, relative to squared lengths; zero for integers
    reach: np.float32  # the largest squared length of a centred word


@compiled
def scan(
    descriptors: Array,
    order: Array,
    bounds: Array,
    layout: Layout,
    scratch: tuple[Array, ...],
    found: Array,
    least: Array,
) -> None:
    """Search rows `order[bounds[c]:bounds[c + 1]]` among the candidates of each cell c."""
    block, products, costs, tile_minima, minima = scratch
    lengths = np.zeros(len(block), np.float32)
    for cell in range(len(bounds) - 1):
        first = layout.starts[cell]
        slots = layout.starts[cell + 1] - first
        for start in range(bounds[cell], bounds[cell + 1], len(block)):
            count = min(len(block), bounds[cell + 1] - start)
            for r in range(count):
                lengths[r] = _stage_row(descriptors, order[start + r], layout, block, r)
            block_products(block, count, layout.panel, first, slots, products)
            for group in range(0, count, GROUP):
                size = min(GROUP, count - group)
                _fill_costs(block, lengths, group, size, layout, first, slots, products, costs, tile_minima, minima)
                for r in range(size):
                    row = order[start + group + r]
                    bound = _kth_lowest(minima, r, found.shape[1]) + layout.rounding * (
                        lengths[group + r] + layout.reach
                    )
                    _select(
                        descriptors, row, layout, first, slots, costs, tile_minima, r, min(bound, HUGE), found, least
                    )


@inlined
def _stage_row(descriptors: Array, row: int, layout: Layout, block: Array, r: int) -> Any:
    """Copy a descriptor into the block, and return its squared distance from the centre."""
    width = descriptors.shape[1]
    whole, squares = width - width % LANES, full(0, LANES)
    for d in range(0, whole, LANES):
        values = load(descriptors, row * width + d, LANES)
        store(block, r * block.shape[1] + d, values - load(layout.shift, d, LANES))
        centred = values - load(layout.centre, d, LANES)
        squares = squares + centred * centred
    length = total(squares)
    for d in range(whole, width):
        block[r, d] = descriptors[row, d] - layout.shift[d]
        length += (descriptors[row, d] - layout.centre[0, d]) ** 2
    return length


@inlined
def _fill_costs(
    block: Array, lengths: Array, group: int, size: int, layout: Layout, first: int, slots: int,
    products: Array, costs: Array, tile_minima: Array, minima: Array,
) -> None:  # fmt: skip
    """scale * (|x|^2 - 2 x.w + |w|^2), with its lane-wise minima over each tile and over all."""
    for r in range(GROUP):
        store(minima, r * LANES, full(np.inf, LANES))
    for slot in range(0, slots, TILE):
        for r in range(0, size, ROWS):
            a, b, c, d, e, f = tile_products(block, group + r, layout.panel, first, slots, products, slot)
            terms = load(layout.offsets, first + slot, TILE), load(layout.scales, first + slot, TILE)
            _keep_costs(a, terms, lengths, group, r, slots, slot, costs, tile_minima, minima)
            _keep_costs(b, terms, lengths, group, r + 1, slots, slot, costs, tile_minima, minima)
            _keep_costs(c, terms, lengths, group, r + 2, slots, slot, costs, tile_minima, minima)
            _keep_costs(d, terms, lengths, group, r + 3, slots, slot, costs, tile_minima, minima)
            _keep_costs(e, terms, lengths, group, r + 4, slots, slot, costs, tile_minima, minima)
            _keep_costs(f, terms, lengths, group, r + 5, slots, slot, costs, tile_minima, minima)


@inlined
def _keep_costs(
    dots: Any, terms: Any, lengths: Array, group: int, r: int, slots: int, slot: int,
    costs: Array, tile_minima: Array, minima: Array,
) -> None:  # fmt: skip
    offsets, scales = terms
    cost = (offsets - 2 * dots + lengths[np.uint64(group + r)]) * scales
    smallest = fold_minimum(cost)
    store(costs, slot * GROUP + r * TILE, cost)
    store(tile_minima, (r * slots + slot) >> 2, smallest)
    store(minima, r * LANES, minimum(smallest, load(minima, r * LANES, LANES)))


@inlined
def _kth_lowest(minima: Array, r: int, k: int) -> Any:
    """The k-th lowest of the lanes' minima: at least k words cost no more than it."""
    values = load(minima, r * LANES, LANES)
    if k == 1:
        return lowest(values)
    ranks = full(0, LANES)
    for lane in range(LANES):
        ranks = ranks + at_most(minima[r, lane], values)
    return lowest(values + at_most(ranks, k - 1) * HUGE)


@inlined
def _select(
    descriptors: Array, row: int, layout: Layout, first: int, slots: int, costs: Array, tile_minima: Array,
    r: int, bound: float, found: Array, least: Array,
) -> None:  # fmt: skip
    """Insert the few words within the bound into the row's sorted k. Ties go to the earlier word."""
    k, kept = found.shape[1], 0
    for sweep in range(0, slots, 64 * TILE):
        tiles = 0
        for tile in range(min(64, (slots - sweep) // TILE)):
            minima = load(tile_minima, ((r * slots + sweep) >> 2) + tile * LANES, LANES)
            tiles |= np.int64(lanes_at_most(minima, bound) != 0) << tile
        while tiles:
            slot = sweep + first_lane(tiles) * TILE
            tiles &= tiles - 1
            hits = lanes_at_most(load(costs, slot * GROUP + r * TILE, TILE), bound)
            while hits:
                lane = first_lane(hits)
                hits &= hits - 1
                word, cost = layout.ids[first + slot + lane], costs[slot * GROUP + r * TILE + lane]
                if layout.rounding:
                    cost = squared_distance(descriptors, row, layout.words, word) * layout.scales[first + slot + lane]
                place = kept
                while place and cost < least[row, place - 1]:
                    if place < k:
                        found[row, place], least[row, place] = found[row, place - 1], least[row, place - 1]
                    place -= 1
                if place < k:
                    found[row, place], least[row, place] = word, cost
                kept = min(kept + 1, k)


@compiled
def differs_from_previous(descriptors: Array) -> Array:
    """Flat areas give runs of equal descriptors, of which only the first needs a search."""
    differs = np.ones(len(descriptors), np.bool_)
    for row in range(1, len(descriptors)):
        differs[row] = squared_distance(descriptors, row, descriptors, row - 1) > 0
    return differs


@compiled
def copy_previous(rows: Array, found: Array, least: Array) -> None:
    for row in rows:
        for j in range(found.shape[1]):
            found[row, j], least[row, j] = found[row - 1, j], least[row - 1, j]
