"""Encoders of the differences between descriptors and their words: VLAD and the super vector."""

import numpy as np
from pydantic import PositiveFloat

from pipeline.arrays import Array, normalise, signed_sqrt
from pipeline.codebooks import Codebook
from pipeline.compiling import compiled
from pipeline.encoders.base import Encoder, Patches
from pipeline.encoders.histograms import NeighbourCount, soft_weights
from pipeline.simd import LANES, load, store

ROUNDING = 1e-5  # a mean residual under this share of a descriptor's length counts as none


class Vlad(Encoder):
    """Each word's sum of x - word, over the descriptors nearest to it (Jegou et al. 2010, eq. 1). Length k d.

    Parameters
    ----------
    intra : take the signed square root, then give each word's part unit length.
    """

    intra: bool = True

    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        """(cells, k, d + 1): the residuals, then the count."""
        return _residual_sums(patches, np.ones_like(patches.nearest.distances), codebook)

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        """(regions, k, d)."""
        residuals, weights = statistics[..., :-1], statistics[..., -1]
        if not self.intra:
            return residuals
        # Descriptors that equal their word, as flat ones do, leave only rounding, which must not be made unit length.
        real = np.vecdot(residuals, residuals) > np.square(ROUNDING * codebook.unit * weights)
        return intra_normalised(residuals) * real[..., None]

    def parts_of_entries(self, statistics: Array, codebook: Codebook) -> Array:
        """Its residuals."""
        return statistics[..., :-1]

    def entry_words(self, size: int, width: int) -> Array:
        """(k d,)."""
        return np.arange(size).repeat(width)


class SuperVector(Encoder):
    """With p a word's mean weight: its mean weighted residual over sqrt(p), then s sqrt(p) (Zhou et al. 2010).

    Length k (d + 1).

    Parameters
    ----------
    neighbours, sigma : of the weights, as for `Soft`.
    mass : s, as a share of a normalised descriptor's length.
    """

    neighbours: NeighbourCount = 5
    sigma: PositiveFloat = 45.0
    mass: PositiveFloat = 0.125

    @property
    def searches(self) -> int:  # type: ignore[override]
        """Its `neighbours`."""
        return self.neighbours

    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        """(cells, k, d + 1): the weighted residuals, then the weight."""
        return _residual_sums(patches, soft_weights(patches.nearest.distances, self.sigma, codebook.unit), codebook)

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        """(regions, k, d + 1)."""
        # With w a word's summed weight and n the count, p = w / n, and both parts are divided by sqrt(w n).
        vectors = statistics / np.sqrt(np.maximum(statistics[..., -1:], 1e-20) * counts[:, None, None])
        vectors[..., -1] *= self.mass * codebook.unit
        return vectors

    def parts_of_entries(self, statistics: Array, codebook: Codebook) -> Array:
        """Its statistics as they are."""
        return statistics

    def entry_words(self, size: int, width: int) -> Array:
        """(k (d + 1),)."""
        return np.arange(size).repeat(width + 1)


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
