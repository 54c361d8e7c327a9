"""Approximate search for the tables: a descriptor meets only the words that usually win in its coarse cluster."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt

from pipeline.arrays import Array
from pipeline.search.index import Index
from pipeline.search.products import TILE
from pipeline.stage import Stage

TILES_A_CLUSTER, LARGEST_BATCH = 32, 500_000
VOTERS = 16  # runners-up vote too: they reveal the words that win too rarely to be seen winning
MARGIN = 0.003  # aim this far above the promise; a second part of the sample then checks it, and enforces it


@dataclass(frozen=True, eq=False)
class Shortlist:
    """The words that are worth trying for the descriptors of each coarse cluster.

    Parameters
    ----------
    centres : (c, d) of the clusters.
    words, starts : each cluster's candidates, likeliest first, end to end; and where each cluster's begin.
    agreement : with exact search: the share of nearest words, and of the k nearest, that are found.
    candidates : how many a descriptor meets, on average.
    """

    centres: Array
    words: Array
    starts: Array
    agreement: Array
    candidates: float

    @property
    def batch(self) -> int:
        """Descriptors to search at once: enough to fill each cluster's tiles, since more only leave the cache."""
        return min(TILES_A_CLUSTER * TILE * len(self.centres), LARGEST_BATCH)

    def index(self, words: Array, scales: Array | None) -> Index:
        """Searches these words (k, d), with their scales (k,), through the lists."""
        # All codebooks on the same clusters share a centre, and so one copy of an image's tiled descriptors.
        return Index(words, scales, (self.words, self.starts), centre=self.centres.mean(0))


class ShortlistSearch(Stage):
    """Approximate search, with a measured agreement.

    Parameters
    ----------
    agreement : the least share of exact search's words that it must find.
    neighbours : for up to how many nearest words that must hold.
    min_words : smaller codebooks gain too little, and are searched exactly.
    """

    agreement: Annotated[float, Field(ge=0.98, le=0.995)] = 0.98
    neighbours: Annotated[int, Field(ge=1, le=VOTERS)] = 5
    min_words: PositiveInt = 256

    version: ClassVar[int] = 2

    def cluster_count(self, words: int) -> int:
        """More clusters give shorter lists, but finding a descriptor's cluster is a search too."""
        return min(max(words // 4, 1), 1024)

    def fit(self, index: Index, centres: Array, descriptors: Array) -> Shortlist:
        """The shortest lists that keep the agreement on these descriptors."""
        size = len(index.words)
        cluster = Index(centres).search(descriptors).indices.astype(np.int64)
        exact = index.search(descriptors, min(VOTERS, size)).indices
        part = np.arange(len(descriptors)) * 10 // len(descriptors)  # in blocks, so that whole images are held out
        voting, tuning, checking = part > 1, part == 1, part == 0

        weights = 1 / np.maximum(np.arange(exact.shape[1]) - self.neighbours + 2, 1) ** 1.5
        pairs = (cluster[voting] * size + exact[voting]).ravel()
        votes = np.bincount(pairs, np.tile(weights, voting.sum()), len(centres) * size).reshape(len(centres), size)
        # Each cluster's centre votes too, so that a cluster without descriptors still has a list.
        central = index.search(centres, exact.shape[1]).indices
        np.put_along_axis(votes, central, np.take_along_axis(votes, central, 1) + weights, 1)
        worth = votes / votes.sum(1, keepdims=True)
        ranking = np.argsort(-worth, kind="stable")
        np.put_along_axis(worth, ranking[:, : self.neighbours], np.inf, 1)

        def needed(rows: Array) -> Array:
            return worth[cluster[rows], exact[rows, : self.neighbours]]

        cutoff = min(
            np.quantile(needed(rows)[:, :k], 1 - self.agreement - margin, method="lower")
            for rows, margin in ((tuning, MARGIN), (checking, 0))
            for k in (1, self.neighbours)
        )
        lengths, found = (worth >= cutoff).sum(1), needed(checking) >= cutoff
        agreement = np.array([found[:, 0].mean(), found.mean()])
        words = ranking[np.arange(size) < lengths[:, None]].astype(np.int32)
        return Shortlist(centres, words, np.append(0, lengths.cumsum()), agreement, float(lengths[cluster].mean()))
