"""A model's file: a NumPy archive of arrays and one JSON manifest, with no pickle."""

import json
import os
from dataclasses import fields, is_dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.classify import Svms
from pipeline.classify.calibration import Calibration
from pipeline.codebooks import Codebook
from pipeline.errors import InputError
from pipeline.features import Projection
from pipeline.files import replacing
from pipeline.models.classifier import Classifier
from pipeline.models.embedder import Embedder
from pipeline.models.embedding import Embedding, Vocabulary
from pipeline.models.migration import VERSION, migrated
from pipeline.models.recipe import Recipe
from pipeline.search import Shortlist
from pipeline.stage import Stage, restore

FORMAT = "bovw-model"


def save(model: Embedder | Classifier, path: str | PathLike[str]) -> None:
    """Write an embedder, or a classifier with its embedder."""
    embedder = model if isinstance(model, Embedder) else model.embedder
    arrays: dict[str, Any] = {}
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "recipe": embedder.recipe.settings(),
        "stages": {stage.kind(): stage.version for stage in embedder.recipe.parts()},
        "content": [stage.content() for stage in _stages_in_use(embedder.recipe)],
        "seed": embedder.seed,
        "vocabularies": _flatten([embedding.vocabularies for embedding in embedder.embeddings], arrays),
        "classifier": None,
    }
    if isinstance(model, Classifier):
        own = {field.name: getattr(model, field.name) for field in fields(model) if field.name != "embedder"}
        manifest["classifier"] = {name: _flatten(value, arrays) for name, value in own.items()}
    with replacing(Path(path)) as file:
        np.savez(file, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)


def load_embedder(path: str | PathLike[str]) -> Embedder:
    """The embedder in any model file."""
    model = load(path)
    return model if isinstance(model, Embedder) else model.embedder


def load_classifier(path: str | PathLike[str]) -> Classifier:
    """The classifier in a model file."""
    model = load(path)
    if isinstance(model, Embedder):
        raise InputError(f"{path} holds a transformer, which gives vectors but no labels: use `bovw encode`")
    return model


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


def load(path: str | PathLike[str]) -> Embedder | Classifier:
    """Whichever the file holds."""
    with Path(path).open("rb") as file:
        try:
            archive: Any = np.lib.npyio.NpzFile(file, allow_pickle=False)
            # NumPy reads only as far as an array's header says, so it would miss damage to that header.
            if damaged := archive.zip.testzip():
                raise ValueError(damaged)
            return _read(archive)
        except InputError as error:
            raise InputError(f"cannot open the model {path}: {error}") from None
        except MemoryError:
            raise
        except Exception:  # damage can surface as any error
            raise InputError(f"{path} is cut short, damaged or not a bovw model") from None


def _read(archive: Any) -> Embedder | Classifier:
    manifest = json.loads(archive["manifest"].tobytes())
    if manifest["format"] != FORMAT:
        raise ValueError(manifest["format"])
    manifest = migrated(manifest)
    recipe = restore(manifest["recipe"])
    _require_unchanged(recipe, manifest)
    embeddings = [
        Embedding(recipe, [_vocabulary(archive, *parts) for parts in of_embedding])
        for of_embedding in manifest["vocabularies"]
    ]
    embedder = Embedder(embeddings, manifest["seed"])
    if (own := manifest["classifier"]) is None:
        return embedder
    svms = [_rebuild(Svms, each, archive) for each in own["svms"]]
    calibration = _rebuild(Calibration, own["calibration"], archive)
    label_values = archive[own["label_values"]] if own["label_values"] else None
    return Classifier(embedder, restore(own["svm"]), svms, own["classes"], own["multilabel"], calibration, label_values)


def _stages_in_use(recipe: Recipe) -> list[Stage]:
    """Those that run on new images. The others have done their work."""
    return [recipe.kernel, *(stage for channel in recipe.channels for stage in (channel.features, channel.encoder))]


def _require_unchanged(recipe: Recipe, manifest: dict[str, Any]) -> None:
    for number, stage in enumerate(_stages_in_use(recipe)):
        if (version := manifest["stages"].get(stage.kind(), stage.version)) != stage.version:
            raise InputError(
                f"it was trained with version {version} of {stage.kind()}, and this is version {stage.version}"
            )
        if manifest["content"] and manifest["content"][number] != stage.content():
            files = ", ".join(map(str, stage.files())) or "a file that its settings name"
            raise InputError(f"{stage.kind()} reads {files}, which is missing or not what the model was trained with")


def _flatten(value: Any, arrays: dict[str, Any]) -> Any:
    """JSON data in which each array is replaced by its name in `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = np.array(value.tolist()) if value.dtype == object else value
        return name
    if isinstance(value, Stage):
        return value.settings()
    if isinstance(value, list | tuple):
        return [_flatten(item, arrays) for item in value]
    return {f.name: _flatten(getattr(value, f.name), arrays) for f in fields(value)} if is_dataclass(value) else value


def _vocabulary(archive: Any, reader: Any, projection: Any, codebook: Any) -> Vocabulary:
    shortlist = codebook["shortlist"] and _rebuild(Shortlist, codebook["shortlist"], archive)
    words = _rebuild(Codebook, codebook | {"shortlist": shortlist}, archive)
    return Vocabulary(restore(reader), _rebuild(Projection, projection, archive), words)


def _rebuild(kind: Any, flat: dict[str, Any], archive: Any) -> Any:
    return kind(**{name: archive[value] if isinstance(value, str) else value for name, value in flat.items()})
