"""JPEG, by libjpeg-turbo. The format has no checksum, so the decoder's warnings are all that shows damage."""

import re
import struct
from collections.abc import Iterator

import cv2
import numpy as np
import simplejpeg

from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.images.decoded import Decoded, Request, exif_orientation, require_pixel_limit

HARMLESS_BYTES = 64  # some cameras pad before a marker; more means that the decoder lost its place
_MARKER = re.compile(rb"\xff([\xc0-\xcf\xd9-\xfe])")
_JFIF, _EXIF, _ADOBE, _SCAN = 0xE0, 0xE1, 0xEE, 0xDA
_SEQUENTIAL_FRAMES, _OTHER_FRAMES = (0xC0, 0xC1, 0xC9), (0xC2, 0xC3, 0xCA, 0xCB)


def read_jpeg(data: bytes, request: Request) -> Decoded:
    """Decode at the smallest size that the request allows."""
    header, scan_start = bytearray(b"\xff\xd8"), 0
    frame, sequential, exif = b"", True, b""
    # The header is rebuilt without its harmless faults, whose warnings would hide one about the pixels.
    for marker, body, end in _segments(data):
        if marker in _SEQUENTIAL_FRAMES + _OTHER_FRAMES:
            frame, sequential = body, marker in _SEQUENTIAL_FRAMES
        elif marker == _EXIF and body.startswith(b"Exif"):
            exif = exif or body
        elif marker == _JFIF:
            body = body[:5] + b"\1" + body[6:]  # the version
        elif marker == _SCAN and sequential:
            body = body[:-3] + b"\0\x3f\0"  # unused here, and some phones write zeros
        if marker < _JFIF or marker in (_JFIF, _ADOBE):
            header += struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body
        scan_start = end
    if not frame:
        raise InputError("a truncated or damaged JPEG file: it states no size")
    bits, rows, columns, components = struct.unpack_from(">BHHB", frame)
    require_pixel_limit(rows, columns)
    if bits != 8:
        raise InputError(f"a JPEG file of {bits} bits, which cannot be read: save it as PNG or TIFF")

    factor, whole = request.reduction(rows, columns), b"".join([header, memoryview(data)[scan_start:]])
    colours, orientation = "GRAY" if components == 1 else "RGB", exif_orientation(exif) if exif else 1
    smallest = {"min_height": -(-rows // factor), "min_width": -(-columns // factor), "min_factor": factor}
    try:
        samples = simplejpeg.decode_jpeg(whole, colours, **smallest)
    except ValueError as error:
        if "subsampling" in str(error):
            return Decoded(_oddly_sampled(whole), orientation)
        stray = re.search(r"(\d+) extraneous bytes", str(error))
        if not stray or int(stray[1]) > HARMLESS_BYTES:
            raise
        samples = simplejpeg.decode_jpeg(whole, colours, strict=False, **smallest)
    return Decoded(samples, orientation, (rows, columns), factor)


def _oddly_sampled(data: bytes) -> Array:
    """TurboJPEG's interface names only the usual chroma grids. OpenCV calls the same decoder without it."""
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR)
    if samples is None:
        raise ValueError("its pixels end early")
    return samples[..., ::-1]


def _segments(data: bytes) -> Iterator[tuple[int, bytes, int]]:
    """Each segment's marker, body and end, up to the first scan."""
    end = 2
    while found := _MARKER.search(data, end):
        marker, start = found[1][0], found.end()
        end = start + max(int.from_bytes(data[start : start + 2]), 2)
        yield marker, data[start + 2 : end], end
        if marker == _SCAN:
            return
