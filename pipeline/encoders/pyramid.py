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
from pipeline.simd import compiled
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
        """For each image, its regions' vectors end to end: grid after grid, each in reading order."""
        members, statistics = _members(self.grids, self.finest), encoder.accumulate(patches, codebook)
        by_image = np.ascontiguousarray(statistics, np.float32).reshape(-1, self.cell_count, statistics[0].size)
        merged = _merge(by_image, members, encoder.by_maximum).reshape(-1, *statistics.shape[1:])
        counts = np.bincount(patches.cells, minlength=patches.cell_count).reshape(-1, self.cell_count) @ members.T
        vectors = encoder.finish(merged, np.maximum(counts, 1).astype(np.float32).ravel(), codebook)
        vectors = normalise(vectors.reshape(len(by_image), len(members), -1).astype(np.float32, copy=False), self.norm)
        if self.weights is not None:
            weights = np.repeat(self.weights, [rows * columns for rows, columns in self.grids])
            vectors = vectors * weights.astype(np.float32)[:, None]
        return vectors.reshape(len(by_image), -1)


@compiled
def _merge(statistics: Array, members: Array, by_maximum: bool) -> Array:
    """(images, cells, length) to (images, regions, length)."""
    merged = np.empty((len(statistics), len(members), statistics.shape[2]), np.float32)
    for image in range(len(merged)):
        for region in range(len(members)):
            held = merged[image, region]
            held[:] = -np.inf if by_maximum else 0
            for cell in range(members.shape[1]):
                if members[region, cell]:
                    for d, value in enumerate(statistics[image, cell]):
                        held[d] = max(held[d], value) if by_maximum else held[d] + value
    return merged


@cache
def _members(grids: tuple[Grid, ...], finest: Grid) -> Array:
    """(regions, cells): true where the cell lies in the region."""
    ys, xs = np.indices(finest).reshape(2, -1)
    regions = [
        ys * rows // finest[0] * columns + xs * columns // finest[1] == np.arange(rows * columns)[:, None]
        for rows, columns in grids
    ]
    return np.concatenate(regions)
