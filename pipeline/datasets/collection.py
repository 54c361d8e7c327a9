"""Labelled images, however they were stored."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.datasets.images import Picture
from pipeline.errors import InputError

MAX_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Collection:
    pictures: list[Picture]
    classes: list[str]
    labels: Array  # (pictures, classes) int8: 1, -1, or 0 for "ignore"
    multilabel: bool
    parts: Array  # for each picture, the part that its source gives it: "train", "val", "test" or ""

    def __post_init__(self) -> None:
        if len(self.classes) < 2 and not self.multilabel:
            raise InputError(f"at least two classes are needed; found {', '.join(map(repr, self.classes)) or 'none'}")

    @classmethod
    def of(
        cls, pictures: list[Picture], found: Sequence[Iterable[str]], parts: Sequence[str], multilabel: bool = False
    ) -> "Collection":
        """From the class names found in each picture."""
        columns = {name: column for column, name in enumerate(sorted({name for names in found for name in names}))}
        if len(columns) > MAX_CLASSES:
            raise InputError(f"found {len(columns)} classes; the limit is {MAX_CLASSES}")
        labels = np.full((len(pictures), len(columns)), -1, np.int8)
        for row, names in zip(labels, found, strict=True):
            row[[columns[name] for name in names]] = 1
        return cls(pictures, list(columns), labels, multilabel, np.array(parts))

    @cached_property
    def digests(self) -> Array:
        spans = parallel.spans(len(self.pictures), 64)
        return np.concatenate(list(parallel.each(lambda span: [p.digest for p in self.pictures[span]], spans)))

    @cached_property
    def fingerprint(self) -> str:
        """Of the images alone, whatever their names and layout."""
        return _digest(self.digests)

    @cached_property
    def label_fingerprint(self) -> str:
        """Of which images each class holds, whatever it is called; for VOC's layout, also of the parts."""
        marks = np.char.add(self.digests, self.parts) if self.multilabel else self.digests
        return _digest(_digest(marks[column > 0]) + _digest(marks[column == 0]) for column in self.labels.T)

    def subset(self, rows: Array) -> "Collection":
        return replace(
            self, pictures=[self.pictures[r] for r in rows], labels=self.labels[rows], parts=self.parts[rows]
        )


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("".join(f"{line}\n" for line in sorted(lines)).encode()).hexdigest()
