"""Spatial pyramids (Lazebnik et al. 2006). Descriptors are pooled once, on a grid fine enough for every level."""

from functools import cache
from math import lcm
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from pipeline.arrays import Array, Norm, normalise
from pipeline.codebooks import Codebook
from pipeline.compiling import compiled
from pipeline.encoders.base import Encoder, Patches
from pipeline.errors import InputError
from pipeline.stage import Stage

MAX_CELLS = 1024
Grid = tuple[PositiveInt, PositiveInt]  # rows, columns


class Pyramid(Stage):
    """Regions of the image, each of which gets a vector of its own (Lazebnik et al. 2006).

    Parameters
    ----------
    grids : rows and columns of each level.
    weights : one a grid.
    norm : of each region's vector, before its weight.
    """

    grids: Annotated[tuple[Grid, ...], Field(min_length=1)] = ((1, 1),)
    weights: tuple[PositiveFloat, ...] | None = None
    norm: Norm = "none"

    def model_post_init(self, _: Any) -> None:
        if self.weights is not None and len(self.weights) != len(self.grids):
            raise InputError(f"pyramid.weights has {len(self.weights)} values for {len(self.grids)} grids")
        if self.cell_count > MAX_CELLS:
            raise InputError(f"pyramid.grids need a common grid of {self.cell_count} cells; the limit is {MAX_CELLS}")

    @property
    def finest(self) -> tuple[int, int]:
        """Rows and columns of the grid of cells, of which every region is made."""
        rows, columns = zip(*self.grids, strict=True)
        return lcm(*rows), lcm(*columns)

    @property
    def cell_count(self) -> int:
        """In that grid."""
        return self.finest[0] * self.finest[1]

    def cells(self, positions: Array) -> Array:
        """The finest grid's cell for each (x, y), given as shares of the image's width and height."""
        rows, columns = self.finest
        return (positions[:, 1] * rows).astype(np.int32) * columns + (positions[:, 0] * columns).astype(np.int32)

    @property
    def region_count(self) -> int:
        """Over all its grids."""
        return sum(rows * columns for rows, columns in self.grids)

    @property
    def members(self) -> Array:
        """(regions, cells): true where a cell of the finest grid lies in the region."""
        return self.members_of(self.finest)

    def members_of(self, grid: tuple[int, int]) -> Array:
        """As `members`, for a grid whose rows and columns are multiples of the finest's."""
        return _members(self.grids, grid)

    def pool(self, encoder: Encoder, patches: Patches, codebook: Codebook) -> Array:
        """One image's vector: its regions' vectors end to end, grid after grid and each in reading order."""
        statistics = encoder.checked(encoder.accumulate(patches, codebook), "accumulate", self.cell_count)
        return self.finish(encoder, *self.merged(encoder, statistics, patches.cells, self.members), codebook).ravel()

    @staticmethod
    def merged(encoder: Encoder, statistics: Array, cells: Array, members: Array) -> tuple[Array, Array]:
        """Each region's statistics (regions, ...), and its number of descriptors, at least 1."""
        merged = _merge(statistics.reshape(len(statistics), -1), members, encoder.by_maximum)
        counts = members @ np.bincount(cells, minlength=len(statistics))
        return merged.reshape(-1, *statistics.shape[1:]), np.maximum(counts, 1).astype(np.float32)

    def finish(self, encoder: Encoder, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        """The regions' vectors (regions, length), normalised and weighted."""
        vectors = encoder.checked(encoder.finish(statistics, counts, codebook), "finish", len(counts))
        vectors = normalise(vectors.reshape(len(counts), -1), self.norm)
        if self.weights is None:
            return vectors
        weights = np.repeat(self.weights, [rows * columns for rows, columns in self.grids])
        return vectors * weights.astype(np.float32)[:, None]


@compiled
def _merge(statistics: Array, members: Array, by_maximum: bool) -> Array:
    """(cells, length) to (regions, length)."""
    merged = np.empty((len(members), statistics.shape[1]), np.float32)
    for region in range(len(members)):
        held = merged[region]
        held[:] = -np.inf if by_maximum else 0
        for cell in range(members.shape[1]):
            if members[region, cell]:
                for d, value in enumerate(statistics[cell]):
                    held[d] = max(held[d], value) if by_maximum else held[d] + value
    return merged


@cache
def _members(grids: tuple[Grid, ...], finest: Grid) -> Array:
    ys, xs = np.indices(finest).reshape(2, -1)
    regions = [
        ys * rows // finest[0] * columns + xs * columns // finest[1] == np.arange(rows * columns)[:, None]
        for rows, columns in grids
    ]
    return np.concatenate(regions)
