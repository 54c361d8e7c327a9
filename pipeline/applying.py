"""Running a saved model over files and folders, an image at a time."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.datasets import Picture
from pipeline.datasets.folders import find_images
from pipeline.errors import InputError
from pipeline.files import as_text, csv_text, replacing
from pipeline.model import Model, feature_vector
from pipeline.progress import progress

log = logging.getLogger(__name__)


def predict(model: Model, paths: Sequence[Path]) -> None:
    """Write CSV to standard output: one row for each label found."""
    batch, unlabelled = _Batch(paths), 0
    sys.stdout.write("path,label,score\n")
    for path, scores in batch.results(model.scores, "predict"):
        marked = model.found(scores)
        found = [column for column in np.argsort(-scores) if marked[column]]
        # "./" keeps a path that starts like a formula both harmless and usable.
        name = path if as_text(path) == path else f"./{path}"
        sys.stdout.write(csv_text((name, as_text(model.classes[column]), f"{scores[column]:.4f}") for column in found))
        unlabelled += not found
    if unlabelled:
        log.info("No label was found in %d images, so they have no row.", unlabelled)
    batch.raise_faults()


def encode(model: Model, paths: Sequence[Path], output: Path) -> None:
    """Write the arrays `paths` and `vectors`. Vectors wait on disk, since together they may outgrow memory."""
    batch, done = _Batch(paths), []
    output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=output.parent) as spill:
        for path, vector in batch.results(lambda picture: feature_vector(picture, model.embeddings), "encode"):
            spill.write(vector.astype(np.float32, copy=False).tobytes())
            done.append(path)
        if done:
            spill.flush()
            with replacing(output) as file:
                np.savez(file, paths=np.array(done), vectors=np.memmap(spill, np.float32, "r").reshape(len(done), -1))
    batch.raise_faults()


class _Batch:
    """The images at some paths. Those that cannot be read are set aside, and named at the end."""

    def __init__(self, paths: Sequence[Path]) -> None:
        self.files: list[Path] = []
        self.faults: list[str] = []
        for path in paths:
            found = list(find_images(path, set())) if path.is_dir() else [path]
            self.files += found
            self.faults += [] if found else [f"{path}: the folder holds no images"]

    def results(self, function: Callable[[Picture], Array], label: str) -> Iterator[tuple[str, Array]]:
        def attempt(path: Path) -> Array | InputError:
            try:
                return function(Picture(str(path), path))
            except InputError as error:
                return error

        with parallel.threads():
            results = progress(parallel.each(attempt, self.files), label, len(self.files))
            for path, result in zip(self.files, results, strict=True):
                if isinstance(result, InputError):
                    self.faults.append(str(result))
                else:
                    yield str(path), result

    def raise_faults(self) -> None:
        if self.faults:
            raise InputError("\n  ".join(["these could not be read:", *self.faults]))
