"""From an image to local descriptors."""

from pipeline.features.base import Extractor, Features
from pipeline.features.colour import ColourStatistics
from pipeline.features.dense_sift import Phow, phow
from pipeline.features.keypoints import Keypoints
from pipeline.features.multiscale import MultiscaleSift
from pipeline.features.network import Network
from pipeline.features.patch_sift import PatchSift
from pipeline.features.precomputed import Precomputed
from pipeline.features.projection import Projection, Reduction
from pipeline.features.vlfeat import VlfeatPhow

__all__ = [
    "ColourStatistics",
    "Extractor",
    "Features",
    "Keypoints",
    "MultiscaleSift",
    "Network",
    "PatchSift",
    "Phow",
    "Precomputed",
    "Projection",
    "Reduction",
    "VlfeatPhow",
    "phow",
]
