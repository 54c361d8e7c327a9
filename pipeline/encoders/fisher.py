"""The Fisher vector (Perronnin et al. 2010)."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from pipeline.arrays import Array
from pipeline.codebooks import Codebook
from pipeline.codebooks.posteriors import NEGLIGIBLE, moments
from pipeline.encoders.base import Encoder, Patches
from pipeline.encoders.residuals import intra_normalised


class Fisher(Encoder):
    """All Gaussians' mean parts, then their variance parts, with VLFeat's order and signs. Length 2 k d."""

    intra: bool = False  # signed square root, then unit length for each part of each Gaussian
    negligible: Annotated[float, Field(ge=0, lt=1)] = NEGLIGIBLE

    needs_mixture: ClassVar[bool] = True

    @property
    def searches(self) -> int:
        return 0

    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        mass, first, second, _ = moments(
            patches.descriptors, patches.cells, patches.cell_count, codebook, self.negligible
        )
        return np.stack([first, (second - mass[..., None]) * np.float32(0.5**0.5)], 1)

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        if self.intra:
            return intra_normalised(statistics)
        assert codebook.priors is not None
        return statistics / np.outer(counts, np.sqrt(codebook.priors)).astype(np.float32)[:, None, :, None]
