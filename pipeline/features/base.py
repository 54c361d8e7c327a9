"""What every descriptor extractor offers, and the check of what it gives."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from pipeline.arrays import Array, as_descriptors
from pipeline.errors import InputError
from pipeline.images import Picture, View
from pipeline.stage import Stage

NO_POSITIONS = "its descriptors have no positions, which a pyramid needs: set pyramid=none, or give a map or frames"

_loaded: dict["Extractor", tuple[list[str], Any]] = {}
_loading = threading.RLock()


@dataclass(frozen=True, eq=False)
class Features:
    """One image's local features.

    Parameters
    ----------
    frames : (n, 3): each one's centre x and y, in pixels from 0, and its bin size, a quarter of its side.
    descriptors : (n, d), uint8 or float32.
    extent : rows and columns of the image in which the frames lie.
    placed : false if the frames mean nothing, and only stand at the centre.
    """

    frames: Array
    descriptors: Array
    extent: tuple[int, int]
    placed: bool = True

    @property
    def is_local(self) -> bool:
        """Whether they have places of their own, unlike one that sums up the whole image."""
        return self.placed and not (self.frames.shape == (1, 3) and self.frames[0, 2] == 0)

    @cached_property
    def positions(self) -> Array:
        """(n, 2): x and y as shares of the image's width and height."""
        positions = np.empty((2, len(self.frames)), np.float32)
        for axis, length in enumerate(self.extent[::-1]):
            np.clip((self.frames[:, axis] + 0.5) / length, 0, 0.999999, out=positions[axis])
        return positions.T


class Extractor(Stage):
    """Finds local features. A subclass implements `extract` or, to see several pictures at once, `extract_batch`."""

    width: ClassVar[int | None] = None
    """Numbers in a descriptor. If unset, the first training image shows it."""
    unit: ClassVar[float | None] = 1.0
    """The length of a normalised descriptor. If None, the sample's median length serves."""
    colour: ClassVar[bool] = False
    """Whether `extract` gets RGB."""
    counts: ClassVar[bool] = True
    """Whether descriptors are like histograms. If not, a further channel does not inherit RootSIFT for them."""
    takes_pixels: ClassVar[bool] = True
    """Whether it reads the image. If not, an array that is given in an image's place is its to interpret."""
    dense: ClassVar[bool] = True
    """Whether every image gives plenty. If not, they are counted first, so that others fill a sample's gaps."""
    batch: ClassVar[int] = 1
    """How many pictures `extract_batch` would like."""
    cached: ClassVar[bool] = False
    """Whether its output costs so much that a run should keep it on disk."""

    def extract(self, image: Array) -> tuple[Array, Array]:
        """Frames (n, 3) and descriptors (n, d), as in `Features`, of a float32 image in 0..1.

        The image is grey (rows, columns) or, if `colour`, RGB (rows, columns, 3). It must not be changed.
        """
        raise InputError(f"the extractor {self.kind()} must implement extract or extract_batch")

    def extract_batch(self, views: Sequence[View]) -> list[Features]:
        """The features of each of a few pictures."""
        found = []
        for view in views:
            pixels = view.pixels(self.colour)
            result = self.extract(pixels)
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise self._fault(view, f"a {type(result).__name__}, not frames and descriptors")
            found.append(Features(*result, extent=pixels.shape[:2]))
        return found

    def inputs(self, pictures: Sequence[Picture], needs_positions: bool) -> str:
        """A digest of what it reads for these pictures besides their pixels. It is asked for before any work."""
        return ""

    def load(self) -> Any:
        """Whatever is too costly to make for each image, such as weights. Use it through `loaded`."""
        return None

    @property
    def loaded(self) -> Any:
        """What `load` gave. It runs once a process, and again if a file that the extractor reads has changed."""
        content = self.content()
        with _loading:
            if self not in _loaded or _loaded[self][0] != content:
                _loaded[self] = content, self.load()
            return _loaded[self][1]

    @property
    def whole(self) -> "Extractor":
        """The extractor from whose output `pick` takes this one's. Those that agree on it share its work."""
        return self

    def pick(self, features: Features) -> Features:
        """This extractor's share of what `whole` gave."""
        return features

    def part(self, view: View, features: Features, width: int | None) -> Features:
        """`pick`, checked against the `width` of other images' descriptors, if that is known."""
        picked = self.pick(features)
        width = width or self.width or picked.descriptors.shape[1]
        if not len(picked.descriptors):
            return Features(picked.frames, picked.descriptors.reshape(0, width), picked.extent)
        if picked.descriptors.shape[1] != width:
            raise self._fault(view, f"descriptors of {picked.descriptors.shape[1]} numbers, where the width is {width}")
        return picked

    def describe(self, views: Sequence[View]) -> list[Features]:
        """`extract_batch`, checked."""
        found = self.extract_batch(views)
        if len(found) != len(views):
            raise self._fault(views[0], f"features of {len(found)} images for {len(views)}")
        return [self._checked(*pair) for pair in zip(views, found, strict=True)]

    def _checked(self, view: View, found: Features) -> Features:
        frames, descriptors = np.asarray(found.frames), np.asarray(found.descriptors)
        if not frames.size and not descriptors.size:  # in any shape; as bytes, to leave the type of a sample alone
            return Features(np.empty((0, 3), np.float32), np.empty((0, 0), np.uint8), found.extent)
        try:
            descriptors = as_descriptors(descriptors)
        except InputError as error:
            raise self._fault(view, f"wrong output: {error}") from None
        if frames.ndim != 2 or len(frames) != len(descriptors) or frames.shape[1] < 2:
            raise self._fault(view, f"frames of shape {frames.shape} for {len(descriptors)} descriptors, not (n, 3)")
        if not self.is_built_in() and len(frames):
            limits = np.array(found.extent[::-1])
            if not (abs(frames[:, :2] - limits / 2) <= 0.55 * limits + 1).all():
                raise self._fault(view, f"frames outside its {limits[0]}x{limits[1]} pixels: a frame is x, y, size")
        return Features(frames, descriptors, found.extent, found.placed)

    def _fault(self, view: View, what: str) -> InputError:
        return InputError(f"{view.picture}: the extractor {self.kind()} gave {what}")


def grid_frames(xs: Array, ys: Array, size: float) -> Array:
    """Frames (len(ys) * len(xs), 3) of one bin size, in reading order."""
    frames = np.empty((len(ys), len(xs), 3), np.float32)
    frames[..., 0], frames[..., 1], frames[..., 2] = xs, ys[:, None], size
    return frames.reshape(-1, 3)
