"""A codebook, and what every way of learning one shares."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from pipeline import parallel
from pipeline.arrays import Array, as_descriptors
from pipeline.errors import InputError
from pipeline.search import Index, Shortlist
from pipeline.stage import Stage

MAX_WORDS = 65_536
Derived = TypeVar("Derived")


class Sample(NamedTuple):
    """What a learner learns from.

    Parameters
    ----------
    descriptors : (n, d) from the training images, after the projection; uint8 or float32.
    labels : (n,) each one's class, from 0.
    unit : the length of a normalised descriptor. Settings that are distances are relative to it.
    """

    descriptors: Array
    labels: Array
    unit: float


@dataclass(frozen=True, eq=False)
class Codebook:
    """Visual words, with whatever else their learner found.

    Parameters
    ----------
    words : (k, d).
    unit : the length of a normalised descriptor.
    scales : (k,). Assignment takes the least scale times squared distance.
    variances, priors : (k, d) and (k,), for a mixture.
    counts : (k,) the sample's descriptors that assignment gives each word.
    facts : purity and the like, for the run's record.
    shortlist : makes its search approximate.
    dropped, displacers : the words (m, d) that pruning took out, and the kept word (m,) that displaced each.
    """

    words: Array
    unit: float = 1.0
    scales: Array | None = None
    variances: Array | None = None
    priors: Array | None = None
    counts: Array | None = None
    facts: dict[str, float] = field(default_factory=dict)
    shortlist: Shortlist | None = None
    dropped: Array | None = None
    displacers: Array | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "words", as_descriptors(self.words, "words").astype(np.float32, copy=False))

    def __len__(self) -> int:
        return len(self.words)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name in self.__dataclass_fields__}

    @cached_property
    def index(self) -> Index:
        """Its words, laid out for search."""
        return self.shortlist.index(self.words, self.scales) if self.shortlist else Index(self.words, self.scales)

    @cached_property
    def coarse_index(self) -> Index | None:
        """Finds a descriptor's cluster of the shortlist, if there is one."""
        return None if self.shortlist is None else Index(self.shortlist.centres)

    def derived(self, derive: Callable[["Codebook"], Derived]) -> Derived:
        """`derive(self)`, computed once: for the tables that an encoder needs on every image."""
        memo = vars(self).setdefault("_derived", {})
        if derive not in memo:
            memo[derive] = derive(self)
        return memo[derive]

    def subset(self, kept: Array) -> "Codebook":
        """Only the words with these indices."""
        scales, variances, priors = (None if a is None else a[kept] for a in (self.scales, self.variances, self.priors))
        return Codebook(
            self.words[kept], self.unit, scales, variances, None if priors is None else priors / priors.sum()
        )

    def measured(self, sample: Sample) -> "Codebook":
        """With the counts and purity that its own assignment gives on the sample."""
        table = label_table(self.index.search(sample.descriptors).indices[:, 0], sample.labels, len(self))
        counts = table.sum(1)
        facts = {"purity": purity(table), "size_spread": size_spread(counts)}
        return replace(self, counts=counts, facts=self.facts | facts)


class Learner(Stage):
    """A way to learn a codebook. Subclasses implement `learn`.

    Parameters
    ----------
    size : how many words.
    """

    size: Annotated[int, Field(ge=1, le=MAX_WORDS)]

    needs_labels: ClassVar[bool] = False
    gives_mixture: ClassVar[bool] = False

    @abstractmethod
    def learn(self, sample: Sample, rng: np.random.Generator) -> Codebook:
        """`size` words from a checked sample."""

    def fit(
        self, descriptors: ArrayLike, labels: ArrayLike | None = None, seed: int = 0, unit: float | None = None
    ) -> Codebook:
        """Learn from descriptors (n, d) and, for the purity methods, a label for each.

        `unit` is the length of a normalised descriptor; by default, the median length of those that are not zero.
        """
        rows = as_descriptors(descriptors)
        if len(rows) < self.size:
            raise InputError(f"codebook.size={self.size} needs as many descriptors, but there are only {len(rows)}")
        if labels is None and self.needs_labels:
            raise InputError(f"{type(self).__name__} needs a label for each descriptor")
        if labels is not None and np.shape(labels) != (len(rows),):
            raise InputError(f"labels of shape {np.shape(labels)} do not match descriptors of shape {rows.shape}")
        classes = np.zeros(len(rows), int) if labels is None else np.unique(labels, return_inverse=True)[1]
        sample = Sample(rows, classes, unit or typical_length(rows))
        with parallel.threads():
            return replace(self._checked(sample, seed), unit=sample.unit).measured(sample)

    def _checked(self, sample: Sample, seed: int) -> Codebook:
        try:
            codebook = self.learn(sample, np.random.default_rng(seed))
        except InputError as error:
            raise InputError(f"the codebook {self.kind()}: {error}") from None
        wanted = self.size, sample.descriptors.shape[1]
        if not isinstance(codebook, Codebook) or codebook.words.shape != wanted:
            found = f"words of shape {codebook.words.shape}" if isinstance(codebook, Codebook) else type(codebook)
            raise InputError(f"the codebook {self.kind()} must give a Codebook of words {wanted}, but gave {found}")
        return codebook


def label_table(clusters: Array, labels: Array, size: int) -> Array:
    """Descriptors of each label (columns) in each cluster (rows)."""
    kinds = int(labels.max()) + 1
    return np.bincount(clusters.astype(np.int64) * kinds + labels, minlength=size * kinds).reshape(size, kinds)


def purity(table: Array) -> float:
    """Trichet and O'Connor's eq. 1, as a percentage, averaged over the clusters that are not empty."""
    used = table[table.any(1)]
    return float(100 * np.mean(used.max(1) / used.sum(1)))


def size_spread(sizes: Array) -> float:
    """Deviation over mean, as a percentage, without the largest cluster.

    That one holds the zero descriptors of flat areas, and would hide all the others.
    """
    others = np.sort(sizes)[:-1]
    return float(100 * others.std() / others.mean()) if others.any() else 0.0


def typical_length(descriptors: Array) -> float:
    """The median length of those descriptors (n, d) that are not zero."""
    lengths = np.linalg.norm(descriptors[:: 1 + len(descriptors) // 10_000], axis=1)
    return float(np.median(lengths[lengths > 0])) if lengths.any() else 1.0
