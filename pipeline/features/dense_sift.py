"""PHOW: VLFeat's fast dense SIFT at several bin sizes (Bosch et al. 2007; Vedaldi and Fulkerson 2010)."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

import cv2
import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PositiveInt

from pipeline import simd
from pipeline.arrays import Array
from pipeline.compiling import compiled, inlined
from pipeline.features.base import Extractor, grid_frames
from pipeline.images.pixels import as_pixels
from pipeline.simd import LANES, absolute, at_most, full, load, maximum, minimum, store, total

ORIENTATIONS, WIDTH = 8, 128
WINDOW = 1.5  # deviation of the Gaussian window, in bins
CONTRAST = 0.005
EPSILON = np.finfo(np.float32).eps
BinSize = Annotated[int, Field(ge=1, le=256)]


class Phow(Extractor):
    """Dense SIFT at several bin sizes, as VLFeat computes it (Bosch et al. 2007).

    Parameters
    ----------
    step : pixels between patches.
    sizes : sides of a bin, in pixels. A patch has 4x4 bins.
    """

    step: PositiveInt = 3
    sizes: Annotated[tuple[BinSize, ...], Field(min_length=1)] = (4, 6, 8, 10)

    width: ClassVar[int] = WIDTH
    unit: ClassVar[float] = 512.0

    def extract(self, image: Array) -> tuple[Array, Array]:
        """Frames (n, 3) and uint8 descriptors (n, 128). Those of low contrast are zero."""
        frames = []
        for size in self.sizes:
            ys, xs = (np.arange(self.margin(size), extent - 3 * size, self.step) + 1.5 * size for extent in image.shape)
            frames.append(grid_frames(xs, ys, size))
        descriptors = np.empty((sum(map(len, frames)), WIDTH), np.uint8)
        parts = np.split(descriptors, np.cumsum([len(part) for part in frames[:-1]], dtype=int))
        for size, part in zip(self.sizes, parts, strict=True):
            if len(part):
                self.fill(self.smoothed(image, size), size, part)
        return np.concatenate(frames), descriptors

    def smoothed(self, image: Array, size: int) -> Array:
        """The image, blurred for this bin size."""
        taps = 2 * int(np.ceil(4 * size / 6)) + 1
        return cv2.GaussianBlur(image, (taps, taps), size / 6, borderType=cv2.BORDER_REPLICATE)

    def margin(self, size: int) -> int:
        """Where the grid starts, so that all sizes share their centres."""
        return int(1.5 * (max(self.sizes) - size))

    def fill(self, smoothed: Array, size: int, descriptors: Array) -> None:
        """Write the descriptors of one bin size."""
        offsets = np.arange(1 - size, size)
        tent = ((size - abs(offsets)) / size**2).astype(np.float32)
        # The fast variant replaces the Gaussian window by its mean over each bin.
        window = size * np.exp(-0.5 * ((offsets / size - np.arange(-1.5, 2)[:, None]) / WINDOW) ** 2).mean(1)
        weights = np.outer(window, window).repeat(ORIENTATIONS).astype(np.float32)
        columns = simd.padded(smoothed.shape[1])
        scratch = (
            simd.aligned((2, columns)),
            simd.aligned((2 * size - 1, columns * ORIENTATIONS + LANES)),
            simd.aligned(((columns + 2 * size) * ORIENTATIONS,)),
            simd.aligned((3 * size + 1, columns * ORIENTATIONS + LANES)),
        )
        _dense_sift(smoothed, self.margin(size), self.step, size, tent, weights, scratch, descriptors)


def phow(image: ArrayLike, step: int = 3, sizes: Sequence[int] = (4, 6, 8, 10)) -> tuple[Array, Array]:
    """Frames (n, 3: x and y from 0, bin size) and uint8 descriptors (n, 128). Low-contrast descriptors are zero.

    Parameters
    ----------
    image : grey, RGB or RGBA; uint8, uint16, or floats in 0..1. It is used at its full size.
    step, sizes : as for `Phow`.
    """
    return Phow(step=step, sizes=tuple(sizes)).extract(as_pixels(image))


@compiled
def _dense_sift(
    image: Array, margin: int, step: int, size: int, tent: Array, weights: Array, scratch: tuple[Array, ...], out: Array
) -> None:
    """One sweep down the image. Rings of rows keep the work in the processor's cache."""
    gradient, planes, line, binned = scratch
    height, width = image.shape
    tops = np.arange(margin, height - 3 * size, step)
    needed = np.zeros(height, np.bool_)
    for top in tops:
        for j in range(4):
            needed[top + j * size] = True
    centres = np.arange(ORIENTATIONS).astype(np.float32)
    sources = np.empty(len(tent), np.int64)
    oriented = written = 0
    for y in range(height):
        if not needed[y]:
            continue
        while oriented < min(y + size, height):
            _gradient_row(image, oriented, gradient)
            _split_orientations(gradient, width, centres, planes, oriented % len(planes))
            oriented += 1
        for tap in range(len(tent)):
            sources[tap] = min(max(y + tap + 1 - size, 0), height - 1) % len(planes) * planes.shape[1]
        _bin_row(planes, sources, tent, width, line, binned, y % len(binned))
        top = y - 3 * size
        if top >= margin and (top - margin) % step == 0:
            ring, stride, bin_ = len(binned), binned.shape[1], size * ORIENTATIONS
            rows = (top % ring * stride, (top + size) % ring * stride, (y - size) % ring * stride, y % ring * stride)
            for x in range(margin * ORIENTATIONS, (width - 3 * size) * ORIENTATIONS, step * ORIENTATIONS):
                bins = simd.load_grid(binned, rows, (x, x + bin_, x + 2 * bin_, x + 3 * bin_), ORIENTATIONS)
                store(out, written * WIDTH, _quantise(bins * load(weights, 0, WIDTH), size))
                written += 1


