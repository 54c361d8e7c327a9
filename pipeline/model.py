"""A fitted pipeline, and its file: a NumPy archive of arrays and one JSON manifest, with no pickle."""

import json
import os
import zipfile
import zlib
from dataclasses import dataclass, fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.arrays import Array
from pipeline.classify import Machine
from pipeline.codebooks import Codebook
from pipeline.datasets import Picture
from pipeline.embedding import Channel, Embedding, embed
from pipeline.errors import InputError
from pipeline.features import Projection
from pipeline.files import replacing
from pipeline.recipe import Recipe
from pipeline.search import Shortlist
from pipeline.stage import restore

FORMAT, VERSION = "bovw-model", 1


@dataclass(frozen=True, eq=False)
class Model:
    classes: list[str]
    multilabel: bool
    embeddings: list[Embedding]  # one, or with tailored codebooks one a class
    machines: list[Machine]  # one an embedding
    threshold: float = 0.0  # a multi-label model finds the labels that score above it

    def scores(self, picture: Picture) -> Array:
        """One for each class."""
        kernel, vectors = self.embeddings[0].recipe.kernel, embed([picture], self.embeddings)
        return np.concatenate([m.scores(v, kernel)[0] for m, v in zip(self.machines, vectors, strict=True)])

    def found(self, scores: Array) -> Array:
        """Marks the predicted classes in scores (..., classes)."""
        if self.multilabel:
            return scores > self.threshold
        return np.arange(len(self.classes)) == scores.argmax(-1)[..., None]

    def save(self, path: str | PathLike[str]) -> None:
        arrays: dict[str, Any] = {}
        manifest = {
            "format": FORMAT,
            "version": VERSION,
            "classes": self.classes,
            "multilabel": self.multilabel,
            "threshold": self.threshold,
            "recipe": self.embeddings[0].recipe.describe(),
            "channels": [
                [[_flatten(part, arrays) for part in channel] for channel in e.channels] for e in self.embeddings
            ],
            "machines": [_flatten(machine, arrays) for machine in self.machines],
        }
        with replacing(Path(path)) as file:
            np.savez(file, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Model":
        with Path(path).open("rb") as file:
            try:
                return cls._read(np.lib.npyio.NpzFile(file, allow_pickle=False))
            except InputError as error:
                raise InputError(f"cannot open the model {path}: {error}") from None
            except (
                zipfile.BadZipFile,
                zlib.error,
                EOFError,
                OSError,
                LookupError,
                TypeError,
                ValueError,
                RuntimeError,
            ):
                raise InputError(f"{path} is cut short, damaged or not a bovw model") from None

    @classmethod
    def _read(cls, archive: Any) -> "Model":
        manifest = json.loads(archive["manifest"].tobytes())
        if manifest["format"] != FORMAT:
            raise ValueError(manifest["format"])
        if manifest["version"] > VERSION:
            raise InputError(
                f"its format, version {manifest['version']}, is newer than this bovw reads ({VERSION}); upgrade"
            )
        recipe = restore(manifest["recipe"])
        if not isinstance(recipe, Recipe):
            raise TypeError(recipe)
        embeddings = [
            Embedding(
                recipe, [Channel(_rebuild(Projection, p, archive), _rebuild(Codebook, c, archive)) for p, c in channels]
            )
            for channels in manifest["channels"]
        ]
        machines = [_rebuild(Machine, machine, archive) for machine in manifest["machines"]]
        return cls(manifest["classes"], manifest["multilabel"], embeddings, machines, manifest["threshold"])


def require_replaceable(path: Path) -> None:
    """Before training, make sure that saving will work, and will not destroy a file that is no model."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the model's file, such as {path / 'model.bovw'}")
    if path.exists() and path.suffix != ".bovw" and path.stat().st_size:
        with path.open("rb") as file:
            if b"manifest.npy" not in file.read(64):
                raise InputError(f"{path} exists and is not a model, so it is not replaced")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path.parent} cannot be written to")


def feature_vector(picture: Picture, embeddings: list[Embedding]) -> Array:
    """The vector whose dot products are the kernel, where the kernel has one; else the normalised histogram."""
    kernel = embeddings[0].recipe.kernel
    return np.concatenate([kernel.features(vector).ravel() for vector in embed([picture], embeddings)])


def _flatten(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON data in which each array is replaced by its name in `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return name
    return {f.name: _flatten(getattr(value, f.name), arrays) for f in fields(value)} if is_dataclass(value) else value


def _rebuild(kind: Any, flat: dict[str, Any], archive: Any) -> Any:
    values = {name: archive[value] if isinstance(value, str) else value for name, value in flat.items()}
    if flat.get("shortlist"):
        values["shortlist"] = _rebuild(Shortlist, flat["shortlist"], archive)
    return kind(**values)
