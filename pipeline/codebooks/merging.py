"""Greedy merging over a graph of candidates, always the pair of least cost (Trichet and O'Connor's eq. 7).

Each cluster queues the least cost among its links. A link's present cost was seen by whichever end looked last,
so the queue's head is a lower bound on all costs, and is the true least if its partner has not changed since.
"""

import heapq
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.arrays import Array
from pipeline.simd import compiled, inlined, squared_distance

CLUSTER = np.dtype(
    [
        ("parent", "i4"),  # itself, until it is absorbed
        ("size", "f4"),
        ("majority", "i4"),
        ("drift", "f4"),  # how far its centre has travelled in all
        ("met", "i4"),  # the last look that met it, to drop repeated links
        ("changed", "i4"),  # the time of its last merge
        ("looked", "i4"),  # the time of its last look at its links
        ("head", "i4"),
    ]
)
# `slack` is the last distance plus both drifts then. Less both drifts now, it bounds the distance from below.
LINK = np.dtype([("to", "i4"), ("next", "i4"), ("slack", "f4")])


def merge_clusters(centres: Array, table: Array, graph: Array, goal: int, purity_weight: float) -> Array:
    """Merge until `goal` clusters or no links remain. Returns each given cluster's new index."""
    count = len(centres)
    starts = np.arange(0, graph.size + 1, graph.shape[1])
    near = sparse.csr_array((np.ones(graph.size, bool), graph.ravel(), starts), shape=(count, count))
    near = (near + near.T).tocsr()
    links = np.zeros(near.nnz, LINK)
    links["to"], links["next"] = near.indices, np.arange(1, near.nnz + 1)
    links["next"][near.indptr[1:] - 1] = -1
    clusters = np.zeros(count, CLUSTER)
    clusters["parent"], clusters["head"] = np.arange(count), near.indptr[:-1]
    clusters["size"], clusters["majority"] = table.sum(1), table.argmax(1)
    roots = _merge_all(centres.astype(np.float32), table.astype(np.float32), clusters, links, goal, purity_weight)
    return np.unique(roots, return_inverse=True)[1]


@compiled
def _merge_all(centres: Array, table: Array, clusters: Array, links: Array, goal: int, purity_weight: float) -> Array:
    queue = [(np.float32(0), np.int32(i), np.int32(-1), np.int32(0)) for i in range(len(clusters))]
    remaining, time = len(clusters), 0
    while queue and remaining > goal:
        _, i, j, looked = heapq.heappop(queue)
        if clusters[i].parent != i or clusters[i].looked != looked:
            continue
        time += 1
        if j >= 0 and clusters[j].changed <= looked:
            i, j = (i, j) if clusters[i].size >= clusters[j].size else (j, i)
            _absorb(centres, table, clusters, links, i, j)
            clusters[i].changed = clusters[j].changed = time
            remaining -= 1
        clusters[i].looked = time
        cost, partner = _cheapest_link(centres, table, clusters, links, i, purity_weight)
        if partner >= 0:
            heapq.heappush(queue, (np.float32(cost), np.int32(i), np.int32(partner), np.int32(time)))
    return np.array([_root(clusters, i) for i in range(len(clusters))])


@inlined
def _cheapest_link(centres: Array, table: Array, clusters: Array, links: Array, i: int, purity_weight: float) -> Any:
    """Eq. 7 at its least, without eq. 5's constant sqrt(k / N). Links to itself and repeats are dropped."""
    own = clusters[i]
    own.met = own.looked
    least, partner, previous, at = np.inf, -1, -1, own.head
    while at >= 0:
        link = links[at]
        j = _root(clusters, link.to)
        other = clusters[j]
        if other.met == own.looked:
            if previous < 0:
                own.head = link.next
            else:
                links[previous].next = link.next
        else:
            other.met, previous = own.looked, at
            if j != link.to:
                link.to, link.slack = j, 0
            size_weight = np.sqrt(min(own.size, other.size))  # eq. 5
            nearest_possible = link.slack - own.drift - other.drift
            if nearest_possible * size_weight < least:
                purity = (table[i, other.majority] / own.size + table[j, own.majority] / other.size) / 2  # eq. 6
                weight = (1 + purity_weight * (1 - purity)) * size_weight
                if nearest_possible * weight < least:
                    distance = np.sqrt(squared_distance(centres, i, centres, j))
                    link.slack = distance + own.drift + other.drift
                    if distance * weight < least:
                        least, partner = distance * weight, j
        at = link.next
    return least, partner


@inlined
def _absorb(centres: Array, table: Array, clusters: Array, links: Array, i: int, j: int) -> None:
    own, other = clusters[i], clusters[j]
    other.parent = i
    own.size += other.size
    share = other.size / own.size
    own.drift += share * np.sqrt(squared_distance(centres, i, centres, j))
    for d in range(centres.shape[1]):
        centres[i, d] += share * (centres[j, d] - centres[i, d])  # eq. 4
    own.majority = 0
    for label in range(table.shape[1]):
        table[i, label] += table[j, label]
        if table[i, label] > table[i, own.majority]:
            own.majority = label
    at = other.head  # never empty: it holds the link to i
    while True:
        links[at].slack = 0
        if links[at].next < 0:
            break
        at = links[at].next
    links[at].next, own.head = own.head, other.head


@inlined
def _root(clusters: Array, i: int) -> int:
    while clusters[i].parent != i:
        clusters[i].parent = clusters[clusters[i].parent].parent
        i = clusters[i].parent
    return i
