"""SIFT at detected points (Lowe 2004), by OpenCV."""

from typing import ClassVar

import cv2
import numpy as np
from pydantic import PositiveFloat, PositiveInt

from pipeline.arrays import Array
from pipeline.features.base import Extractor


class Keypoints(Extractor):
    """Descriptors at the extrema of differences of Gaussians, each turned to its own orientation.

    Parameters
    ----------
    most : keep only this many of an image's strongest points.
    contrast : the least contrast of a point; OpenCV's `contrastThreshold`.
    """

    most: PositiveInt = 2000
    contrast: PositiveFloat = 0.04

    width: ClassVar[int] = 128
    unit: ClassVar[float] = 512.0
    dense: ClassVar[bool] = False
    cached: ClassVar[bool] = True

    def extract(self, image: Array) -> tuple[Array, Array]:
        """Frames (n, 3) and uint8 descriptors (n, 128). n may be 0."""
        sift = cv2.SIFT.create(nfeatures=self.most, contrastThreshold=self.contrast)
        points, descriptors = sift.detectAndCompute(np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8), None)
        if not points:
            return np.empty((0, 3), np.float32), np.empty((0, self.width), np.uint8)
        # OpenCV's size is twice the point's scale, and a bin is three times that scale.
        frames = np.array([(*point.pt, 1.5 * point.size, point.angle) for point in points], np.float32)
        order = np.lexsort(frames.T)  # OpenCV's own order may depend on its threads
        return frames[order, :3], descriptors[order].astype(np.uint8)
