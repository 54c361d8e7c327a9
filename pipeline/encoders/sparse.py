"""Sparse coding, as in ScSPM (Yang et al. 2009)."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import PositiveFloat

from pipeline.arrays import normalise
from pipeline.codebooks import Codebook
from pipeline.codebooks.lasso import Lasso
from pipeline.encoders.base import Patches
from pipeline.encoders.histograms import Codes, Histogram


class SparseCoding(Histogram):
    """Absolute lasso codes, with the words and a normalised descriptor at unit length (Yang et al. 2009). Length k.

    Parameters
    ----------
    penalty : on the codes' L1 norm.
    pooling, density : as for `Histogram`.
    """

    pooling: Literal["sum", "max"] = "max"
    penalty: PositiveFloat = 0.15

    searches: ClassVar[int] = 0

    def codes(self, patches: Patches, codebook: Codebook) -> Codes:
        """Those that are not zero."""
        codes = codebook.derived(_lasso).solve(patches.descriptors / np.float32(codebook.unit), self.penalty)
        return Codes(codes.indptr.astype(np.int64), codes.indices.astype(np.int32), np.abs(codes.data))


def _lasso(codebook: Codebook) -> Lasso:
    return Lasso(normalise(codebook.words, "l2"))
