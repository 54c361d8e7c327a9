"""One reader for each format, chosen by a file's first bytes. Libraries are imported when their format is met."""

import io
import re
import struct
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import cv2
import numpy as np

from pipeline.errors import InputError
from pipeline.images.decoded import ORIENTATION, Decoded, Request, exif_orientation, from_pillow, require_pixel_limit
from pipeline.images.jpeg import read_jpeg

_READ = ".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .webp .pbm .pgm .ppm .pnm .gif .jp2 .avif .heic .heif .hif"
_RAW = ".dng .cr2 .cr3 .nef .arw .orf .raf .rw2"
_REFUSED = dict.fromkeys(_RAW.split(), "a camera's raw file") | {".dcm": "a DICOM file", ".jxl": "a JPEG XL file"}
SUFFIXES = frozenset([*_READ.split(), *_REFUSED])  # the refused too, so that they are named and not passed over

_Read = Callable[[bytes, Request], Decoded]


def read_file(path: Path, request: Request) -> Decoded:
    """Decode an image file, whatever its suffix says. Any fault of the file is an `InputError` with its cause."""
    data = path.read_bytes()
    if not data:
        raise InputError("the file is empty")
    if refused := _REFUSED.get(path.suffix.lower()):
        raise InputError(f"{refused}, which cannot be read: export it as TIFF, PNG or JPEG")
    for name, (signature, read) in _FORMATS.items():
        if re.match(signature, data, re.DOTALL):
            try:
                return read(data, request)
            except InputError:
                raise
            except Exception as error:  # decoders raise every kind of error on a bad header
                raise InputError(f"a truncated, damaged or unsupported {name} file ({str(error).strip()})") from None
    what = "a web page or other markup" if data.lstrip().startswith(b"<") else "it"
    raise InputError(f"{what} is not an image in a format that can be read ({', '.join(_FORMATS)})")


def _read_png(data: bytes, _: Request) -> Decoded:
    """By libpng, which unlike Pillow keeps 16-bit colour. It is given only the chunks that hold pixels."""
    import imagecodecs

    columns, rows = struct.unpack_from(">II", data, 16)
    require_pixel_limit(rows, columns)
    chunks, orientation, start, view = [], 1, 8, memoryview(data)
    while start + 12 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, start)
        if kind in (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND"):
            chunks.append(view[start : start + length + 12])
        elif kind == b"eXIf":
            orientation = exif_orientation(data[start + 8 : start + 8 + length])
        start += length + 12
    return Decoded(imagecodecs.png_decode(b"".join([view[:8], *chunks])), orientation)


def _read_tiff(data: bytes, request: Request) -> Decoded:
    from pipeline.images.tiff import read_tiff

    return read_tiff(data, request)


def _read_heic(data: bytes, _: Request) -> Decoded:
    """libheif turns the picture upright itself."""
    import pi_heif

    file = pi_heif.open_heif(io.BytesIO(data))
    require_pixel_limit(file.size[1], file.size[0])
    return Decoded(np.array(file))


def _read_jpeg2000(data: bytes, _: Request) -> Decoded:
    import imagecodecs

    require_pixel_limit(*struct.unpack_from(">II", data, data.index(b"ihdr") + 4))
    return Decoded(imagecodecs.jpeg2k_decode(data))


def _read_netpbm(data: bytes, _: Request) -> Decoded:
    """By OpenCV, which unlike Pillow keeps 16-bit colour, but leaves most files on the scale of their own maximum."""
    kind, columns, rows, *rest = re.sub(rb"#[^\r\n]*", b" ", data[:65536]).split(maxsplit=4)
    require_pixel_limit(int(rows), int(columns))
    samples = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise ValueError("its pixels end early")
    full = np.iinfo(samples.dtype.name).max
    if kind in (b"P5", b"P6") or (kind in (b"P2", b"P3") and full > 255):
        samples = np.rint(np.minimum(samples * (full / int(rest[0])), full)).astype(samples.dtype)
    return Decoded(samples[..., ::-1] if samples.ndim == 3 else samples)


def _by_pillow(plugin: str) -> _Read:
    """Through the format's own class: `Image.open` has a size limit that can only be changed for the whole process."""

    def read(data: bytes, _: Request) -> Decoded:
        image = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")(io.BytesIO(data))
        require_pixel_limit(image.height, image.width)
        return Decoded(from_pillow(image), image.getexif().get(ORIENTATION, 1))

    return read


_FORMATS: dict[str, tuple[bytes, _Read]] = {
    "JPEG": (rb"\xff\xd8", read_jpeg),
    "PNG": (rb"\x89PNG", _read_png),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", _read_tiff),
    "AVIF": (rb"....ftyp(.{4}){0,8}avi[fs]", _by_pillow("Avif")),
    "HEIC": (rb"....ftyp(he|mif1|msf1)", _read_heic),
    "WebP": (rb"RIFF....WEBP", _by_pillow("WebP")),
    "BMP": (rb"BM", _by_pillow("Bmp")),
    "GIF": (rb"GIF8", _by_pillow("Gif")),
    "JPEG 2000": (rb"....jP  ", _read_jpeg2000),
    "PGM or PPM": (rb"P[1-6]\s", _read_netpbm),
}