@inlined
def _gradient_row(image: Array, y: int, gradient: Array) -> None:
    """Leave the direction, in eighths of a turn, in row 0 of `gradient`, and the magnitude in row 1."""
    height, width = image.shape
    above, below, stride = max(y - 1, 0), min(y + 1, height - 1), gradient.shape[1]
    half, slope = np.float32(0.5), np.float32(1 / (below - above))
    for x in range(width):
        gradient[1, x] = (image[below, x] - image[above, x]) * slope
    for x in range(width - 2):
        gradient[0, x + 1] = (image[y, x + 2] - image[y, x]) * half
    gradient[0, 0], gradient[0, width - 1] = image[y, 1] - image[y, 0], image[y, width - 1] - image[y, width - 2]
    for x in range(0, width, LANES):
        dx, dy = load(gradient, x, LANES), load(gradient, stride + x, LANES)
        store(gradient, x, _direction(dx, dy))
        store(gradient, stride + x, simd.root(dx * dx + dy * dy))


@inlined
def _direction(dx: Any, dy: Any) -> Any:
    """atan2 in 0..8. It uses VLFeat's cubic, since a truer angle would move descriptors by several levels."""
    rise, run = absolute(dy) + EPSILON, absolute(dx)
    ratio = (run - rise) / (run + rise)
    within_quadrant = 1 + (0.1821 * 4 / np.pi * ratio * ratio - 0.9675 * 4 / np.pi) * ratio
    within_half = 2 + (2 * at_most(0, dx) - 1) * (within_quadrant - 2)
    return 4 + (2 * at_most(0, dy) - 1) * (within_half - 4)


@inlined
def _split_orientations(gradient: Array, width: int, centres: Array, planes: Array, row: int) -> None:
    """Share each magnitude between its two nearest orientations."""
    orientations = load(centres, 0, ORIENTATIONS)
    for x in range(width):
        gap = absolute(orientations - gradient[0, x])
        share = maximum(absolute(gap - 4) - 3, 0)  # 1 less the distance around the circle
        store(planes, row * planes.shape[1] + x * ORIENTATIONS, share * gradient[1, x])


@inlined
def _bin_row(planes: Array, sources: Array, tent: Array, width: int, line: Array, binned: Array, row: int) -> None:
    """Bilinear spatial binning: a tent filter down, then across, with the border repeated."""
    reach = len(tent) // 2
    start = (reach + reach % 2) * ORIENTATIONS  # even, to stay on a cache line
    for x in range(0, width * ORIENTATIONS, WIDTH):
        sums = full(0, WIDTH)
        for tap in range(len(tent)):
            sums = sums + load(planes, sources[tap] + x, WIDTH) * tent[tap]
        store(line, start + x, sums)
    end = start + (width - 1) * ORIENTATIONS
    for x in range(ORIENTATIONS, (reach + 1) * ORIENTATIONS, ORIENTATIONS):
        store(line, start - x, load(line, start, ORIENTATIONS))
        store(line, end + x, load(line, end, ORIENTATIONS))
    for x in range(0, width * ORIENTATIONS, WIDTH):
        sums = full(0, WIDTH)
        for tap in range(len(tent)):
            sums = sums + load(line, start + x + (tap - reach) * ORIENTATIONS, WIDTH) * tent[tap]
        store(binned, row * binned.shape[1] + x, sums)


@inlined
def _quantise(raw: Any, size: int) -> Any:
    """Normalise, clamp at 0.2, normalise, scale by 512 and cap; or zero, if the contrast is low."""
    clamped = minimum(raw, np.float32(0.2) * (np.sqrt(total(raw * raw)) + EPSILON))
    scale = np.float32(512) / (np.sqrt(total(clamped * clamped)) + EPSILON * EPSILON)
    return minimum(
        clamped * (scale if total(raw) >= np.float32(CONTRAST * (3 * size + 1) ** 2) else np.float32(0)), 255
    )
