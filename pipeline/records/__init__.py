"""What a run leaves, and reading it back."""

from pipeline.records.record import Record
from pipeline.records.run import Run

__all__ = ["Record", "Run"]
