"""A small multi-label set that needs no download: collages of photographs that scikit-image ships. It is not VOC."""

import cv2
import numpy as np
from skimage import data

from pipeline.arrays import Array
from pipeline.datasets.collection import Collection, Entry
from pipeline.images import Picture, as_pixels

SUBJECTS = ("astronaut", "brick", "cat", "coffee", "coins", "grass")
BACKGROUNDS = ("camera", "gravel", "rocket", "moon")
PARTS = ["train"] * 70 + ["val"] * 70 + ["test"] * 140
ROWS, COLUMNS, PIECE = 150, 200, 64


def demo_collection() -> Collection:
    """280 collages with six labels, the same at every call."""
    rng = np.random.default_rng(0)
    photos = {name: as_pixels(getattr(data, name)()) for name in SUBJECTS + BACKGROUNDS}
    entries = []
    for number, part in enumerate(PARTS):
        collage = _crop(photos[rng.choice(BACKGROUNDS)], ROWS, COLUMNS, rng)
        subjects = [str(name) for name in rng.choice(SUBJECTS, rng.integers(1, 4), replace=False)]
        for name, column in zip(subjects, rng.permutation(COLUMNS // PIECE) * PIECE, strict=False):
            row = rng.integers(ROWS - PIECE)
            collage[row : row + PIECE, column : column + PIECE] = _crop(photos[name], PIECE, PIECE, rng)
        picture = Picture(f"demo-{part}-{number:03}", np.rint(collage * 255).astype(np.uint8))
        entries.append(Entry(picture, dict.fromkeys(subjects, 1), part))
    return Collection.of(entries, "the demo set", multilabel=True)


def _crop(photo: Array, rows: int, columns: int, rng: np.random.Generator) -> Array:
    zoom = rng.uniform(1, min(2.5, photo.shape[0] / rows, photo.shape[1] / columns))
    height, width = int(rows * zoom), int(columns * zoom)
    top, left = rng.integers(photo.shape[0] - height + 1), rng.integers(photo.shape[1] - width + 1)
    return cv2.resize(photo[top : top + height, left : left + width], (columns, rows), interpolation=cv2.INTER_AREA)
