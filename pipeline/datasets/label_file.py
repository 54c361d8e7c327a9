"""A table that lists images with their labels, and perhaps their parts and groups."""

import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import ConfigDict

from pipeline.datasets.collection import Collection, Entry
from pipeline.datasets.label_cells import split_labels
from pipeline.datasets.listing import files_in, part_named, settled_parts
from pipeline.datasets.locating import Locator, tidy
from pipeline.datasets.sheet import LABEL_HEADERS, Sheet, plain, read_sheet
from pipeline.errors import InputError, some
from pipeline.images import Picture
from pipeline.stage import Stage

_SPLIT_HEADERS, _GROUP_HEADERS = ("split",), ("group", "groups", "groupid")
_SPLIT_LIKE = ("set", "subset", "part", "partition", "dataset", "datasplit", "usage", "phase")
_MARKS = {"1": 1, "1.0": 1, "true": 1, "0": -1, "0.0": -1, "-1": -1, "false": -1}


class LabelFile(Stage):
    """How to read a label file. The defaults tell by looking.

    Parameters
    ----------
    path_column, label_column, group_column : a column's header or, in a file with none, its number from 1.
        `group_column` may be "none".
    separator : between the labels in a cell: "space", "comma", "semicolon", "bar", any other text, or "none".
    images : the folder that holds the images, if not the file's own.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    path_column: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    separator: str | None = None
    images: str | None = None

    def locator(self, file: Path) -> Locator:
        """Where the file's images are looked for. `images` may be relative to the file or to the working folder."""
        if self.images is None:
            return Locator(file.parent)
        for folder in (file.parent / Path(self.images).expanduser(), Path(self.images)):
            if folder.is_dir():
                return Locator(folder)
        raise InputError(f"dataset.images={self.images} is not a folder")

    def entries(self, file: Path) -> tuple[list[Entry], list[str]]:
        """One entry an image, in name order, and notes on what was left out."""
        locator = self.locator(file)
        sheet = read_sheet(file, locator, self.path_column)
        split, ignored = _split_column(sheet), self.group_column == "none"
        group = _column(file, sheet, "group_column", None if ignored else self.group_column, _GROUP_HEADERS)
        marks = self._marks(file, sheet, {sheet.path_column, split, group})
        parts = _parts(file, sheet, split)

        listed: dict[str, tuple[dict[str, int], str, str]] = {}
        unlabelled = {}
        for (line, cells), own, part in zip(sheet.rows, marks, parts, strict=True):
            if not cells[sheet.path_column]:
                raise InputError(f"{file}, line {line}: there is no path")
            name, own_group = tidy(cells[sheet.path_column]), "" if group is None or ignored else cells[group]
            found, first_part, first_group = listed.setdefault(name, ({}, part, own_group))
            for first, second in ((first_part, part), (first_group, own_group)):
                if first != second:
                    raise InputError(f"{file}, line {line}: {name} is in both {first!r} and {second!r}")
            found.update({label: max(mark, found.get(label, -1)) for label, mark in own.items()})
            if 1 not in own.values():
                unlabelled[name] = line

        notes = []
        labelled_parts = {part for found, part, _ in listed.values() if 1 in found.values()}
        if blind := [name for name, (_, part, _) in listed.items() if part not in labelled_parts | {"", "train"}]:
            notes.append(f"Left out {len(blind)} images of the {listed[blind[0]][1]} part, which has no labels.")
            for name in blind:
                del listed[name], unlabelled[name]
        if unlabelled and not any(_count(found) > 1 for found, _, _ in listed.values()) and not _is_one_hot(marks):
            raise InputError(f"{file}, line {min(unlabelled.values())}: there is no label")
        paths = locator.locate({name: part for name, (_, part, _) in listed.items()}, file.stem)
        return [Entry(Picture(name, paths[name]), *listed[name]) for name in sorted(listed)], notes

    def _marks(self, file: Path, sheet: Sheet, taken: set[int | None]) -> list[dict[str, int]]:
        """Each row's labels: from one column, or from a column of 0 and 1 for each class."""
        values = [{cells[column].lower() for _, cells in sheet.rows} for column in range(len(sheet.header))]
        others = [at for at, name in enumerate(sheet.header) if at not in taken and name and values[at] != {""}]
        flags = [column for column in others if values[column] <= _MARKS.keys()]
        column = _column(file, sheet, "label_column", self.label_column, LABEL_HEADERS)
        if column is None and len(others) > 1 and flags == others and sheet.has_header:
            return [{sheet.header[at]: _MARKS[cells[at].lower()] for at in flags} for _, cells in sheet.rows]
        if column is None and len(others) != 1:
            raise InputError(
                f"{file} has the columns {some(sheet.header, 20)}, and {sheet.header[sheet.path_column]} names the "
                "images. Say which holds the labels with dataset.label_column=NAME, or change dataset.path_column"
                + _why_not_one_hot(sheet, others)
            )
        column = others[0] if column is None else column
        header = plain(sheet.header[column])
        numbered = [name for name in sheet.header if re.fullmatch(rf"{header.rstrip('s')}s*\d*", plain(name))]
        if len(numbered) > 1 and sheet.has_header and not self.label_column:
            raise InputError(
                f"{file} has several label columns ({some(numbered)}): choose one with dataset.label_column=NAME, or "
                "use one column, with a row for each label or | between labels"
            )
        try:
            labels = split_labels([cells[column] for _, cells in sheet.rows], header, self.separator)
        except InputError as error:
            raise InputError(f"{file}: {error}") from None
        spellings: dict[str, str] = {}
        for line, cells in sheet.rows:
            for label in sorted(labels[cells[column]]):
                if (first := spellings.setdefault(_meaning(label), label)) != label:
                    raise InputError(f"{file}, line {line}: {label!r} is also written {first!r}; use one spelling")
        return [dict.fromkeys(labels[cells[column]], 1) for _, cells in sheet.rows]


