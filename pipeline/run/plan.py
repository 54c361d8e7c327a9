"""Running many jobs as one plan, so that they share passes over the images, samples, codebooks and searches."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify import Machine
from pipeline.datasets import Picture
from pipeline.embedding import Embedding, embed
from pipeline.run.budget import vector_bytes, waves
from pipeline.run.cache import Cache
from pipeline.run.checking import check_images
from pipeline.run.jobs import Job, grouped
from pipeline.run.learning import learn_codebooks, load_embeddings
from pipeline.run.training import SHARD, shard_key, train
from pipeline.run.workspace import Workspace

SIDE_BY_SIDE = 4  # from this many jobs on, each trains on one core; fewer share their blocks among the cores


class Scorer(NamedTuple):
    source: int  # which embedding it reads
    machine: Machine


def run_jobs(jobs: Sequence[Job], workspace: Workspace) -> Iterator[set[str]]:
    """Leave each job's SVMs and test scores in the cache. Yields, as it goes, the `scores_key`s that are still due."""
    cache = workspace.cache
    unique = {job.scores_key: job for job in jobs}
    pending = [job for key, job in unique.items() if not (cache.has(key) and cache.has(job.machine_key))]
    groups, keep = waves(pending, workspace) if pending else ([], True)
    check_images(pending, workspace)
    learn_codebooks(jobs, workspace)
    due = {job.scores_key for job in pending}
    yield due
    for group in groups:
        folders = {job.vectors_key for job in group}
        with cache.using(folders, keep):
            cache.trim_vectors(workspace.disk - vector_bytes(group, keep), spared=folders)
            _train_all([job for job in group if not cache.has(job.machine_key)], workspace)
            for same_images in grouped(group, lambda job: job.split.identity["test"]).values():
                _score_all(same_images, keep, workspace)
        due = due - {job.scores_key for job in group}
        yield due


def _train_all(jobs: list[Job], workspace: Workspace) -> None:
    cache = workspace.cache
    for same_images in grouped(jobs, lambda job: job.split.identity["train"]).values():
        sources = list({job.vectors_key: job for job in same_images}.values())
        list(
            workspace.map(
                "encode training images",
                partial(_store, cache, load_embeddings(sources, cache)),
                _shards(sources, "train"),
            )
        )
    if len(grouped(jobs, lambda job: job.vectors_key)) >= SIDE_BY_SIDE:
        list(workspace.map("train", partial(train, cache, parallel.each), jobs))
    else:
        list(workspace.watch("train", map(partial(train, cache, workspace.mapper), jobs), len(jobs)))


def _score_all(jobs: list[Job], keep: bool, workspace: Workspace) -> None:
    """Stream the test images past the SVMs."""
    cache, by_key = workspace.cache, {job.scores_key: job for job in jobs}

    def score(missing: list[str]) -> list[Array]:
        sources = {by_key[key].vectors_key: by_key[key] for key in missing}
        scorers = [
            Scorer(list(sources).index(by_key[k].vectors_key), cache.load(by_key[k].machine_key).machine)
            for k in missing
        ]
        task = partial(_score, cache if keep else None, load_embeddings(list(sources.values()), cache), scorers)
        nothing = [np.empty((0, len(scorer.machine.bias)), np.float32) for scorer in scorers]
        shards = workspace.map("score test images", task, _shards(list(sources.values()), "test"))
        return [np.concatenate(parts) for parts in zip(nothing, *shards, strict=True)]

    cache.ensure(list(by_key), score)


def _shards(jobs: list[Job], part: str) -> list[tuple[list[Picture], list[str]]]:
    """Each shard's pictures, and its key for each job."""
    pictures = jobs[0].split.pictures(part)
    spans = enumerate(parallel.spans(len(pictures), SHARD))
    return [(pictures[span], [shard_key(job, part, number) for job in jobs]) for number, span in spans]


def _store(cache: Cache, embeddings: list[Embedding], shard: tuple[list[Picture], list[str]]) -> None:
    pictures, keys = shard
    cache.ensure(keys, lambda missing: embed(pictures, [embeddings[keys.index(key)] for key in missing]))


def _score(
    cache: Cache | None, embeddings: list[Embedding], scorers: list[Scorer], shard: tuple[list[Picture], list[str]]
) -> list[Array]:
    if cache is None:
        vectors = embed(shard[0], embeddings)
    else:
        _store(cache, embeddings, shard)
        vectors = [cache.load(key) for key in shard[1]]
    return [machine.scores(vectors[source], embeddings[source].recipe.kernel) for source, machine in scorers]
