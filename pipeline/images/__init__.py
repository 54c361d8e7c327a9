"""From a file or an array to pixels."""

from pipeline.images.picture import Picture, View
from pipeline.images.pixels import as_pixels
from pipeline.images.reader import Reader

__all__ = ["Picture", "Reader", "View", "as_pixels"]
