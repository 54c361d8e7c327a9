"""Spatial pyramids (Lazebnik et al. 2006). Descriptors are pooled once, on a grid fine enough for every level."""

from functools import cache
from math import lcm
from typing import Annotated, Any

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from pipeline.arrays import Array, Norm, normalise
from pipeline.codebooks import Codebook
from pipeline.encoders.base import Encoder, Patches
from pipeline.errors import InputError
from pipeline.stage import Stage

MAX_CELLS = 1024
Grid = tuple[PositiveInt, PositiveInt]  # rows, columns


class Pyramid(Stage):
    grids: Annotated[tuple[Grid, ...], Field(min_length=1)] = ((1, 1),)
    weights: tuple[PositiveFloat, ...] | None = None  # one a grid
    norm: Norm = "none"  # of each region

    def model_post_init(self, _: Any) -> None:
        if self.weights is not None and len(self.weights) != len(self.grids):
            raise InputError(f"pyramid.weights has {len(self.weights)} values for {len(self.grids)} grids")
        if self.cell_count > MAX_CELLS:
            raise InputError(f"pyramid.grids need a common grid of {self.cell_count} cells; the limit is {MAX_CELLS}")

    @property
    def finest(self) -> tuple[int, int]:
        rows, columns = zip(*self.grids, strict=True)
        return lcm(*rows), lcm(*columns)

    @property
    def cell_count(self) -> int:
        return self.finest[0] * self.finest[1]

    def cells(self, positions: Array) -> Array:
        """The finest grid's cell for each (x, y), given as shares of the image's width and height."""
        rows, columns = self.finest
        return (positions[:, 1] * rows).astype(np.int32) * columns + (positions[:, 0] * columns).astype(np.int32)

    def pool(self, encoder: Encoder, patches: Patches, codebook: Codebook) -> Array:
        """The regions' vectors, end to end: grid after grid, each in reading order."""
        statistics = encoder.accumulate(patches, codebook)
        members = _members(self.grids, self.finest)
        if encoder.merge is np.add:
            merged = np.tensordot(members, statistics, 1)
        else:
            merged = np.stack([encoder.merge.reduce(statistics[region > 0]) for region in members])
        counts = members @ np.bincount(patches.cells, minlength=patches.cell_count).astype(np.float32)
        vectors = normalise(
            encoder.finish(merged, np.maximum(counts, 1), codebook).reshape(len(members), -1), self.norm
        )
        if self.weights is not None:
            vectors = vectors * np.repeat(self.weights, [rows * columns for rows, columns in self.grids])[:, None]
        return vectors.ravel().astype(np.float32, copy=False)


@cache
def _members(grids: tuple[Grid, ...], finest: Grid) -> Array:
    """(regions, cells): 1 where the cell lies in the region."""
    ys, xs = np.indices(finest).reshape(2, -1)
    regions = [
        ys * rows // finest[0] * columns + xs * columns // finest[1] == np.arange(rows * columns)[:, None]
        for rows, columns in grids
    ]
    return np.concatenate(regions).astype(np.float32)
