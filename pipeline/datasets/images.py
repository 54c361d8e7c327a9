"""Reading images."""

import hashlib
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image
from pydantic import PositiveInt

from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.features.pixels import MAX_PIXELS, as_pixels, require_pixel_limit
from pipeline.stage import Stage

cv2.setNumThreads(1)  # images are processed side by side instead
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # `require_pixel_limit` is the limit here

_JPEG_REDUCTIONS = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}


class Decoded(NamedTuple):
    array: Array
    full_size: tuple[int, int] | None = None  # of the file, if the array may be a reduction of it


class Reader(Stage):
    """Scales an image down, keeping its shape, until it meets every limit."""

    rows: PositiveInt | None = None
    side: PositiveInt | None = None  # the longer one
    area: PositiveInt = 1_000_000
    upright: bool = True  # apply the EXIF rotation

    def pixels(self, decoded: Decoded, colour: bool) -> Array:
        """float32 in 0..1: grey, or RGB."""
        pixels = as_pixels(decoded.array, colour)
        rows, columns = decoded.full_size or pixels.shape[:2]
        scale = self._scale(rows, columns)
        if scale == 1:
            return pixels
        size = max(round(columns * scale), 1), max(round(rows * scale), 1)
        return cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)

    def _scale(self, rows: int, columns: int) -> float:
        longer = max(rows, columns)
        return min(1, (self.rows or rows) / rows, (self.side or longer) / longer, (self.area / rows / columns) ** 0.5)

    def decode(self, source: Path | Array) -> Decoded:
        if not isinstance(source, Path):
            return Decoded(source)
        data = source.read_bytes()
        try:
            header = Image.open(io.BytesIO(data))
        except Image.DecompressionBombError:
            raise InputError(f"its header is past the limit of {MAX_PIXELS // 10**6} megapixels") from None
        except (OSError, ValueError, SyntaxError):
            raise InputError("not a JPEG, PNG, TIFF, BMP or WebP image" if data else "the file is empty") from None
        columns, rows = header.size
        require_pixel_limit(rows, columns)
        flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
        if header.format in ("JPEG", "MPO"):  # which can skip detail as it decodes
            scale = max(self._scale(rows, columns), self._scale(columns, rows))
            flags = next((flag for factor, flag in _JPEG_REDUCTIONS.items() if factor * scale <= 1), flags)
        # `imdecode` refuses a truncated file, which `imread` would fill with grey.
        array = cv2.imdecode(
            np.frombuffer(data, np.uint8), flags | (0 if self.upright else cv2.IMREAD_IGNORE_ORIENTATION)
        )
        if array is None:
            raise InputError(f"a truncated, damaged or unsupported {header.format} file")
        if (array.shape[0] > array.shape[1]) != (rows > columns):
            rows, columns = columns, rows
        return Decoded(cv2.cvtColor(array, cv2.COLOR_BGR2RGB) if array.ndim == 3 else array, (rows, columns))


@dataclass(eq=False)
class Picture:
    name: str  # independent of where the data set lies
    source: Path | Array
    kept: dict[Reader, Decoded] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, image: Any, position: int) -> "Picture":
        """From a path or an array."""
        if isinstance(image, str | PathLike):
            return cls(str(image), Path(image))
        return cls(f"image {position}", np.asarray(image))

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content. A file that cannot be opened gets a stand-in, and is named once it is read."""
        if not isinstance(self.source, Path):
            return hashlib.sha256(
                f"{self.source.dtype}{self.source.shape}".encode() + self.source.tobytes()
            ).hexdigest()
        try:
            with self.source.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return hashlib.sha256(ascii(self.source).encode()).hexdigest()

    def decoded(self, reader: Reader) -> Decoded:
        with self._named():
            return self.kept.get(reader) or reader.decode(self.source)

    def pixels(self, reader: Reader, colour: bool = False, decoded: Decoded | None = None) -> Array:
        decoded = decoded or self.decoded(reader)
        with self._named():
            return reader.pixels(decoded, colour)

    @contextmanager
    def _named(self) -> Iterator[None]:
        try:
            yield
        except (InputError, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise InputError(f"{self.source if isinstance(self.source, Path) else self.name}: {cause}") from None

    def __getstate__(self) -> dict[str, Any]:
        """Another process may have another working folder."""
        return vars(self) | {
            "kept": {},
            "source": self.source.absolute() if isinstance(self.source, Path) else self.source,
        }
