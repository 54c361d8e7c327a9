"""Gathering a recipe's finished jobs on one split into its test scores and its model."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pipeline.arrays import Array
from pipeline.model import Model
from pipeline.run.cache import Cache
from pipeline.run.jobs import Job
from pipeline.run.learning import load_embeddings
from pipeline.run.training import Trained, best_cost


class Outcome:
    def __init__(self, jobs: list[Job], cache: Cache) -> None:
        self.jobs, self.cache, self.split = jobs, cache, jobs[0].split
        self.trained: list[Trained] = [cache.load(job.machine_key) for job in jobs]
        self.cost, self.merits = jobs[0].recipe.svm.C[0], np.empty(0)
        if held_out := [each.held_out_scores for each in self.trained if each.held_out_scores is not None]:
            self.cost, self.merits = best_cost(jobs[0], np.dstack(held_out))
        count = jobs[0].labels.shape[1]
        first = self.trained[0].costs.index(self.cost) * count
        self._chosen = slice(first, first + count)

    @cached_property
    def scores(self) -> Array:
        """(test images, classes)."""
        return np.hstack([self.cache.load(job.scores_key)[:, self._chosen] for job in self.jobs])

    @cached_property
    def model(self) -> Model:
        machines = [replace(m, weights=m.weights[self._chosen], bias=m.bias[self._chosen]) for m, *_ in self.trained]
        collection = self.split.collection
        return Model(collection.classes, collection.multilabel, load_embeddings(self.jobs, self.cache), machines)
