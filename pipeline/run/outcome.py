"""Gathering a recipe's finished jobs on one split into its scores, its model and its entry in the record."""

import time
from functools import cached_property
from typing import Any

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify.calibration import Calibration
from pipeline.codebooks import Codebook
from pipeline.models import Classifier, Embedder
from pipeline.models.encoding import describe, encode, uses_of
from pipeline.records.record import Agreement, Learned
from pipeline.run.cache import Cache
from pipeline.run.jobs import Job
from pipeline.run.learning import load_embeddings
from pipeline.run.training import Trained, best_cost

TIMED_IMAGES = 50


class Outcome:
    """Of one job or, with tailored codebooks, of one a class. `cost` is the chosen C, and `merits` each C's."""

    def __init__(self, jobs: list[Job], cache: Cache) -> None:
        self.jobs, self.cache, self.split, self.svm = jobs, cache, jobs[0].split, jobs[0].svm
        self.trained: list[Trained] = [cache.load(job.svms_key) for job in jobs]
        self.cost, self.merits = self.svm.C[0], np.empty(0)
        if held_out := [each.held_out_scores for each in self.trained if each.held_out_scores is not None]:
            self.cost, self.merits = best_cost(jobs[0], np.dstack(held_out))
        count = jobs[0].labels.shape[1]
        first = self.trained[0].costs.index(self.cost) * count
        self._chosen = slice(first, first + count)

    @cached_property
    def scores(self) -> Array:
        """(test images, classes)."""
        return np.hstack([self.cache.load(job.scores_key)[:, self._chosen] for job in self.jobs])

    def holdout_scores(self, number: int) -> Array:
        """(its images, every C, classes) for one of the jobs' holdouts."""
        return np.dstack([each.holdout_scores[number] for each in self.trained])

    @cached_property
    def classifier(self) -> Classifier:
        """With its plain SVMs."""
        collection, embedder = (
            self.split.collection,
            Embedder(load_embeddings(self.jobs, self.cache), self.jobs[0].seed),
        )
        svms, calibration = (
            [each.svms[self._chosen] for each in self.trained],
            Calibration.none(len(collection.classes)),
        )
        return Classifier(embedder, self.svm, svms, collection.classes, collection.multilabel, calibration)

    def learned(self, timed: bool) -> Learned:
        """What training chose and measured. Figures of tailored codebooks are means over the classes."""
        embedder = self.classifier.embedder
        first, *further = (
            [embedding.vocabularies[position].codebook for embedding in embedder.embeddings]
            for position in range(len(embedder.recipe.channels))
        )
        found: dict[str, Any] = {"C": self.cost, **_facts(first)}
        if len(self.merits):
            found["held_out_by_C"] = dict(zip(map(str, self.svm.C), self.merits.round(2), strict=True))
            if self.cost in (min(self.svm.C), max(self.svm.C)) and (self.merits == self.merits.max()).sum() == 1:
                found["C_at_end_of_range"] = True
        if first[0].counts is not None:
            found["word_count_percentiles"] = np.percentile(first[0].counts, np.arange(0, 101, 5)).round().tolist()
        if shortlists := [book.shortlist for books in (first, *further) for book in books if book.shortlist]:
            nearest, k_nearest = np.min([shortlist.agreement for shortlist in shortlists], 0).round(4)
            candidates = round(np.mean([shortlist.candidates for shortlist in shortlists]))
            found["shortlist"] = Agreement(
                agreement_nearest=nearest, agreement_k_nearest=k_nearest, candidates=candidates
            )
        if further:
            names = [channel.name for channel in embedder.recipe.channels[1:]]
            found["further_channels"] = {name: _facts(books) for name, books in zip(names, further, strict=True)}
        return Learned(**found, **(self._encoding_cost() if timed else {}))

    def _encoding_cost(self) -> dict[str, Any]:
        """One core's time from file to vector, and from descriptors on, which is all that pruning can shorten.

        Each image counts with its best of three.
        """
        embeddings, pictures, times = self.classifier.embedder.embeddings, self.split.pictures("test"), []
        widths: dict[Any, int | None] = {use.description: use.vocabulary.width for use in uses_of(embeddings)}
        with parallel.threads(1):
            for picture in pictures[:: max(len(pictures) // TIMED_IMAGES, 1)] * 3:
                start, described = time.thread_time(), describe([picture], widths)
                middle, vectors = time.thread_time(), encode([picture], described, embeddings)
                times.append(time.thread_time() - np.array([start, middle]))
        whole, encoding = np.round(1000 * np.reshape(times, (3, -1, 2)).min(0).mean(0), 3)
        return {"image_ms": whole, "encoding_ms": encoding, "vector_length": sum(vector.size for vector in vectors)}


def _facts(codebooks: list[Codebook]) -> dict[str, float]:
    facts = {fact: round(float(np.mean([book.facts[fact] for book in codebooks])), 2) for fact in codebooks[0].facts}
    return {"words": float(np.mean([len(book) for book in codebooks])), **facts}
