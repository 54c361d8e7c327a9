"""The Fisher vector (Perronnin et al. 2010)."""

from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import Field

from pipeline.arrays import Array
from pipeline.codebooks import Codebook
from pipeline.codebooks.posteriors import NEGLIGIBLE, moments
from pipeline.encoders.base import Encoder, Patches
from pipeline.encoders.residuals import intra_normalised
from pipeline.errors import InputError


class Fisher(Encoder):
    """All Gaussians' mean parts, then their variance parts, with VLFeat's order and signs. Length 2 k d."""

    intra: bool = False  # signed square root, then unit length for each part of each Gaussian
    mass_power: Annotated[float, Field(ge=0, le=1)] = (
        0.0  # with `intra`, that length is the Gaussian's mass to this power
    )
    negligible: Annotated[float, Field(ge=0, lt=1)] = NEGLIGIBLE

    needs_mixture: ClassVar[bool] = True

    def model_post_init(self, _: Any) -> None:
        if self.mass_power and not self.intra:
            raise InputError("encoder.mass_power needs encoder.intra=true: set it to 0")

    @property
    def searches(self) -> int:
        return 0

    def accumulate(self, patches: Patches, codebook: Codebook) -> Array:
        mass, first, second, _ = moments(
            patches.descriptors, patches.cells, patches.cell_count, codebook, self.negligible
        )
        statistics = np.empty((len(mass), 2, len(codebook), first.shape[2] + 1), np.float32)
        statistics[:, 0, :, :-1], statistics[..., -1] = first, mass[:, None]
        statistics[:, 1, :, :-1] = (second - mass[..., None]) * np.float32(0.5**0.5)
        return statistics

    def finish(self, statistics: Array, counts: Array, codebook: Codebook) -> Array:
        gradients, mass = statistics[..., :-1], statistics[..., -1:]
        if self.intra:
            return intra_normalised(gradients, mass**self.mass_power)
        assert codebook.priors is not None
        return gradients / np.outer(counts, np.sqrt(codebook.priors)).astype(np.float32)[:, None, :, None]
