"""From an image's descriptors to one vector."""

from pipeline.encoders.base import Encoder, Patches
from pipeline.encoders.fisher import Fisher
from pipeline.encoders.histograms import Hard, Soft
from pipeline.encoders.llc import Llc
from pipeline.encoders.pyramid import Pyramid
from pipeline.encoders.residuals import SuperVector, Vlad
from pipeline.encoders.sparse import SparseCoding

__all__ = ["Encoder", "Fisher", "Hard", "Llc", "Patches", "Pyramid", "Soft", "SparseCoding", "SuperVector", "Vlad"]
