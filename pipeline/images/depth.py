"""Which values are black and white in an image of more than 8 bits. Cameras put 10 to 14 bits into files of 16."""

from math import ceil, log2

import numpy as np

from pipeline.arrays import Array
from pipeline.errors import InputError

Range = tuple[float, float]
OVERSHOOT = 1e-3  # resampling and colour conversion leave floats slightly outside 0..1


def is_deep(samples: Array) -> bool:
    """Whether their type leaves open what white is."""
    return samples.dtype not in (np.uint8, np.bool_)


def levels(samples: Array) -> Range:
    """The darkest and brightest values in use, without alpha and without a few dead or hot pixels."""
    planes = np.atleast_3d(samples)
    values = planes[..., : 1 if planes.shape[2] < 3 else 3].ravel()
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(low + high):
        raise InputError("the image holds NaN or infinity")
    if values.dtype.kind == "f" and -OVERSHOOT <= low <= high <= 1 + OVERSHOOT:
        return 0, 1
    if values.dtype.kind == "u" and values.itemsize == 2 and high and high % 257 == 0 and not (values % 257).any():
        return 0, 65535  # widened from 8 bits
    values = values[:: 1 + len(values) // 1_000_000]
    spared = min(4 + len(values) // 10_000, (len(values) - 1) // 2)
    low, high = np.partition(values, [spared, -1 - spared])[[spared, -1 - spared]].tolist()
    return low, high if values.dtype.kind == "f" else max(high, 127 if low < 0 else 255)


def enclosing(low: float, high: float) -> Range:
    """The range of the fewest bits that holds these levels; signed if one is negative."""
    if low >= -0.05 * high:  # noise about black, as after subtracting a dark frame
        if high < 16:  # only floats are so low, and they have no bits to count
            return 0, max(high, 1)
        return 0, max(2 ** ceil(log2(round(high) + 1)) - 1, 255)
    if max(-low, high) <= 1 + OVERSHOOT:
        return -1, 1
    half = 2 ** ceil(log2(max(-low, high + 1)))
    return -half, half - 1


def range_for(samples: Array, learned: Range | None) -> Range:
    """The range that training found, unless this image is plainly of another depth; else the image's own."""
    low, high = levels(samples)
    if learned is None:
        return enclosing(low, high)
    black, white = learned
    in_unit_floats = samples.dtype.kind == "f" and (low, high) == (0, 1) and white >= 255
    beyond = high > white + (white - black) or low < black - (white - black) / 2
    other_kind = samples.dtype.kind != "f" and white <= 1
    return enclosing(low, high) if in_unit_floats or beyond or other_kind else learned
