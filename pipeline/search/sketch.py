"""Short sketches of byte descriptors, whose distances bound the true ones from below.

A sketch is a descriptor's first principal components, as bytes. Projecting and clipping never lengthen a distance, and
rounding changes it by little. So a word whose sketch is far from a descriptor's cannot be among its nearest.
"""

from dataclasses import dataclass

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.compiling import compiled
from pipeline.search.products import FOR_SKETCHES, SMALL_BYTES

COMPONENTS = 32
LEVELS = 128 if FOR_SKETCHES is SMALL_BYTES else 256
STEP = 512 / LEVELS
ROUNDING = COMPONENTS**0.5 + 0.1  # the most that rounding two sketches adds to their distance
LEAST_VARIANCE = 0.65  # of the words, that a sketch must hold to rule out enough of them
SAMPLED_WORDS, CLUSTERS = 1000, 128


@dataclass(frozen=True, eq=False)
class Sketcher:
    """Any sketcher gives true bounds for any words. They are tight for words like those that it was fitted on.

    Parameters
    ----------
    axes, shift : (d, COMPONENTS), orthogonal and of length 1 / STEP; and what brings the words' mean to mid-range.
    centres : (CLUSTERS, d) some words. Descriptors that share a nearest centre rule out nearly the same words.
    """

    axes: Array
    shift: Array
    centres: Array

    @classmethod
    def fitted(cls, words: Array) -> "Sketcher | None":
        """For words (m, d); None if they spread too evenly for a bound to help."""
        few = words[:: max(len(words) // SAMPLED_WORDS, 1)]
        centred = few - few.mean(0)
        variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64))
        if variances[-COMPONENTS:].sum() <= LEAST_VARIANCE * variances.sum():
            return None
        axes = (axes[:, -COMPONENTS:] / STEP).astype(np.float32)
        return cls(axes, LEVELS // 2 - few.mean(0) @ axes, words[:: len(words) // CLUSTERS][:CLUSTERS].astype(np.uint8))

    def __call__(self, rows: Array) -> Array:
        """Sketches (n, COMPONENTS) of rows (n, d)."""
        sketches = np.empty((len(rows), COMPONENTS), np.uint8)

        def sketch(share: slice) -> None:
            for span in parallel.spans(share.stop - share.start, 512):  # so that the floats stay in cache
                _round(rows[share][span].astype(np.float32) @ self.axes, self.shift, sketches[share][span])

        parallel.for_each(sketch, parallel.spans(len(rows), 16_384))
        return sketches


@compiled
def _round(components: Array, shift: Array, sketches: Array) -> None:
    for row in range(len(components)):
        for at in range(COMPONENTS):
            sketches[row, at] = np.int32(
                min(max(np.rint(components[row, at] + shift[at]), np.float32(0)), np.float32(LEVELS - 1))
            )
