"""Trichet and O'Connor's size-adaptive clustering (section 2.4)."""

from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.codebooks.base import Codebook, Sample, label_table, purity, size_spread
from pipeline.codebooks.kmeans import Clustering, KMeans, cluster_means, distinct_rows
from pipeline.codebooks.merging import merge_clusters
from pipeline.compiling import compiled
from pipeline.search import Index
from pipeline.simd import squared_distance

EXACT_GRAPH = 20_000  # more points than this look for neighbours within coarse clusters
CLUSTER_POINTS, CLUSTERS_A_POINT = 1000, 4


class PurityAgglomerative(Clustering):
    """Merges near clusters that stay pure, and gives each word a radius (Trichet and O'Connor, eq. 7 to 9).

    Parameters
    ----------
    size, round_words : as for `KMeans`.
    purity_weight : Wp of eq. 7.
    metric : the distance d of eq. 7, which the paper leaves open.
    radius_power : eq. 8 and 9 assign by squared distance over the radius to this power: 1 if both have the same d;
        2 if only eq. 8 squares it, 0.5 if only eq. 9 does; 0 for no eq. 9.
    neighbours : merge candidates of each point.
    radius_floor : the least radius, as a share of the median.
    """

    purity_weight: NonNegativeFloat = 0.5
    metric: Literal["plain", "squared"] = "squared"
    radius_power: Annotated[float, Field(ge=0, le=2)] = 1.0
    neighbours: Annotated[int, Field(ge=1, le=64)] = 8
    radius_floor: Annotated[float, Field(gt=0, le=1)] = 0.5

    needs_labels: ClassVar[bool] = True

    def learn(self, sample: Sample, rng: np.random.Generator) -> Codebook:
        """Words (size, d), with the scales of eq. 9."""
        descriptors = sample.descriptors
        first, clusters = distinct_rows(descriptors)
        centres = descriptors[first]
        while len(centres) > self.size:  # again only if the graph of candidates falls apart
            order, graph = neighbour_graph(centres, self.neighbours, rng)
            clusters = np.argsort(order)[clusters]
            table = label_table(clusters, sample.labels, len(centres))
            squared = self.metric == "squared"
            clusters = merge_clusters(centres[order], table, graph, self.size, self.purity_weight, squared)[clusters]
            centres = cluster_means(descriptors, clusters, clusters.max() + 1)[0].astype(np.float32)

        words = self.as_words(centres, descriptors)
        radii = _radii(descriptors, clusters, words)
        median = np.median(radii[radii > 0]) if radii.any() else 1
        # The median word keeps its plain distance, for soft weights.
        scales = (median / np.maximum(radii, self.radius_floor * median)).astype(np.float32) ** self.radius_power
        table = label_table(clusters, sample.labels, len(words))
        facts = {"cluster_purity": purity(table), "cluster_size_spread": size_spread(table.sum(1))}
        filled = np.arange(self.size) % len(words)  # too few distinct descriptors leave spare words, never chosen
        return Codebook(words[filled], scales=scales[filled], facts=facts)


def neighbour_graph(points: Array, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """An order that keeps near points together in memory and, in that order, each point with its k nearest."""
    if len(points) <= EXACT_GRAPH:
        return np.arange(len(points)), Index(points).search(points, min(k + 1, len(points))).indices
    few = points[rng.choice(len(points), len(points) // 10, replace=False)]
    coarse = KMeans(size=len(points) // CLUSTER_POINTS, iterations=8).learn(Sample(few, np.empty(0), 1), rng)
    homes = coarse.index.search(points, CLUSTERS_A_POINT).indices
    order = np.argsort(homes[:, 0], kind="stable")
    points, homes = points[order], homes[order]
    residents, visitors = (_by_cluster(part, len(coarse)) for part in (homes[:, :1], homes))
    graph = np.repeat(np.arange(len(points), dtype=np.int32)[:, None], k + 1, 1)

    def link(cluster: int) -> None:
        if len(residents[cluster]):
            found = Index(points[visitors[cluster]]).search(
                points[residents[cluster]], min(k + 1, len(visitors[cluster]))
            )
            graph[residents[cluster], : found.indices.shape[1]] = visitors[cluster][found.indices]

    parallel.for_each(link, range(len(coarse)))
    return order, graph


def _by_cluster(homes: Array, clusters: int) -> list[Array]:
    points = np.argsort(homes.ravel(), kind="stable") // homes.shape[1]
    return np.split(points, np.bincount(homes.ravel(), minlength=clusters).cumsum()[:-1])


@compiled
def _radii(descriptors: Array, clusters: Array, words: Array) -> Array:
    """Eq. 8: the distance from each word to its farthest member."""
    radii = np.zeros(len(words), np.float32)
    for n, cluster in enumerate(clusters):
        radii[cluster] = max(radii[cluster], np.sqrt(squared_distance(descriptors, n, words, cluster)))
    return radii
