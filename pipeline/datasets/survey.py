"""Reading every image once before the long work, so that all the bad ones are named together."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.images import Picture, Reader
from pipeline.images.depth import is_deep, levels

KEPT_BYTES = 1_000_000_000  # small collections stay decoded, since decoding a photo costs more than encoding it
SIDE, BLUR = 48, 3.0  # of a thumbnail, and of what counts as smooth in it, in its pixels
AREA = 30_000  # the same for every recipe, so that all of them find the same groups


class Survey(NamedTuple):
    """What one look at each image shows."""

    levels: Array  # (images, 2): darkest and brightest values; NaN at 8 bits
    thumbnails: Array  # (images, SIDE * SIDE) int8: fine detail alone, at equal contrast; or no columns


def surveying_reader(reader: Reader) -> Reader:
    """Reads the same content as `reader`, but at the survey's own size."""
    return reader.changed(rows=None, side=None, area=AREA, range=None)


def survey(
    pictures: list[Picture], reader: Reader, thumbnails: bool, watch: Callable[[Iterator[Any]], Iterator[Any]] = iter
) -> Survey:
    """Decode every picture, and refuse them all together if any cannot be read. `watch` may show the progress."""
    look = partial(_look, surveying_reader(reader), KEPT_BYTES // len(pictures), thumbnails)
    found = Survey(np.empty((len(pictures), 2)), np.empty((len(pictures), SIDE * SIDE * thumbnails), np.int8))
    faults = []
    for row, result in enumerate(watch(parallel.each(look, pictures))):
        if isinstance(result, InputError):
            faults.append(str(result))
        else:
            found.levels[row], found.thumbnails[row] = result
    if faults:
        raise InputError("\n  ".join([f"{len(faults)} of {len(pictures)} images cannot be read:", *faults]))
    return found


def _look(reader: Reader, room: int, with_thumbnail: bool, picture: Picture) -> tuple[Any, Any] | InputError:
    try:
        decoded = picture.decoded(reader)
        with picture.named_in_errors():
            extremes = levels(decoded.samples) if is_deep(decoded.samples) else (np.nan, np.nan)
            thumbnail: Any = _thumbnail(reader.pixels(decoded, colour=False)) if with_thumbnail else []
    except InputError as error:
        return error
    if decoded.samples.nbytes <= room:
        picture.kept = reader, decoded
    return extremes, thumbnail


def _thumbnail(grey: Array) -> Array:
    """Without the smooth part, which changes with the light and which unrelated photos share.

    Contrast is evened out too, or one strong edge would make two pictures alike.
    """
    small = cv2.resize(grey, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    detail = small - cv2.GaussianBlur(small, (0, 0), BLUR)
    contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), BLUR))
    detail = (detail / (contrast + 0.3 * contrast.mean() + 1e-3)).ravel()
    return np.rint(np.clip(detail * (32 / max(float(detail.std()), 0.1)), -127, 127))
