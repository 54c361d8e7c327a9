"""Training a model to keep, with a cross-validation that gives its offsets and its estimate."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pipeline.arrays import Array
from pipeline.classify.calibration import calibrate
from pipeline.datasets import Collection, Split
from pipeline.datasets.splits import folds, given_part, group_keys, unrelated
from pipeline.errors import InputError, some
from pipeline.models import Classifier, Embedder
from pipeline.records.writing import Tested, Timing, record_of, write_run
from pipeline.run.jobs import Job
from pipeline.run.learning import is_blank, learn_codebooks, load_embeddings
from pipeline.run.outcome import Outcome
from pipeline.run.probing import no_descriptors
from pipeline.run.training import merits_by_cost
from pipeline.run.validation import OwnCodebooks, SharedCodebook, Validation, outcomes_of
from pipeline.run.workspace import Workspace
from pipeline.scoring.estimate import Estimate
from pipeline.settings import Experiment

# More folds leave more to train on, which matters for a small set, and cost more, which matters for a large one.
FOLDS_UP_TO = {1000: 10, 5000: 5}
FEWEST_FOLDS = 3
UNUSED_SETTINGS = (
    *("evaluate", "save_model", "time_encoding", "sweep", "hydra"),
    *(f"dataset.{name}" for name in ("name", "root", "subset", "splits", "train_per_class")),
)


@dataclass(frozen=True)
class Fitted:
    """A classifier of all the images, its training's outcome, and how it should do on new ones, if that is known."""

    classifier: Classifier
    outcome: Outcome
    estimate: Estimate | None


def fit_embedder(experiment: Experiment, collection: Collection, workspace: Workspace) -> Embedder:
    """Learn the codebooks from all the images."""
    jobs = Job.all_for(
        experiment.recipe, experiment.svm, Split.whole(collection, experiment.split_seed), experiment.seed
    )
    learn_codebooks(jobs, workspace)
    return Embedder(load_embeddings(jobs, workspace.cache), experiment.seed)


def fit_classifier(
    experiment: Experiment, collection: Collection, workspace: Workspace, cross_validate: bool = True
) -> Fitted:
    """Train on all the images. Without `cross_validate`, the SVMs stay plain and there is no estimate."""
    whole = Split.whole(collection, experiment.split_seed)
    held = _folds(whole, fold_count(experiment, len(collection))) if cross_validate else []
    if not held:
        (outcome,) = outcomes_of([Job.all_for(experiment.recipe, experiment.svm, whole, experiment.seed)], workspace)
        return Fitted(outcome.classifier, outcome, None)

    own_test, estimated = _own_test(whole)
    outer = [own_test] if len(estimated) else held
    kind = OwnCodebooks if experiment.recipe.uses_labels else SharedCodebook
    validation = kind(experiment, whole, held, outer, workspace)

    rows = np.concatenate([np.flatnonzero(fold) for fold in held])
    margins = np.concatenate([validation.margins(fold) for fold in held])
    calibration = calibrate(whole.labels[rows], margins, collection.multilabel)
    estimate = _estimate(validation, outer, experiment, estimated if outer is not held else None)
    for job in validation.final.jobs[0].codebooks:
        if estimate.low <= estimate.chance and is_blank(job, workspace.cache):
            raise no_descriptors(job, "nearly all the images give no descriptors")
    return Fitted(replace(validation.final.classifier, calibration=calibration), validation.final, estimate)


def describe_validation(experiment: Experiment, collection: Collection) -> str:
    """How the estimate will be made, for the user. A set that cannot give one is refused."""
    for name, column in zip(collection.classes, collection.labels.T, strict=True):
        if len(set(collection.digests[column > 0])) == 1 and not collection.multilabel:
            raise InputError(f"the class {name!r} has 1 distinct image; it needs 2, so that one can be held out")
    whole = Split.whole(collection, experiment.split_seed)
    held, (own_test, estimated) = _folds(whole, fold_count(experiment, len(collection))), _own_test(whole)
    if not held:
        raise InputError(
            "each class's images are all related to each other, so none can be held out: add unrelated ones, or set "
            "dataset.near_duplicates=false or dataset.group_column=none"
        )
    if len(estimated):
        text = f"Split: the source's own; {(~own_test).sum()} images train and {len(estimated)} give the estimate."
        if related := own_test.sum() - len(estimated):
            text += f" Left out of it: {related} test images with a near-duplicate or one of their group in training."
        return text
    text = f"Split: {len(held)} folds, with related images on one side."
    if own_test.any():
        text += f" The source's {own_test.sum()} test images are all related to training images, or hold a whole class."
    if lone := np.array(collection.classes)[~(whole.labels[np.any(held, 0)] > 0).any(0)].tolist():
        text += f" These classes are one group each, so they train but have no estimate: {some(lone)}."
    return text


