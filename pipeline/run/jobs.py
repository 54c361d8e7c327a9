"""The units of a plan, with the cache keys of their results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import xxhash

from pipeline.arrays import Array
from pipeline.classify import Svm
from pipeline.codebooks import KMeans, Sampling
from pipeline.datasets import Split
from pipeline.images import Reader
from pipeline.models import Channel, Recipe
from pipeline.models.encoding import Description
from pipeline.run.keys import key

_inputs: WeakKeyDictionary[Split, dict[Any, str]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class CodebookJob:
    """One channel's codebook, from a sample of a split's training images. `target` is a tailored codebook's class."""

    channel: Channel
    split: Split
    seed: int
    target: int | None = None

    @property
    def sampling(self) -> Sampling:
        """How its sample is drawn."""
        return self.channel.sample

    @cached_property
    def reader(self) -> Reader:
        """The channel's, with the range of the training images."""
        levels = self.split.collection.levels
        return self.channel.image if levels is None else self.channel.image.fitted(levels[self.split.train])

    @property
    def description(self) -> Description:
        """The features that it samples."""
        return Description(self.reader, self.channel.features)

    @cached_property
    def plain(self) -> "CodebookJob":
        """With the sample that ignores labels. PCA and coarse clusters come from it, so all codebooks share them."""
        if self.sampling == self.sampling.plain():
            return self
        return CodebookJob(self.channel.model_copy(update={"sample": self.sampling.plain()}), self.split, self.seed)

    @property
    def of_whole(self) -> "CodebookJob":
        """With the extractor whose output this one's is a share of."""
        return CodebookJob(
            self.channel.model_copy(update={"features": self.channel.features.whole}), self.split, self.seed
        )

    @cached_property
    def coarse(self) -> "CodebookJob | None":
        """What learns the shortlist's clusters, if a shortlist is used."""
        if not self.channel.shortlist:
            return None
        learner = KMeans(size=self.channel.shortlist.cluster_count(self.channel.codebook.size), iterations=10)
        return CodebookJob(self.plain.channel.model_copy(update={"codebook": learner}), self.split, self.seed)

    @cached_property
    def sample_key(self) -> str:
        """Of its descriptors, before any projection."""
        images = identity(self.split, "train", [self.channel]), self.reader, self.channel.features
        return key("samples", images, self.sampling, self.target, self.seed)

    @cached_property
    def projection_key(self) -> str:
        """Of its fitted projection."""
        return key("projections", self.plain.sample_key, self.channel.projection)

    @cached_property
    def learned_key(self) -> str:
        """Of the codebook as its learner gives it."""
        return key("codebooks", self.sample_key, self.projection_key, self.channel.codebook)

    @cached_property
    def codebook_key(self) -> str:
        """Of the codebook as encoding uses it: learned, then pruned, then given its shortlist."""
        pruning, shortlist = self.channel.pruning, self.channel.shortlist
        return key("codebooks", self.learned_key, pruning, shortlist) if pruning or shortlist else self.learned_key


@dataclass(frozen=True, eq=False)
class Job:
    """One embedding on one split, with its SVMs.

    Parameters
    ----------
    recipe, svm, split, seed : its settings.
    target : the one class that it scores, if its codebooks are tailored.
    holdouts : each marks some training images, to be scored as well by SVMs that train on the others.
    """

    recipe: Recipe
    svm: Svm
    split: Split
    seed: int
    target: int | None = None
    holdouts: list[Array] = field(default_factory=list)

    @classmethod
    def all_for(
        cls, recipe: Recipe, svm: Svm, split: Split, seed: int, holdouts: list[Array] | None = None
    ) -> list["Job"]:
        """One job or, with tailored codebooks, one a class."""
        targets = range(len(split.collection.classes)) if recipe.tailored else [None]
        return [cls(recipe, svm, split, seed, target, holdouts or []) for target in targets]

    @property
    def labels(self) -> Array:
        """(training images, its classes)."""
        return self.split.labels if self.target is None else self.split.labels[:, [self.target]]

    @cached_property
    def codebooks(self) -> list[CodebookJob]:
        """One for each channel."""
        return [
            CodebookJob(channel, self.split, self.seed, self.target if channel.sample.tailored else None)
            for channel in self.recipe.channels
        ]

    @cached_property
    def vectors_key(self) -> str:
        """Of the folder that holds its vectors and their kernel matrices."""
        channels = [
            (job.codebook_key, job.channel.encoder, job.channel.pyramid, job.channel.weight) for job in self.codebooks
        ]
        return key("vectors", channels, self.recipe.mirror, self.recipe.kernel.preparation, self.svm.in_bytes)

    @cached_property
    def matrix_key(self) -> str:
        """Of the kernel's sums over the training images."""
        return key(self.vectors_key, self.recipe.kernel.additive)

    @property
    def keeps_matrix(self) -> bool:
        """Whether it stores those sums. From bytes they are too quickly made to be worth their disk."""
        return len(self.split.train) <= self.svm.primal_above and not (
            self.svm.in_bytes and self.recipe.kernel.explicit
        )

    @cached_property
    def svms_key(self) -> str:
        """Of its trained SVMs."""
        holdouts = xxhash.xxh3_128_hexdigest(np.array(self.holdouts, bool).tobytes())
        return key("svms", self.vectors_key, self.recipe.kernel, self.svm, self.target, holdouts)

    @cached_property
    def scores_key(self) -> str:
        """Of its test images' scores."""
        return key("scores", self.svms_key, self.identity("test"))

    def identity(self, part: str) -> str:
        """Of the "train" or "test" images, and of all else that its extractors read for them."""
        return identity(self.split, part, self.recipe.channels)


def identity(split: Split, part: str, channels: Sequence[Channel]) -> str:
    """As `Job.identity`, for these channels."""
    known = _inputs.setdefault(split, {})
    wanted = [(part, channel.features, channel.pyramid.cell_count > 1) for channel in channels]
    for each in set(wanted) - known.keys():
        known[each] = each[1].inputs(split.pictures(part), each[2])
    inputs = "".join(known[each] for each in wanted)
    return xxhash.xxh3_128_hexdigest(f"{split.identity[part]}{inputs}".encode()) if inputs else split.identity[part]
