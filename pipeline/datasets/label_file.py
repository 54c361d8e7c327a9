"""A CSV file with the columns path and label, and optionally split."""

import csv
import io
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from pipeline.datasets.collection import Collection
from pipeline.datasets.folders import PARTS
from pipeline.datasets.images import Picture
from pipeline.errors import InputError

_COLUMNS = {
    "path": ("path", "filepath", "imagepath", "file", "filename", "image"),
    "label": ("label", "labels", "class", "classes", "category", "tags"),
    "split": ("split",),
}


def load_label_file(file: Path) -> Collection:
    """Paths are relative to the file. An image has several labels by several rows, or by `;` or `|` in a cell."""
    found: dict[str, set[str]] = {}
    parts: dict[str, str] = {}
    spellings: dict[str, str] = {}
    unlabelled = []
    for where, cells in _records(file):
        if not cells["path"]:
            raise InputError(f"{where}: there is no path")
        name = Path(os.path.normpath(cells["path"].replace("\\", "/"))).as_posix()
        labels = {label.strip() for label in re.split("[;|]", unicodedata.normalize("NFC", cells["label"]))} - {""}
        for label in labels:
            if spellings.setdefault(label.casefold(), label) != label:
                raise InputError(
                    f"{where}: {label!r} is also written {spellings[label.casefold()]!r}; use one spelling"
                )
        if not labels:
            unlabelled.append(where)
        if "split" in cells and cells["split"].lower() not in PARTS:
            raise InputError(f"{where}: the split must be train, val or test; found {cells['split']!r}")
        part = PARTS.get(cells.get("split", "").lower(), "")
        if parts.setdefault(name, part) != part:
            raise InputError(f"{where}: {name} is in both {parts[name]} and {part}")
        found.setdefault(name, set()).update(labels)

    for label in spellings.values():
        if "," in label and any(piece.strip().casefold() in spellings for piece in label.split(",")):
            raise InputError(f"{file}: {label!r} may be one label or several; separate labels with | or ;")
    multilabel = any(len(labels) > 1 for labels in found.values())
    if unlabelled and not multilabel:
        raise InputError(f"{unlabelled[0]}: there is no label")
    names = sorted(found)
    pictures = [Picture(name, file.parent / name) for name in names]
    return Collection.of(pictures, [found[name] for name in names], [parts[name] for name in names], multilabel)


def _records(file: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """The rows below the header, each with its place for messages."""
    try:
        text = file.read_text("utf-8-sig")
        for delimiter in ",;\t":  # whichever yields a header
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            for header in reader:
                if columns := _columns(header, file):
                    for row in reader:
                        cells, where = (
                            [cell.strip() for cell in row + [""] * len(header)],
                            f"{file}, line {reader.line_num}",
                        )
                        if any(cells[len(header) :]):
                            raise InputError(
                                f"{where}: there are more cells than the header has; quote any {delimiter!r}"
                            )
                        if any(cells) and row != header:
                            yield where, {role: cells[at] for role, at in columns.items()}
                    return
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text: save it as 'CSV UTF-8'") from None
    except csv.Error as error:
        raise InputError(f"{file} is not a CSV file: {error}") from None
    raise InputError(f"{file} needs a header row with the columns path and label")


def _columns(header: list[str], file: Path) -> dict[str, int] | None:
    names = [re.sub(r"[\s_-]", "", cell).lower() for cell in header]
    columns = {}
    for role, accepted in _COLUMNS.items():
        if present := [name for name in accepted if name in names]:
            columns[role] = names.index(present[0])
    if not {"path", "label"} <= columns.keys():
        return None
    label = names[columns["label"]].rstrip("s")
    if sum(bool(re.fullmatch(rf"{label}s*\d*", name)) for name in names) > 1:
        raise InputError(f"{file} has several label columns: use one, with a row for each label or | between labels")
    return columns
