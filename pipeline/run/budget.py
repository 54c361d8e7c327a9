"""What jobs will cost, and how to take them a few at a time so that their vectors fit on disk."""

import logging
import shutil
import time
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from pipeline import parallel
from pipeline.codebooks import Codebook
from pipeline.datasets import Picture
from pipeline.embedding import Channel, Embedding, View, embed
from pipeline.errors import InputError
from pipeline.features import Projection
from pipeline.recipe import Recipe
from pipeline.run.cache import size_of
from pipeline.run.jobs import Job, grouped
from pipeline.run.workspace import Workspace

log = logging.getLogger(__name__)

MAX_LENGTH = 20_000_000  # numbers in an image's vector
MAX_SUPPORT_BYTES = 4_000_000_000  # an exact kernel holds its training vectors in memory
CODEBOOKS_A_WAVE = 48
LONG_RUN = 3000  # images times jobs
SHORTLIST_WORDS = 280  # a shortlist search costs about as much as an exact one among this many words


def waves(jobs: Sequence[Job], workspace: Workspace) -> tuple[list[list[Job]], bool]:
    """Jobs in groups that share passes over the images, and whether there is room to keep every vector afterwards.

    Refuses what cannot be done, and announces a long run.
    """
    for job in jobs:
        _require_within_limits(job)
    all_vectors = vector_bytes(jobs, with_test=True)
    keep = all_vectors <= workspace.disk
    groups: list[list[Job]] = [[]]
    for same_images in grouped(jobs, lambda job: job.split.identity["train"]).values():
        for sharing in grouped(same_images, lambda job: job.draws[0].codebook_key).values():
            for joining in [sharing] if vector_bytes(sharing) <= workspace.disk else [[job] for job in sharing]:
                joined = groups[-1] + joining
                codebooks = len({job.draws[0].codebook_key for job in joined})
                if groups[-1] and (vector_bytes(joined) > workspace.disk or codebooks > CODEBOOKS_A_WAVE):
                    groups.append([])
                groups[-1] += joining

    samples = {
        d.key: d.sampling.size * d.extractor.width for job in jobs for draw in job.draws for d in (draw, draw.plain)
    }
    new_samples = sum(size for key, size in samples.items() if not (workspace.cache.root / key).exists())
    vectors = all_vectors if keep else max(map(vector_bytes, groups))
    free = shutil.disk_usage(workspace.cache.root).free + size_of(workspace.cache.root / "vectors")
    if vectors + new_samples > free:
        raise InputError(
            f"this run needs {(vectors + new_samples) / 1e9:.1f} GB in {workspace.cache.root}, which has room for "
            f"{free / 1e9:.1f} GB: set BOVW_CACHE to a larger disk, run `bovw cache --clear`, or lower disk_gb"
        )
    if not workspace.quiet and sum(len(job.split.train) + len(job.split.test) for job in jobs) > LONG_RUN:
        minutes = _seconds(groups, workspace) / parallel.thread_count() / 60
        log.info("Estimate: %.0f min, and %.1f GB of disk.", max(minutes, 1), (vectors + new_samples) / 1e9)
    return groups, keep


def vector_bytes(jobs: Sequence[Job], with_test: bool = False) -> int:
    """With their kernel matrices, which are kept beside them. At most: pruning shortens vectors."""
    total = 0
    for job in {job.vectors_key: job for job in jobs}.values():
        count = len(job.split.train)
        total += 4 * vector_length(job.recipe) * (count + with_test * len(job.split.test))
        total += 4 * count**2 * (count <= job.recipe.svm.primal_above)
    return total


@cache
def vector_length(recipe: Recipe) -> int:
    """Found by trying the encoder on random words, so that an encoder need not state it."""
    regions = sum(rows * columns for rows, columns in recipe.pyramid.grids)
    books = [channel.codebook for channel in _stand_in(recipe, recipe.codebook.size).channels]
    return regions * sum(len(recipe.encoder.encode(book.words[:8], book)) for book in books)


def _require_within_limits(job: Job) -> None:
    recipe, count, length = job.recipe, len(job.split.train), vector_length(job.recipe)
    if length > MAX_LENGTH:
        raise InputError(f"each image's vector would hold {length:,} numbers, past {MAX_LENGTH:,}: lower codebook.size")
    if not recipe.kernel.explicit and (count > recipe.svm.primal_above or 4 * count * length > MAX_SUPPORT_BYTES):
        raise InputError(
            f"the exact {type(recipe.kernel).__name__} kernel holds all training vectors and their square matrix in "
            f"memory. It takes up to svm.primal_above={recipe.svm.primal_above} images and "
            f"{MAX_SUPPORT_BYTES / 1e9:.0f} GB, not {count} and {4 * count * length / 1e9:.1f}: use kernel=chi2_map"
        )


def _stand_in(recipe: Recipe, size: int) -> Embedding:
    """An embedding of the right shape, with random words."""
    rng, channels = np.random.default_rng(0), []
    for extractor in recipe.extractors:
        reduction, unit = recipe.reduction(extractor), extractor.unit
        axes = np.eye(extractor.width, reduction.dimensions, dtype=np.float32) if reduction.dimensions else None
        words = rng.integers(0, 80, (size, reduction.width(extractor.width))) * np.float32(unit / 512)
        book = Codebook(words, unit, None, np.full_like(words, unit**2 / 200), np.full(size, 1 / size), np.ones(size))
        channels.append(Channel(Projection(unit, positions=reduction.positions, axes=axes), book))
    return Embedding(recipe, channels)


def _seconds(groups: list[list[Job]], workspace: Workspace) -> float:
    """Core seconds, scaled up from trials on one image."""

    @cache
    def trial(recipe: Recipe, size: int, picture: Picture) -> tuple[float, float, int]:
        embeddings = [_stand_in(recipe, size)]
        count = len(View(picture).features(recipe.image, recipe.features)[0])
        extraction = _time(lambda: View(picture).features(recipe.image, recipe.features))
        return extraction, max(_time(lambda: embed([picture], embeddings)) - extraction, 0), max(count, 1)

    square, total = np.ones((768, 768), np.float32), 0.0
    product = _time(lambda: square @ square.copy()) / 768**3
    for group in groups:
        for same_images in grouped(group, lambda job: job.split.identity["train"]).values():
            split = same_images[0].split
            images, picture = len(split.train) + len(split.test), split.collection.pictures[0]
            for number, (job, *_) in enumerate(grouped(same_images, lambda job: job.draws[0].codebook_key).values()):
                recipe, size = job.recipe, job.recipe.codebook.size
                searched = min(size // 3, SHORTLIST_WORDS) if job.draws[0].coarse_learner else size
                extraction, encoding, count = trial(recipe, searched, picture)
                total += images * (encoding + extraction * (number == 0))
                if not (workspace.cache.root / job.draws[0].learned_key(recipe.codebook)).exists():
                    total += 20 * trial(recipe, size, picture)[1] * recipe.sample.size / count
        for job in group:
            rows = min(len(job.split.train), job.recipe.svm.primal_above)
            total += (
                rows
                * len(job.split.train)
                * vector_length(job.recipe)
                * product
                * (2 if job.recipe.kernel.norm == "l1" else 0.7)
            )
    return total


def _time(work: Callable[[], object]) -> float:
    with parallel.threads(1):
        work()  # may compile
        start = time.perf_counter()
        work()
        return time.perf_counter() - start
