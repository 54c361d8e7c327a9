"""Greedy merging over a graph of candidates, always the pair of least cost (Trichet and O'Connor's eq. 7).

Each cluster queues the least cost among its links. A link's present cost was seen by whichever end looked last,
so the queue's head is a lower bound on all costs, and is the true least if its partner has not changed since.
"""

import heapq
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.arrays import Array
from pipeline.compiling import compiled, inlined
from pipeline.simd import LANES, prefetch, squared_distance

CLUSTER = np.dtype(
    [
        ("parent", "i4"),  # itself, until it is absorbed
        ("size", "f4"),
        ("majority", "i4"),
        ("share", "f4"),  # of its majority
        ("drift", "f4"),  # how far its centre has travelled in all
        ("met", "i4"),  # the last look that met it, to drop repeated links
        ("changed", "i4"),  # the time of its last merge
        ("looked", "i4"),  # the time of its last look at its links
    ]
)
# `slack` is the last distance plus both drifts then. Less both drifts now, it bounds the distance from below.
LINK = np.dtype([("to", "i4"), ("slack", "f4")])
CLUSTERS_AHEAD, CENTRES_AHEAD = 12, 3  # how many links early each is fetched from memory


def merge_clusters(
    centres: Array, table: Array, graph: Array, goal: int, purity_weight: float, squared: bool = False
) -> Array:
    """Merge until `goal` clusters or no links remain, by plain or `squared` distance. Gives the new indices."""
    count = len(centres)
    starts = np.arange(0, graph.size + 1, graph.shape[1])
    near = sparse.csr_array((np.ones(graph.size, bool), graph.ravel(), starts), shape=(count, count))
    near = (near + near.T).tocsr()
    links = np.zeros(near.nnz, LINK)
    links["to"] = near.indices
    clusters = np.zeros(count, CLUSTER)
    clusters["parent"], clusters["size"] = np.arange(count), table.sum(1)
    clusters["majority"], clusters["share"] = table.argmax(1), table.max(1) / clusters["size"]
    state = centres.astype(np.float32), table.astype(np.float32), clusters
    roots = _merge_all(*state, links, near.indptr.astype(np.int64), goal, np.float32(purity_weight), squared)
    return np.unique(roots, return_inverse=True)[1]


@compiled
def _merge_all(
    centres: Array, table: Array, clusters: Array, all_links: Array, starts: Array,
    goal: int, purity_weight: float, squared: bool,
) -> Array:  # fmt: skip
    links = [all_links[starts[i] : starts[i + 1]] for i in range(len(clusters))]
    queue = [(np.float32(0), np.int32(i), np.int32(-1), np.int32(0)) for i in range(len(clusters))]
    remaining, time = len(clusters), 0
    while queue and remaining > goal:
        _, i, j, looked = heapq.heappop(queue)
        if clusters[i].parent != i or clusters[i].looked != looked:
            continue
        time += 1
        if j >= 0 and clusters[j].changed <= looked:
            i, j = (i, j) if clusters[i].size >= clusters[j].size else (j, i)
            _absorb(centres, table, clusters, i, j)
            clusters[i].changed = clusters[j].changed = time
            for link in links[j]:
                link.slack = 0
            links[i], links[j] = np.concatenate((links[i], links[j])), all_links[:0]
            remaining -= 1
        clusters[i].looked = time
        cost, partner, kept = _cheapest_link(centres, table, clusters, links[i], i, purity_weight, squared)
        links[i] = links[i][:kept]
        if partner >= 0:
            heapq.heappush(queue, (np.float32(cost), np.int32(i), np.int32(partner), np.int32(time)))
    roots = np.empty(len(clusters), np.int32)
    for cluster in range(len(clusters)):
        roots[cluster] = _root(clusters, cluster)
    return roots


@inlined
def _cheapest_link(
    centres: Array, table: Array, clusters: Array, links: Array, i: int, purity_weight: float, squared: bool
) -> Any:
    """Eq. 7 at its least, without eq. 5's constant sqrt(k / N). Links to itself and repeats are squeezed out."""
    own, one, half = clusters[i], np.float32(1), np.float32(0.5)
    own.met = own.looked
    least, partner, kept = np.float32(np.inf), -1, 0
    for at in range(len(links)):
        _fetch_ahead(centres, clusters, links, at)
        j, slack = links[at].to, links[at].slack
        if clusters[j].parent != j:
            j, slack = _root(clusters, j), np.float32(0)
        other = clusters[j]
        if other.met == own.looked:
            continue
        other.met = own.looked
        size_weight = np.sqrt(min(own.size, other.size))  # eq. 5
        nearest_possible = slack - own.drift - other.drift
        if squared:
            nearest_possible *= abs(nearest_possible)
        # Eq. 6 has two halves. The second is bounded first, since reading the other's labels is slow.
        first = table[i, other.majority] / own.size
        # Its share if the majorities agree, and else the rest. A branch on that would be mispredicted.
        second = abs(np.float32(other.majority != own.majority) - other.share)
        if nearest_possible * (one + purity_weight * (one - half * (first + second))) * size_weight < least:
            second = table[j, own.majority] / other.size
            distance = np.sqrt(squared_distance(centres, i, centres, j))
            slack = distance + own.drift + other.drift
            if squared:
                distance *= distance
            cost = (one + purity_weight * (one - half * (first + second))) * distance * size_weight
            if cost < least:
                least, partner = cost, j
        links[kept].to, links[kept].slack = j, slack
        kept += 1
    return least, partner, kept


@inlined
def _fetch_ahead(centres: Array, clusters: Array, links: Array, at: int) -> None:
    """Links lead all over memory. One with no slack is sure to need its centre."""
    prefetch(clusters, links[min(at + CLUSTERS_AHEAD, len(links) - 1)].to)
    soon = at + CENTRES_AHEAD
    if soon < len(links) and links[soon].slack == 0:
        for d in range(0, centres.shape[1], LANES):
            prefetch(centres, np.int64(links[soon].to) * centres.shape[1] + d)


@inlined
def _absorb(centres: Array, table: Array, clusters: Array, i: int, j: int) -> None:
    own, other = clusters[i], clusters[j]
    other.parent = i
    own.size += other.size
    pull = other.size / own.size
    own.drift += pull * np.sqrt(squared_distance(centres, i, centres, j))
    for d in range(centres.shape[1]):
        centres[i, d] += pull * (centres[j, d] - centres[i, d])  # eq. 4
    own.majority = 0
    for label in range(table.shape[1]):
        table[i, label] += table[j, label]
        if table[i, label] > table[i, own.majority]:
            own.majority = label
    own.share = table[i, own.majority] / own.size


@inlined
def _root(clusters: Array, i: int) -> int:
    while clusters[i].parent != i:
        clusters[i].parent = clusters[clusters[i].parent].parent
        i = clusters[i].parent
    return i
