"""Drawing the codebooks' samples: many in one pass over the training images."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.features import Features
from pipeline.grouping import distinct, grouped
from pipeline.images import Picture
from pipeline.models.encoding import Description, FeatureStore, describe
from pipeline.run.jobs import CodebookJob
from pipeline.run.probing import no_descriptors, width_of
from pipeline.run.workspace import Workspace

SAMPLES_A_PASS = 24_000_000  # descriptors held while one pass fills several samples
IMAGES_A_TASK = 16


class Drawn(NamedTuple):
    """Sampled descriptors (n, d) with their positions and labels, and whether each image had any that are not zero."""

    descriptors: Array
    positions: Array
    labels: Array
    has_content: Array


def draw_samples(jobs: Sequence[CodebookJob], workspace: Workspace) -> None:
    """Leave each job's sample in the cache."""
    jobs = distinct(jobs, lambda job: job.sample_key)
    by_key = {job.sample_key: job for job in jobs}
    for group in grouped(jobs, lambda job: (job.split.identity["train"], job.description)).values():
        for span in parallel.spans(len(group), max(SAMPLES_A_PASS // max(job.sampling.size for job in group), 1)):
            keys = [job.sample_key for job in group[span]]
            workspace.cache.ensure(keys, lambda missing: _one_pass([by_key[key] for key in missing], workspace))


def _one_pass(jobs: list[CodebookJob], workspace: Workspace) -> Iterator[Drawn]:
    split, description = jobs[0].split, jobs[0].description
    pictures, width = split.pictures("train"), width_of(jobs[0], workspace)
    streams = [(job.seed, job.sampling.balanced, 0 if job.target is None else job.target + 1) for job in jobs]
    counts = None
    if not description.extractor.dense:
        shards = [pictures[span] for span in parallel.spans(len(pictures), IMAGES_A_TASK)]
        counts = np.concatenate(
            list(workspace.map("count", partial(_count, description, width, workspace.store), shards))
        )
    quotas = [
        job.sampling.quotas(split.labels, job.target, np.random.default_rng(stream), counts)
        for job, stream in zip(jobs, streams, strict=True)
    ]
    if not len(used := np.flatnonzero(sum(quota.sum(1) for quota in quotas))):
        raise no_descriptors(jobs[0], "the training images give no descriptors")
    tasks = [
        [(pictures[row], [quota[row] for quota in quotas]) for row in used[span]]
        for span in parallel.spans(len(used), IMAGES_A_TASK)
    ]
    take = partial(_take, description, width, workspace.store, streams)
    pieces = [list(of_job) for of_job in zip(*workspace.map("sample", take, tasks), strict=True)]
    while pieces:  # each sample's pieces are freed before the next is joined
        drawn = _joined(pieces.pop(0))
        yield drawn if counts is None else drawn._replace(has_content=counts > 0)


def _features(
    description: Description, width: int, store: FeatureStore | None, pictures: list[Picture]
) -> Iterator[Features]:
    for span in parallel.spans(len(pictures), description.extractor.batch):
        yield from describe(pictures[span], {description: width}, store)[description]


def _count(description: Description, width: int, store: FeatureStore | None, pictures: list[Picture]) -> list[int]:
    return [len(features.descriptors) for features in _features(description, width, store, pictures)]


def _take(
    description: Description,
    width: int,
    store: FeatureStore | None,
    streams: Sequence[tuple[int, ...]],
    wanted: list[tuple[Picture, list[Array]]],
) -> list[Drawn]:
    """Some pictures' share of each sample. A picture's draw depends on its content, not on its place in the pass."""
    taken: list[list[Drawn]] = [[] for _ in streams]
    described = _features(description, width, store, [picture for picture, _ in wanted])
    for (picture, quotas), features in zip(wanted, described, strict=True):
        count, has_content = len(features.descriptors), features.descriptors[:: 1 + len(features.frames) // 500].any()
        for pieces, stream, quota in zip(taken, streams, quotas, strict=True):
            rng = np.random.default_rng([*stream, int(picture.digest[:16], 16)])
            rows = np.sort(rng.choice(count, min(quota.sum(), count), replace=False))
            labels = rng.permutation(np.repeat(np.arange(len(quota), dtype=np.int16), quota))[: len(rows)]
            positions = features.positions[rows].astype(np.float16)
            pieces.append(Drawn(features.descriptors[rows], positions, labels, np.array([has_content])))
    return [_joined(pieces) for pieces in taken]


def _joined(pieces: list[Drawn]) -> Drawn:
    return Drawn(*(np.concatenate(parts) for parts in zip(*pieces, strict=True)))
