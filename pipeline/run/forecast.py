"""How long a plan will take, scaled up from trials on a few typical images."""

import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TypeVar

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify import Linear
from pipeline.classify.rounding import rounded_products
from pipeline.codebooks import Codebook, PurityAgglomerative
from pipeline.features import Projection
from pipeline.grouping import distinct, grouped
from pipeline.images import Picture
from pipeline.models import Recipe
from pipeline.models.embedding import Embedding, Vocabulary
from pipeline.models.encoding import Described, Description, describe, encode, uses_of
from pipeline.run.budget import vector_length
from pipeline.run.jobs import CodebookJob, Job
from pipeline.run.probing import width_of
from pipeline.run.workspace import Workspace
from pipeline.search.shortlist import VOTERS, Shortlist
from pipeline.search.tiles import differs_from_previous

Result = TypeVar("Result")
SHORTLIST_WORDS = 200  # about as many as a descriptor meets in a large codebook
SYMMETRIC = 0.7  # of the time of a full product of floats, for a kernel matrix and its SVMs
MAPPED = 3  # features for each entry of a histogram
LEARNING_PASSES = 20  # a codebook costs about as much as encoding its sample this many times
LOOKED_AT = 25  # pictures, to find typical ones
PICTURES_A_TRIAL, MOST_TRIED = 500, 4  # pictures differ in cost, but trials must stay a small part of the run
VARIANCE = 1 / 600  # of a stand-in Gaussian, so that about as many posteriors count as in a learned mixture
MERGING_WORDS = 1500  # merging, to any size, costs about as much as k-means with this many words


def core_seconds(groups: list[list[Job]], workspace: Workspace) -> float:
    """Of the whole plan, on one core."""
    jobs = [job for group in groups for job in group]
    trials = _Trials(typical_pictures(jobs[0].split.pictures("train"), jobs[0].codebooks[0].description), workspace)
    total, stored = 0.0, set[Description]()
    for group in groups:
        for same_images in grouped(group, lambda job: job.split.identity["train"]).values():
            split = same_images[0].split
            pictures = [*split.pictures("train"), *split.pictures("test")]
            passes = len(pictures) * (1 + any(job.recipe.mirror for job in same_images))
            for whole in {each.of_whole.description for job in same_images for each in job.codebooks} - stored:
                held = workspace.store.share_held(whole, pictures) if workspace.store else 0
                total += passes * (1 - held) * trials.describing(whole)
                stored |= {whole} & (workspace.store.folders.keys() if workspace.store else set())
            total += len(pictures) * trials.encoding(distinct(same_images, lambda job: job.vectors_key))
    return total + _codebook_seconds(jobs, trials, workspace) + _kernel_seconds(jobs, workspace)


