"""Locality-constrained linear coding (Wang et al. 2010)."""

from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from pipeline.arrays import Array
from pipeline.codebooks import Codebook
from pipeline.compiling import compiled
from pipeline.encoders.base import Patches
from pipeline.encoders.histograms import Codes, Histogram, NeighbourCount
from pipeline.simd import squared_distance


class Llc(Histogram):
    """The weights, summing to 1, that best rebuild a descriptor from its nearest words (Wang et al. 2010). Length k.

    Parameters
    ----------
    neighbours : how many words rebuild it.
    ridge : the regulariser, as a share of the trace.
    pooling, density : as for `Histogram`.
    """

    pooling: Literal["sum", "max"] = "max"
    neighbours: NeighbourCount = 5
    ridge: PositiveFloat = 1e-4

    @property
    def searches(self) -> int:  # type: ignore[override]
        """Its `neighbours`."""
        return self.neighbours

    @property
    def signed(self) -> bool:  # type: ignore[override]
        """Weights may be negative, but their maximum with zero is not."""
        return self.pooling == "sum"

    def codes(self, patches: Patches, codebook: Codebook) -> Codes:
        """By the paper's approximation, eq. 7."""
        nearest, costs = patches.nearest
        distances = costs if codebook.scales is None else costs / codebook.scales[nearest]
        return Codes.of_nearest(nearest, _solve(nearest, distances, codebook.words, self.ridge))


@compiled
def _solve(nearest: Array, distances: Array, words: Array, ridge: float) -> Array:
    """Solve (C + ridge * trace(C) * I) w = 1, where C_ij = (word_i - x) . (word_j - x), and scale w to sum 1."""
    k = nearest.shape[1]
    weights, system = np.empty(nearest.shape, np.float32), np.empty((k, k + 1))
    for n in range(len(nearest)):
        trace = 1e-30
        for i in range(k):
            trace += distances[n, i]
        for i in range(k):
            system[i, i], system[i, k] = distances[n, i] + ridge * trace, 1
            for j in range(i):  # the law of cosines saves reading the descriptor again
                between = squared_distance(words, nearest[n, i], words, nearest[n, j])
                system[j, i] = (np.float64(distances[n, i]) + distances[n, j] - between) / 2
        for i in range(k):  # symmetric elimination on the upper triangle, which leaves the diagonal inverted
            system[i, i] = 1 / system[i, i]
            for j in range(i + 1, k):
                ratio = system[i, j] * system[i, i]
                for column in range(j, k + 1):
                    system[j, column] -= ratio * system[i, column]
        whole = 0.0
        for i in range(k - 1, -1, -1):
            system[i, k] *= system[i, i]
            whole += system[i, k]
            for j in range(i):
                system[j, k] -= system[j, i] * system[i, k]
        for i in range(k):
            weights[n, i] = system[i, k] / whole
    return weights
