"""Local colour statistics (Clinchant et al. 2007): each colour's mean and deviation in 4x4 bins."""

from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import Field, PositiveInt

from pipeline.arrays import Array
from pipeline.compiling import compiled, inlined
from pipeline.features.base import Extractor, grid_frames


class ColourStatistics(Extractor):
    """Each colour's mean and deviation in 4x4 bins (Clinchant et al. 2007).

    Parameters
    ----------
    step : pixels between patches.
    sizes : sides of a bin, in pixels.
    """

    step: PositiveInt = 8
    sizes: Annotated[tuple[PositiveInt, ...], Field(min_length=1)] = (6, 12)

    width: ClassVar[int] = 96
    colour: ClassVar[bool] = True
    counts: ClassVar[bool] = False

    def extract(self, image: Array) -> tuple[Array, Array]:
        """Frames (n, 3) and float32 descriptors (n, 96), of an RGB image."""
        sums, squares = cv2.integral2(image, sdepth=cv2.CV_64F)
        frames, descriptors = [], []
        for size in self.sizes:
            ys, xs = (np.arange(0, extent - 4 * size + 1, self.step) for extent in image.shape[:2])
            descriptors.append(_statistics(sums, squares, ys, xs, size).reshape(-1, self.width))
            frames.append(grid_frames(xs + 2 * size - 0.5, ys + 2 * size - 0.5, size))
        return np.concatenate(frames), np.concatenate(descriptors)


@compiled
def _statistics(sums: Array, squares: Array, ys: Array, xs: Array, size: int) -> Array:
    """From integral images. Dividing by 7 gives a white patch about unit length."""
    result = np.empty((len(ys), len(xs), 16, 2, 3), np.float32)
    for row, top in enumerate(ys):
        for column, left in enumerate(xs):
            for cell in range(16):
                y, x = top + cell // 4 * size, left + cell % 4 * size
                for colour in range(3):
                    mean, square = _box_mean(sums, y, x, colour, size), _box_mean(squares, y, x, colour, size)
                    result[row, column, cell, 0, colour] = mean / 7
                    result[row, column, cell, 1, colour] = np.sqrt(np.float32(max(square - mean * mean, 0))) / 7
    return result


@inlined
def _box_mean(sums: Array, y: int, x: int, colour: int, size: int) -> float:
    top, left, bottom, right = np.uint32(y), np.uint32(x), np.uint32(y + size), np.uint32(x + size)
    inside = (
        sums[bottom, right, colour] - sums[top, right, colour] - sums[bottom, left, colour] + sums[top, left, colour]
    )
    return inside * (1 / size**2)
