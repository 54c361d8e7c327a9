"""The Fisher vector (Perronnin et al. 2010)."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from pipeline.arrays import Array, signed_sqrt
from pipeline.codebooks import Codebook
from pipeline.codebooks.posteriors import NEGLIGIBLE, moments
from pipeline.encoders.base import Encoder, Patches
from pipeline.encoders.residuals import intra_normalised


class Fisher(Encoder):
    """All Gaussians' mean parts, then their variance parts, with VLFeat's order and signs. Length 2 k d.

    With q a posterior and z = (x - mean) / deviation, they are the means of q z and q (z^2 - 1) / sqrt(2), over the
    root of the prior (Perronnin et al. 2010, eq. 7 and 8).

    Parameters
    ----------
    intra : take the signed square root, then give each part of each Gaussian unit length.
    root : take the signed square root alone, and so before the pyramid normalises a region.
    negligible : posteriors under this share of a descriptor's largest are dropped.
    """

    intra: bool = False
    root: bool = False
    negligible: Annotated[float, Field(ge=0, lt=1)] = NEGLIGIBLE

    needs_mixture: ClassVar[bool] = True
    searches: ClassVar[int] = 0

    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        """(cells, 2, k, d)."""
        mass, first, second, _ = moments(
            patches.descriptors, patches.cells, patches.cell_count, codebook, self.negligible
        )
        return np.stack([first, (second - mass[..., None]) * np.float32(0.5**0.5)], 1)

    def parts_of_entries(self, statistics: Array, codebook: Codebook) -> Array:
        """Its statistics as they are."""
        return statistics

    def entry_words(self, size: int, width: int) -> Array:
        """(2 k d,)."""
        return np.tile(np.arange(size).repeat(width), 2)

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        """(regions, 2, k, d)."""
        if self.intra:
            return intra_normalised(statistics)
        assert codebook.priors is not None
        vectors = statistics / np.outer(counts, np.sqrt(codebook.priors)).astype(np.float32)[:, None, :, None]
        return signed_sqrt(vectors) if self.root else vectors
