"""Dense SIFT of one size on ever smaller copies of the image (Sanchez et al. 2013)."""

from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import Field, PositiveInt

from pipeline.arrays import Array
from pipeline.features.base import Extractor
from pipeline.features.dense_sift import BinSize, Phow


class MultiscaleSift(Extractor):
    """Dense SIFT on ever smaller copies, each with half the pixels of the one before (Sanchez et al. 2013).

    Parameters
    ----------
    step, size : pixels between patches, and the side of a bin, in each copy.
    scales : how many copies. All of them together cost twice the first.
    zoom : of the first.
    """

    step: PositiveInt = 2
    size: BinSize = 4
    scales: Annotated[int, Field(ge=1, le=20)] = 7
    zoom: Annotated[float, Field(gt=0, le=1)] = 1.0

    width: ClassVar[int] = Phow.width
    unit: ClassVar[float] = Phow.unit

    def extract(self, image: Array) -> tuple[Array, Array]:
        """Frames (n, 3) in the image's own pixels, and uint8 descriptors (n, 128)."""
        sift, extent = _Unsmoothed(step=self.step, sizes=(self.size,)), np.array(image.shape[::-1])
        frames, descriptors = [], []
        for factor in self.zoom * 0.5 ** (np.arange(self.scales) / 2):
            scaled = np.maximum(np.rint(extent * factor), 1).astype(int)
            found, described = sift.extract(cv2.resize(image, scaled.tolist(), interpolation=cv2.INTER_AREA))
            for axis, stretch in enumerate((extent / scaled).tolist()):
                found[:, axis] = (found[:, axis] + 0.5) * stretch - 0.5
            found[:, 2] = self.size / factor
            frames.append(found)
            descriptors.append(described)
        return np.concatenate(frames), np.concatenate(descriptors)


class _Unsmoothed(Phow):
    def smoothed(self, image: Array, size: int) -> Array:
        """Shrinking has smoothed it already, and more would lose texture."""
        return image
