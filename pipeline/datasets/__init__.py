"""From files to labelled images, their groups and their splits."""

from pipeline.datasets.collection import Collection
from pipeline.datasets.dataset import Dataset
from pipeline.datasets.source import Source
from pipeline.datasets.splits import Split

__all__ = ["Collection", "Dataset", "Source", "Split"]
