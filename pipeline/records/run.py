"""Reading a run's folder."""

import csv
import zipfile
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.arrays import Array
from pipeline.errors import InputError
from pipeline.files import shown
from pipeline.records.record import Record

# These leave a result what it is: they say where it is computed and what else is saved, or where the images lie.
INCIDENTAL = frozenset({"workers", "engine", "disk_gb", "save_model", "time_encoding", "dataset.root"})


@dataclass(frozen=True)
class Run:
    """A folder with run.json, metrics.csv and scores.npz. Each is read when it is first needed."""

    folder: Path

    @cached_property
    def record(self) -> Record:
        """run.json."""
        return Record.read(self.folder / "run.json")

    @cached_property
    def arrays(self) -> dict[str, Array]:
        """scores.npz, as docs/formats.md describes it."""
        try:
            with np.load(self.folder / "scores.npz") as archive:
                arrays = dict(archive)
        except (ValueError, zipfile.BadZipFile, EOFError):
            raise InputError(f"{self.folder / 'scores.npz'} is damaged") from None
        return arrays | {"classes": np.array([shown(name) for name in arrays["classes"]])}

    @cached_property
    def by_class(self) -> dict[str, float]:
        """Each class's score in percent; NaN if it has none."""
        with (self.folder / "metrics.csv").open(newline="", encoding="utf-8") as file:
            values = [float(value or "nan") for _, value in list(csv.reader(file))[1:-1]]
        return dict(zip(map(str, self.arrays["classes"]), values, strict=True))

    @property
    def settings(self) -> dict[str, Any]:
        """Resolved, under the names that overrides use."""
        return self.record.settings

    @property
    def metric(self) -> str:
        """Its name: mAP or accuracy."""
        return self.record.result.metric

    @property
    def value(self) -> float:
        """The score in percent."""
        return self.record.result.value

    def matches(self, fingerprint: str, settings: dict[str, Any], free: Set[str] = frozenset()) -> bool:
        """Whether it ran on these images with these settings, but for the `free` ones."""
        if self.record.data.images <= self.settings["svm"]["primal_above"]:
            free = {*free, "svm.epochs"}  # only the primal solver has any
        return self.record.data.fingerprint == fingerprint and not differences(self.settings, settings, free)

    def learned(self, name: str) -> float | None:
        """A figure's mean over the splits, if it was recorded."""
        values = [value for split in self.record.learned if (value := getattr(split, name, None)) is not None]
        return float(np.mean(values)) if values else None

    @property
    def purity(self) -> float | None:
        """Of the clusters as they were made: for agglomerative clustering, before eq. 9."""
        return self.learned("cluster_purity") or self.learned("purity")


def differences(
    base: dict[str, Any], other: dict[str, Any], free: Set[str] = frozenset(), prefix: str = ""
) -> dict[str, Any]:
    """The settings in which `other` departs from `base`, by their dotted names, but for `free` and incidental ones.

    A stage of another kind counts as one difference.
    """
    found: dict[str, Any] = {}
    for key in dict.fromkeys([*base, *other]):
        name, first, second = prefix + key, base.get(key), other.get(key)
        if name in INCIDENTAL or name in free or first == second:
            continue
        if isinstance(first, dict) and isinstance(second, dict) and first.get("kind") == second.get("kind"):
            if "kind" in first:  # a key that only one has was since taken from the stage
                first, second = ({k: stage[k] for k in first if k in second} for stage in (first, second))
            found |= differences(first, second, free, f"{name}.")
        else:
            found[name] = second
    return found


def as_override(name: str, value: Any) -> str:
    """A difference, much as one would type it."""
    if isinstance(value, dict):
        return f"{name}={str(value.get('kind', 'added')).rpartition('.')[2]}"
    if isinstance(value, list):
        value = value[0] if len(value) == 1 and name == "svm.C" else str(value).replace(" ", "")
    text = (
        f"{value:g}"
        if isinstance(value, float)
        else str(value).lower()
        if value is None or isinstance(value, bool)
        else value
    )
    return f"{name}={text}"
