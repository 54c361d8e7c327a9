"""Evidence, drawn over its image."""

import cv2
import numpy as np

from pipeline.arrays import Array
from pipeline.images import Picture, Reader
from pipeline.models import Embedder
from pipeline.models.evidence import Evidence

FOR, AGAINST = np.array([[0.95, 0.45, 0], [0, 0.45, 0.85]], np.float32)  # orange and blue, for any eyes
LEGEND = "Orange speaks for the label, and blue against it."


def showing_reader(embedder: Embedder, side: int) -> Reader:
    """Reads what the model reads, but upright and with this longest side."""
    reader = embedder.embeddings[0].vocabularies[0].reader
    return reader.changed(rows=None, side=side, area=side**2, upright=True)


def shown_pixels(embedder: Embedder, picture: Picture, side: int) -> Array:
    """RGB (rows, columns, 3) in 0..1."""
    return picture.pixels(showing_reader(embedder, side), colour=True)


def overlay(pixels: Array, evidence: Evidence) -> Array:
    """An RGB image in pale grey, tinted as strongly as the evidence is beside its own strongest."""
    strength = evidence.coarse / max(float(abs(evidence.coarse).max()), 1e-12)
    opacity = 0.8 * abs(strength[..., None]) ** 0.8
    tint = np.where(strength[..., None] > 0, FOR, AGAINST) * opacity
    size, pale = pixels.shape[1::-1], 0.25 + 0.75 * cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    return cv2.resize(tint, size) + (pale * (1 - cv2.resize(opacity, size)))[..., None]
