"""Samples, projections and codebooks for many jobs at once, each computed once."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.codebooks import Codebook, Learner
from pipeline.codebooks.base import Sample
from pipeline.datasets import Picture, Reader
from pipeline.embedding import Channel, Embedding, View
from pipeline.errors import InputError
from pipeline.features import Extractor, Projection
from pipeline.run.cache import Cache
from pipeline.run.jobs import Draw, Job, grouped
from pipeline.run.workspace import Workspace

SAMPLES_A_PASS = 24_000_000  # descriptors held while one pass over the images fills several samples


def learn_codebooks(jobs: Sequence[Job], workspace: Workspace) -> None:
    cache = workspace.cache
    draws = {draw.codebook_key: draw for job in jobs for draw in job.draws}
    pending = [d for key, d in draws.items() if not (cache.has(key) and cache.has(d.projection_key))]
    samples = {draw.key: draw for wanted in pending for draw in (wanted.plain, wanted)}
    for group in grouped(samples.values(), lambda d: (d.split.identity["train"], d.recipe.image, d.extractor)).values():
        for span in parallel.spans(len(group), max(SAMPLES_A_PASS // max(d.sampling.size for d in group), 1)):
            cache.ensure([d.key for d in group[span]], lambda keys: _draw([samples[key] for key in keys], workspace))

    # Each round holds what the next ones share, so that no task waits for another.
    learners = [(d, d.recipe.codebook) for d in pending] + [
        (d.plain, d.coarse_learner) for d in pending if d.coarse_learner
    ]
    projections = list({draw.projection_key: draw for draw in pending}.values())
    list(workspace.map("projections", partial(_projection, cache), projections))
    list(
        workspace.map(
            "codebooks", partial(_learned, cache), list({d.learned_key(x): (d, x) for d, x in learners}.values())
        )
    )
    list(workspace.map("pruning and shortlists", partial(_finish, cache), pending))


def load_embeddings(jobs: Sequence[Job], cache: Cache) -> list[Embedding]:
    """Jobs that share a projection or codebook get the same object, which is how a `Batch` knows to share work."""
    keys = {key for job in jobs for draw in job.draws for key in (draw.projection_key, draw.codebook_key)}
    loaded = {key: cache.load(key) for key in keys}
    for job in jobs:
        if (fewest := min(len(loaded[draw.codebook_key]) for draw in job.draws)) < job.recipe.encoder.searches:
            raise InputError(
                f"pruning.threshold and pruning.near leave {fewest} words: too few for the encoder's neighbours"
            )
    return [
        Embedding(job.recipe, [Channel(loaded[d.projection_key], loaded[d.codebook_key]) for d in job.draws])
        for job in jobs
    ]


def _draw(draws: list[Draw], workspace: Workspace) -> Iterator[tuple[Array, ...]]:
    """Fill several samples in one pass: for each, its descriptors, their positions and their labels."""
    split, pictures = draws[0].split, draws[0].split.pictures("train")
    streams = [(split.seed, draw.sampling.balanced, 0 if draw.target is None else draw.target + 1) for draw in draws]
    quotas = [
        d.sampling.quotas(split.labels, d.target, np.random.default_rng(s)) for d, s in zip(draws, streams, strict=True)
    ]
    used = np.flatnonzero(sum(quota.sum(1) for quota in quotas))
    tasks = [
        [(pictures[row], [q[row] for q in quotas]) for row in used[span]] for span in parallel.spans(len(used), 16)
    ]
    take = partial(_take, draws[0].recipe.image, draws[0].extractor, streams)
    pieces = [list(of_draw) for of_draw in zip(*workspace.map("sample", take, tasks), strict=True)]
    while pieces:
        yield _joined(pieces.pop(0))


def _take(
    reader: Reader, extractor: Extractor, streams: Sequence[tuple[int, ...]], wanted: list[tuple[Picture, list[Array]]]
) -> list[tuple[Array, ...]]:
    taken: list[list[tuple[Array, ...]]] = [[] for _ in streams]
    for picture, quotas in wanted:
        descriptors, positions = View(picture).features(reader, extractor)
        for pieces, stream, quota in zip(taken, streams, quotas, strict=True):
            rng = np.random.default_rng([*stream, int(picture.digest[:16], 16)])
            rows = np.sort(rng.choice(len(descriptors), min(quota.sum(), len(descriptors)), replace=False))
            labels = rng.permutation(np.repeat(np.arange(len(quota), dtype=np.int16), quota))[: len(rows)]
            pieces.append((descriptors[rows], positions[rows].astype(np.float16), labels))
    return [_joined(pieces) for pieces in taken]


def _joined(pieces: list[tuple[Array, ...]]) -> tuple[Array, ...]:
    return tuple(map(np.concatenate, zip(*pieces, strict=True)))


def _projection(cache: Cache, draw: Draw) -> Projection:
    def fit() -> Projection:
        descriptors = cache.load(draw.plain.key)[0]
        if len(descriptors) < draw.recipe.codebook.size:
            raise InputError(
                f"codebook.size={draw.recipe.codebook.size} needs as many descriptors, but the training images give "
                f"only {len(descriptors)}: lower it, or use more or larger images"
            )
        return draw.recipe.reduction(draw.extractor).fit(descriptors, draw.extractor.unit)

    return cache.get(draw.projection_key, fit)


def _sample(cache: Cache, draw: Draw) -> Sample:
    (descriptors, positions, labels), projection = cache.load(draw.key), _projection(cache, draw)
    return Sample(projection.apply(descriptors, positions), labels, projection.unit)


def _learned(cache: Cache, task: tuple[Draw, Learner]) -> Codebook:
    draw, learner = task

    def fit() -> Codebook:
        descriptors, labels, unit = _sample(cache, draw)
        return learner.fit(descriptors, labels, draw.split.seed, unit)

    return cache.get(draw.learned_key(learner), fit)


def _finish(cache: Cache, draw: Draw) -> None:
    recipe = draw.recipe

    def finish(_: list[str]) -> Iterator[Codebook]:
        codebook = _learned(cache, (draw, recipe.codebook))
        if recipe.pruning:
            codebook = recipe.pruning.apply(
                codebook, _sample(cache, draw), recipe.codebook, draw.split.seed, recipe.fewest_words
            )
        if recipe.search and draw.coarse_learner:
            cells = _learned(cache, (draw.plain, draw.coarse_learner)).words
            codebook = replace(
                codebook, shortlist=recipe.search.fit(codebook.index, cells, _sample(cache, draw.plain).descriptors)
            )
        yield codebook

    cache.ensure([draw.codebook_key], finish)
