"""What each format's reader is asked for, and what it gives."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from pipeline.arrays import Array
from pipeline.errors import InputError

MAX_PIXELS = 120_000_000
ORIENTATION = 274  # its tag in EXIF and TIFF


class Request(NamedTuple):
    """Which part of a file is wanted."""

    reduction: Callable[[int, int], int]  # from rows and columns, by what factor the decoder may shrink the image
    page: int | None = None
    bands: tuple[int, ...] | None = None


class Decoded(NamedTuple):
    """An image's samples, as stored."""

    samples: Array  # (rows, columns), or with a last axis of grey, grey and alpha, RGB or RGBA
    orientation: int = 1  # EXIF's
    full_size: tuple[int, int] | None = None  # rows and columns of the file, if the decoder can shrink it
    reduction: int = 1  # by which it did


def require_pixel_limit(rows: int, columns: int) -> None:
    """Refuse an image that is too large, before it is decoded."""
    if rows * columns > MAX_PIXELS:
        raise InputError(f"{columns}x{rows} pixels is past the limit of {MAX_PIXELS // 10**6} megapixels")


def exif_orientation(block: bytes) -> int:
    """The orientation in an EXIF block. A block that cannot be read means none, as it does to viewers."""
    exif = Image.Exif()
    try:
        exif.load(block)
        return int(exif.get(ORIENTATION, 1))
    except Exception:
        return 1


def upright(samples: Array, orientation: int) -> Array:
    """Undo an EXIF orientation, from 1 to 8."""
    if orientation in (5, 6, 7, 8):
        samples = samples.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        samples = samples[:, ::-1]
    if orientation in (3, 4, 7, 8):
        samples = samples[::-1]
    return samples


def from_pillow(image: Image.Image) -> Array:
    """The samples of a Pillow image in any mode: palettes and inks become their colours."""
    if image.mode.startswith("I") or image.mode == "F":
        samples = np.asarray(image)
        fits = image.mode == "I" and 0 <= samples.min() <= samples.max() < 2**16  # as Pillow opens 16-bit PGM
        return samples.astype(np.uint16) if fits else samples
    mode = "RGBA" if image.has_transparency_data else "L" if image.mode in ("1", "L") else "RGB"
    return np.asarray(image if image.mode == mode else image.convert(mode))
