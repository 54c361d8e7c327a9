"""Approximate search for the tables: a descriptor meets only the words that usually win in its coarse cell."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from pipeline.arrays import Array
from pipeline.search.index import Index
from pipeline.stage import Stage

VOTERS = 16  # runners-up vote too: they reveal the words that win too rarely to be seen winning
MARGIN = 0.003  # aim this far above the promise; a second part of the sample then checks it, and enforces it


@dataclass(frozen=True, eq=False)
class Shortlist:
    cells: Array  # (c, d) coarse centres
    words: Array  # each cell's candidates, likeliest first, end to end
    starts: Array  # where each cell's begin, and the end
    agreement: Array  # with exact search: share of nearest words, and share of the k nearest, that are found
    candidates: float  # mean for a descriptor

    def index(self, words: Array, scales: Array | None) -> Index:
        # All codebooks on the same cells share a centre, and so one copy of an image's tiled descriptors.
        return Index(words, scales, (self.words, self.starts), centre=self.cells.mean(0))


class ShortlistSearch(Stage):
    agreement: Annotated[float, Field(ge=0.98, le=0.995)] = 0.98
    neighbours: Annotated[int, Field(ge=1, le=VOTERS)] = 5
    min_words: PositiveInt = 256  # smaller codebooks gain too little, and are searched exactly

    version: ClassVar[int] = 2

    def cell_count(self, words: int) -> int:
        """More cells give shorter lists, but finding a descriptor's cell is a search too."""
        return min(max(words // 4, 1), 1024)

    def fit(self, index: Index, cells: Array, descriptors: Array) -> Shortlist:
        """The shortest lists that keep the agreement on these descriptors."""
        size = len(index.words)
        cell = Index(cells).search(descriptors).indices.astype(np.int64)
        exact = index.search(descriptors, min(VOTERS, size)).indices
        part = np.arange(len(descriptors)) * 10 // len(descriptors)  # in blocks, so that whole images are held out
        voting, tuning, checking = part > 1, part == 1, part == 0

        weights = 1 / np.maximum(np.arange(exact.shape[1]) - self.neighbours + 2, 1) ** 1.5
        pairs = (cell[voting] * size + exact[voting]).ravel()
        votes = np.bincount(pairs, np.tile(weights, voting.sum()), len(cells) * size).reshape(len(cells), size)
        # Each cell's centre votes too, so that a cell without descriptors still has a list.
        central = index.search(cells, exact.shape[1]).indices
        np.put_along_axis(votes, central, np.take_along_axis(votes, central, 1) + weights, 1)
        worth = votes / votes.sum(1, keepdims=True)
        ranking = np.argsort(-worth, kind="stable")
        np.put_along_axis(worth, ranking[:, : self.neighbours], np.inf, 1)

        def needed(rows: Array) -> Array:
            return worth[cell[rows], exact[rows, : self.neighbours]]

        cutoff = min(
            np.quantile(needed(rows)[:, :k], 1 - self.agreement - margin, method="lower")
            for rows, margin in ((tuning, MARGIN), (checking, 0))
            for k in (1, self.neighbours)
        )
        lengths, found = (worth >= cutoff).sum(1), needed(checking) >= cutoff
        agreement = np.array([found[:, 0].mean(), found.mean()])
        words = ranking[np.arange(size) < lengths[:, None]].astype(np.int32)
        return Shortlist(cells, words, np.append(0, lengths.cumsum()), agreement, float(lengths[cell].mean()))
