"""A job's vectors, as they lie in the cache: a matrix in shards of rows."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify.rounding import expanded
from pipeline.run.cache import Cache
from pipeline.run.jobs import Job

SHARD = 16  # images a file


def shard_key(job: Job, part: str, shard: int) -> str:
    """Of the vectors of some of the "train" or "test" images."""
    return f"{job.vectors_key}/{job.identity(part)[:32]}-{part}-{shard * SHARD}+{SHARD}"


@dataclass(frozen=True)
class Vectors:
    """The training images' vectors. Only one shard at a time is open on each thread."""

    paths: list[Path]
    count: int
    in_bytes: bool

    @classmethod
    def of(cls, job: Job, cache: Cache) -> "Vectors":
        """They must have been stored."""
        count = len(job.split.train)
        paths = [cache.path(shard_key(job, "train", shard)) for shard in range(-(-count // SHARD))]
        return cls(paths, count, job.svm.in_bytes)

    @cached_property
    def width(self) -> int:
        """Numbers in a vector."""
        return int((self._shard(0)["codes"] if self.in_bytes else self._shard(0)).shape[1])

    def columns(self, span: slice) -> Array:
        """(images, these columns)."""
        matrix = np.empty((self.count, span.stop - span.start), np.float32)
        for shard, rows in enumerate(parallel.spans(self.count, SHARD)):
            stored = self._shard(shard)[: rows.stop - rows.start]
            matrix[rows] = expanded(stored, span) if self.in_bytes else stored[:, span]
        return matrix

    def rows(self, span: slice) -> Array:
        """(these images, width). The span must start and end with a shard."""
        matrix = np.empty((span.stop - span.start, self.width), np.float32)

        def read(rows: slice) -> None:
            shard = (span.start + rows.start) // SHARD
            if self.in_bytes:
                matrix[rows] = expanded(self._shard(shard), slice(0, self.width))
                return
            with self.paths[shard].open("rb") as file:
                np.lib.format.read_magic(file)
                np.lib.format.read_array_header_1_0(file)
                file.readinto(matrix[rows].data)

        parallel.for_each(read, parallel.spans(len(matrix), SHARD))
        return matrix

    def _shard(self, number: int) -> Array:
        return np.asarray(np.load(self.paths[number], mmap_mode="r"))
