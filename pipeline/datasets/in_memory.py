"""The X, y and groups of scikit-learn, as a collection."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np
from PIL import Image

from pipeline.arrays import Array
from pipeline.datasets.collection import Collection
from pipeline.errors import InputError
from pipeline.images import Picture


def pictures_of(images: Any, as_descriptors: Callable[[Any], Any] | None = None) -> list[Picture]:
    """From a list of paths, arrays or Pillow images, a stack of arrays, or a table's one column of paths.

    If X holds descriptors, `as_descriptors` turns each of its items into a path or one array.
    """
    if isinstance(images, str | PathLike):
        raise InputError(f"X must be a list of images, such as [{str(images)!r}]")
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if isinstance(images, np.ndarray) and images.dtype.kind in "buif":
        is_one = len(shape) == 2 or (not as_descriptors and len(shape) == 3 and shape[2] <= 4)
    else:
        is_one = isinstance(images, Image.Image)
    if is_one:
        raise InputError(
            "X looks like one image, or a matrix of features; it must be a list of images, such as [image]"
        )
    if shape[1:] == (1,):
        images = np.asarray(images)[:, 0]
    if as_descriptors:
        images = map(as_descriptors, images)
    if not (pictures := [Picture.of(image, position) for position, image in enumerate(images)]):
        raise InputError("X holds no images")
    return pictures


def labelled(pictures: list[Picture], y: Any, groups: Any = None) -> tuple[Collection, Array, Array]:
    """The collection, its classes as `y` gives them, and the values that predictions take.

    Those are the classes or, if `y` is a matrix (n, classes), its own for no and yes.
    """
    from sklearn.utils.multiclass import type_of_target
    from sklearn.utils.validation import column_or_1d

    if y is None:
        raise InputError("the classifier requires y to be passed, but the target y is None")
    kind = type_of_target(y, "y")
    if kind == "multilabel-indicator":
        matrix = np.asarray(y.toarray() if hasattr(y, "toarray") else y)
        holds, classes = matrix > 0, np.arange(matrix.shape[1])
        values = np.array([min(matrix.min(), 0), max(matrix.max(), 1)]).astype(matrix.dtype)
    elif kind in ("binary", "multiclass"):
        classes, indices = np.unique(column_or_1d(y, warn=True), return_inverse=True)
        holds, values = indices[:, None] == np.arange(len(classes)), classes
    else:
        raise InputError(f"Unknown label type: y must hold a class for each image, or a 0/1 matrix; it is {kind}")
    if len(holds) != len(pictures):
        raise InputError(f"X has {len(pictures)} images, but y has {len(holds)} labels")
    labels, names = np.where(holds, 1, -1).astype(np.int8), [str(name) for name in classes]
    parts, multilabel = np.full(len(pictures), ""), kind == "multilabel-indicator"
    return Collection(pictures, names, labels, multilabel, parts, _numbered(groups, len(pictures))), classes, values


def _numbered(groups: Any, count: int) -> Array | None:
    """An image whose group is missing, as None or NaN, is a group of its own."""
    if groups is None:
        return None
    import pandas as pd

    if np.shape(groups) != (count,):
        raise InputError(f"X has {count} images, but groups has shape {np.shape(groups)}")
    numbers = pd.factorize(np.asarray(groups, object))[0]
    return np.where(numbers < 0, count + np.arange(count), numbers)
