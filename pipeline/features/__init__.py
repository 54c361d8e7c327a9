"""From an image to local descriptors."""

from pipeline.features.base import Extractor, Features
from pipeline.features.colour import ColourStatistics
from pipeline.features.dense_sift import Phow, phow
from pipeline.features.multiscale import MultiscaleSift
from pipeline.features.patch_sift import PatchSift
from pipeline.features.projection import Projection, Reduction
from pipeline.features.vlfeat import VlfeatPhow

__all__ = [
    "ColourStatistics",
    "Extractor",
    "Features",
    "MultiscaleSift",
    "PatchSift",
    "Phow",
    "Projection",
    "Reduction",
    "VlfeatPhow",
    "phow",
]
