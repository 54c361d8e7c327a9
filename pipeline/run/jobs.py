"""A job is one embedding with its SVMs. Its keys name each stage's result by all that the result depends on."""

import inspect
import json
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import xxhash

from pipeline.arrays import Array
from pipeline.codebooks import KMeans, Learner, Sampling
from pipeline.datasets import Split
from pipeline.features import Extractor
from pipeline.recipe import Recipe
from pipeline.stage import Stage

VERSION = 2  # of the code between the stages; raise it when that changes a result
Item = TypeVar("Item")


def key(kind: str, *inputs: Any) -> str:
    return f"{kind}/{xxhash.xxh3_128_hexdigest(json.dumps([VERSION, *inputs], default=_identity).encode())}"


def _identity(stage: Stage) -> Any:
    return stage.kind(), _revision(type(stage)), dict(stage)


@cache
def _revision(kind: type[Stage]) -> Any:
    """A user's own stage is also known by its source, so that editing it never meets a stale entry."""
    if kind.__module__.startswith("pipeline."):
        return kind.version
    source = Path(getattr(inspect.getmodule(kind), "__file__", None) or "")
    return kind.version, xxhash.xxh3_128_hexdigest(source.read_bytes()) if source.is_file() else id(kind)


def grouped(items: Iterable[Item], by: Callable[[Item], Hashable]) -> dict[Any, list[Item]]:
    groups: dict[Any, list[Item]] = {}
    for item in items:
        groups.setdefault(by(item), []).append(item)
    return groups


@dataclass(frozen=True, eq=False)
class Draw:
    """A sample of one extractor's descriptors from a split's training images."""

    recipe: Recipe
    extractor: Extractor
    split: Split
    sampling: Sampling
    target: int | None

    @cached_property
    def key(self) -> str:
        return key(
            "samples", self.split.identity["train"], self.recipe.image, self.extractor, self.sampling, self.target
        )

    @cached_property
    def plain(self) -> "Draw":
        """The sample that ignores labels. PCA and coarse cells come from it, so that all codebooks share them."""
        return Draw(self.recipe, self.extractor, self.split, self.sampling.plain(), None)

    @cached_property
    def projection_key(self) -> str:
        return key("projections", self.plain.key, self.recipe.reduction(self.extractor))

    def learned_key(self, learner: Learner) -> str:
        return key("codebooks", self.key, self.projection_key, learner)

    @property
    def coarse_learner(self) -> Learner | None:
        """What learns the shortlist's cells, if a shortlist is used."""
        search = self.recipe.search
        used = search and self.recipe.encoder.searches and self.recipe.codebook.size >= search.min_words
        return KMeans(size=search.cell_count(self.recipe.codebook.size), iterations=10) if search and used else None

    @cached_property
    def codebook_key(self) -> str:
        """Of the codebook as encoding uses it: learned, then pruned, then given its shortlist."""
        learned, search = self.learned_key(self.recipe.codebook), self.coarse_learner and self.recipe.search
        return key("codebooks", learned, self.recipe.pruning, search) if self.recipe.pruning or search else learned


@dataclass(frozen=True, eq=False)
class Job:
    recipe: Recipe
    split: Split
    target: int | None  # the one class that it scores, if its codebook is tailored

    @classmethod
    def all_for(cls, recipe: Recipe, split: Split) -> list["Job"]:
        targets = range(len(split.collection.classes)) if recipe.sample.tailored else [None]
        return [cls(recipe, split, target) for target in targets]

    @property
    def labels(self) -> Array:
        return self.split.labels if self.target is None else self.split.labels[:, [self.target]]

    @cached_property
    def draws(self) -> list[Draw]:
        return [Draw(self.recipe, each, self.split, self.recipe.sample, self.target) for each in self.recipe.extractors]

    @cached_property
    def vectors_key(self) -> str:
        recipe = self.recipe
        pooling = recipe.encoder, recipe.pyramid, recipe.kernel, recipe.mirror, recipe.colour and recipe.colour_weight
        return key("vectors", [draw.codebook_key for draw in self.draws], pooling)

    @cached_property
    def machine_key(self) -> str:
        return key("machines", self.vectors_key, self.recipe.svm)

    @cached_property
    def scores_key(self) -> str:
        return key("scores", self.machine_key, self.split.identity["test"])
