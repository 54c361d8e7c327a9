"""A run's folder: metrics.csv, run.json and scores.npz."""

import json
import logging
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.datasets import Collection, Dataset
from pipeline.datasets.benchmarks import BENCHMARKS
from pipeline.embedding import Batch, View
from pipeline.files import as_text, csv_text, figure, replacing
from pipeline.run.config import Experiment
from pipeline.run.outcome import Outcome
from pipeline.run.provenance import peak_memory_gb, provenance
from pipeline.scoring import average_precision, class_recalls, confusion_matrix

log = logging.getLogger(__name__)

VERSION = 1
TIMED_IMAGES = 50


def write_run(
    folder: Path, experiment: Experiment, outcomes: list[Outcome], seconds: dict[str, float], runs: int
) -> None:
    """`seconds` are those of the whole plan so far, in which `runs` runs shared their work."""
    collection = outcomes[0].split.collection
    table = np.array([class_scores(outcome, experiment) for outcome in outcomes])  # (splits, classes)
    scored = ~np.isnan(table).all(0)
    for name in np.array(collection.classes)[~scored]:
        log.warning("The class %r has no test positives, so it has no score and is left out of the mean.", str(name))
    by_class = np.full(len(scored), np.nan)
    by_class[scored], by_split = np.nanmean(table[:, scored], 0), np.nanmean(table, 1)
    metric = "mAP" if collection.multilabel else "accuracy"
    result = {"metric": metric, "value": by_split.mean(), "splits": by_split.tolist()}
    result["deviation"] = by_split.std(ddof=1) if len(by_split) > 1 else None
    if collection.multilabel:
        strict = [np.nanmean(class_scores(outcome, experiment, difficult=-1)) for outcome in outcomes]
        result["with_difficult_as_negative"] = np.mean(strict)

    record = {
        "format_version": VERSION,
        "result": result,
        "settings": experiment.settings(),
        "seed": experiment.seed,
        "data": {
            "name": experiment.dataset.name,
            "fingerprint": collection.fingerprint,
            "images": len(collection.pictures),
            "whole_benchmark": is_whole_benchmark(experiment.dataset, collection),
        },
        "learned": [_learned(outcome, experiment.time_encoding) for outcome in outcomes],
        "seconds": {stage: round(value, 2) for stage, value in seconds.items()},
        "runs_sharing_seconds": runs,
        "peak_memory_gb": peak_memory_gb(),
        **provenance(),
    }
    rows = [*zip(collection.classes, by_class, strict=True), (metric, by_split.mean())]
    if experiment.save_model:
        outcomes[0].model.save(folder / "model.bovw")
    with ExitStack() as files:  # all three are complete before any replaces an earlier run's
        record_file, metrics_file, scores_file = (
            files.enter_context(replacing(folder / name)) for name in ("run.json", "metrics.csv", "scores.npz")
        )
        np.savez_compressed(scores_file, **_arrays(outcomes))
        lines = [("metric", "value"), *((as_text(name), figure(value)) for name, value in rows)]
        metrics_file.write(csv_text(lines).encode(errors="backslashreplace"))
        record_file.write(json.dumps(record, indent=1, default=float).encode() + b"\n")
        for file in (record_file, metrics_file, scores_file):
            file.flush()


def is_whole_benchmark(dataset: Dataset, collection: Collection) -> bool:
    return dataset.name in BENCHMARKS and BENCHMARKS[dataset.name].fault(collection) is None


def class_scores(outcome: Outcome, experiment: Experiment, difficult: int = 0) -> Array:
    """Each class's AP or recall, in percent."""
    labels = outcome.split.collection.labels[outcome.split.test]
    if not outcome.split.collection.multilabel:
        return 100 * class_recalls(labels.argmax(1), outcome.scores.argmax(1), labels.shape[1])
    pairs = zip(np.where(labels == 0, difficult, labels).T, outcome.scores.T, strict=True)
    return 100 * np.array([average_precision(truth, scores, experiment.ap) for truth, scores in pairs])


def _arrays(outcomes: list[Outcome]) -> dict[str, Any]:
    collection, splits = outcomes[0].split.collection, [outcome.split for outcome in outcomes]
    names, tested = (
        np.array([picture.name for picture in collection.pictures]),
        np.concatenate([s.test for s in splits]),
    )
    labels, scores = collection.labels[tested], np.concatenate([outcome.scores for outcome in outcomes])
    arrays = {
        "images": names[tested],
        "classes": np.array(collection.classes),
        "split": np.repeat(np.arange(len(splits)), [len(split.test) for split in splits]),
        "train_images": names[np.concatenate([np.sort(split.train) for split in splits])],
        "train_split": np.repeat(np.arange(len(splits)), [len(split.train) for split in splits]),
    }
    if collection.multilabel:
        return arrays | {"scores": scores, "labels": labels}
    truth, predicted = labels.argmax(1), scores.argmax(1)
    return arrays | {
        "predicted": predicted,
        "truth": truth,
        "margin": scores.max(1) - scores[np.arange(len(truth)), truth],
        "confusion": confusion_matrix(truth, predicted, labels.shape[1]),
    }


def _learned(outcome: Outcome, timed: bool) -> dict[str, Any]:
    """What one split's training chose and measured. Figures of tailored codebooks are means over the classes."""
    embeddings, svm = outcome.model.embeddings, outcome.jobs[0].recipe.svm
    books = [embedding.channels[0].codebook for embedding in embeddings]
    learned: dict[str, Any] = {"C": outcome.cost, "words": np.mean([len(book) for book in books])}
    if len(outcome.merits):
        learned["held_out_by_C"] = dict(zip(map(str, svm.C), np.round(100 * outcome.merits, 2), strict=True))
        if outcome.cost in (min(svm.C), max(svm.C)) and (outcome.merits == outcome.merits.max()).sum() == 1:
            learned["C_at_end_of_range"] = True
    learned |= {fact: round(float(np.mean([book.facts[fact] for book in books])), 2) for fact in books[0].facts}
    if books[0].counts is not None:
        learned["word_count_percentiles"] = np.percentile(books[0].counts, np.arange(0, 101, 5)).round().tolist()
    if shortlists := [book.shortlist for book in books if book.shortlist]:
        least = np.min([shortlist.agreement for shortlist in shortlists], 0).round(4)
        candidates = round(np.mean([shortlist.candidates for shortlist in shortlists]))
        learned["shortlist"] = {
            "agreement_nearest": least[0],
            "agreement_k_nearest": least[1],
            "candidates": candidates,
        }
    if timed:
        learned |= _encoding_cost(outcome)
    return learned


def _encoding_cost(outcome: Outcome) -> dict[str, float]:
    """One core's time from file to vector, and from descriptors on, which is all that pruning can shorten.

    Each image counts with its best of three.
    """
    embeddings, pictures = outcome.model.embeddings, outcome.split.pictures("test")
    recipe, chosen, times = embeddings[0].recipe, pictures[:: max(len(pictures) // TIMED_IMAGES, 1)], []
    with parallel.threads(1):
        for picture in chosen * 3:
            view, start = View(picture), time.thread_time()
            view.features(recipe.image, recipe.features)
            described = time.thread_time()
            vectors = Batch([view], embeddings).vectors()
            times.append(time.thread_time() - np.array([start, described]))
    whole, encoding = np.round(1000 * np.reshape(times, (3, -1, 2)).min(0).mean(0), 3)
    return {"image_ms": whole, "encoding_ms": encoding, "vector_length": sum(vector.size for vector in vectors)}
