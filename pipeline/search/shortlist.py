"""Approximate search for the tables: a descriptor meets only the words that usually win in its coarse cell."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt

from pipeline.arrays import Array
from pipeline.search.index import Index
from pipeline.search.products import TILE
from pipeline.stage import Stage

VOTERS = 16  # runners-up vote too: they reveal the words that win too rarely to be seen winning
MARGIN = 0.004  # aim this far above the promise, which is then measured on descriptors that took no part


@dataclass(frozen=True, eq=False)
class Shortlist:
    cells: Array  # (c, d) coarse centres
    members: Array  # (c, words), true for a cell's candidates
    agreement: Array  # with exact search: share of nearest words, and share of the k nearest, that are found
    candidates: float  # mean for a descriptor


class ShortlistSearch(Stage):
    agreement: Annotated[float, Field(ge=0.98, le=0.995)] = 0.98
    neighbours: Annotated[int, Field(ge=1, le=VOTERS)] = 5
    cells: Annotated[int, Field(ge=1, le=4096)] = 256
    min_words: PositiveInt = 256  # smaller codebooks gain too little, and are searched exactly

    def fit(self, index: Index, cells: Array, descriptors: Array) -> Shortlist:
        """The shortest lists, in whole tiles, that keep the agreement on these descriptors."""
        size = len(index.words)
        cell = Index(cells).search(descriptors).indices.astype(np.int64)
        exact = index.search(descriptors, min(VOTERS, size)).indices
        part = np.arange(len(descriptors)) // 64 % 10
        voting, tuning, checking = part > 1, part == 1, part == 0

        weights = 1 / np.maximum(np.arange(exact.shape[1]) - self.neighbours + 2, 1) ** 1.5
        pairs = (cell[voting] * size + exact[voting]).ravel()
        votes = np.bincount(pairs, np.tile(weights, voting.sum()), len(cells) * size).reshape(len(cells), size)
        closeness = Index(index.words, index.scales).search(cells, size).indices  # orders the words without votes
        ranking = np.take_along_axis(closeness, np.argsort(-np.take_along_axis(votes, closeness, 1), stable=True), 1)
        tile_of = np.argsort(ranking) // TILE
        shares = np.take_along_axis(votes, ranking, 1) / np.maximum(votes.sum(1, keepdims=True), 1)
        worth = np.add.reduceat(shares, np.arange(0, size, TILE), axis=1)
        worth[:, 0] = np.inf  # no list is empty
        worth_of = np.take_along_axis(worth, tile_of, 1)

        def needed(rows: Array) -> Array:
            return worth_of[cell[rows], exact[rows, : self.neighbours]]

        allowed = 1 - self.agreement - MARGIN
        cutoff = min(np.quantile(needed(tuning)[:, :k], allowed, method="lower") for k in (1, self.neighbours))
        members, found = worth_of >= cutoff, needed(checking) >= cutoff
        agreement = np.array([found[:, 0].mean(), found.mean()])
        return Shortlist(cells, members, agreement, float(members.sum(1)[cell].mean()))
