"""Labelled images, however they were stored."""

import hashlib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pipeline import parallel
from pipeline.arrays import Array
from pipeline.errors import InputError, some
from pipeline.files import shown
from pipeline.images import Picture

MAX_CLASSES = 1000


class Entry(NamedTuple):
    """One image, as its source lists it."""

    picture: Picture
    marks: Mapping[str, int]  # by class: 1, 0 for "ignore", or -1, as for a class that is not named
    part: str = ""  # "train", "val", "test" or none
    group: str = ""  # shared by related images


@dataclass(frozen=True, eq=False)
class Collection:
    """Images with their labels.

    Parameters
    ----------
    pictures, classes : the n images, and the classes' names.
    labels : (n, classes) int8: 1, -1, or 0 for "ignore".
    multilabel : whether an image may have any number of classes, not exactly one.
    parts : (n,) the part that the source gives each image: "train", "val", "test" or "".
    groups : (n,) equal for images that must stay on one side of a split. If unset, each image is its own group.
    layout, notes : for the user: how the source was read, and what was left out or joined.
    levels : (n, 2) each image's darkest and brightest values, or NaN at 8 bits, once the images have been read.
    """

    pictures: list[Picture]
    classes: list[str]
    labels: Array
    multilabel: bool
    parts: Array
    groups: Array | None = None
    layout: str = ""
    notes: tuple[str, ...] = ()
    levels: Array | None = None

    def __post_init__(self) -> None:
        if len(self.classes) < 2 and not self.multilabel:
            raise InputError(f"at least two classes are needed; found {some(map(repr, self.classes)) or 'none'}")

    def __len__(self) -> int:
        return len(self.pictures)

    @classmethod
    def of(
        cls, entries: Sequence[Entry], layout: str, multilabel: bool = False, notes: Sequence[str] = ()
    ) -> "Collection":
        """From a source's entries. The classes are all those that they name, in order."""
        spelt = {name: unicodedata.normalize("NFC", shown(name)) for entry in entries for name in entry.marks}
        columns = {name: column for column, name in enumerate(sorted(set(spelt.values())))}
        if len(columns) > MAX_CLASSES:
            raise InputError(f"found {len(columns)} classes, such as {some(columns, 3)}; the limit is {MAX_CLASSES}")
        labels = np.full((len(entries), len(columns)), -1, np.int8)
        for row, entry in zip(labels, entries, strict=True):
            for name, mark in entry.marks.items():
                row[columns[spelt[name]]] = mark
        groups = None
        if any(entry.group for entry in entries):
            names = [f"in {entry.group}" if entry.group else str(row) for row, entry in enumerate(entries)]
            groups = np.unique(names, return_inverse=True)[1]
            notes = [*notes, f"The source puts the images in {groups.max() + 1} groups."]
        pictures, parts = [entry.picture for entry in entries], np.array([entry.part for entry in entries])
        return cls(pictures, list(columns), labels, multilabel, parts, groups, layout, tuple(notes))

    @classmethod
    def unlabelled(cls, pictures: list[Picture]) -> "Collection":
        """Images with no classes, which is enough for most codebooks."""
        return cls(pictures, [], np.empty((len(pictures), 0), np.int8), True, np.full(len(pictures), ""))

    @cached_property
    def digests(self) -> Array:
        """(n,) SHA-256 of each image's content."""
        spans = parallel.spans(len(self), 64)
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
        """The images in these rows."""
        groups, levels = (None if values is None else values[rows] for values in (self.groups, self.levels))
        pictures, labels, parts = [self.pictures[row] for row in rows], self.labels[rows], self.parts[rows]
        return replace(self, pictures=pictures, labels=labels, parts=parts, groups=groups, levels=levels)

    def summary(self) -> str:
        """What was understood of the source, for the user to check."""
        counts = (self.labels > 0).sum(0)
        classes = some((f"{name} ({count})" for name, count in zip(self.classes, counts, strict=True)), 8)
        kind = "labels, any number an image" if self.multilabel else "classes"
        return " ".join(
            [f"Read {self.layout}: {len(self)} images, {len(self.classes)} {kind}: {classes}.", *self.notes]
        )


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("".join(f"{line}\n" for line in sorted(lines)).encode()).hexdigest()
