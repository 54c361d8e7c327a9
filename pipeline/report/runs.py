"""Reading a run's folder."""

import csv
import json
from collections.abc import Set
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.arrays import Array
from pipeline.errors import InputError

NEWEST_FORMAT = 1
# Settings that leave two runs comparable. No table has enough images for the primal solver's epochs.
UNCOMPARED = frozenset({"workers", "engine", "disk_gb", "root", "epochs"})


@dataclass(frozen=True)
class Run:
    folder: Path

    @cached_property
    def record(self) -> dict[str, Any]:
        path = self.folder / "run.json"
        try:
            record: dict[str, Any] = json.loads(path.read_bytes())
            version = int(record["format_version"])
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} is damaged, or not a run's record") from None
        if version > NEWEST_FORMAT:
            raise InputError(f"{path} has format version {version}, which is newer than this bovw reads; upgrade")
        return record

    @cached_property
    def arrays(self) -> dict[str, Array]:
        with np.load(self.folder / "scores.npz") as archive:
            return dict(archive)

    @cached_property
    def by_class(self) -> dict[str, float]:
        with (self.folder / "metrics.csv").open(newline="", encoding="utf-8") as file:
            values = [float(value or "nan") for _, value in list(csv.reader(file))[1:-1]]
        return dict(zip(map(str, self.arrays["classes"]), values, strict=True))

    @property
    def settings(self) -> dict[str, Any]:
        saved = self.record["settings"]
        return {**saved, "svm": {"denoise": 0.0} | saved["svm"]}  # a record without it ran without it

    def matches(self, fingerprint: str, settings: dict[str, Any], free: Set[str] = frozenset()) -> bool:
        """Whether it ran on these images with these settings, but for the `free` keys at any depth."""
        return self.record["data"]["fingerprint"] == fingerprint and _agree(self.settings, settings, UNCOMPARED | free)

    @property
    def metric(self) -> str:
        return str(self.record["result"]["metric"])

    @property
    def value(self) -> float:
        return float(self.record["result"]["value"])

    def learned(self, name: str) -> float | None:
        """A figure's mean over the splits, if it was recorded."""
        values = [split[name] for split in self.record["learned"] if name in split]
        return float(np.mean(values)) if values else None

    @property
    def purity(self) -> float | None:
        """Of the clusters as they were made: for agglomerative clustering, before eq. 9."""
        return self.learned("cluster_purity") or self.learned("purity")


def _agree(saved: Any, wanted: Any, free: Set[str]) -> bool:
    """On the keys that both have: a later release may add one, and another kind of stage has its own."""
    if isinstance(saved, dict) and isinstance(wanted, dict):
        return all(_agree(saved[name], wanted[name], free) for name in (saved.keys() & wanted.keys()) - free)
    if isinstance(saved, list) and isinstance(wanted, tuple):
        return len(saved) == len(wanted) and all(_agree(*pair, free) for pair in zip(saved, wanted, strict=True))
    return bool(saved == wanted)
