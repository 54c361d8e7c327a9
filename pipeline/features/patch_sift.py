"""SIFT on a grid of square patches, of the kind that Lazebnik et al. (2006) and Yang et al. (2009) use."""

from typing import Annotated, ClassVar

import cv2
import numpy as np
from pydantic import Field, PositiveInt

from pipeline import simd
from pipeline.arrays import Array
from pipeline.compiling import compiled
from pipeline.features.base import Extractor, grid_frames
from pipeline.simd import full, load, maximum, minimum, store, total

ORIENTATIONS, BINS, WIDTH, WIDE = 8, 4, 128, 64
COLUMN = BINS * ORIENTATIONS
_ANGLES = np.arange(ORIENTATIONS) * 2 * np.pi / ORIENTATIONS
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)


class PatchSift(Extractor):
    """SIFT on a grid of square patches (Lazebnik et al. 2006).

    Parameters
    ----------
    step, patch : pixels between patches, and their side.
    """

    step: PositiveInt = 8
    patch: Annotated[int, Field(ge=BINS, le=1024)] = 16

    width: ClassVar[int] = WIDTH

    def extract(self, image: Array) -> tuple[Array, Array]:
        """Frames (n, 3) and float32 descriptors (n, 128), of unit length unless they are faint."""
        ys, xs = (np.arange((n - self.patch) % self.step // 2, n - self.patch + 1, self.step) for n in image.shape)
        bell = np.exp(-0.5 * (np.arange(-2, 3) / 0.8) ** 2)
        slope = -np.gradient(bell)
        bell, slope = bell / bell.sum(), 2 * slope / abs(slope).sum()
        dx, dy = (
            cv2.sepFilter2D(image, -1, *k, borderType=cv2.BORDER_CONSTANT) for k in ((slope, bell), (bell, slope))
        )

        size, middle = self.patch / BINS, (self.patch - 1) / 2
        centres = (np.arange(BINS) + 0.5) * size - 0.5
        weights = np.maximum(1 - abs(np.arange(self.patch) - centres[:, None]) / size, 0).astype(np.float32)
        stride = simd.padded(image.shape[1] * ORIENTATIONS, WIDE)
        scratch = simd.aligned((self.patch, stride)), simd.aligned((BINS, stride))
        descriptors = np.empty((len(ys) * len(xs), WIDTH), np.float32)
        _describe_patches(dx, dy, np.sqrt(dx * dx + dy * dy), ys, xs, weights, _DIRECTIONS, scratch, descriptors)
        return grid_frames(xs + middle, ys + middle, size), descriptors


@compiled
def _describe_patches(
    dx: Array, dy: Array, magnitude: Array, ys: Array, xs: Array, weights: Array, directions: Array,
    scratch: tuple[Array, Array], out: Array,
) -> None:  # fmt: skip
    planes, strips = scratch
    patch, stride = planes.shape
    cosines, sines = load(directions, 0, ORIENTATIONS), load(directions, ORIENTATIONS, ORIENTATIONS)
    oriented = written = 0
    for top in ys:
        for y in range(max(oriented, top), top + patch):
            for x in range(dx.shape[1]):
                inverse = np.float32(1) / max(magnitude[y, x], np.float32(1e-12))
                cosine = maximum((cosines * dx[y, x] + sines * dy[y, x]) * inverse, 0)
                cosine = cosine * simd.at_most(1e-2, cosine)  # smaller ones add nothing but slow subnormals
                cubed = cosine * cosine * cosine
                store(planes, y % patch * stride + x * ORIENTATIONS, cubed * cubed * cubed * magnitude[y, x])
        oriented = top + patch

        strips[:] = 0
        for j in range(BINS):
            for y in range(patch):
                if weights[j, y] > 0:
                    source = (top + y) % patch * stride
                    for x in range(0, stride, WIDE):
                        added = load(planes, source + x, WIDE) * weights[j, y]
                        store(strips, j * stride + x, load(strips, j * stride + x, WIDE) + added)

        for left in xs:
            for i in range(BINS):
                column = full(0, COLUMN)
                for x in range(patch):
                    at = ((left + x) * ORIENTATIONS,)
                    pixels = simd.load_grid(strips, (0, stride, 2 * stride, 3 * stride), at, ORIENTATIONS)
                    column = column + pixels * weights[i, x]
                store(out, written * WIDTH + i * COLUMN, column)
            raw = load(out, written * WIDTH, WIDTH)
            length = np.sqrt(total(raw * raw))
            if length >= 1:  # a fainter patch keeps its low contrast
                clamped = minimum(raw, 0.2 * length)
                store(out, written * WIDTH, clamped * (1 / np.sqrt(total(clamped * clamped))))
            written += 1
