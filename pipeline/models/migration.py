"""Bringing the manifest of an older model file up to the present format."""

from typing import Any

import numpy as np

from pipeline.errors import InputError

VERSION = 2
_CHANNEL = ("image", "features", "projection", "sample", "codebook", "pruning", "search", "encoder", "pyramid")


def migrated(manifest: dict[str, Any]) -> dict[str, Any]:
    """The manifest in the present format. One from a later release is refused."""
    if manifest["version"] > VERSION:
        raise InputError(
            f"its format, version {manifest['version']}, is newer than this bovw reads ({VERSION}); upgrade"
        )
    return _from_version_1(manifest) if manifest["version"] == 1 else manifest


def learner_of_version_1(settings: dict[str, Any]) -> dict[str, Any]:
    """Its agglomerative clustering knew only the plain distance, which is no longer the default."""
    return settings | {"metric": "plain"} if settings["kind"] == "PurityAgglomerative" else settings


def _from_version_1(old: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had a flat recipe with at most a second, colour, channel, and read 16-bit files at their full range."""
    recipe = old["recipe"]
    recipe["codebook"] = learner_of_version_1(recipe["codebook"])
    channels = [{"kind": "Channel", **{name: recipe[name] for name in _CHANNEL}}]
    if recipe["colour"]:
        channels.append(
            channels[0] | {"name": "colour", "features": recipe["colour"], "weight": recipe["colour_weight"]}
        )
        if dimensions := recipe.get("colour_dimensions"):
            channels[1]["projection"] = recipe["projection"] | {"dimensions": dimensions}
    for channel, (projection, _) in zip(channels, old["channels"][0], strict=True):
        channel["projection"] = channel["projection"] | {"root": projection["root"]}

    reader = recipe["image"] | {"learned_range": [0, 65535]}
    vocabularies = [[[reader, *parts] for parts in embedding] for embedding in old["channels"]]
    for embedding in vocabularies:
        for _, _, codebook in embedding:
            if codebook["shortlist"]:
                codebook["shortlist"]["centres"] = codebook["shortlist"].pop("cells")
    return {
        "recipe": {"kind": "Recipe", "channels": channels, "mirror": recipe["mirror"], "kernel": recipe["kernel"]},
        "stages": {},
        "content": None,
        "seed": 0,
        "vocabularies": vocabularies,
        "classifier": {
            "svm": recipe["svm"],
            "svms": old["machines"],
            "classes": old["classes"],
            "multilabel": old["multilabel"],
            "calibration": {"offsets": np.zeros(len(old["classes"]), np.float32), "threshold": old["threshold"]},
            "label_values": None,
        },
    }
