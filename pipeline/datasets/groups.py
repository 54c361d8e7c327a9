"""Finding the images that must stay on one side of a split: copies, near-duplicates and the source's own groups."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from pipeline import parallel
from pipeline.arrays import Array, normalise
from pipeline.datasets.collection import Collection
from pipeline.errors import InputError, some
from pipeline.grouping import grouped

ALIKE, NEARLY_EQUAL = 0.45, 0.9  # correlations of thumbnails
NEIGHBOURS, BLOCK = 8, 2048
ACROSS_CLASSES = 20_000  # more images than this are compared only within their class, where a leak flatters
FEW_CONFLICTS = 0.02


def without_conflicts(collection: Collection) -> Collection:
    """Leave out identical files that have two exclusive labels, and name them. More than a few is a wrong layout."""
    if collection.multilabel:
        return collection
    classes = collection.labels.argmax(1)
    copies = grouped(range(len(collection)), lambda row: collection.digests[row]).values()
    conflicts = [rows for rows in copies if len({classes[row] for row in rows}) > 1]
    if not conflicts:
        return collection
    places = some(
        " = ".join(f"{collection.pictures[r]} ({collection.classes[classes[r]]})" for r in rows) for rows in conflicts
    )
    if len(conflicts) > FEW_CONFLICTS * len(collection):
        raise InputError(
            f"identical files have different labels: {places}. Remove the wrong ones, or set dataset.conflicts=keep"
        )
    kept = collection.subset(np.setdiff1d(np.arange(len(collection)), np.concatenate(conflicts)))
    return replace(kept, notes=(*kept.notes, f"Left out identical files that have different labels: {places}."))


def with_groups(collection: Collection, thumbnails: Array) -> Collection:
    """With groups that join identical files, the source's groups and, given thumbnails (n, d), near-duplicates."""
    groups = _Groups(collection.labels > 0)
    for keys in (collection.digests, collection.groups):
        for first, *others in grouped(range(len(collection)), keys.__getitem__).values() if keys is not None else ():
            for row in others:
                groups.join(first, row)
    known = groups.sets.n_subsets
    if thumbnails.shape[1]:
        for correlation, first, second in _alike_pairs(collection, thumbnails):
            groups.join(first, second, share=0.5 if correlation >= NEARLY_EQUAL else 0.25)
    numbers = np.unique([groups.sets[row] for row in range(len(collection))], return_inverse=True)[1]
    notes, sizes = collection.notes, np.bincount(numbers)
    if len(sizes) < known or (collection.groups is None and sizes.max() > 1):
        notes += (
            f"Found {'near-duplicates' if len(sizes) < known else 'duplicates'}: {sizes[sizes > 1].sum()} images form "
            f"{(sizes > 1).sum()} groups, each of which stays on one side of a split.",
        )
    return replace(collection, groups=numbers, notes=notes)


class _Groups:
    """Disjoint sets of images, which know how many of each class they hold."""

    def __init__(self, holds: Array) -> None:
        self.holds, self.totals = holds, holds.sum(0)
        self.sets = DisjointSet(range(len(holds)))
        self.counts: dict[int, Array] = {}

    def join(self, first: int, second: int, share: float | None = None) -> None:
        """Unless the group would pass this `share` of a class, as a long chain of likenesses does."""
        roots = {self.sets[first], self.sets[second]}
        if len(roots) == 1:
            return
        one, other = (self.counts.get(root, self.holds[root].astype(np.int32)) for root in roots)
        if share:
            # A small class may be a few shots of two things, so there a half is always allowed.
            most = np.maximum(share * self.totals, np.minimum(self.totals / 2, NEIGHBOURS))
            if ((one + other > most) & (one > 0) & (other > 0)).any():
                return
        self.sets.merge(first, second)
        for root in roots:
            self.counts.pop(root, None)
        self.counts[self.sets[first]] = one + other


def _alike_pairs(collection: Collection, thumbnails: Array) -> list[tuple[float, int, int]]:
    """Each image with its most alike, the most alike pairs first, in an order that does not depend on the files'."""
    order = np.argsort(collection.digests, kind="stable")
    apart = len(order) > ACROSS_CLASSES
    strata = grouped(order.tolist(), lambda row: collection.labels[row].tobytes() if apart else b"")
    pairs = []
    for rows in map(np.array, strata.values()):
        blocks = [rows[span] for span in parallel.spans(len(rows), BLOCK)]
        tasks = [(block, other) for number, block in enumerate(blocks) for other in blocks[number:]]
        for found in parallel.each(lambda task: _alike_in(thumbnails, *task), tasks):
            pairs += found
    return sorted(pairs, key=lambda pair: -pair[0])


def _alike_in(thumbnails: Array, rows: Array, columns: Array) -> list[tuple[float, int, int]]:
    left = normalise(thumbnails[rows].astype(np.float32), "l2")
    if columns is rows:
        correlations = np.triu(left @ left.T, 1)
    else:
        correlations = left @ normalise(thumbnails[columns].astype(np.float32), "l2").T
    pairs = []
    for at in np.flatnonzero(correlations.max(1) >= ALIKE):
        alike = np.flatnonzero(correlations[at] >= ALIKE)
        for to in alike[np.argsort(-correlations[at, alike], kind="stable")[:NEIGHBOURS]]:
            pairs.append((round(float(correlations[at, to]), 4), int(rows[at]), int(columns[to])))
    return pairs
