"""Any image array, as float32 in 0..1."""

import numpy as np
from numpy.typing import ArrayLike

from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.simd import compiled

MAX_PIXELS = 120_000_000
_OVERSHOOT = 1e-3  # resampling and colour conversion leave floats slightly outside 0..1


def as_pixels(image: ArrayLike, colour: bool = False) -> Array:
    """Grey (h, w), or RGB (h, w, 3), from grey, RGB or RGBA given as uint8, uint16, bool or floats in 0..1."""
    array = np.asarray(image)
    if array.ndim not in (2, 3) or array.size == 0 or (array.ndim == 3 and array.shape[2] > 4):
        raise InputError(f"an image must have shape (rows, columns) or (rows, columns, 1 to 4); got {array.shape}")
    require_pixel_limit(*array.shape[:2])
    if array.dtype.kind == "u" and array.itemsize <= 2:
        white = np.iinfo(array.dtype).max
        array = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    elif array.dtype.kind in "fb":
        white, array = 1, np.ascontiguousarray(array, np.float32)
        low, high = array.min(), array.max()
        if not np.isfinite(low) or not np.isfinite(high):
            raise InputError("the image holds NaN or infinity")
        if low < -_OVERSHOOT or high > 1 + _OVERSHOOT:
            raise InputError(
                f"a float image must lie in 0..1, not {low:g}..{high:g}; if it is in 0..255, divide by 255"
            )
    else:
        raise InputError(f"an image must be uint8, uint16 or float in 0..1; got {array.dtype}")
    planes = np.atleast_3d(array)
    if planes.shape[2] < 3:
        grey = planes[..., 0] / np.float32(white)
        return np.repeat(grey[..., None], 3, 2) if colour else grey
    return planes[..., :3] / np.float32(white) if colour else _luma(planes, np.float32(white))


def require_pixel_limit(rows: int, columns: int) -> None:
    if rows * columns > MAX_PIXELS:
        raise InputError(f"{columns}x{rows} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels")


@compiled
def _luma(planes: Array, white: float) -> Array:
    """Rec. 601, arranged so that a grey picture stored as RGB keeps its exact values."""
    grey = np.empty(planes.shape[:2], np.float32)
    for y in range(len(planes)):
        for x in range(planes.shape[1]):
            red, green, blue = planes[y, x, 0] / white, planes[y, x, 1] / white, planes[y, x, 2] / white
            grey[y, x] = green + np.float32(0.299) * (red - green) + np.float32(0.114) * (blue - green)
    return grey
