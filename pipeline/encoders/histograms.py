"""Encoders that give each word one number: hard and soft assignment, and the base of LLC and sparse coding."""

from abc import abstractmethod
from typing import Annotated, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field, PositiveFloat

from pipeline.arrays import Array
from pipeline.codebooks import Codebook
from pipeline.compiling import compiled
from pipeline.encoders.base import Encoder, Patches
from pipeline.errors import InputError

NeighbourCount = Annotated[int, Field(ge=1, le=64)]
SIFT_LENGTH = 512  # sigmas are given on the scale of uint8 SIFT, whatever the descriptor


class Codes(NamedTuple):
    """Descriptor n gives `weights[starts[n]:starts[n + 1]]` to the words at the same places."""

    starts: Array
    words: Array
    weights: Array

    @classmethod
    def of_nearest(cls, words: Array, weights: Array) -> "Codes":
        """From words and their weights, both (n, neighbours)."""
        return cls(np.arange(0, words.size + 1, words.shape[1]), words.ravel(), weights.ravel())


class Histogram(Encoder):
    """An encoder with one number a word. Subclasses implement `codes`.

    Parameters
    ----------
    pooling : whether a word gets the sum or the maximum of its weights.
    density : weigh each word by its rarity (Trichet and O'Connor, eq. 10 and 11).
    """

    pooling: Literal["sum", "max"] = "sum"
    density: bool = False

    signed: ClassVar[bool] = False

    @property
    def by_maximum(self) -> bool:  # type: ignore[override]
        """As `pooling` says."""
        return self.pooling == "max"

    @abstractmethod
    def codes(self, patches: Patches, codebook: Codebook) -> Codes:
        """Each descriptor's weights on the words."""

    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        """(cells, k)."""
        pooled = np.zeros((patches.cell_count, len(codebook)), np.float32)
        _pool(*self.codes(patches, codebook), patches.cells, self.by_maximum, pooled)
        return pooled

    def parts_of_entries(self, statistics: Array, codebook: Codebook) -> Array:
        """Its statistics as they are."""
        return statistics

    def entry_words(self, size: int, width: int) -> Array:
        """(k,)."""
        return np.arange(size)

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        """(regions, k)."""
        return statistics * codebook.derived(density_weights) if self.density else statistics


class Hard(Histogram):
    """Counts of nearest words (Csurka et al. 2004). Length k.

    Parameters
    ----------
    pooling, density : as for `Histogram`.
    """

    def codes(self, patches: Patches, codebook: Codebook) -> Codes:
        """1 on the nearest word."""
        return Codes.of_nearest(patches.nearest.indices, np.ones_like(patches.nearest.distances))


class Soft(Histogram):
    """Gaussian weights over the nearest words (Philbin et al. 2008). Length k.

    Parameters
    ----------
    neighbours : how many words share a descriptor.
    sigma : of the Gaussian, on the scale of uint8 SIFT, whose length is 512.
    pooling, density : as for `Histogram`.
    """

    neighbours: NeighbourCount = 5
    sigma: PositiveFloat = 45.0

    @property
    def searches(self) -> int:  # type: ignore[override]
        """Its `neighbours`."""
        return self.neighbours

    def codes(self, patches: Patches, codebook: Codebook) -> Codes:
        """As `soft_weights` gives them."""
        return Codes.of_nearest(
            patches.nearest.indices, soft_weights(patches.nearest.distances, self.sigma, codebook.unit)
        )


def density_weights(codebook: Codebook) -> Array:
    """Trichet and O'Connor's eq. 10 and 11, as 1 / sqrt(k p). A word never seen counts as seen once."""
    if codebook.counts is None:
        raise InputError("density correction needs a codebook with counts, as a learner's `fit` gives")
    shares = np.maximum(codebook.counts, 1) / codebook.counts.sum()
    return (1 / np.sqrt(len(codebook) * shares)).astype(np.float32)


def soft_weights(distances: Array, sigma: float, unit: float) -> Array:
    """exp(-d^2 / (2 sigma^2)) from sorted squared distances, each row summing to 1."""
    exponents = _exponents(distances, np.float32(0.5 / (sigma * unit / SIFT_LENGTH) ** 2))
    return _rows_summing_to_one(np.exp(exponents, out=exponents))


@compiled
def _exponents(distances: Array, rate: float) -> Array:
    exponents = np.empty_like(distances)
    for n in range(len(distances)):
        for j in range(distances.shape[1]):
            # Relative to the nearest, so that a row never vanishes; bounded, since subnormal floats are slow.
            exponents[n, j] = max((distances[n, 0] - distances[n, j]) * rate, np.float32(-30))
    return exponents


@compiled
def _rows_summing_to_one(weights: Array) -> Array:
    for n in range(len(weights)):
        whole = np.float32(0)
        for j in range(weights.shape[1]):
            whole += weights[n, j]
        for j in range(weights.shape[1]):
            weights[n, j] /= whole
    return weights


@compiled
def _pool(starts: Array, words: Array, weights: Array, cells: Array, by_maximum: bool, pooled: Array) -> None:
    for n, cell in enumerate(cells):
        for at in range(starts[n], starts[n + 1]):
            held = pooled[cell, words[at]]
            pooled[cell, words[at]] = max(held, weights[at]) if by_maximum else held + weights[at]
