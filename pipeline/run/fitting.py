"""Training a model to keep, on the same plan as the tables."""

from dataclasses import replace

import numpy as np

from pipeline.arrays import Array
from pipeline.datasets import Collection, Split
from pipeline.datasets.splits import fold_splits, given_split
from pipeline.model import Model
from pipeline.recipe import Recipe
from pipeline.run.jobs import Job
from pipeline.run.outcome import Outcome
from pipeline.run.plan import run_jobs
from pipeline.run.workspace import Workspace

HELD_OUT_FOLDS = 4


def whole(collection: Collection, seed: int) -> Split:
    """Train on everything."""
    return Split(collection, np.arange(len(collection.pictures)), np.empty(0, int), seed)


def fit(recipe: Recipe, splits: list[Split], workspace: Workspace) -> list[Outcome]:
    jobs = [Job.all_for(recipe, split) for split in splits]
    list(run_jobs([job for of_split in jobs for job in of_split], workspace))
    return [Outcome(of_split, workspace.cache) for of_split in jobs]


def fit_with_estimate(recipe: Recipe, collection: Collection, seed: int, workspace: Workspace) -> tuple[Model, Outcome]:
    """A model of all the images, and the outcome of the same recipe with some of them held out from every stage."""
    estimate, final = fit(recipe, [_held_out(collection, seed), whole(collection, seed)], workspace)
    if not collection.multilabel:
        return final.model, estimate
    return replace(final.model, threshold=_threshold(collection.labels[estimate.split.test], estimate.scores)), estimate


def _held_out(collection: Collection, seed: int) -> Split:
    if split := given_split(collection, seed):
        unseen = split.test[~np.isin(collection.digests[split.test], collection.digests[split.train])]
        if len(unseen):
            return replace(split, test=unseen)
    return fold_splits(collection, np.arange(len(collection.pictures)), HELD_OUT_FOLDS, range(1, 2), seed)[0]


def _threshold(labels: Array, scores: Array) -> float:
    """The score that gives the best F1 over all held-out labels. An SVM's own zero misses most of a rare class."""
    ranked = np.sort(scores[labels != 0])[::-1]
    hits = (labels[labels != 0] > 0)[np.argsort(-scores[labels != 0])].cumsum()
    best = np.argmax(hits / (np.arange(1, len(hits) + 1) + hits[-1]))
    return float(ranked[best : best + 2].mean())
