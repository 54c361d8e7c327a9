"""Writing a run's folder: metrics.csv, run.json and scores.npz."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from pipeline.arrays import Array
from pipeline.datasets import Collection, Split
from pipeline.files import as_text, csv_text, figure, replacing, shown
from pipeline.models import Classifier
from pipeline.models.file import save
from pipeline.records.guarding import UNFINISHED
from pipeline.records.provenance import peak_memory_gb, provenance
from pipeline.records.record import Data, Learned, Record, Result, TableRow
from pipeline.scoring import class_scores, confusion_matrix, metric_name
from pipeline.scoring.metric import mean_score
from pipeline.settings import Experiment

log = logging.getLogger(__name__)


class Tested(NamedTuple):
    """One split, with its test images' scores (images, classes) and what its training found."""

    split: Split
    scores: Array
    learned: Learned

    @property
    def labels(self) -> Array:
        """Of the test images."""
        return self.split.collection.labels[self.split.test]


class Timing(NamedTuple):
    """The seconds of each stage of a plan so far, and how many runs shared it."""

    seconds: dict[str, float]
    runs: int = 1


def record_of(
    experiment: Experiment, tested: Sequence[Tested], timing: Timing, table: TableRow | None = None
) -> Record:
    """The record of a run that has ended."""
    collection, rule = tested[0].split.collection, experiment.ap
    by_split = [mean_score(each.labels, each.scores, collection.multilabel, rule) for each in tested]
    strict = None
    if collection.multilabel:
        strict = float(np.mean([mean_score(np.where(t.labels > 0, 1, -1), t.scores, True, rule) for t in tested]))
    return Record(
        result=Result(
            metric=metric_name(collection.multilabel),
            value=float(np.mean(by_split)),
            splits=by_split,
            deviation=float(np.std(by_split, ddof=1)) if len(by_split) > 1 else None,
            with_difficult_as_negative=strict,
        ),
        settings=experiment.resolved(),
        seed=experiment.seed,
        data=Data(
            name=experiment.dataset.name,
            fingerprint=collection.fingerprint,
            images=len(collection),
            whole_benchmark=experiment.dataset.is_whole_benchmark(collection),
        ),
        table=table,
        learned=[each.learned for each in tested],
        seconds={stage: round(value, 2) for stage, value in timing.seconds.items()},
        runs_sharing_seconds=timing.runs,
        peak_memory_gb=peak_memory_gb(),
        **provenance(),
    )


def write_run(folder: Path, record: Record, tested: Sequence[Tested], model: Classifier | None = None) -> None:
    """All three files are complete before any replaces an earlier run's."""
    collection = tested[0].split.collection
    rows = [*_by_class(collection, tested, record.settings["ap"]), (record.result.metric, record.result.value)]
    lines = [("metric", "value"), *((as_text(name), figure(value)) for name, value in rows)]
    with ExitStack() as files:
        record_file, metrics_file, scores_file = (
            files.enter_context(replacing(folder / name)) for name in ("run.json", "metrics.csv", "scores.npz")
        )
        np.savez_compressed(scores_file, **_arrays(collection, tested))
        metrics_file.write(csv_text(lines).encode(errors="backslashreplace"))
        record_file.write(record.as_json())
        for file in (record_file, metrics_file, scores_file):
            file.flush()
        if model:
            save(model, folder / "model.bovw")
        (folder / UNFINISHED).touch()
    (folder / UNFINISHED).unlink(missing_ok=True)


def _by_class(collection: Collection, tested: Sequence[Tested], rule: Any) -> list[tuple[str, float | None]]:
    """Each class's mean over the splits that test it."""
    table = np.array([class_scores(each.labels, each.scores, collection.multilabel, rule) for each in tested])
    rows = []
    for name, values in zip(collection.classes, table.T, strict=True):
        if np.isnan(values).all():
            log.warning("The class %r has no test positives, so it has no score and is left out of the mean.", name)
        rows.append((name, None if np.isnan(values).all() else float(np.nanmean(values))))
    return rows


def _arrays(collection: Collection, tested: Sequence[Tested]) -> dict[str, Any]:
    splits, names = [each.split for each in tested], np.array([shown(picture.name) for picture in collection.pictures])
    rows = np.concatenate([split.test for split in splits])
    labels, scores = collection.labels[rows], np.concatenate([each.scores for each in tested])
    arrays = {
        "images": names[rows],
        "classes": np.array(collection.classes),
        "split": np.repeat(np.arange(len(splits)), [len(split.test) for split in splits]),
        "train_images": names[np.concatenate([np.sort(split.train) for split in splits])],
        "train_split": np.repeat(np.arange(len(splits)), [len(split.train) for split in splits]),
    }
    if collection.groups is not None and len(set(collection.groups)) < len(collection):
        arrays["groups"] = collection.groups[rows]
    if collection.multilabel:
        return arrays | {"scores": scores, "labels": labels}
    truth, predicted = labels.argmax(1), scores.argmax(1)
    return arrays | {
        "predicted": predicted,
        "truth": truth,
        "margin": scores.max(1) - scores[np.arange(len(truth)), truth],
        "confusion": confusion_matrix(truth, predicted, labels.shape[1]),
    }
