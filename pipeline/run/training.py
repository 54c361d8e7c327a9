"""From a job's stored training vectors to its SVMs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify import Kernel, Svms
from pipeline.classify.denoising import SAMPLED_IMAGES, denoised, noise_floor
from pipeline.classify.descent import BLOCK, solve_matrix, solve_stream
from pipeline.classify.rounding import rounded_products
from pipeline.classify.svm import solve_dual
from pipeline.run.cache import Cache
from pipeline.run.jobs import Job
from pipeline.run.vectors import Vectors
from pipeline.scoring.metric import mean_score
from pipeline.settings.resources import Mapper

COLUMNS, BLOCKS = 8192, 8  # a kernel matrix is the sum of a few blocks, each read some columns at a time
WEIGHT_BYTES = 500_000_000  # of the SVMs that descend together

Costs = tuple[float, ...]


class Trained(NamedTuple):
    """What training leaves.

    Parameters
    ----------
    svms, costs : an SVM for each of `costs` and, within it, each of the job's classes.
    held_out_scores : (held-out images, every C, classes), if C is to be chosen.
    holdout_scores : the same, for each of the job's holdouts.
    """

    svms: Svms
    costs: Costs
    held_out_scores: Array | None
    holdout_scores: list[Array]


def train(cache: Cache, mapper: Mapper, job: Job) -> None:
    """Leave the job's `Trained` in the cache."""
    cache.ensure([job.svms_key], lambda _: [_train(cache, mapper, job)])


def merits_by_cost(labels: Array, scores: Array, multilabel: bool) -> Array:
    """Each C's mAP or accuracy, from labels (images, classes) and scores (images, costs, classes)."""
    return np.array([mean_score(labels, of_cost, multilabel) for of_cost in scores.swapaxes(0, 1)])


def best_cost(job: Job, held_out_scores: Array) -> tuple[float, Array]:
    """The C that does best on the held-out training images, and each C's merit there."""
    merits = merits_by_cost(job.split.labels[job.split.held_out], held_out_scores, job.split.collection.multilabel)
    return job.svm.C[merits.argmax()], merits


def _train(cache: Cache, mapper: Mapper, job: Job) -> Trained:
    vectors = Vectors.of(job, cache)
    solver = _Primal(job, vectors) if vectors.count > job.svm.primal_above else _Dual(job, vectors, cache, mapper)
    costs, scores = job.svm.C, None
    if len(costs) > 1:
        scores = solver.held_out_scores(job.split.held_out)
        # A tailored column has one C for all its jobs, so each job keeps an SVM for every C until all are done.
        if job.target is None:
            costs = (best_cost(job, scores)[0],)
    svms, holdout_scores = solver.solve(costs, job.holdouts)
    return Trained(svms, costs, scores, holdout_scores)


def _problems(labels: Array, costs: Costs, holdouts: list[Array]) -> tuple[Array, Array]:
    """Signs (SVMs, images) and a C (SVMs,) for each holdout, within it each C, and within that each class."""
    signs = np.concatenate([np.tile(labels.T * ~held, (len(costs), 1)) for held in holdouts])
    return signs, np.tile(np.repeat(costs, labels.shape[1]), len(holdouts))


