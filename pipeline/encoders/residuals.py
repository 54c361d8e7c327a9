"""Encoders of the differences between descriptors and their words: VLAD and the super vector."""

import numpy as np
from pydantic import PositiveFloat

from pipeline.arrays import Array, normalise, signed_sqrt
from pipeline.codebooks import Codebook
from pipeline.encoders.base import Encoder, Patches
from pipeline.encoders.histograms import NeighbourCount, soft_weights
from pipeline.simd import LANES, compiled, load, store


class Vlad(Encoder):
    """Summed residuals of each word (Jegou et al. 2010). Length k d."""

    intra: bool = True  # signed square root, then unit length for each word

    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        return _residual_sums(patches, np.ones_like(patches.nearest.distances), codebook)

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        return intra_normalised(statistics[..., :-1]) if self.intra else statistics[..., :-1]


class SuperVector(Encoder):
    """With p a word's mean weight: its mean weighted residual over sqrt(p), then s sqrt(p) (Zhou et al. 2010).

    Length k (d + 1).
    """

    neighbours: NeighbourCount = 5
    sigma: PositiveFloat = 45.0
    mass: PositiveFloat = 0.125  # s, as a share of a normalised descriptor's length

    @property
    def searches(self) -> int:
        return self.neighbours

    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        return _residual_sums(patches, soft_weights(patches.nearest.distances, self.sigma, codebook.unit), codebook)

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        # With w a word's summed weight and n the count, p = w / n, and both parts are divided by sqrt(w n).
        vectors = statistics / np.sqrt(np.maximum(statistics[..., -1:], 1e-20) * counts[:, None, None])
        vectors[..., -1] *= self.mass * codebook.unit
        return vectors


def intra_normalised(blocks: Array) -> Array:
    """Arandjelovic and Zisserman (2013), after a signed square root."""
    return normalise(signed_sqrt(blocks), "l2")


def _residual_sums(patches: Patches, weights: Array, codebook: Codebook) -> Array:
    """(cells, k, d + 1): each word's weighted residuals, then its weights, summed."""
    sums = np.zeros((patches.cell_count, len(codebook), codebook.words.shape[1] + 1), np.float32)
    _add_residuals(patches.descriptors, patches.cells, patches.nearest.indices, weights, codebook.words, sums)
    return sums


@compiled
def _add_residuals(descriptors: Array, cells: Array, nearest: Array, weights: Array, words: Array, sums: Array) -> None:
    size, width = words.shape
    whole = width - width % LANES
    for n, cell in enumerate(cells):
        for j in range(nearest.shape[1]):
            word, weight = nearest[n, j], weights[n, j]
            at = (cell * size + word) * (width + 1)
            for d in range(0, whole, LANES):
                residual = load(descriptors, n * width + d, LANES) - load(words, word * width + d, LANES)
                store(sums, at + d, load(sums, at + d, LANES) + residual * weight)
            for d in range(whole, width):
                sums[cell, word, d] += (descriptors[n, d] - words[word, d]) * weight
            sums[cell, word, width] += weight
