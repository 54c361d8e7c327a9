"""What jobs need on disk, and how to take them a few at a time so that it fits."""

import logging
import shutil
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from pipeline.classify.rounding import BLOCK
from pipeline.errors import InputError
from pipeline.grouping import distinct, grouped
from pipeline.models import Channel
from pipeline.models.encoding import Description
from pipeline.run.cache import size_of
from pipeline.run.features import folder_of, packed
from pipeline.run.jobs import Job
from pipeline.run.probing import probe, width_of
from pipeline.run.workspace import Workspace

log = logging.getLogger(__name__)

MAX_LENGTH = 20_000_000  # numbers in an image's vector
MAX_SUPPORT_BYTES = 4_000_000_000  # an exact kernel holds its training vectors in memory
CODEBOOKS_A_WAVE = 48
FEATURES_SHARE = 0.75  # of the disk budget, at most, for costly descriptors


class Waves(NamedTuple):
    """Jobs in groups that share passes over the images; whether every vector can be kept; the most bytes at once."""

    groups: list[list[Job]]
    keep: bool
    disk: int


def costly_descriptions(jobs: Sequence[Job]) -> dict[Description, list[tuple[Job, int]]]:
    """Each description whose features ask to be kept, with the jobs and channels that need it."""
    found: dict[Description, list[tuple[Job, int]]] = {}
    for job in jobs:
        for position, each in enumerate(job.codebooks):
            for mirrored in {False, job.recipe.mirror} if each.channel.features.cached else ():
                found.setdefault(Description(each.reader, each.channel.features.whole, mirrored), []).append(
                    (job, position)
                )
    return found


def features_that_fit(jobs: Sequence[Job], workspace: Workspace) -> tuple[dict[Description, str], int]:
    """The folder of each description that there is room to keep, and the bytes that those will take."""
    folders, total = {}, 0
    for description, users in costly_descriptions(jobs).items():
        job, position = users[0]
        frames, descriptors, _ = packed(probe(job.codebooks[position].of_whole, workspace))
        images = {
            job.split.collection.digests[row]
            for job, _ in distinct(users, lambda user: user[0].split)
            for row in (*job.split.train, *job.split.test)
        }
        size = len(images) * (frames.nbytes + descriptors.nbytes + 1000)
        if total + size <= FEATURES_SHARE * workspace.disk:
            folders[description], total = folder_of(description), total + size
        elif not workspace.quiet:
            log.info("Descriptors would take %.1f GB, so they are not kept; raise disk_gb to save time.", size / 1e9)
    return folders, total


def waves(jobs: Sequence[Job], room: int, workspace: Workspace) -> Waves:
    """Group the jobs so that each group's vectors fit in `room` bytes. What cannot be done is refused."""
    for job in jobs:
        _require_within_limits(job, vector_length(job, workspace))
    groups: list[list[Job]] = [[]]
    for same_images in grouped(jobs, lambda job: job.split.identity["train"]).values():
        for sharing in grouped(same_images, _first_codebook).values():
            for joining in [sharing] if vector_bytes(sharing, workspace) <= room else [[job] for job in sharing]:
                joined = groups[-1] + joining
                crowded = len(grouped(joined, _first_codebook)) > CODEBOOKS_A_WAVE
                if groups[-1] and (crowded or vector_bytes(joined, workspace) > room):
                    groups.append([])
                groups[-1] += joining
    everything = vector_bytes(jobs, workspace, with_test=True)
    if everything <= room:
        return Waves(groups, True, everything)
    return Waves(groups, False, max(vector_bytes(group, workspace) for group in groups))


def sample_bytes(jobs: Sequence[Job], workspace: Workspace) -> int:
    """Of the samples that are still to be drawn, at a byte a number."""
    samples = distinct(
        (one for job in jobs for each in job.codebooks for one in (each, each.plain)), lambda one: one.sample_key
    )
    missing = [each for each in samples if not workspace.cache.path(each.sample_key).exists()]
    return sum(each.sampling.size * width_of(each, workspace) for each in missing)


def require_disk(needed: int, workspace: Workspace) -> None:
    """Refuse a run for which the disk is too small, even without the vectors of earlier runs."""
    root = workspace.cache.root
    if needed > (free := shutil.disk_usage(root).free) and needed > (free := free + size_of(root / "vectors")):
        raise InputError(
            f"this run needs {needed / 1e9:.1f} GB in {root}, which has room for {free / 1e9:.1f} GB: "
            "set BOVW_CACHE to a larger disk, run `bovw cache --clear`, or lower disk_gb"
        )


def vector_bytes(jobs: Sequence[Job], workspace: Workspace, with_test: bool = False) -> int:
    """With their kernel matrices, which are kept beside them. At most: pruning shortens vectors."""
    total = 0
    for job in distinct(jobs, lambda job: job.vectors_key):
        each = 1 + 4 / BLOCK if job.svm.in_bytes else 4
        total += int(
            vector_length(job, workspace) * (each * len(job.split.train) + with_test * 4 * len(job.split.test))
        )
    for job in distinct((job for job in jobs if job.keeps_matrix), lambda job: job.matrix_key):
        total += 4 * len(job.split.train) ** 2
    return total


def vector_length(job: Job, workspace: Workspace) -> int:
    """Numbers in an image's vector, as it is stored."""
    return sum(_channel_length(each.channel, width_of(each, workspace)) for each in job.codebooks)


@lru_cache(maxsize=1024)
def _channel_length(channel: Channel, width: int) -> int:
    return channel.pyramid.region_count * len(channel.entry_words(width))


def _first_codebook(job: Job) -> str:
    return job.codebooks[0].codebook_key


def _require_within_limits(job: Job, length: int) -> None:
    kernel, count = job.recipe.kernel, len(job.split.train)
    if length > MAX_LENGTH:
        raise InputError(f"each image's vector would hold {length:,} numbers, past {MAX_LENGTH:,}: lower codebook.size")
    if not kernel.explicit and (count > job.svm.primal_above or 4 * count * length > MAX_SUPPORT_BYTES):
        raise InputError(
            f"the exact {kernel.kind()} kernel holds all training vectors and their square matrix in "
            f"memory. It takes up to svm.primal_above={job.svm.primal_above} images and "
            f"{MAX_SUPPORT_BYTES / 1e9:.0f} GB, not {count} and {4 * count * length / 1e9:.1f}: use kernel=chi2_map"
        )
