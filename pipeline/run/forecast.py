"""How long a plan will take, scaled up from trials on one image."""

import time
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import numpy as np

from pipeline import parallel
from pipeline.classify import Linear
from pipeline.codebooks import Codebook
from pipeline.features import Projection
from pipeline.grouping import distinct, grouped
from pipeline.models import Channel, Recipe
from pipeline.models.embedding import Embedding, Vocabulary
from pipeline.models.encoding import Described, Description, describe, encode
from pipeline.run.budget import vector_length
from pipeline.run.jobs import CodebookJob, Job
from pipeline.run.probing import width_of
from pipeline.run.workspace import Workspace

Result = TypeVar("Result")
SHORTLIST_WORDS = 280  # a shortlist search costs about as much as an exact one among this many words
BYTE_PRODUCT = 0.4  # of the time of a kernel matrix in floats
LEARNING_PASSES = 20  # a codebook costs about as much as encoding its sample this many times


def core_seconds(groups: list[list[Job]], workspace: Workspace) -> float:
    """Of the whole plan, on one core."""
    picture = groups[0][0].split.collection.pictures[0]

    @cache
    def described(description: Description) -> tuple[float, Described]:
        return _time(lambda: describe([picture], {description: None}))

    @cache
    def encoding(channel: Channel, description: Description, width: int, size: int) -> float:
        recipe = Recipe(channels=(channel,), kernel=Linear())
        embedding = Embedding(recipe, [_stand_in(channel, description, width, size)])
        return _time(lambda: encode([picture], described(description)[1], [embedding]))[0]

    def seconds(job: CodebookJob, size: int) -> float:
        return encoding(job.channel, job.description, width_of(job, workspace), size)

    total, stored = 0.0, set[Description]()
    for group in groups:
        for same_images in grouped(group, lambda job: job.split.identity["train"]).values():
            split = same_images[0].split
            pictures = [*split.pictures("train"), *split.pictures("test")]
            passes = len(pictures) * (1 + any(job.recipe.mirror for job in same_images))
            codebooks = distinct(
                (each for job in same_images for each in job.codebooks), lambda each: each.codebook_key
            )
            for whole in {each.of_whole.description for each in codebooks} - stored:
                held = workspace.store.share_held(whole, pictures) if workspace.store else 0
                total += passes * (1 - held) * described(whole)[0]
                stored |= {whole} & (workspace.store.folders.keys() if workspace.store else set())
            for book in codebooks:
                size = book.channel.codebook.size
                total += passes * seconds(book, min(size // 3, SHORTLIST_WORDS) if book.coarse else size)
                if not workspace.cache.path(book.learned_key).exists():
                    count = max(len(described(book.description)[1][book.description][0].frames), 1)
                    total += LEARNING_PASSES * seconds(book, size) * min(book.sampling.size / count, len(split.train))
    square = np.ones((768, 768), np.float32)
    product = _time(lambda: square @ square.copy())[0] / 768**3
    for job in distinct((job for group in groups for job in group), lambda job: job.matrix_key):
        products = (
            min(len(job.split.train), job.svm.primal_above) * len(job.split.train) * vector_length(job, workspace)
        )
        total += (
            products
            * product
            * (BYTE_PRODUCT if job.svm.in_bytes else 1)
            * (2 if job.recipe.kernel.norm == "l1" else 0.7)
        )
    return total


def _stand_in(channel: Channel, description: Description, width: int, size: int) -> Vocabulary:
    """A vocabulary of the right shape, with random words."""
    reduction, unit = channel.projection, channel.features.unit or 1.0
    axes = np.eye(width, reduction.dimensions, dtype=np.float32) if reduction.dimensions else None
    words = np.random.default_rng(0).integers(0, 80, (size, reduction.width(width))) * np.float32(unit / 512)
    codebook = Codebook(words, unit, None, np.full_like(words, unit**2 / 200), np.full(size, 1 / size), np.ones(size))
    projection = Projection(unit, positions=reduction.positions, axes=axes, in_bytes=reduction.in_bytes)
    return Vocabulary(description.reader, projection, codebook)


def _time(work: Callable[[], Result]) -> tuple[float, Result]:
    with parallel.threads(1):
        work()  # may compile
        start = time.perf_counter()
        result = work()
        return time.perf_counter() - start, result
