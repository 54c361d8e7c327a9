"""From files to labelled images and splits."""

from pipeline.datasets.collection import Collection
from pipeline.datasets.dataset import Dataset
from pipeline.datasets.images import Picture, Reader
from pipeline.datasets.splits import Split

__all__ = ["Collection", "Dataset", "Picture", "Reader", "Split"]
