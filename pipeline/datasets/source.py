"""Telling how a user's images and labels are laid out. What is ambiguous is refused, with the way to settle it."""

from pathlib import Path
from typing import Literal

from pipeline.datasets import folders
from pipeline.datasets.collection import Collection, Entry
from pipeline.datasets.folders import AS_CLASSES, ClassFolder, classes_in, read_class_folders
from pipeline.datasets.label_file import LabelFile, exclusive_unless_several, label_files_in
from pipeline.datasets.listing import class_root, find_images, images_in, part_named, settled_parts, subfolders
from pipeline.datasets.voc import annotated_entries, annotations_in, read_voc, voc_roots
from pipeline.errors import InputError, some
from pipeline.images import Picture


class Source(LabelFile):
    """How to read a folder or a label file. The defaults tell by looking.

    Parameters
    ----------
    layout : "classes" takes the top folders as classes, whatever they hold; "merged" takes the folders within them.
    test_folder : the top folder to test on. The others then train, whatever they are called.
    """

    layout: Literal["auto", "classes", "merged"] = "auto"
    test_folder: str | None = None

    def read(self, source: Path) -> Collection:
        """The labelled images in a label file, VOC's layout, or folders. No image is opened."""
        if source.is_file():
            self._require_unused("layout", "test_folder", on="a label file")
            return self._from_label_file(source)
        if not source.is_dir():
            raise InputError(f"{source} does not exist")
        if self.layout == "auto" and not self.test_folder and (roots := voc_roots(source)):
            collection = read_voc(roots)
        else:
            collection = self._from_folders(source)
        if "label file" not in collection.layout:
            self._require_unused(*LabelFile.model_fields, on=collection.layout)
        return collection

    def _require_unused(self, *names: str, on: str) -> None:
        for name in names:
            if getattr(self, name) != Source.model_fields[name].default:
                raise InputError(f"dataset.{name} has no effect on {on}")

    def _from_label_file(self, file: Path) -> Collection:
        entries, notes = self.entries(file)
        return exclusive_unless_several(entries, f"the label file {file.name}", notes)

    def _from_folders(self, source: Path) -> Collection:
        root = class_root(source)
        tops = subfolders(root)
        if self.layout == "classes":
            return read_class_folders(root, classes_in(root), "class folders", [])
        if self.layout == "merged":
            merged = [folder for top in tops for folder in classes_in(class_root(top))]
            return read_class_folders(root, merged, f"class folders in {some(top.name for top in tops)}", [])
        parts = self._parts(root, tops)
        flat = tops[0] if len(tops) == 1 else root
        files = [file for folder in dict.fromkeys((source, root, flat)) for file in label_files_in(folder, self)]
        names_classes = any(_holds_classes(class_root(top)) for top in parts) if parts else len(tops) > 1
        if files and not names_classes:
            return self._from_files(root, files)
        if parts:
            return self._from_parts(root, parts)
        if not names_classes and (annotations := annotations_in(flat)):
            return Collection.of(annotated_entries(annotations, flat), "VOC's XML annotations", multilabel=True)
        if within := folders.parts_within_classes(tops):
            return read_class_folders(root, within, "class folders that hold the parts", [])
        for file in files:
            self._require_agreement(file, tops)
        folders.require_no_annotation_folders(root)
        folders.require_distinct_contents(tops)
        return read_class_folders(root, classes_in(root), "class folders", [])

    def _from_files(self, root: Path, files: list[Path]) -> Collection:
        """From the only label file, or from one for each part, such as train.csv and test.csv."""
        parts = {file: part_named(file.stem) or "" for file in files}
        if len(files) == 1:
            return self._from_label_file(files[0])
        if "train" not in parts.values() or not all(parts.values()):
            raise InputError(f"there are several label files: give one of {some(files)} as the source")
        return self._joined(root, {file: settled_parts(set(parts.values()))[part] for file, part in parts.items()}, [])

    def _require_agreement(self, file: Path, tops: list[Path]) -> None:
        """A label file beside class folders must not give one folder's images different labels."""
        try:
            entries = self.entries(file)[0]
        except InputError:  # notes of some other kind
            return
        labels: dict[Path, set[frozenset[str]]] = {top: set() for top in tops}
        for entry in entries:
            for top in labels.keys() & set(Path(str(entry.picture)).parents):
                labels[top].add(frozenset(name for name, mark in entry.marks.items() if mark > 0))
        if any(len(found) > 1 for found in labels.values()):
            raise InputError(
                f"{file} labels these images otherwise than their folders do. Give it as the source or, if the "
                f"folders are the classes, set {AS_CLASSES}"
            )

    def _parts(self, root: Path, tops: list[Path]) -> dict[Path, str]:
        """The part that each top folder is; empty if they are not parts. A class called "train" holds trains."""
        filled = [top for top in tops if any(find_images(top))]
        if self.test_folder:
            if root / self.test_folder not in filled:
                raise InputError(f"dataset.test_folder={self.test_folder} is not among {some(filled)}")
            return {top: "test" if top == root / self.test_folder else "train" for top in filled}
        parts = {top: part for top in filled if (part := part_named(top.name))}
        others = [top.name for top in filled if top not in parts]
        if len(parts) < 2 or set(parts.values()) <= {"unlabelled"}:
            return {}
        if others and (
            len(others) > len(parts) or not any(subfolders(top) or label_files_in(top, self) for top in parts)
        ):
            return {}
        if others:
            raise InputError(
                f"{some(others)} lies beside {some(top.name for top in parts)} in {root}, and is neither a part nor a "
                f"class. Move it away, or set dataset.test_folder=NAME to train on all other folders, or {AS_CLASSES}"
            )
        return {top: settled_parts(set(parts.values()))[part] for top, part in parts.items()}

    def _from_parts(self, root: Path, parts: dict[Path, str]) -> Collection:
        """Each part holds class folders, a label file, XML annotations, or images without labels."""
        classes: list[ClassFolder] = []
        files: dict[Path, str] = {}
        annotated: list[Entry] = []
        notes = []
        for top, part in parts.items():
            inner = class_root(top)
            folders.require_no_annotation_folders(inner)
            found = [] if len(subfolders(inner)) > 1 else label_files_in(top, self)
            if len(found) > 1:
                raise InputError(f"{top} holds several label files ({some(file.name for file in found)}): keep one")
            if part == "unlabelled" or not (found or _holds_classes(inner) or annotations_in(inner)):
                if part == "train":
                    raise InputError(
                        f"{some(top.name for top in parts)} are named like parts, but {top} holds no class folders, "
                        f"CSV label file or VOC XML files. If these are the classes, set {AS_CLASSES}"
                    )
                notes.append(f"Left out {sum(1 for _ in find_images(top))} images in {top}, which have no labels.")
            elif found:
                files[found[0]] = part
            elif _holds_classes(inner):
                classes += classes_in(inner, part)
            else:
                annotated += _within(root, inner, annotated_entries(annotations_in(inner), inner), part)
        if bool(classes) + bool(files) + bool(annotated) != 1:
            raise InputError(
                f"the parts in {root} are not all labelled in one way: by class folders, or by label files"
            )
        if files:
            return self._joined(root, files, notes)
        if annotated:
            return Collection.of(annotated, "VOC's XML annotations", multilabel=True, notes=notes)
        used = some(dict.fromkeys(folder.path.relative_to(root).parts[0] for folder in classes))
        return read_class_folders(root, classes, f"class folders in {used}", notes)

    def _joined(self, root: Path, files: dict[Path, str], notes: list[str]) -> Collection:
        """From one label file for each part."""
        entries: list[Entry] = []
        for file, part in files.items():
            listed, said = self.entries(file)
            entries += _within(root, file.parent, listed, part)
            notes = notes + said
        names = some(file.relative_to(root).as_posix() if root in file.parents else file.name for file in files)
        return exclusive_unless_several(entries, f"the label files {names}", notes)


def _holds_classes(part: Path) -> bool:
    """One folder such as `test/test`, `test/unknown` or `test/images` is only a wrapper, which some loaders need."""
    inner = [folder for folder in subfolders(part) if any(find_images(folder))]
    if len(inner) == 1 and not images_in(part):
        return not (part_named(inner[0].name) or inner[0].name.lower() in ("images", "imgs", "all", "data"))
    return bool(inner)


def _within(root: Path, folder: Path, entries: list[Entry], part: str) -> list[Entry]:
    """As entries of a part, named from the root."""
    prefix = folder.relative_to(root) if folder.is_relative_to(root) else Path()
    return [
        entry._replace(picture=Picture((prefix / entry.picture.name).as_posix(), entry.picture.source), part=part)
        for entry in entries
    ]
