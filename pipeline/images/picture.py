"""An image that may not have been read yet, and its pixels as one reader gives them."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.images.decoded import ORIENTATION, Decoded, from_pillow, upright
from pipeline.images.reader import Reader


@dataclass(eq=False)
class Picture:
    """An image that may not have been read yet.

    Parameters
    ----------
    name : does not depend on where its data set lies.
    source : a file or an array.
    kept : a decoding that is worth its memory, with its reader.
    """

    name: str
    source: Path | Array
    kept: tuple[Reader, Decoded] | None = field(default=None, repr=False)

    @classmethod
    def of(cls, image: Any, position: int = 0) -> "Picture":
        """From a path, an array or a Pillow image. `position` names those that have no path."""
        if isinstance(image, str | PathLike):
            return cls(str(image), Path(image))
        if isinstance(image, Image.Image):
            image = upright(from_pillow(image), image.getexif().get(ORIENTATION, 1))
        return cls(f"image {position}", np.asarray(image))

    def __str__(self) -> str:
        return str(self.source) if isinstance(self.source, Path) else self.name

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the content. A file that cannot be opened gets a stand-in, and is named once it is read."""
        if not isinstance(self.source, Path):
            layout = f"{self.source.dtype}{self.source.shape}".encode()
            return hashlib.sha256(layout + self.source.tobytes()).hexdigest()
        try:
            with self.source.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
        except OSError:
            return hashlib.sha256(ascii(self.source).encode()).hexdigest()

    def decoded(self, reader: Reader) -> Decoded:
        """Its samples, as this reader decodes them."""
        if self.kept:
            earlier, decoded = self.kept
            same_size = not decoded.full_size or reader.reduction(*decoded.full_size) == decoded.reduction
            if same_size and (earlier.page, earlier.bands) == (reader.page, reader.bands):
                return decoded
        with self.named_in_errors():
            return reader.decode(self.source)

    def pixels(self, reader: Reader, colour: bool = False) -> Array:
        """float32 in 0..1: grey (rows, columns), or RGB (rows, columns, 3)."""
        return View(self, reader).pixels(colour)

    @contextmanager
    def named_in_errors(self) -> Iterator[None]:
        """Put this picture's path or name before the cause of any fault."""
        try:
            yield
        except (InputError, OSError) as error:
            cause = getattr(error, "strerror", None) or str(error).removeprefix(f"{self}: ")
            raise InputError(f"{self}: {cause}") from None

    def __getstate__(self) -> dict[str, Any]:
        """Another process may have another working folder."""
        source = self.source.absolute() if isinstance(self.source, Path) else self.source
        return vars(self) | {"kept": None, "source": source}


@dataclass(eq=False)
class View:
    """A picture through one reader. It is decoded once, and only if its pixels are asked for.

    Parameters
    ----------
    picture, reader : what is read, and how.
    original : the view of which this is the mirror image, if it is one.
    """

    picture: Picture
    reader: Reader
    original: "View | None" = None
    _pixels: dict[bool, Array] = field(default_factory=dict, repr=False)

    @cached_property
    def decoded(self) -> Decoded:
        """The picture's samples, as stored."""
        return self.picture.decoded(self.reader)

    def mirrored(self) -> "View":
        """With left and right exchanged."""
        return View(self.picture, self.reader, self)

    def pixels(self, colour: bool = False) -> Array:
        """float32 in 0..1: grey (rows, columns), or RGB (rows, columns, 3). Several extractors may share them."""
        if self.original:
            return np.ascontiguousarray(self.original.pixels(colour)[:, ::-1])
        if colour not in self._pixels:
            with self.picture.named_in_errors():
                self._pixels[colour] = self.reader.pixels(self.decoded, colour)
        return self._pixels[colour]
