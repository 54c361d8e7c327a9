"""Running many jobs as one plan, so that they share passes over the images, samples, codebooks and searches."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify import Kernel, Svms
from pipeline.classify.rounding import compressed
from pipeline.grouping import distinct, grouped
from pipeline.images import Picture
from pipeline.models.embedding import Embedding
from pipeline.models.encoding import embed
from pipeline.run import budget
from pipeline.run.cache import Cache
from pipeline.run.features import StoredFeatures, folder_of
from pipeline.run.forecast import core_seconds
from pipeline.run.jobs import Job
from pipeline.run.keys import key
from pipeline.run.learning import learn_codebooks, load_embeddings
from pipeline.run.training import train
from pipeline.run.vectors import SHARD, shard_key
from pipeline.run.workspace import Workspace

log = logging.getLogger(__name__)

SIDE_BY_SIDE = 4  # from this many jobs on, each trains on one core; fewer share their blocks among the cores
LONG_RUN = 3000  # images times jobs


class Shard(NamedTuple):
    """A few pictures, and for each embedding the key of their vectors, and whether those are stored as bytes."""

    pictures: list[Picture]
    keys: list[str]
    in_bytes: list[bool]


class Scorer(NamedTuple):
    """A job's SVMs, with their kernel and the number of the embedding that they read."""

    embedding: int
    kernel: Kernel
    svms: Svms


def run_jobs(jobs: Sequence[Job], workspace: Workspace) -> Iterator[set[str]]:
    """Leave each job's SVMs and test scores in the cache. Yields, as it goes, the `scores_key`s that are still due."""
    cache = workspace.cache
    unique = distinct(jobs, lambda job: job.scores_key)
    pending = [job for job in unique if not (cache.has(job.scores_key) and cache.has(job.svms_key))]
    due = {job.scores_key for job in pending}
    with _keeping_features(pending, workspace) as features:
        waves = budget.waves(pending, workspace.disk - features, workspace) if pending else budget.Waves([], True, 0)
        needed = features + waves.disk + budget.sample_bytes(pending, workspace)
        budget.require_disk(needed, workspace)
        if not workspace.quiet and sum(len(job.split.train) + len(job.split.test) for job in pending) > LONG_RUN:
            minutes = core_seconds(waves.groups, workspace) / parallel.thread_count() / 60
            log.info("This will take about %.0f min, and %.1f GB of disk.", max(minutes, 1), needed / 1e9)
        if features:
            cache.trim_vectors(workspace.disk - features)
        learn_codebooks(jobs, workspace)
        yield due
        for group in waves.groups:
            with cache.using({job.vectors_key for job in group}, waves.keep):
                cache.trim_vectors(workspace.disk - features - budget.vector_bytes(group, workspace, waves.keep))
                _train_all([job for job in group if not cache.has(job.svms_key)], workspace)
                for same_images in grouped(group, lambda job: job.split.identity["test"]).values():
                    _score_all(same_images, waves.keep, workspace)
            due = due - {job.scores_key for job in group}
            yield due


@contextmanager
def _keeping_features(jobs: Sequence[Job], workspace: Workspace) -> Iterator[int]:
    """Give the workspace a store for the costly descriptors that fit its disk. Yields the bytes that they take."""
    wanted = {description: folder_of(description) for description in budget.costly_descriptions(jobs)}
    try:
        with workspace.cache.using(wanted.values()):
            workspace.store = StoredFeatures(workspace.cache, wanted)  # so that the first trial is kept too
            folders, size = budget.features_that_fit(jobs, workspace)
        with workspace.cache.using(folders.values()):
            workspace.store = StoredFeatures(workspace.cache, folders)
            yield size
    finally:
        workspace.store = None


def _train_all(jobs: list[Job], workspace: Workspace) -> None:
    cache = workspace.cache
    for same_images in grouped(jobs, lambda job: job.split.identity["train"]).values():
        sources = distinct(same_images, lambda job: job.vectors_key)
        task = partial(_store, cache, workspace.store, load_embeddings(sources, cache))
        workspace.do("encode training images", task, _shards(sources, "train"))
    if len(grouped(jobs, lambda job: job.vectors_key)) >= SIDE_BY_SIDE:
        workspace.do("train", partial(train, cache, parallel.each), jobs)
    else:
        for job in workspace.watch("train", iter(jobs), len(jobs)):
            train(cache, workspace.mapper, job)


def _score_all(jobs: list[Job], keep: bool, workspace: Workspace) -> None:
    """Stream the test images past the SVMs."""
    cache, by_key = workspace.cache, {job.scores_key: job for job in jobs}

    def score(missing: list[str]) -> list[Array]:
        wanted = [by_key[each] for each in missing]
        sources = distinct(wanted, lambda job: job.vectors_key)
        numbers = {job.vectors_key: number for number, job in enumerate(sources)}
        scorers = [Scorer(numbers[job.vectors_key], job.recipe.kernel, cache.load(job.svms_key).svms) for job in wanted]
        task = partial(_score, cache if keep else None, workspace.store, load_embeddings(sources, cache), scorers)
        if not keep:
            task = partial(_resumable, cache, sources[0].vectors_key, missing, task)
        nothing = [np.empty((0, len(scorer.svms.bias)), np.float32) for scorer in scorers]
        shards = workspace.map("score test images", task, _shards(sources, "test"))
        return [np.concatenate(parts) for parts in zip(nothing, *shards, strict=True)]

    cache.ensure(list(by_key), score)


def _resumable(cache: Cache, folder: str, wanted: list[str], task: Callable[[Shard], Any], shard: Shard) -> Any:
    """A pass can take an hour, so each shard's scores wait in a folder of vectors, and go with it."""
    return cache.get(key(folder, wanted, shard.keys), partial(task, shard))


def _shards(jobs: list[Job], part: str) -> list[Shard]:
    pictures = jobs[0].split.pictures(part)
    spans = enumerate(parallel.spans(len(pictures), SHARD))
    in_bytes = [job.svm.in_bytes and part == "train" for job in jobs]
    return [Shard(pictures[span], [shard_key(job, part, number) for job in jobs], in_bytes) for number, span in spans]


def _store(cache: Cache, store: StoredFeatures | None, embeddings: list[Embedding], shard: Shard) -> None:
    def stored(missing: list[str]) -> Iterator[Array]:
        numbers = [shard.keys.index(each) for each in missing]
        vectors = embed(shard.pictures, [embeddings[number] for number in numbers], store)
        return (compressed(own) if shard.in_bytes[n] else own for n, own in zip(numbers, vectors, strict=True))

    cache.ensure(shard.keys, stored)


def _score(
    cache: Cache | None, store: StoredFeatures | None, embeddings: list[Embedding], scorers: list[Scorer], shard: Shard
) -> list[Array]:
    if cache is None:
        vectors = embed(shard.pictures, embeddings, store)
    else:
        _store(cache, store, embeddings, shard)
        vectors = [cache.load(each) for each in shard.keys]
    return [scorer.svms.scores(vectors[scorer.embedding], scorer.kernel) for scorer in scorers]
