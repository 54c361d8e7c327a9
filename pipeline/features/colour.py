"""Local colour statistics (Clinchant et al. 2007): each colour's mean and deviation in 4x4 bins."""

from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import Field, PositiveInt

from pipeline.arrays import Array
from pipeline.features.base import Extractor, grid_frames


class ColourStatistics(Extractor):
    step: PositiveInt = 6
    sizes: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (6, 12)

    width: ClassVar[int] = 96
    colour: ClassVar[bool] = True

    def extract(self, image: Array) -> tuple[Array, Array]:
        frames, descriptors = [], []
        for size in self.sizes:
            mean, square = (cv2.blur(values, (size, size), anchor=(0, 0)) for values in (image, image * image))
            statistics = np.dstack([mean, np.sqrt(np.maximum(square - mean * mean, 0))]).reshape(-1, 6)
            ys, xs = (np.arange(0, extent - 4 * size + 1, self.step) for extent in image.shape[:2])
            bins = np.arange(4) * size
            corners, offsets = (np.add.outer(y * image.shape[1], x).ravel() for y, x in ((ys, xs), (bins, bins)))
            descriptors.append(statistics.take(corners[:, None] + offsets, axis=0).reshape(-1, self.width))
            frames.append(grid_frames(xs + 2 * size - 0.5, ys + 2 * size - 0.5, size))
        return np.concatenate(frames), np.concatenate(descriptors) / np.float32(7)  # white has about unit length
