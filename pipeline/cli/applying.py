"""`bovw predict` and `encode`: a saved model over files and folders."""

import logging
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.classify.calibration import NOT_CALIBRATED
from pipeline.datasets.listing import find_images
from pipeline.errors import InputError
from pipeline.files import as_text, csv_text, replacing
from pipeline.images import Picture
from pipeline.models import Classifier, Embedder
from pipeline.models.file import load_classifier, load_embedder
from pipeline.progress import progress

log = logging.getLogger(__name__)


def predict(options: Namespace) -> None:
    """Write CSV to standard output: one row for each label found."""
    model, inputs, unlabelled = load_classifier(options.model), Inputs(options.paths, options.workers), 0
    if (options.probability or options.reject) and model.calibration.slope is None:
        raise InputError(f"{options.model}: {NOT_CALIBRATED}")
    print("path,label,score,probability" if options.probability else "path,label,score")
    for picture, scores in inputs.results(model.embedder, model.scores, "predict"):
        rows = [[path_cell(picture.name), *cells] for cells in _answers(model, scores, options)]
        sys.stdout.write(csv_text(rows))
        unlabelled += not rows
    if unlabelled:
        log.info("No label was found in %d images, so they have no row.", unlabelled)
    inputs.raise_faults()


def encode(options: Namespace) -> None:
    """Write the arrays `paths` and `vectors`. Vectors wait on disk, since together they may outgrow memory."""
    output = options.output
    if output.suffix != ".npz" or output.resolve() == options.model.resolve():
        raise InputError(f"--output must end in .npz, and not be the model; got {output}")
    embedder, inputs, done = load_embedder(options.model), Inputs(options.paths, options.workers), []
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=output.parent) as spill:
        for picture, vector in inputs.results(embedder, embedder.vectors, "encode"):
            spill.write(vector.astype(np.float32, copy=False).tobytes())
            done.append(picture.name)
        if done:
            spill.flush()
            with replacing(output) as file:
                np.savez(file, paths=np.array(done), vectors=np.memmap(spill, np.float32, "r").reshape(len(done), -1))
    inputs.raise_faults()


def path_cell(path: str) -> str:
    """For CSV. "./" keeps a path that starts like a formula both harmless and usable."""
    return path if as_text(path) == path else f"./{path}"


def _answers(model: Classifier, scores: Array, options: Namespace) -> list[list[str]]:
    """An image's rows, best first, without its path."""
    ranked = np.argsort(-scores, kind="stable")
    columns = ranked[: options.top] if options.top else ranked[model.found(scores)[ranked]]
    labels = [as_text(model.classes[column]) for column in columns]
    if options.reject and not model.calibration.is_familiar(scores):
        columns, labels = ranked[:1], [""]
    figures = [scores, model.probabilities(scores)] if options.probability else [scores]
    return [[label, *(f"{each[c]:.4f}" for each in figures)] for label, c in zip(labels, columns, strict=True)]


class Inputs:
    """The images at some paths. Those that cannot be read are set aside, and named at the end."""

    def __init__(self, paths: Sequence[Path], workers: int | None) -> None:
        self.workers = workers
        self.pictures: list[Picture] = []
        self.faults: list[str] = []
        for path in paths:
            found = list(find_images(path)) if path.is_dir() else [path]
            self.pictures += [Picture.of(file) for file in found]
            if not found:
                self.faults.append(f"{path}: the folder holds no images")

    def results(
        self, embedder: Embedder, function: Callable[[Sequence[Picture]], Any], label: str
    ) -> Iterator[tuple[Picture, Any]]:
        """Each picture that can be read, with its entry of what `function` gives for a few pictures."""
        with parallel.threads(self.workers):
            results = progress(embedder.each(function, self.pictures), label, len(self.pictures))
            for picture, result in zip(self.pictures, results, strict=True):
                if isinstance(result, InputError):
                    self.faults.append(str(result))
                else:
                    yield picture, result

    def raise_faults(self) -> None:
        """Name every path that gave no result."""
        if self.faults:
            raise InputError("\n  ".join(["these could not be read:", *self.faults]))
