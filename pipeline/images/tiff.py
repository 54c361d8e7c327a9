"""TIFF, by tifffile: any layout, compression and sample type, and one chosen page or a few bands of many."""

import io
from math import prod
from typing import Any

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.images.decoded import MAX_PIXELS, ORIENTATION, Decoded, Request, require_pixel_limit

_COLOUR_BANDS = {PHOTOMETRIC.MINISBLACK: 1, PHOTOMETRIC.MINISWHITE: 1, PHOTOMETRIC.RGB: 3, PHOTOMETRIC.SEPARATED: 4}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)


def read_tiff(data: bytes, request: Request) -> Decoded:
    """Decode the only page, or the one that the request names."""
    with tifffile.TiffFile(io.BytesIO(data)) as file:
        page = _page(file, request.page)
        require_pixel_limit(page.imagelength, page.imagewidth)
        if prod(page.shaped) > 8 * MAX_PIXELS:
            raise InputError(f"its {page.samplesperpixel} bands hold over {8 * MAX_PIXELS // 10**6} million values")
        if any(start + count > len(data) for start, count in zip(page.dataoffsets, page.databytecounts, strict=True)):
            raise InputError("a truncated TIFF file")
        planes, depth, rows, columns, interleaved = page.shaped
        if depth > 1:
            raise InputError(f"it holds a volume of {depth} slices: save them as pages")
        stored = page.asarray(maxworkers=1).reshape(planes, rows, columns, interleaved)
        bands = np.moveaxis(stored, 0, 2).reshape(rows, columns, -1)
        samples = _chosen(bands, request.bands) if request.bands else _colours(bands, page)
        return Decoded(samples, int(page.tags.valueof(ORIENTATION, 1)))


def _page(file: Any, wanted: int | None) -> Any:
    """Thumbnails, masks and the levels of a pyramid are not pages."""
    pages = list(file.pages)
    if not pages:
        raise InputError("a truncated or damaged TIFF file: it has no pages")
    largest = max(page.imagelength * page.imagewidth for page in pages)
    whole = [page for page in pages if not page.is_reduced and not page.is_mask] or pages
    whole = [page for page in whole if 3 * page.imagelength * page.imagewidth > largest] or whole
    if wanted is None and len(whole) > 1:
        raise InputError(f"a TIFF file of {len(whole)} pages: choose one with image.page=0 to {len(whole) - 1}")
    if len(whole) > 1 and (wanted or 0) >= len(whole):
        raise InputError(f"image.page={wanted} is past its last page, {len(whole) - 1}")
    return whole[wanted or 0] if len(whole) > 1 else whole[0]


def _chosen(bands: Array, wanted: tuple[int, ...]) -> Array:
    if max(wanted) >= bands.shape[2]:
        raise InputError(f"image.bands={list(wanted)} is past its last band, {bands.shape[2] - 1}")
    return bands[..., list(wanted)]


def _colours(bands: Array, page: Any) -> Array:
    """Grey or RGB, with alpha if there is any."""
    kind, count = page.photometric, bands.shape[2]
    if kind == PHOTOMETRIC.PALETTE:
        table = page.colormap.T
        return (table >> 8 if table.max() > 255 else table).astype(np.uint8)[bands[..., 0].astype(np.intp)]
    if kind == PHOTOMETRIC.YCBCR and page.compression in (6, 7):  # JPEG's decoder has converted it
        kind = PHOTOMETRIC.RGB
    if kind in (PHOTOMETRIC.YCBCR, PHOTOMETRIC.CIELAB) and bands.itemsize == 1 and count == 3:
        mode = "YCbCr" if kind == PHOTOMETRIC.YCBCR else "LAB"
        return np.asarray(Image.frombytes(mode, bands.shape[1::-1], bands.tobytes()).convert("RGB"))
    if kind not in _COLOUR_BANDS:
        raise InputError(f"its colour model, {getattr(kind, 'name', kind)}, cannot be read: save it as RGB")

    # Writers that know no colours, such as GDAL's, mark RGB as three grey bands; OpenCV leaves its alpha unmarked.
    own = 3 if kind == PHOTOMETRIC.MINISBLACK and count == 3 else _COLOUR_BANDS[kind]
    alpha_kind = page.extrasamples[-1] if page.extrasamples else EXTRASAMPLE.UNASSALPHA
    has_alpha = count == own + 1 and alpha_kind in _ALPHAS
    if count > own + has_alpha and not (kind == PHOTOMETRIC.RGB and count == 4):
        raise InputError(
            f"a TIFF file of {count} bands: choose one or three, as in image.bands=[0] or image.bands=[2,1,0]"
        )

    if bands.dtype.kind == "b" or (bands.dtype.kind == "u" and page.bitspersample not in (8, 16, 32, 64)):
        full = np.uint8(255) if page.bitspersample < 8 else np.uint16(65535)
        bands = np.rint(bands * (int(full) / (2**page.bitspersample - 1))).astype(full.dtype)
    white = np.iinfo(bands.dtype).max if bands.dtype.kind in "iu" else 1
    colours, alpha = bands[..., :own], bands[..., own : own + has_alpha]
    if kind == PHOTOMETRIC.MINISWHITE:
        colours = white - colours if bands.dtype.kind == "f" else ~colours
    elif kind == PHOTOMETRIC.SEPARATED:
        colours = ((white - colours[..., :3]) * (1 - colours[..., 3:] / white)).astype(bands.dtype)
    if not has_alpha:
        return colours
    if alpha_kind == EXTRASAMPLE.ASSOCALPHA:  # already multiplied in, so only the white ground is missing
        return np.minimum(colours, alpha) + (white - alpha)
    return np.dstack([colours, alpha])
