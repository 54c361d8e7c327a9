"""Reading a run's folder."""

import csv
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.arrays import Array
from pipeline.errors import InputError

NEWEST_FORMAT = 1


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