def write_estimate(folder: Path, experiment: Experiment, fitted: Fitted, timing: Timing) -> None:
    """A run's folder, whose scores are the held-out ones."""
    estimate, whole = fitted.estimate, fitted.outcome.split
    assert estimate
    train = whole.train if estimate.folds else whole.train[~_own_test(whole)[0]]
    split = Split(whole.collection, train, estimate.rows, whole.seed)
    tested = [Tested(split, estimate.scores, fitted.outcome.learned(timed=False))]
    record = record_of(experiment.changed(evaluate="validation" if estimate.folds else "test"), tested, timing)
    result = record.result.model_copy(update={"interval": estimate.interval})
    write_run(folder, record.model_copy(update={"result": result}), tested)


def fold_count(experiment: Experiment, images: int) -> int:
    """`dataset.folds`, or else as many as are cheap. A codebook that uses labels is learned again for each."""
    if experiment.dataset.folds:
        return experiment.dataset.folds
    counts = [count for most, count in FOLDS_UP_TO.items() if images <= most and not experiment.recipe.uses_labels]
    return max(counts, default=FEWEST_FOLDS)


def _own_test(whole: Split) -> tuple[Array, Array]:
    """Marks of the source's own test part, and its rows that can give an estimate: none, if the rest lack a class."""
    tested = given_part(whole.collection)[whole.train]
    rows = unrelated(whole.collection, whole.train[tested], whole.train[~tested])
    trainable = ((whole.labels[~tested] > 0).any(0) & (whole.labels[~tested] < 0).any(0)).all()
    return tested, rows if trainable else rows[:0]


def _folds(whole: Split, count: int) -> list[Array]:
    """Each fold, as marks on the training images. What a class cannot be learned without is never held out."""
    fold, labels = folds(whole.collection, whole.train, count, whole.seed), whole.labels
    group = group_keys(whole.collection, whole.train)[1]
    for members in (*(labels > 0).T, *(labels < 0).T):
        if len(set(fold[members])) == 1 and fold[members][0] >= 0:
            fold[group == group[members][0]] = -1
    return [fold == number for number in range(count) if (fold == number).any()]


def _estimate(validation: Validation, outer: list[Array], experiment: Experiment, only: Array | None) -> Estimate:
    """Each outer fold is scored with a C and offsets that come from the other images alone."""
    whole, collection = validation.whole, validation.whole.collection
    rows, scores, probabilities, found = [], [], [], []
    for mask in outer:
        labels, margins = [whole.labels[:0]], [np.empty((0, len(experiment.svm.C), whole.labels.shape[1]), np.float32)]
        for fold in validation.inner_folds(mask):
            own, unseen = whole.labels[fold & ~mask], ~(whole.labels[~(fold | mask)] > 0).any(0)
            telling = ~(own[:, unseen] > 0).any(1)  # an image whose class those SVMs never saw says nothing of offsets
            labels.append(own[telling])
            margins.append(validation.inner_margins(mask, fold)[telling])
        inner_labels, inner_margins = np.concatenate(labels), np.concatenate(margins)
        cost = int(merits_by_cost(inner_labels, inner_margins, collection.multilabel).argmax())
        calibration = calibrate(inner_labels, inner_margins[:, cost], collection.multilabel)
        rows.append(whole.train[mask])
        scores.append(validation.margins(mask, cost) + calibration.offsets)
        probabilities.append(
            replace(calibration, slope=calibration.slope or 1.0).probabilities(scores[-1], collection.multilabel)
        )
        found.append(calibration.found(scores[-1], collection.multilabel))
    tested = np.concatenate(rows)
    order = np.argsort(tested)
    order = order if only is None else order[np.isin(tested[order], only)]
    return Estimate(
        rows=tested[order],
        labels=collection.labels[tested[order]],
        scores=np.concatenate(scores)[order],
        probabilities=np.concatenate(probabilities)[order],
        found=np.concatenate(found)[order],
        groups=group_keys(collection, tested[order])[1],
        multilabel=collection.multilabel,
        rule=experiment.ap,
        folds=len(outer) if only is None else 0,
        related=len(tested) - len(order),
    )