def typical_pictures(pictures: Sequence[Picture], description: Description) -> list[Picture]:
    """Of a few, those whose descriptors to search are nearest their mean number. Flat areas give none."""

    def searched(picture: Picture) -> int:
        (features,) = describe([picture], {description: None})[description]
        return int(differs_from_previous(features.descriptors).sum())

    few = pictures[:: max(len(pictures) // LOOKED_AT, 1)]
    counts = np.array(list(parallel.each(searched, few)))
    tried = min(1 + len(pictures) // PICTURES_A_TRIAL, MOST_TRIED)
    return [few[place] for place in np.abs(counts - counts.mean()).argsort(kind="stable")[:tried]]


class _Trials:
    """Seconds a picture, with codebooks of the right shape and random words. Equal settings share a trial."""

    def __init__(self, pictures: list[Picture], workspace: Workspace) -> None:
        self.pictures, self.workspace = pictures, workspace
        self._described = cache(lambda description: _time(lambda: describe(pictures, {description: None})))
        self._seconds: dict[object, float] = {}

    def describing(self, description: Description) -> float:
        """From the file to its features."""
        return self._described(description)[0] / len(self.pictures)

    def encoding(self, jobs: Sequence[Job]) -> float:
        """For all the jobs of one pass, which share projections and searches as they will in the run."""
        return self._timed(tuple(job.recipe for job in jobs), lambda: self._embeddings(jobs))

    def learning(self, book: CodebookJob) -> float:
        """For its whole sample."""
        learner, recipe = book.channel.codebook, Recipe(channels=(book.channel,), kernel=Linear())
        size = MERGING_WORDS if isinstance(learner, PurityAgglomerative) else learner.size
        seconds = self._timed(
            book.channel,
            lambda: [Embedding(recipe, [Vocabulary(book.reader, self._projection(book), self._codebook(book, size))])],
        )
        found = self._described(book.description)[1][book.description]
        count = max(sum(len(each.frames) for each in found) / len(found), 1)
        return LEARNING_PASSES * seconds * min(book.sampling.size / count, len(book.split.train))

    def _timed(self, settings: object, build: Callable[[], list[Embedding]]) -> float:
        if settings not in self._seconds:
            embeddings = build()
            found: Described = {}
            for use in uses_of(embeddings):
                found |= self._described(use.description)[1]
            self._seconds[settings] = _time(lambda: encode(self.pictures, found, embeddings))[0] / len(self.pictures)
        return self._seconds[settings]

    def _embeddings(self, jobs: Sequence[Job]) -> list[Embedding]:
        books = distinct((each for job in jobs for each in job.codebooks), lambda book: book.codebook_key)
        projections = {book.projection_key: self._projection(book) for book in books}
        codebooks = {book.codebook_key: self._codebook(book, book.channel.codebook.size, book.coarse) for book in books}

        def vocabulary(book: CodebookJob) -> Vocabulary:
            return Vocabulary(book.reader, projections[book.projection_key], codebooks[book.codebook_key])

        return [Embedding(job.recipe, list(map(vocabulary, job.codebooks))) for job in jobs]

    def _projection(self, book: CodebookJob) -> Projection:
        reduction, width = book.channel.projection, width_of(book, self.workspace)
        axes = np.eye(width, reduction.dimensions, dtype=np.float32) if reduction.dimensions else None
        unit = book.channel.features.unit or 1.0
        return Projection(unit, positions=reduction.positions, axes=axes, in_bytes=reduction.in_bytes)

    def _codebook(self, book: CodebookJob, size: int, coarse: CodebookJob | None = None) -> Codebook:
        unit, width = book.channel.features.unit or 1.0, book.channel.projection.width(width_of(book, self.workspace))
        words = np.random.default_rng(0).integers(0, 80, (size, width)) * np.float32(unit / 512)
        shortlist = _shortlist(words, coarse.channel.codebook.size) if coarse else None
        variances, priors = np.full_like(words, unit**2 * VARIANCE), np.full(size, 1 / size)
        return Codebook(words, unit, None, variances, priors, np.ones(size), shortlist=shortlist)


def _shortlist(words: Array, clusters: int) -> Shortlist:
    length = min(max(len(words) // 3, VOTERS), len(words), SHORTLIST_WORDS)
    lists = np.tile(np.arange(length, dtype=np.int32), clusters)
    return Shortlist(words[:clusters], lists, length * np.arange(clusters + 1), np.ones(2), length)


def _codebook_seconds(jobs: list[Job], trials: _Trials, workspace: Workspace) -> float:
    def due(key: Callable[[CodebookJob], str]) -> list[CodebookJob]:
        books = distinct((each for job in jobs for each in job.codebooks), key)
        return [book for book in books if not workspace.cache.path(key(book)).exists()]

    total = sum(map(trials.learning, due(lambda book: book.learned_key)))
    for book in due(lambda book: book.codebook_key):
        if pruning := book.channel.pruning:  # which learns a codebook anew, or only measures the words that stay
            total += trials.learning(book) / (1 if pruning.control == "fresh" else LEARNING_PASSES)
    return total


def _kernel_seconds(jobs: list[Job], workspace: Workspace) -> float:
    rows, total = np.ones((768, 1024), np.float32), 0.0
    for in_bytes, same in grouped(distinct(jobs, lambda job: job.matrix_key), lambda job: job.svm.in_bytes).items():
        trial = partial(rounded_products, [rows], len(rows)) if in_bytes else partial(np.matmul, rows, rows.copy().T)
        product = _time(trial)[0] / (len(rows) * rows.size) * (1 if in_bytes else SYMMETRIC)
        for job in same:
            pairs = min(len(job.split.train), job.svm.primal_above) * len(job.split.train)
            total += pairs * vector_length(job, workspace) * (MAPPED if job.recipe.kernel.norm == "l1" else 1) * product
    return total


def _time(work: Callable[[], Result]) -> tuple[float, Result]:
    """The better of two tries: the first may compile, and either may be disturbed."""
    times = []
    with parallel.threads(1):
        for _ in range(2):
            start, result = time.perf_counter(), work()
            times.append(time.perf_counter() - start)
    return min(times), result
