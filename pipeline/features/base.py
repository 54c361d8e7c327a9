"""What every descriptor extractor offers."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

from pipeline.arrays import Array
from pipeline.stage import Stage


class Extractor(Stage):
    width: ClassVar[int] = 128  # numbers in a descriptor
    unit: ClassVar[float] = 1.0  # length of a normalised descriptor
    colour: ClassVar[bool] = False

    @abstractmethod
    def extract(self, image: Array) -> tuple[Array, Array]:
        """Frames (x, y, bin size) and descriptors of a float32 image in 0..1: grey, or RGB if `colour`."""


def grid_frames(xs: Array, ys: Array, size: float) -> Array:
    """Frames in reading order."""
    frames = np.empty((len(ys), len(xs), 3), np.float32)
    frames[..., 0], frames[..., 1], frames[..., 2] = xs, ys[:, None], size
    return frames.reshape(-1, 3)
