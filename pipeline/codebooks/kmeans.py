"""Lloyd's k-means, and Trichet and O'Connor's purity k-means."""

from typing import ClassVar

import numpy as np
from pydantic import PositiveInt

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.codebooks.base import Codebook, Learner, Sample, label_table
from pipeline.compiling import compiled
from pipeline.search import Index, TiledDescriptors


class Clustering(Learner):
    """A learner whose words are means of descriptors.

    Parameters
    ----------
    round_words : give uint8 descriptors whole-number words, so that search is exact integer arithmetic.
    """

    round_words: bool = True

    def as_words(self, centres: Array, descriptors: Array) -> Array:
        """Centres (k, d) as float32, rounded if that applies to these descriptors."""
        return (np.rint(centres) if self.round_words and descriptors.dtype == np.uint8 else centres).astype(np.float32)


class KMeans(Clustering):
    """Lloyd's (1982) algorithm, from random distinct descriptors.

    Parameters
    ----------
    size : how many words.
    iterations : the most steps.
    round_words : give uint8 descriptors whole-number words, so that search is exact integer arithmetic.
    """

    iterations: PositiveInt = 30

    def learn(self, sample: Sample, rng: np.random.Generator) -> Codebook:
        """Words (size, d)."""
        descriptors, tiled = sample.descriptors, TiledDescriptors(sample.descriptors)
        words = distinct_draw(descriptors, self.size, rng).astype(np.float32)
        centre = words.mean(0)  # held still, so that the descriptors are tiled only once
        for _ in range(self.iterations):
            clusters, distances = (part[:, 0] for part in Index(words, centre=centre).search(descriptors, 1, tiled))
            centres, counts = cluster_means(descriptors, self.voters(clusters, sample.labels), self.size)
            empty = counts == 0
            centres[empty] = words[empty]
            if empty.any() and distances.any():  # restart where the words fit worst
                chances = distances / distances.sum(dtype=np.float64)
                centres[empty] = descriptors[rng.choice(len(descriptors), empty.sum(), p=chances)]
            previous, words = words, self.as_words(centres, descriptors)
            if np.array_equal(previous, words):
                break
        return Codebook(words)

    def voters(self, clusters: Array, labels: Array) -> Array:
        """The centre that each descriptor moves, or -1 for none."""
        return clusters


class PurityKMeans(KMeans):
    """k-means in which only a cluster's majority class moves its centre (Trichet and O'Connor, eq. 3).

    Parameters
    ----------
    size, iterations, round_words : as for `KMeans`.
    """

    needs_labels: ClassVar[bool] = True

    def voters(self, clusters: Array, labels: Array) -> Array:
        """Eq. 3: only a cluster's majority class moves its centre."""
        majority = label_table(clusters, labels, self.size).argmax(1)
        return np.where(labels == majority[clusters], clusters, -1)


def distinct_rows(descriptors: Array) -> tuple[Array, Array]:
    """The first of each set of equal rows, and each row's set."""
    rows = descriptors.view(f"V{descriptors.shape[1] * descriptors.itemsize}")[:, 0]
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


def distinct_draw(descriptors: Array, count: int, rng: np.random.Generator) -> Array:
    """Random rows, with repeats only if a generous draw holds too few that differ."""
    drawn = descriptors[rng.choice(len(descriptors), min(len(descriptors), 8 * count), replace=False)]
    return drawn[np.resize(np.sort(distinct_rows(drawn)[0]), count)]


def cluster_means(descriptors: Array, clusters: Array, size: int) -> tuple[Array, Array]:
    """Each cluster's mean (zero if it is empty) and count."""
    sums, counts = np.zeros((size, descriptors.shape[1])), np.zeros(size, np.int64)
    owners = parallel.spans(size, -(-size // parallel.thread_count()))
    parallel.for_each(lambda own: _add_members(descriptors, clusters, own.start, own.stop, sums, counts), owners)
    return sums / np.maximum(counts, 1)[:, None], counts


@compiled
def _add_members(descriptors: Array, clusters: Array, first: int, last: int, sums: Array, counts: Array) -> None:
    for n in range(len(descriptors)):
        cluster = clusters[n]
        if first <= cluster < last:
            counts[cluster] += 1
            for d in range(descriptors.shape[1]):
                sums[cluster, d] += descriptors[n, d]
