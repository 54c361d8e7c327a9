"""The `image` setting: how a file becomes pixels."""

from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from pydantic import NonNegativeInt, PositiveInt

from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.images.decoded import Decoded, Request, upright
from pipeline.images.depth import Range, enclosing, is_deep, range_for
from pipeline.images.formats import read_file
from pipeline.images.pixels import checked_image, require_image_shape, scaled
from pipeline.stage import Stage


class Reader(Stage):
    """Reads an image and scales it down, keeping its shape, until it meets every limit.

    Parameters
    ----------
    rows, side, area : the most rows, the longest side and the most pixels.
    upright : whether to apply the EXIF rotation.
    range : the values of black and white in images of more than 8 bits. If unset, training finds them.
    page : which page of a TIFF file that has several, from 0.
    bands : which one or three bands of a TIFF file, from 0.
    learned_range : what training found. `fitted` sets it.
    """

    rows: PositiveInt | None = None
    side: PositiveInt | None = None
    area: PositiveInt = 1_000_000
    upright: bool = True
    range: Range | None = None
    page: NonNegativeInt | None = None
    bands: tuple[NonNegativeInt, ...] | None = None
    learned_range: Range | None = None

    def model_post_init(self, _: Any) -> None:
        if self.range and self.range[0] >= self.range[1]:
            raise InputError(f"image.range={list(self.range)} must be [black,white], with black the lower")
        if self.bands is not None and len(self.bands) not in (1, 3):
            raise InputError(f"image.bands={list(self.bands)} must name one band or three")

    def fitted(self, levels: Array) -> Self:
        """With one range for the whole set, from the training images' levels (images, 2), which are NaN at 8 bits."""
        if self.range or np.isnan(levels).all():
            return self
        return self.changed(learned_range=enclosing(np.nanmin(levels), np.nanmax(levels)))

    def decode(self, source: Path | Array) -> Decoded:
        """The samples of a file, or of an array that a user gave."""
        if not isinstance(source, Path):
            return Decoded(checked_image(source))
        decoded = read_file(source, Request(self.reduction, self.page, self.bands))
        require_image_shape(decoded.samples)
        return decoded

    def reduction(self, rows: int, columns: int) -> int:
        """By what factor a decoder may shrink an image of this size, whichever way up it is."""
        scale = max(self._scale(rows, columns), self._scale(columns, rows))
        return next(factor for factor in (8, 4, 2, 1) if factor * scale <= 1)

    def size(self, decoded: Decoded) -> tuple[int, int]:
        """Rows and columns of the image as it is shown, before any scaling."""
        rows, columns = decoded.full_size or decoded.samples.shape[:2]
        return (columns, rows) if self.upright and decoded.orientation in (5, 6, 7, 8) else (rows, columns)

    def pixels(self, decoded: Decoded, colour: bool) -> Array:
        """float32 in 0..1: grey (rows, columns), or RGB (rows, columns, 3)."""
        samples, extremes = decoded.samples, None
        if is_deep(samples):
            extremes = self.range or range_for(samples, self.learned_range)
        pixels = scaled(upright(samples, decoded.orientation) if self.upright else samples, extremes, colour)
        rows, columns = self.size(decoded)
        scale = self._scale(rows, columns)
        if scale == 1:
            return pixels
        size = max(round(columns * scale), 1), max(round(rows * scale), 1)
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)

    def _scale(self, rows: int, columns: int) -> float:
        longer = max(rows, columns)
        return min(1, (self.rows or rows) / rows, (self.side or longer) / longer, (self.area / rows / columns) ** 0.5)
