"""Projections and codebooks for many jobs at once, each computed once."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pipeline.codebooks import Codebook
from pipeline.codebooks.base import Sample, typical_length
from pipeline.errors import InputError
from pipeline.features import Projection
from pipeline.grouping import distinct
from pipeline.models.embedding import Embedding, Vocabulary
from pipeline.run.cache import Cache
from pipeline.run.jobs import CodebookJob, Job
from pipeline.run.probing import no_descriptors
from pipeline.run.sampling import draw_samples
from pipeline.run.workspace import Workspace

FEWEST_WITH_CONTENT = 0.2  # of the training images


def learn_codebooks(jobs: Sequence[Job], workspace: Workspace) -> None:
    """Leave every channel's projection and codebook in the cache."""
    cache = workspace.cache
    wanted = distinct((each for job in jobs for each in job.codebooks), lambda each: each.codebook_key)
    pending = [each for each in wanted if not (cache.has(each.codebook_key) and cache.has(each.projection_key))]
    draw_samples([sampled for each in pending for sampled in (each.plain, each)], workspace)
    due = {each.codebook_key for each in pending}
    for job in distinct(jobs, lambda job: tuple(each.plain.sample_key for each in job.codebooks)):
        if due & {each.codebook_key for each in job.codebooks} and all(is_blank(each, cache) for each in job.codebooks):
            raise no_descriptors(job.codebooks[0], "nearly all the training images give no descriptors")

    # Each round holds what the next ones share, so that no task waits for another.
    learners = [*pending, *(each.coarse for each in pending if each.coarse)]
    workspace.do("projections", partial(_projection, cache), distinct(pending, lambda each: each.projection_key))
    workspace.do("codebooks", partial(_learned, cache), distinct(learners, lambda each: each.learned_key))
    workspace.do("pruning and shortlists", partial(_finish, cache), pending)


def is_blank(job: CodebookJob, cache: Cache) -> bool:
    """Whether nearly all its sampled images give no descriptors, or only zero ones."""
    key = job.plain.sample_key
    return cache.has(key) and cache.load(key).has_content.mean() < FEWEST_WITH_CONTENT


def load_embeddings(jobs: Sequence[Job], cache: Cache) -> list[Embedding]:
    """Jobs that share a projection or codebook get the same object, which is how encoding knows to share work."""
    keys = {key for job in jobs for each in job.codebooks for key in (each.projection_key, each.codebook_key)}
    loaded = {key: cache.load(key) for key in keys}

    def vocabulary(job: CodebookJob) -> Vocabulary:
        if (words := len(loaded[job.codebook_key])) < job.channel.encoder.searches:
            raise InputError(
                f"pruning.threshold and pruning.near leave {words} words: too few for the encoder's neighbours"
            )
        return Vocabulary(job.reader, loaded[job.projection_key], loaded[job.codebook_key])

    return [Embedding(job.recipe, [vocabulary(each) for each in job.codebooks]) for job in jobs]


def _projection(cache: Cache, job: CodebookJob) -> Projection:
    def fit() -> Projection:
        descriptors, channel = cache.load(job.plain.sample_key).descriptors, job.channel
        if len(descriptors) < channel.codebook.size:
            raise InputError(
                f"codebook.size={channel.codebook.size} needs as many descriptors, but the training images give "
                f"only {len(descriptors)}: lower it, or use more or larger images"
            )
        return channel.projection.fit(descriptors, channel.features.unit or typical_length(descriptors))

    return cache.get(job.projection_key, fit)


def _sample(cache: Cache, job: CodebookJob) -> Sample:
    drawn, projection = cache.load(job.sample_key), _projection(cache, job)
    return Sample(projection.apply(drawn.descriptors, drawn.positions), drawn.labels, projection.unit)


def _learned(cache: Cache, job: CodebookJob) -> Codebook:
    def fit() -> Codebook:
        descriptors, labels, unit = _sample(cache, job)
        return job.channel.codebook.fit(descriptors, labels, job.seed, unit)

    return cache.get(job.learned_key, fit)


def _finish(cache: Cache, job: CodebookJob) -> None:
    def finished() -> Codebook:
        codebook, channel = _learned(cache, job), job.channel
        if channel.pruning:
            codebook = channel.pruning.apply(
                codebook, _sample(cache, job), channel.codebook, job.seed, channel.fewest_words
            )
        if channel.shortlist and job.coarse:
            centres, descriptors = _learned(cache, job.coarse).words, _sample(cache, job.plain).descriptors
            codebook = replace(codebook, shortlist=channel.shortlist.fit(codebook.index, centres, descriptors))
        return codebook

    cache.ensure([job.codebook_key], lambda _: [finished()])
