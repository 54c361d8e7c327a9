"""From a job's stored training vectors to its SVMs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify import Kernel, Machine
from pipeline.classify.svm import denoised, solve_dual, solve_primal
from pipeline.run.cache import Cache
from pipeline.run.engines import Mapper
from pipeline.run.jobs import Job
from pipeline.scoring import average_precision, class_recalls

SHARD = 16  # images a file
COLUMNS, BLOCKS = 8192, 8  # a kernel matrix is the sum of a few blocks, each read some columns at a time
BATCH_BYTES = 100_000_000


class Trained(NamedTuple):
    machine: Machine  # an SVM for each of `costs` and, within it, each of the job's classes
    costs: tuple[float, ...]
    held_out_scores: Array | None  # (held-out images, every C tried, classes), if C is to be chosen


@dataclass(frozen=True)
class Vectors:
    """A matrix that lies on disk in shards of rows."""

    paths: list[Path]

    def columns(self, span: slice) -> Array:
        return np.concatenate([np.load(path, mmap_mode="r")[:, span] for path in self.paths])

    @property
    def width(self) -> int:
        return int(np.load(self.paths[0], mmap_mode="r").shape[1])


def shard_key(job: Job, part: str, shard: int) -> str:
    return f"{job.vectors_key}/{job.split.identity[part][:32]}-{part}-{shard * SHARD}+{SHARD}"


def train(cache: Cache, mapper: Mapper, job: Job) -> None:
    cache.ensure([job.machine_key], lambda _: [_train(cache, mapper, job)])


def best_cost(job: Job, held_out_scores: Array) -> tuple[float, Array]:
    """The C that does best on the held-out training images, and each C's mAP or accuracy there."""
    labels = job.split.labels[job.split.held_out]
    present = np.flatnonzero((labels > 0).any(0))
    merits = np.zeros(len(job.recipe.svm.C))
    for number, scores in enumerate(held_out_scores.transpose(1, 0, 2) if len(present) else ()):
        if job.split.collection.multilabel:
            merits[number] = np.mean([average_precision(labels[:, c], scores[:, c]) for c in present])
        else:
            merits[number] = class_recalls(labels.argmax(1), scores.argmax(1), labels.shape[1])[present].mean()
    return job.recipe.svm.C[merits.argmax()], merits


def _train(cache: Cache, mapper: Mapper, job: Job) -> Trained:
    svm, labels, held = job.recipe.svm, job.labels, job.split.held_out
    vectors = Vectors([cache.root / shard_key(job, "train", shard) for shard in range(-(-len(labels) // SHARD))])
    solver = _Primal(job, vectors) if len(labels) > svm.primal_above else _Dual(job, vectors, cache, mapper)
    costs, scores = svm.C, None
    if len(costs) > 1:
        scores = solver.held_out_scores(held).reshape(held.sum(), len(costs), labels.shape[1])
        # A tailored column has one C for all its jobs, so each job keeps an SVM for every C until all are done.
        if job.target is None:
            costs = (best_cost(job, scores)[0],)
    return Trained(solver.machine(costs), costs, scores)


class _Dual:
    def __init__(self, job: Job, vectors: Vectors, cache: Cache, mapper: Mapper) -> None:
        self.job, self.vectors, self.kernel = job, vectors, job.recipe.kernel
        width = vectors.width
        self.spans = parallel.spans(width, min(COLUMNS, max(-(-width // BLOCKS), 1024)))
        blocks = [self.spans[first::BLOCKS] for first in range(min(BLOCKS, len(self.spans)))]
        sums = cache.get(
            f"{job.vectors_key}/kernel", lambda: _total(mapper(partial(_block, vectors, self.kernel), blocks))
        )
        self.bandwidth = self.kernel.bandwidth(sums)
        self.gram = self.kernel.finish(sums, self.bandwidth)

    def held_out_scores(self, held: Array) -> Array:
        inner, svm = self.gram[:, ~held], self.job.recipe.svm
        machine = solve_dual(denoised(inner[~held], svm.denoise), self.job.labels[~held], svm.C)
        return inner[held] @ machine.weights.T + machine.bias

    def machine(self, costs: tuple[float, ...]) -> Machine:
        dual = solve_dual(denoised(self.gram, self.job.recipe.svm.denoise), self.job.labels, costs)
        support = np.flatnonzero(dual.weights.any(0))
        weights = dual.weights[:, support]
        if not self.kernel.explicit:
            kept = np.hstack([self.vectors.columns(span)[support] for span in self.spans])
            return replace(dual, weights=weights, support=kept, bandwidth=self.bandwidth)

        def collapsed(span: slice) -> Array:
            return np.tensordot(weights, self.kernel.features(self.vectors.columns(span)[support]), 1)

        return replace(dual, weights=np.dstack(list(parallel.each(collapsed, self.spans))).reshape(len(weights), -1))


class _Primal:
    def __init__(self, job: Job, vectors: Vectors) -> None:
        self.job, self.vectors = job, vectors

    def held_out_scores(self, held: Array) -> Array:
        machine = self.machine(self.job.recipe.svm.C, self.job.labels * ~held[:, None])
        return np.concatenate([machine.scores(np.load(path), self.job.recipe.kernel) for path in self.vectors.paths])[
            held
        ]

    def machine(self, costs: tuple[float, ...], labels: Array | None = None) -> Machine:
        labels = self.job.labels if labels is None else labels
        return solve_primal(self._batches, labels, costs, self.job.recipe.svm.epochs, self.job.split.seed)

    def _batches(self, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
        """Images are stored in the order of their hashes, which is random already, so shuffling shards is enough."""
        shards = rng.permutation(len(self.vectors.paths))
        for span in parallel.spans(len(shards), min(max(BATCH_BYTES // (12 * SHARD * self.vectors.width), 1), 64)):
            loaded = [np.load(self.vectors.paths[shard]) for shard in shards[span]]
            rows = [shard * SHARD + np.arange(len(part)) for shard, part in zip(shards[span], loaded, strict=True)]
            features = self.job.recipe.kernel.features(np.concatenate(loaded))
            yield np.concatenate(rows), features.reshape(len(features), -1)


def _block(vectors: Vectors, kernel: Kernel, spans: list[slice]) -> Array:
    return _total(kernel.sums(columns, columns) for columns in map(vectors.columns, spans))


def _total(terms: Iterator[Array]) -> Array:
    total = np.array(next(terms))
    for term in terms:
        total += term
    return total