class _Dual:
    """On the kernel matrix."""

    def __init__(self, job: Job, vectors: Vectors, cache: Cache, mapper: Mapper) -> None:
        self.job, self.vectors, self.kernel = job, vectors, job.recipe.kernel
        self.spans = _column_spans(vectors)
        blocks = [self.spans[first::BLOCKS] for first in range(min(BLOCKS, len(self.spans)))]

        def summed() -> Array:
            return _total(mapper(partial(_block, vectors, self.kernel), blocks))

        sums = cache.get(job.matrix_key, summed) if job.keeps_matrix else summed()
        self.bandwidth = self.kernel.bandwidth(sums)
        self.gram = self.kernel.finish(sums, self.bandwidth)

    def held_out_scores(self, held: Array) -> Array:
        inner, svm = self.gram[:, ~held], self.job.svm
        svms = solve_dual(denoised(inner[~held], svm.denoise), self.job.labels[~held], svm.C)
        return (inner[held] @ svms.weights.T + svms.bias).reshape(held.sum(), len(svm.C), self.job.labels.shape[1])

    def solve(self, costs: Costs, holdouts: list[Array]) -> tuple[Svms, list[Array]]:
        cleaned, labels, every = denoised(self.gram, self.job.svm.denoise), self.job.labels, self.job.svm.C
        scores, count = [], len(every) * labels.shape[1]
        for span in parallel.spans(len(holdouts), max(WEIGHT_BYTES // (16 * count * len(labels)), 1)):
            svms = solve_matrix(cleaned, *_problems(labels, every, holdouts[span]))
            for held, own in zip(holdouts[span], parallel.spans(len(svms.bias), count), strict=True):
                scores.append(
                    (self.gram[held] @ svms.weights[own].T + svms.bias[own]).reshape(held.sum(), len(every), -1)
                )
        return self._collapsed(solve_dual(cleaned, labels, costs)), scores

    def _collapsed(self, dual: Svms) -> Svms:
        """With weights over the features or, where the kernel has none, with its support vectors."""
        support = np.flatnonzero(dual.weights.any(0))
        weights = dual.weights[:, support]
        if not self.kernel.explicit:
            kept = np.hstack([self.vectors.columns(span)[support] for span in self.spans])
            return replace(dual, weights=weights, support=kept, bandwidth=self.bandwidth)

        def summed(span: slice) -> Array:
            return np.tensordot(weights, self.kernel.features(self.vectors.columns(span)[support]), 1)

        return replace(dual, weights=np.dstack(list(parallel.each(summed, self.spans))).reshape(len(weights), -1))


class _Primal:
    """On vectors that stream from disk. They lie in the order of their images' digests, which is random."""

    def __init__(self, job: Job, vectors: Vectors) -> None:
        self.job, self.vectors, self.kernel, self.lowered = job, vectors, job.recipe.kernel, 0.0
        if job.svm.denoise:
            few = replace(vectors, count=min(vectors.count, SAMPLED_IMAGES))
            sample = _total(parallel.each(lambda span: _block(few, self.kernel, [span]), _column_spans(few)))
            self.lowered = job.svm.denoise * noise_floor(sample, vectors.count)

    def held_out_scores(self, held: Array) -> Array:
        return self.solve((), [held])[1][0]

    def solve(self, costs: Costs, holdouts: list[Array]) -> tuple[Svms, list[Array]]:
        """The holdouts' SVMs descend beside the final ones, so that they share the passes over the disk."""
        labels, every, final = self.job.labels, self.job.svm.C, len(costs) * self.job.labels.shape[1]
        problems = [_problems(labels, costs, [np.zeros(len(labels), bool)])]
        problems += [_problems(labels, every, holdouts)] if holdouts else []
        signs, each_cost = (np.concatenate(parts) for parts in zip(*problems, strict=True))
        length = self._features(slice(0, min(BLOCK, len(labels)))).shape[1]
        kept, margins = [], []
        for span in parallel.spans(len(signs), max(WEIGHT_BYTES // (4 * length), 1)):
            svms = solve_stream(self._features, signs[span], each_cost[span], self.job.svm.epochs, self.lowered)
            own = max(final - span.start, 0)
            kept.append(Svms(svms.weights[:own].copy(), svms.bias[:own]))
            margins.append(self._margins(svms[own:]))
        scores = np.hstack(margins).reshape(len(labels), len(holdouts), len(every), labels.shape[1])
        svms = Svms(np.concatenate([each.weights for each in kept]), np.concatenate([each.bias for each in kept]))
        return svms, [scores[held, number] for number, held in enumerate(holdouts)]

    def _features(self, rows: slice) -> Array:
        return self.kernel.features(self.vectors.rows(rows)).reshape(rows.stop - rows.start, -1)

    def _margins(self, svms: Svms) -> Array:
        if not len(svms.bias):
            return np.empty((self.vectors.count, 0), np.float32)
        blocks = parallel.spans(self.vectors.count, BLOCK)
        return np.concatenate(
            list(parallel.each(lambda rows: svms.scores(self.vectors.rows(rows), self.kernel), blocks))
        )


def _column_spans(vectors: Vectors) -> list[slice]:
    return parallel.spans(vectors.width, min(COLUMNS, max(-(-vectors.width // BLOCKS), 1024)))


def _block(vectors: Vectors, kernel: Kernel, spans: list[slice]) -> Array:
    if vectors.in_bytes and type(kernel).sums is Kernel.sums:
        mapped = (kernel.features(vectors.columns(span)).reshape(vectors.count, -1) for span in spans)
        return rounded_products(mapped, vectors.count)
    return _total(kernel.sums(columns, columns) for columns in map(vectors.columns, spans))


def _total(terms: Iterator[Array]) -> Array:
    total = np.array(next(terms))
    for term in terms:
        total += term
    return total
