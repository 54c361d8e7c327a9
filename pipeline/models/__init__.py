"""The stages put together: an embedder that gives images vectors, a classifier on top, and their file."""

from pipeline.models.classifier import Classifier
from pipeline.models.embedder import Embedder
from pipeline.models.recipe import Channel, Recipe

__all__ = ["Channel", "Classifier", "Embedder", "Recipe"]
