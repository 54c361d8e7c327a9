"""The compiled search loop: turn products into costs, and keep each descriptor's k least. A lane is a descriptor."""

from typing import Any, NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.compiling import compiled, inlined
from pipeline.search.products import TILE, WORDS, six_products
from pipeline.search.tiles import Tiles
from pipeline.simd import full, if_below, if_equal, lanes_below, load, minimum, squared_distance, store

PRECISE = 1e4  # a cost this many times its error bound is reported as it is


class Words(NamedTuple):
    """An index's words, as the compiled loop reads them."""

    values: Array  # less the centre, in the elements that tiles hold
    offsets: Array  # each word's own term of the expanded squared distance
    scales: Array  # cost = scale * squared distance
    scaled: bool
    candidates: Array  # each cluster's words, end to end
    starts: Array  # where each cluster's begin, and the end
    given: Array  # float32, as given
    centre: Array  # (1, d); subtracting it limits cancellation
    rounding: np.float32  # bound on a cost's error, relative to squared lengths; zero for whole numbers
    reach: np.float32  # the largest squared length of a centred word


@compiled
def scan(
    descriptors: Array, tiles: Tiles, first: int, last: int, words: Words, longest: int,
    ranks: Array, found: Array, least: Array,
) -> None:  # fmt: skip
    """Search some tiles, each among its cluster's words. `ranks` is room for a tile's sorted costs and slots."""
    values = np.zeros((longest // WORDS + 1, words.values.shape[1], WORDS), words.values.dtype)
    terms = np.ones((longest + WORDS, 2), np.float32)
    for cluster in range(len(tiles.starts) - 1):
        start, stop = max(first, tiles.starts[cluster]), min(last, tiles.starts[cluster + 1])
        if start >= stop:
            continue
        listed = words.candidates[words.starts[cluster] : words.starts[cluster + 1]]
        slots = _gather(words, listed, values, terms)
        for tile in range(start, stop):
            for depth in range(ranks.shape[1]):
                store(ranks, depth * TILE, full(np.inf, TILE))
            _rank(values, terms, words.scaled, slots, tiles, tile, ranks)
            _report(descriptors, tiles, tile, words, listed, ranks, found, least)


@inlined
def _gather(words: Words, listed: Array, values: Array, terms: Array) -> int:
    """Copy a cluster's words side by side, and pad them to sixes with words that never win."""
    for slot in range(len(listed)):
        word = np.uint64(listed[slot])
        terms[slot, 0], terms[slot, 1] = words.offsets[word], words.scales[word]
        six, place = np.uint64(slot // WORDS), np.uint64(slot % WORDS)
        for element in range(values.shape[1]):
            values[six, element, place] = words.values[word, element]
    for slot in range(len(listed), len(listed) + WORDS):
        terms[slot, 0] = np.inf
    return len(listed) + -len(listed) % WORDS


@inlined
def _rank(values: Array, terms: Array, scaled: bool, slots: int, tiles: Tiles, tile: int, ranks: Array) -> None:
    """Costs are scale * (|w|^2 - 2 x.w + |x|^2). Without scales the last term cannot change a rank, so it waits."""
    for slot in range(0, slots, WORDS):
        a, b, c, d, e, f = six_products(values, slot, tiles.values, tile)
        s = np.uint32(slot)
        a, b, c = terms[s, 0] - 2 * a, terms[s + 1, 0] - 2 * b, terms[s + 2, 0] - 2 * c
        d, e, f = terms[s + 3, 0] - 2 * d, terms[s + 4, 0] - 2 * e, terms[s + 5, 0] - 2 * f
        if scaled:
            x = load(tiles.lengths, tile * TILE, TILE)
            a, b, c = (a + x) * terms[s, 1], (b + x) * terms[s + 1, 1], (c + x) * terms[s + 2, 1]
            d, e, f = (d + x) * terms[s + 3, 1], (e + x) * terms[s + 4, 1], (f + x) * terms[s + 5, 1]
        while True:  # take the least of the six until it improves no lane; ties go to the earlier
            cost = minimum(minimum(minimum(a, b), minimum(c, d)), minimum(e, f))
            if ranks.shape[1] > 1 and not lanes_below(cost, load(ranks, (ranks.shape[1] - 1) * TILE, TILE)):
                break
            which = if_equal(
                a, cost, 0, if_equal(b, cost, 1, if_equal(c, cost, 2, if_equal(d, cost, 3, if_equal(e, cost, 4, 5))))
            )
            _insert(cost, which + slot, ranks)
            if ranks.shape[1] == 1:
                break
            a, b, c = if_equal(which, 0, np.inf, a), if_equal(which, 1, np.inf, b), if_equal(which, 2, np.inf, c)
            d, e, f = if_equal(which, 3, np.inf, d), if_equal(which, 4, np.inf, e), if_equal(which, 5, np.inf, f)


@inlined
def _insert(cost: Any, slot: Any, ranks: Array) -> None:
    moving, moving_slot = cost, slot
    for depth in range(ranks.shape[1]):
        at, slot_at = depth * TILE, (ranks.shape[1] + depth) * TILE
        held, held_slot = load(ranks, at, TILE), load(ranks, slot_at, TILE)
        store(ranks, at, if_below(cost, held, moving, held))
        store(ranks, slot_at, if_below(cost, held, moving_slot, held_slot))
        moving, moving_slot = if_below(cost, held, held, moving), if_below(cost, held, held_slot, moving_slot)


@inlined
def _report(
    descriptors: Array, tiles: Tiles, tile: int, words: Words, listed: Array, ranks: Array, found: Array, least: Array
) -> None:
    """Write out a tile's results. Floats rank one word more than asked, to show whether rounding could matter."""
    k = found.shape[1]
    for lane in range(TILE):
        if tiles.rows[tile * TILE + lane] < 0:
            break
        row, length = np.uint32(tiles.rows[tile * TILE + lane]), tiles.lengths[tile * TILE + lane]
        for j in range(k):
            found[row, j] = listed[np.uint32(ranks[1, j, lane])]
            least[row, j] = ranks[0, j, lane] + (np.float32(0) if words.scaled else length)
        if words.rounding:
            error = words.rounding * (length + words.reach)
            doubtful = least[row, 0] < PRECISE * error
            for j in range(1, k):
                doubtful |= ranks[0, j, lane] - ranks[0, j - 1, lane] <= 2 * error
            if ranks[0, k, lane] - ranks[0, k - 1, lane] <= 2 * error:
                _rank_directly(descriptors, row, words, listed, found, least)
            elif doubtful:
                _rank_directly(descriptors, row, words, found[row], found, least)


@inlined
def _rank_directly(descriptors: Array, row: int, words: Words, listed: Array, found: Array, least: Array) -> None:
    """By differences, which do not cancel. `listed` may be the row's own results, which are then sorted in place."""
    k = found.shape[1]
    for number in range(len(listed)):
        word = listed[number]
        cost = squared_distance(descriptors, row, words.given, word) * words.scales[word]
        place = min(number, k)
        while place and (cost, word) < (least[row, place - 1], found[row, place - 1]):
            if place < k:
                found[row, place], least[row, place] = found[row, place - 1], least[row, place - 1]
            place -= 1
        if place < k:
            found[row, place], least[row, place] = word, cost
