"""Array checks at the public boundary, and the normalisations."""

from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pipeline.errors import InputError

Array: TypeAlias = NDArray[Any]
Norm: TypeAlias = Literal["l1", "l2", "none"]

LARGEST_VALUE = 1e15  # squared distances must fit in float32


def as_descriptors(values: ArrayLike, name: str = "descriptors") -> Array:
    """One descriptor a row, contiguous: uint8 stays uint8, and other numbers become float32."""
    array = np.asarray(values)
    if array.ndim != 2 or array.shape[1] == 0 or array.dtype.kind not in "buif":
        raise InputError(f"{name} must be a 2-D array of numbers, one a row; got {array.dtype} of shape {array.shape}")
    if array.dtype == np.uint8:
        return np.ascontiguousarray(array)
    if array.size and not -LARGEST_VALUE < float(array.min()) <= float(array.max()) < LARGEST_VALUE:
        raise InputError(f"{name} hold NaN, infinity or a value past {LARGEST_VALUE:g}")
    return np.ascontiguousarray(array, np.float32)


def require_same_width(descriptors: Array, words: Array) -> None:
    """Refuse descriptors (n, d) and words (k, e) unless d is e."""
    if descriptors.shape[1] != words.shape[1]:
        raise InputError(
            f"descriptors of shape {descriptors.shape} do not match words of shape {words.shape}: "
            "both need one vector a row, of the same length"
        )


def normalise(vectors: Array, norm: Norm) -> Array:
    """Scale along the last axis to unit norm. Zero vectors stay zero."""
    if norm == "none":
        return vectors
    lengths = np.abs(vectors).sum(-1) if norm == "l1" else np.sqrt(np.vecdot(vectors, vectors))
    return vectors / np.where(lengths > 0, lengths, 1)[..., None]


def signed_sqrt(values: Array) -> Array:
    """sign(x) sqrt(|x|), entry by entry."""
    roots = np.abs(values)
    return np.copysign(np.sqrt(roots, out=roots), values, out=roots)
