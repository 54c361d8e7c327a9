"""Any image array, as float32 in 0..1."""

import numpy as np
from numpy.typing import ArrayLike

from pipeline.arrays import Array
from pipeline.compiling import compiled
from pipeline.errors import InputError
from pipeline.images.decoded import require_pixel_limit
from pipeline.images.depth import OVERSHOOT, Range


def as_pixels(image: ArrayLike, colour: bool = False) -> Array:
    """An image as extractors see it. What is transparent is laid over white.

    Parameters
    ----------
    image : (rows, columns), or with a last axis of grey and alpha, RGB or RGBA; uint8, uint16, bool or floats in 0..1.
    colour : whether to give RGB (rows, columns, 3) rather than grey (rows, columns).
    """
    return scaled(checked_image(np.asarray(image)), None, colour)


def checked_image(array: Array) -> Array:
    """The array, if it is an image as `as_pixels` takes one."""
    require_image_shape(array)
    if array.dtype.kind == "f":
        low, high = array.min(), array.max()
        if not np.isfinite(low) or not np.isfinite(high):
            raise InputError("the image holds NaN or infinity")
        if low < -OVERSHOOT or high > 1 + OVERSHOOT:
            raise InputError(
                f"a float image must lie in 0..1, not {low:g}..{high:g}; if it is in 0..255, divide by 255"
            )
    elif array.dtype.kind not in "ub" or array.itemsize > 2:
        raise InputError(f"an image must be uint8, uint16 or float in 0..1; got {array.dtype}")
    return array


def require_image_shape(array: Array) -> None:
    """Refuse what has the wrong axes for an image, or too many pixels."""
    if array.ndim not in (2, 3) or array.size == 0 or (array.ndim == 3 and array.shape[2] > 4):
        raise InputError(f"an image must have shape (rows, columns) or (rows, columns, 1 to 4); got {array.shape}")
    require_pixel_limit(*array.shape[:2])


def scaled(samples: Array, extremes: Range | None, colour: bool) -> Array:
    """As `as_pixels`, for samples of any type. `extremes` are their black and white, if not those of the type."""
    planes, white = np.atleast_3d(samples), np.iinfo(samples.dtype).max if samples.dtype.kind in "iu" else 1
    alpha = None
    if planes.shape[2] in (2, 4):
        planes, alpha = planes[..., :-1], planes[..., -1:]
    opacity = None if alpha is None else _opacity(alpha, white, extremes)
    if extremes and extremes != (0, white):
        planes, white = np.clip(planes.astype(np.float32), *extremes) - np.float32(extremes[0]), np.ptp(extremes)
    if opacity is not None:
        planes, white = planes / np.float32(white) * opacity + (1 - opacity), 1
    stored = planes.dtype.newbyteorder("=") if planes.dtype.kind == "u" and planes.itemsize <= 2 else np.float32
    planes = np.ascontiguousarray(planes, stored)
    if planes.shape[2] == 1:
        grey = planes[..., 0] / np.float32(white)
        return np.repeat(grey[..., None], 3, 2) if colour else grey
    return planes / np.float32(white) if colour else _luma(planes, np.float32(white))


def _opacity(alpha: Array, white: float, extremes: Range | None) -> Array | None:
    """In 0..1; None if nothing shows through, or everything does, which means that the band is padding."""
    if alpha.min() == alpha.max() and alpha.max() in (0, white):
        return None
    opaque = extremes[1] if extremes and (white == 1) == (alpha.max() > 1) and alpha.max() <= extremes[1] else white
    return np.clip(alpha.astype(np.float32) / np.float32(opaque), 0, 1)


@compiled
def _luma(planes: Array, white: float) -> Array:
    """Rec. 601, arranged so that a grey picture stored as RGB keeps its exact values."""
    grey = np.empty(planes.shape[:2], np.float32)
    for y in range(len(planes)):
        for x in range(planes.shape[1]):
            red, green, blue = planes[y, x, 0] / white, planes[y, x, 1] / white, planes[y, x, 2] / white
            grey[y, x] = green + np.float32(0.299) * (red - green) + np.float32(0.114) * (blue - green)
    return grey