def label_files_in(folder: Path, settings: LabelFile) -> list[Path]:
    """The tables in a folder that list images beside it."""
    found = []
    for file in files_in(folder, {".csv", ".tsv", ".txt"}):
        if "submission" in file.name.lower():  # a competition's template, whose labels are all the same
            continue
        with suppress(InputError, OSError):
            locator = settings.locator(file)
            sheet = read_sheet(file, locator, settings.path_column)
            if any(locator.candidates(tidy(cells[sheet.path_column])) for _, cells in sheet.rows[:20]):
                found.append(file)
    return found


def exclusive_unless_several(entries: list[Entry], layout: str, notes: list[str]) -> Collection:
    """A collection with one class an image, unless some image has more or none."""
    return Collection.of(entries, layout, any(_count(entry.marks) != 1 for entry in entries), notes)


def _count(marks: Mapping[str, int]) -> int:
    return sum(mark > 0 for mark in marks.values())


def _is_one_hot(marks: list[dict[str, int]]) -> bool:
    return any(-1 in row.values() for row in marks)


def _why_not_one_hot(sheet: Sheet, columns: list[int]) -> str:
    """If several columns hold marks, the first cell that is none."""
    marked = [at for at in columns if any(cells[at].lower() in _MARKS for _, cells in sheet.rows)]
    for line, cells in sheet.rows if len(marked) > 1 else ():
        for at in columns:
            if cells[at].lower() not in _MARKS:
                found = f"line {line} has {cells[at]!r} under {sheet.header[at]}"
                return f". A column for each class may hold only 0 and 1, but {found}"
    return ""


def _meaning(label: str) -> str:
    """The same for spellings that a spreadsheet or a hurried hand mixes."""
    return re.sub(r"^(\d+)\.0$", r"\1", " ".join(label.casefold().split()))


def _column(file: Path, sheet: Sheet, setting: str, given: str | None, usual: tuple[str, ...]) -> int | None:
    names = [plain(name) for name in sheet.header]
    if given and plain(given) not in names:
        raise InputError(f"dataset.{setting}={given} is not among the columns of {file}: {some(sheet.header, 20)}")
    return next((names.index(name) for name in ((plain(given),) if given else usual) if name in names), None)


def _split_column(sheet: Sheet) -> int | None:
    """The one called `split`, or one like it whose cells all name parts."""
    for column, name in enumerate(map(plain, sheet.header)):
        if name in _SPLIT_HEADERS:
            return column
        if name in _SPLIT_LIKE and all(map(part_named, {cells[column] for _, cells in sheet.rows})):
            return column
    return None


def _parts(file: Path, sheet: Sheet, column: int | None) -> list[str]:
    if column is None:
        return [""] * len(sheet.rows)
    named = {name: part_named(name) or "" for name in {cells[column] for _, cells in sheet.rows}}
    for line, cells in sheet.rows:
        if named[cells[column]] in ("", "unlabelled"):
            raise InputError(f"{file}, line {line}: the split must be train, val or test; found {cells[column]!r}")
    settled = settled_parts(set(named.values()))
    return [settled[named[cells[column]]] for _, cells in sheet.rows]
