"""Descriptors as the search reads them: in tiles, one a lane, with runs of equal ones left out."""

from typing import NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.compiling import compiled
from pipeline.search.products import TILE
from pipeline.simd import squared_distance


class Tiles(NamedTuple):
    """Descriptors, as the compiled loop reads them."""

    values: Array  # (tiles, elements, lanes): floats less the centre, or whole numbers packed in int32
    lengths: Array  # each lane's squared distance from the centre
    rows: Array  # each lane's descriptor, or -1 in the spare lanes that end a cluster
    clusters: Array  # each tile's


@compiled
def fill_tiles(
    descriptors: Array, source: Array, centre: Array, shift: Array, first: int, last: int, tiles: Tiles
) -> None:
    """`source` is the descriptors, as the elements that tiles hold."""
    values, lengths, rows, _ = tiles
    own = np.empty(TILE, np.uint64)
    for tile in range(first, last):
        for lane in range(TILE):  # apart from the copying, so that scattered rows are fetched side by side
            row = rows[tile * TILE + lane]
            own[lane] = row = rows[tile * TILE] if row < 0 else row  # a spare lane must not loosen its tile's bound
            lengths[tile * TILE + lane] = squared_distance(descriptors, row, centre, 0)
        for element in range(len(shift)):
            for lane in range(TILE):
                values[np.uint64(tile), element, lane] = source[own[lane], element] - shift[element]


@compiled
def differs_from_previous(descriptors: Array) -> Array:
    """Flat areas give runs of equal descriptors, of which only the first needs a search."""
    differs = np.zeros(len(descriptors), np.bool_)
    differs[:1] = True
    for row in range(1, len(descriptors)):
        differs[row] = (
            descriptors[row, 0] != descriptors[row - 1, 0]
            or squared_distance(descriptors, row, descriptors, row - 1) > 0
        )
    return differs


@compiled
def copy_previous(rows: Array, found: Array, least: Array) -> None:
    """Give each of these rows the results of the row before it."""
    for row in rows:
        for j in range(found.shape[1]):
            found[row, j], least[row, j] = found[row - 1, j], least[row - 1, j]
