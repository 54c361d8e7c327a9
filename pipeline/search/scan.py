"""The compiled search loop: turn products into costs, and keep each descriptor's k least. A lane is a descriptor."""

from typing import Any, NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.compiling import compiled, inlined
from pipeline.search.products import TILE, WORDS, six_products, six_sketch_products
from pipeline.search.sketch import ROUNDING, STEP
from pipeline.search.tiles import Tiles
from pipeline.simd import full, if_below, if_equal, lanes_below, load, minimum, squared_distance, store

PRECISE = 1e4  # a cost this many times its error bound is reported as it is


class Words(NamedTuple):
    """An index's words, as the compiled loop reads them. The first three end in six spare words, which never win."""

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
    descriptors: Array, tiles: Tiles, first: int, last: int, words: Words, ranks: Array, found: Array, least: Array
) -> None:
    """Search some tiles, each among its cluster's words. `ranks` is room for a tile's sorted costs and slots."""
    for tile in range(first, last):
        listed = words.candidates[_list_of(words, tiles.clusters[tile])]
        _rank(words, listed, tiles, tile, ranks)
        _report(descriptors, tiles, tile, words, listed, ranks, found, least)


@compiled
def bounded_scan(
    descriptors: Array, tiles: Tiles, first: int, last: int, words: Words, ranks: Array, found: Array, least: Array,
    sketches: Tiles, sketched: Words,
) -> None:  # fmt: skip
    """Search some tiles among all words. Their cluster's words say how far to look, and sketches rule out the rest."""
    possible, limits = np.empty(len(words.given) + WORDS, np.int32), np.empty(TILE, np.float32)
    for tile in range(first, last):
        _rank(words, sketched.candidates[_list_of(sketched, tiles.clusters[tile])], tiles, tile, ranks)
        for lane in range(TILE):
            reach = np.sqrt(ranks[0, -1, lane] + tiles.lengths[tile * TILE + lane]) / STEP + ROUNDING
            limits[lane] = reach**2 - sketches.lengths[tile * TILE + lane]
        listed = possible[: _within(sketched, sketches, tile, load(limits, 0, TILE), possible)]
        _rank(words, listed, tiles, tile, ranks)
        _report(descriptors, tiles, tile, words, listed, ranks, found, least)


@inlined
def _list_of(words: Words, cluster: int) -> slice:
    cluster = min(cluster, len(words.starts) - 2)  # a lone list serves every cluster
    return slice(words.starts[cluster], words.starts[cluster + 1])


@inlined
def _costs(words: Words, six: Any, products: Any) -> Any:
    """|w|^2 - 2 x.w of six words: their squared distances, less the descriptors' own squared lengths."""
    a, b, c, d, e, f = products
    own, (i, j, k, m, n, o) = words.offsets, six
    return own[i] - 2 * a, own[j] - 2 * b, own[k] - 2 * c, own[m] - 2 * d, own[n] - 2 * e, own[o] - 2 * f


@inlined
def _within(words: Words, tiles: Tiles, tile: int, limits: Any, possible: Array) -> Any:
    """List the words whose cost is under the limit of some lane, and give their number."""
    count, one = np.uint64(0), np.uint64(1)
    for first in range(0, len(words.given), WORDS):
        i = np.uint64(first)
        six = i, i + one, i + np.uint64(2), i + np.uint64(3), i + np.uint64(4), i + np.uint64(5)
        costs = _costs(words, six, six_sketch_products(words.values, six, tiles.values, tile))
        for place in range(WORDS):
            possible[count] = first + place
            count += np.uint64(lanes_below(costs[place], limits) != 0)
    return np.int64(count)


@inlined
def _word(words: Words, listed: Array, slot: int) -> Any:
    """Past the list's end, a spare word that never wins."""
    return np.uint64(listed[np.uint64(slot)] if slot < len(listed) else len(words.given))


@inlined
def _rank(words: Words, listed: Array, tiles: Tiles, tile: int, ranks: Array) -> None:
    """Costs are scale * (|w|^2 - 2 x.w + |x|^2). Without scales the last term cannot change a rank, so it waits."""
    for depth in range(ranks.shape[1]):
        store(ranks, depth * TILE, full(np.inf, TILE))
    for slot in range(0, len(listed), WORDS):
        i, j, k = _word(words, listed, slot), _word(words, listed, slot + 1), _word(words, listed, slot + 2)
        m, n, o = _word(words, listed, slot + 3), _word(words, listed, slot + 4), _word(words, listed, slot + 5)
        six = i, j, k, m, n, o
        a, b, c, d, e, f = _costs(words, six, six_products(words.values, six, tiles.values, tile))
        if words.scaled:
            x, scales = load(tiles.lengths, tile * TILE, TILE), words.scales
            a, b, c = (a + x) * scales[i], (b + x) * scales[j], (c + x) * scales[k]
            d, e, f = (d + x) * scales[m], (e + x) * scales[n], (f + x) * scales[o]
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
